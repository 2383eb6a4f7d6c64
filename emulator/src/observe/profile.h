// Counts what each instruction of a launch does, for coverage. costs.cpp adds what its accesses cost.
#pragma once

#include "machine/launch.h"

km_purpose purpose_of(const Inst&);
// As km_outline.
u64 outline(const Architecture&, const u8* code, u64 size, u64 offset, km_outline_entry*);

inline km_step& step_of(const Wave& wave, const Inst& inst) { return wave.launch->device.steps[inst.step]; }

// Returns the lanes that are enabled.
inline u64 start_step(Wave& wave, const Inst& inst) {
  List<km_step>& steps = wave.launch->device.steps;
  if (inst.step >= steps.size || steps[inst.step].offset != inst.offset) [[unlikely]] {
    inst.step = steps.size;
    km_step first = {};
    first.offset = inst.offset;
    steps.add(first);
  }
  km_step& step = steps[inst.step];
  const u64 lanes = wave.exec();
  ++step.runs;
  step.busy_runs += lanes != 0;
  step.lanes += __builtin_popcountll(lanes);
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
