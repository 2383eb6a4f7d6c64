#include "observe/wait_states.h"

namespace {

struct Hazard {
  u32 offset;  // of the instruction that comes too early
  int needed, found;
};

// Follows every path from `offset`, which is reached after `passed` wait states.
Hazard search(const Launch& launch, const Inst& first, u64 offset, int passed) {
  const Architecture& architecture = launch.architecture;
  const InstructionSet& rules = *architecture.instructions;
  const int most = rules.most_wait_states(first, architecture);
  for (Inst inst; passed < most && look_at(launch, offset, inst); offset += inst.size) {
    if (const int needed = rules.wait_states(first, inst, architecture); passed < needed)
      return {inst.offset, needed, passed};
    passed += inst.has(kIdles) ? 1 + bits(inst.imm, 0, 4) : 1;
    if (inst.has(kBranches))
      if (const Hazard hazard = search(launch, first, inst.branch_target(), passed); hazard.needed)
        return hazard;
    if (inst.has(kLeaves)) break;
  }
  return {};
}

}  // namespace

void find_hazard(const Launch& launch, Inst& inst) {
  if (search(launch, inst, inst.offset + inst.size, 0).needed) inst.watched |= kWatchHazard;
}

void warn_of_hazard(Wave& wave, const Inst& inst) {
  Launch& launch = *wave.launch;
  if (has_warned(launch)) return;
  const Hazard hazard = search(launch, inst, inst.offset + inst.size, 0);
  warn(launch, "wait-states", {.related = hazard.offset},
       "an instruction that depends on this one follows after %d wait states, and %s needs %d", hazard.found,
       launch.architecture.name, hazard.needed);
}
