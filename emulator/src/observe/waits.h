// The `missing-wait` sanitizer, in registers. Data arrives at once, but counts as on its way until the wave
// has waited for it.
#pragma once

#include "machine/launch.h"

// Counts a memory instruction, whose data will go to `filled`.
void issue(Wave&, const Inst&, Counter, const Operand& filled);
// The counter of a vector memory instruction.
inline Counter counter_of(const Wave& wave, const Inst& inst) {
  return inst.has(kStore) && !inst.dst.count ? wave.launch->architecture.store_counter : kVmem;
}
// Whether all that the wave has written to global memory has arrived there.
inline bool writes_arrived(const Wave& wave) {
  return wave.is_drained(wave.launch->architecture.store_counter) &&
         wave.arrived[kVmem] >= wave.last_returning_write;
}
void wait_for(Wave&, WaitCounts);
void check_arrived(Wave&, const Inst&);
