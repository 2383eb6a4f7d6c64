// What the families of memory instructions lend each other.
#pragma once

#include "machine/transfer.h"

// Moves the data of some lanes of a GLOBAL instruction.
void access_global(const Transfer&, u64 lanes);
// Counts one arrival for each lane at a barrier in LDS, on behalf of a kDirect instruction.
void arrive_at(Wave&, const Inst&, const Row& addresses, u32 added, u64 lanes);
