// What the atomic instructions compute.
#pragma once

#include "isa/meaning.h"

struct Atomic {
  const char* name;      // in global memory, without `_x2`
  const char* lds_name;  // null if LDS has it in another form
  char lds_type;
  AtomicKernel narrow, wide;
  u64 flags = 0;
};

// Those on integers, which LDS, vector memory and scalar memory share.
constexpr int kIntegerAtomicCount = 13;
extern const Atomic kIntegerAtomics[kIntegerAtomicCount];

u64 add_f32_update(u64 old, u64 data, u64);
u64 add_f64_update(u64 old, u64 data, u64);
u64 add_f16x2_update(u64 old, u64 data, u64);
u64 add_bf16x2_update(u64 old, u64 data, u64);
AtomicKernel extreme_update(bool larger, bool wide);
