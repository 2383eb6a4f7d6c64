// What an access to memory costs. A transaction is a 64-byte line of global memory that a vector access
// touches, and the ideal is the fewest lines that could hold as many bytes. Caches are not modelled.
//
// LDS has 32 banks of 4 bytes, and serves a wave in groups of lanes. A bank gives one word in a pass, to any
// number of lanes, and all passes but the first are conflicts. In an atomic, lanes that share a word take a
// pass each.
// - Up to 4 bytes go in groups of 32 lanes in order, 8 bytes in groups of 16, and writes of 16 bytes in
//   groups of 8, as do such reads from RDNA4 on.
// - Other reads of 16 bytes join, in each 32, lanes 0-3 with 20-23, 4-7 with 16-19, 8-11 with 28-31, and
//   12-15 with 24-27.
// - A card with 64 banks for reads has groups twice as large. On gfx950 the first and last of those four
//   join, and so do the other two.
//
// The rule and the size of a transaction are from the manual of AMD's ROCm Compute Profiler, the groups for
// CDNA from the AMDGPU Kernel Optimization Guide of nod-ai's shark-ai, and those for reads on RDNA from
// published measurements of a W7900 and an RX 9070 XT. These are assumed: gfx90a's groups are gfx942's, and
// gfx1250's RDNA4's; writes and paired reads on gfx950 have 32 banks; 12 bytes go in order like 16; and a
// wave of 64 on RDNA is two of 32.
#pragma once

#include "machine/transfer.h"

void add_costs(const Access&, km_step&);
