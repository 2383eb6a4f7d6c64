// The `wait-states` warning. An instruction is checked once, against what can follow it.
#include "observe/observers.h"

namespace {

struct Hazard {
  u32 offset;  // of the instruction that comes too early
  int needed, found;
};

// What is left of a matrix result after a later one has replaced its start or its end.
void trim(Operand& result, const Operand& later) {
  const int end = result.reg + result.count, later_end = later.reg + later.count;
  if (later.reg >= end || later_end <= result.reg) return;
  if (later.reg > result.reg) {
    if (later_end >= end) result.count = later.reg - result.reg;
  } else if (later_end < end) {
    result.reg = later_end;
    result.count = end - later_end;
  }
}

// Follows every path from `offset`, which is reached after `passed` wait states. `left` is `first` with only
// the part of its result that still stands.
Hazard search(const Launch& launch, const Inst& first, Inst left, u64 offset, int passed, int steps = 0) {
  constexpr int kMostSteps = 20;  // on RDNA a loop of scalar instructions passes no wait state
  const Architecture& architecture = launch.architecture;
  const Encodings& rules = *architecture.encodings;
  const int most = rules.most_wait_states(first, architecture);
  for (Inst inst; passed < most && steps++ < kMostSteps && look_at(launch, offset, inst);
       offset += inst.size) {
    if (const int needed = rules.wait_states(first, inst, architecture); passed < needed)
      if (rules.wait_states(left, inst, architecture)) return {inst.offset, needed, passed};
    if (first.has(kMatrix) && inst.has(kMatrix)) trim(left.dst, inst.dst);
    passed += rules.states_passed(first, inst);
    if (inst.has(kBranches))
      if (const Hazard hazard = search(launch, first, left, inst.branch_target(), passed, steps);
          hazard.needed)
        return hazard;
    if (inst.has(kLeaves)) break;
  }
  return {};
}

Hazard hazard_after(const Launch& launch, const Inst& inst) {
  return search(launch, inst, inst, inst.offset + inst.size, 0);
}

class WaitStates : public Observer {
  bool watches(const Launch& launch, const Inst& inst) const override {
    return hazard_after(launch, inst).needed;
  }

  u32 interests(const Launch& launch) const override {
    return launch.has(KM_SANITIZE) ? 1 << kLaunchEvents | 1 << kWatchedBlocks : 0;
  }

  void start_launch(Launch&) override { seen_.clear(); }

  void start_block(Wave& wave, const Block& block) override {
    Launch& launch = *wave.launch;
    if (block.number >= seen_.size()) seen_.resize(launch.module.blocks.size());
    if (seen_[block.number]) return;
    seen_[block.number] = true;
    for (const Inst* inst : block.instructions) {
      wave.current = inst;
      if (const Hazard hazard = hazard_after(launch, *inst); hazard.needed)
        warn(launch, "wait-states", {.related = hazard.offset},
             "an instruction that depends on this one follows after %d wait states, and %s needs %d",
             hazard.found, launch.architecture.card.name, hazard.needed);
    }
  }

  std::vector<bool> seen_;  // in this launch, by block
};

}  // namespace

std::unique_ptr<Observer> new_wait_states() { return std::make_unique<WaitStates>(); }
