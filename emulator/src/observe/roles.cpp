#include "observe/roles.h"

namespace {

// In instructions.
constexpr int kLookAhead = 48, kLongestPoll = 32, kPeekSteps = 1024;

class Holders {
 public:
  void set(const Operand& operand, bool member) {
    member ? members_.add(operand.registers()) : members_.remove(operand.registers());
  }

  bool overlaps(const Operand& operand) const { return members_.meets(operand.registers()); }

  bool feeds(const Inst& inst) const {
    for (const Operand& source : inst.src)
      if (overlaps(source)) return true;
    return false;
  }

 private:
  RegisterSet members_;
};

bool is_alike(const Inst& a, const Inst& b) {
  return a.opcode == b.opcode && a.memory.coherent == b.memory.coherent &&
         (a.imm == b.imm || a.unit != Unit::Lds);
}

// A loop that stores nothing, and reads one place again and again with a load like `load`.
bool loop_polls(const Launch& launch, const Inst& load, u64 first, u64 last) {
  Inst body[kLongestPoll];
  int count = 0;
  for (u64 offset = first; offset <= last; offset += body[count++].size) {
    if (count == kLongestPoll || !look_at(launch, offset, body[count])) return false;
    if (body[count].has(kBarrier | kMatrix | kStore)) return false;
  }
  // A register changes from round to round unless the loop only sets it from those that do not.
  Holders changing;
  for (int i = 0; i < count; ++i) {
    changing.set(body[i].dst, true);
    changing.set(body[i].sdst, true);
  }
  for (int i = 0; i < count; ++i) {
    const Inst& inst = body[i];
    const bool changes = changing.feeds(inst);
    if (is_alike(inst, load) && !changes && (load.offset < first || load.offset == inst.offset)) return true;
    changing.set(inst.dst, changes || inst.is_memory());
    if (inst.has(kDual)) changing.set(inst.sdst, changes);
  }
  return false;
}

// Follows a loaded value through the instructions after the load.
struct Trail {
  Holders holders;
  bool is_tested = false;

  void step(const Inst& inst) {
    if (inst.has(kDual)) {
      step(inst.operation(0));
      return step(inst.operation(1));
    }
    const bool uses = !inst.is_memory() && holders.feeds(inst);
    is_tested |= uses && !inst.dst.is_vector();
    holders.set(inst.dst, uses);
  }
};

// A loop's test may lie at its top, or before the loop if the compiler has put the first read there.
bool is_tested_in_loop(const Launch& launch, Trail trail, u64 top, const Inst& load) {
  Inst inst;
  for (u64 offset = top; offset < load.offset && look_at(launch, offset, inst); offset += inst.size)
    trail.step(inst);
  return trail.is_tested;
}

Role::Kind kind_of(const Launch& launch, const Inst& load) {
  Trail trail;
  trail.holders.set(load.dst, true);
  Inst inst;
  u64 offset = load.offset + load.size;
  for (int step = 0; step < kLookAhead && look_at(launch, offset, inst); ++step, offset += inst.size) {
    if (inst.has(kBarrier | kLeaves) && !inst.has(kBranches)) break;
    if (inst.has(kBranches) && inst.imm < 0 && loop_polls(launch, load, inst.branch_target(), offset) &&
        is_tested_in_loop(launch, trail, inst.branch_target(), load))
      return Role::Poll;
    const Operand& expected = inst.src[inst.unit == Unit::Lds ? kData : kData2];
    if (inst.has(kCompares) && trail.holders.overlaps(expected)) return Role::Guess;
    trail.step(inst);
  }
  return Role::Plain;
}

// The atomic in LDS that some path from `offset` comes to before any barrier, after it has tested the load's
// value and branched or disabled lanes. `steps` is how many instructions all paths may still look at.
const Meaning* atomic_after_test(const Launch& launch, Trail trail, u64 offset, int& steps,
                                 bool decided = false) {
  for (Inst inst; steps-- > 0 && look_at(launch, offset, inst) && !inst.has(kBarrier); offset += inst.size) {
    if (inst.meaning->atomic && inst.unit == Unit::Lds) return decided ? inst.meaning : nullptr;
    trail.step(inst);
    decided |= trail.is_tested && (inst.writes_exec() || inst.has(kBranches));
    if (inst.has(kBranches)) {
      int share = inst.has(kLeaves) ? steps : min(steps / 2, kLookAhead);
      steps -= share;
      if (const Meaning* found = atomic_after_test(launch, trail, inst.branch_target(), share, decided))
        return found;
      steps += max(share, 0);
    }
    if (inst.has(kLeaves)) break;
  }
  return nullptr;
}

}  // namespace

Role Roles::find(const Launch& launch, const Inst& load) {
  const Role::Kind kind = load.has(kDirect) ? Role::Plain : kind_of(launch, load);
  if (kind != Role::Plain || load.unit != Unit::Lds) return {kind};
  Trail trail;
  trail.holders.set(load.dst, true);
  int steps = kPeekSteps;
  const Meaning* const atomic = atomic_after_test(launch, trail, load.offset + load.size, steps);
  return {atomic ? Role::Peek : Role::Plain, atomic};
}
