// Counts what each instruction of a launch does, for coverage. costs.cpp adds what its accesses cost.
#pragma once

#include "machine/launch.h"

km_purpose purpose_of(const Inst&);
// As km_outline.
u64 outline(const Architecture&, const u8* code, u64 size, u64 offset, km_outline_entry*);

inline km_step& step_of(const Wave& wave, const Inst& inst) { return wave.launch->device.steps[inst.step]; }

// Gives an instruction its step, as a launch first reaches it.
void start_counting(Device&, const Inst&);
// Moves the counts from the instructions to their steps, as a launch ends.
void finish_counting(Device&);

// Returns the lanes that are enabled.
inline u64 start_step(Wave& wave, const Inst& inst) {
  if (!inst.runs++) [[unlikely]]
    start_counting(wave.launch->device, inst);
  const u64 lanes = wave.exec();
  inst.lanes_run += __builtin_popcountll(lanes);
  if (!lanes) [[unlikely]]
    --step_of(wave, inst).busy_runs;  // finish_counting adds every run
  return lanes;
}

// After an instruction that decides. `lanes` were enabled before it.
inline void note_decision(Wave& wave, const Inst& inst, u64 lanes) {
  const bool jumped = wave.paused || (wave.next && wave.next->offset != inst.offset + inst.size);
  const u64 going_on = jumped ? 0 : lanes & wave.exec();
  km_step& step = step_of(wave, inst);
  step.went_on += going_on != 0;
  step.left += going_on != lanes;
}
