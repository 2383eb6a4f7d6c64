// Some atomic loads are the same instruction as a plain one. The code that follows tells them apart.
#pragma once

#include "machine/launch.h"

// Of a load. The answer is kept in the instruction.
Role role_of(const Launch&, const Inst&);
