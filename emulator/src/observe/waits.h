// The `missing-wait` sanitizer, in registers. Data arrives at once, but counts as on its way until the wave
// has waited for it.
#pragma once

#include "machine/launch.h"

// Counts a memory instruction, whose data will go to `filled`.
void issue(Wave&, const Inst&, Counter, const Operand& filled);
void wait_for(Wave&, WaitCounts);
void check_arrived(Wave&, const Inst&);
