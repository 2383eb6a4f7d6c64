#include "observe/wait_states.h"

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
  const InstructionSet& rules = *architecture.instructions;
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

}  // namespace

void find_hazard(const Launch& launch, Inst& inst) {
  if (search(launch, inst, inst, inst.offset + inst.size, 0).needed) inst.watched |= kWatchHazard;
}

void warn_of_hazard(Wave& wave, const Inst& inst) {
  Launch& launch = *wave.launch;
  if (has_warned(launch)) return;
  const Hazard hazard = search(launch, inst, inst, inst.offset + inst.size, 0);
  warn(launch, "wait-states", {.related = hazard.offset},
       "an instruction that depends on this one follows after %d wait states, and %s needs %d", hazard.found,
       launch.architecture.name, hazard.needed);
}
