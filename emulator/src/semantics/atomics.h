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
// The `_num` forms take a signalling NaN for a quiet one.
AtomicKernel extreme_update(bool larger, bool wide, bool numbers_win = false);
// Where the difference would be negative, the first leaves zero and the second leaves the old value.
u64 subtract_clamped_update(u64 old, u64 data, u64);
u64 subtract_if_enough_update(u64 old, u64 data, u64);

template <class T>
u64 store_if_equal(u64 old, u64 expected, u64 data) {
  return from_bits<T>(old) == from_bits<T>(expected) ? data : old;
}
