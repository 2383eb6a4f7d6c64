// The `wait-states` warning. An instruction is checked once, against what can follow it.
#pragma once

#include "machine/launch.h"

// Gives an instruction that is followed too closely the bit kWatchHazard.
void find_hazard(const Launch&, Inst&);
void warn_of_hazard(Wave&, const Inst&);
