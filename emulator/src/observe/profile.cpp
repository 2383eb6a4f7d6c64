#include "observe/profile.h"

#include <utility>

#include "isa/outline.h"
#include "observe/costs.h"

const km_profile& Profile::take() {
  taken_.swap(steps_);
  steps_.clear();
  profile_.steps = taken_.data();
  profile_.step_count = taken_.size();
  return profile_;
}

u32 Profile::interests(const Launch& launch) const {
  constexpr u32 kAccesses = 1 << kGlobalAccesses | 1 << kLdsAccesses | 1 << kScratchAccesses;
  return launch.has(KM_PROFILE) ? kAccesses | 1 << kLaunchEvents | 1 << kAllBlocks : 0;
}

void Profile::unloaded(const Module& module) {
  blocks_.forget(module);
  places_.forget(module);
}

void Profile::start_launch(Launch& launch) {
  blocks_.start_launch(launch);
  places_.start_launch(launch);
  profile_.limits = wave_limits(launch);
}

void Profile::start_block(Wave& wave, const Block& block) {
  Lanes& lanes = blocks_[block.number].at_start;
  if (!lanes.runs) [[unlikely]]
    counted_.push_back(&block);
  lanes.count(wave.exec());
}

void Profile::end_block(Wave& wave, const Block& block, u64 lanes) {
  BlockCounts& counts = blocks_[block.number];
  const u64 now = wave.exec();
  counts.at_end.count(now);
  counts.by_mask.went_on += (lanes & now) != 0;
  counts.by_mask.left += (lanes & ~now) != 0;
  const bool jumped = wave.flow == Flow::Jump && wave.target != block.end;
  counts.by_branch.went_on += now && !jumped;
  counts.by_branch.left += now && jumped;
}

void Profile::access(const Access& access) { add_costs(access, step_of(access.inst)); }

km_step& Profile::step_of(const Inst& inst) {
  u32& step = places_[inst.number].step;
  if (step >= steps_.size() || steps_[step].offset != inst.offset) {
    step = steps_.size();
    steps_.emplace_back().offset = inst.offset;
  }
  return steps_[step];
}

// At most one of its instructions changes EXEC.
void Profile::add_to_steps(const Block& block, const BlockCounts& counts) {
  const Lanes* lanes = &counts.at_start;
  for (const Inst* inst : block.instructions) {
    km_step& step = step_of(*inst);
    step.runs += lanes->runs;
    step.busy_runs += lanes->busy_runs;
    step.lanes += lanes->lanes;
    if (!block.steers) continue;
    const bool masks = inst->writes_exec();
    if (masks) lanes = &counts.at_end;
    if (!masks && !inst->has(kBranches)) continue;
    std::optional<bool>& decides = places_[inst->number].decides;
    if (!decides) decides = purpose_of(*inst) == KM_BRANCH || purpose_of(*inst) == KM_MASK;
    if (!*decides) continue;
    const Decision& decision = masks ? counts.by_mask : counts.by_branch;
    step.went_on += decision.went_on;
    step.left += decision.left;
  }
}

void Profile::clean_up(Launch&) {
  for (const Block* block : counted_) add_to_steps(*block, std::exchange(blocks_[block->number], {}));
  counted_.clear();
}
