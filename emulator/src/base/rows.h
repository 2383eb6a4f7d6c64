// A row is one 32-bit register across a wave. A wave of 32 lanes uses the lower half.
#pragma once

#include "base/numbers.h"

constexpr int kLanes = 64;
constexpr u64 kAllLanes = ~u64{0};

// Arithmetic on these compiles to the host's vector instructions.
template <class T, int Count>
using Vector = T __attribute__((ext_vector_type(Count)));
using Row = u32 __attribute__((ext_vector_type(kLanes), aligned(64)));
using LaneBits = Vector<bool, kLanes>;

inline u32* lanes_of(Row& row) { return reinterpret_cast<u32*>(&row); }
inline const u32* lanes_of(const Row& row) { return reinterpret_cast<const u32*>(&row); }

// Calls `visit` for each of a wave's `count` lanes, in runs of 32 that the host does with vector
// instructions.
[[gnu::always_inline]] inline void each_lane_of(int count, auto visit) {
  const auto run = [&](int first) __attribute__((always_inline)) {
#pragma clang loop vectorize(assume_safety) interleave_count(1)
    for (int lane = 0; lane < 32; ++lane) visit(first + lane);
  };
#pragma clang loop unroll(disable) vectorize(disable)
  for (int first = 0; first < count; first += 32) run(first);
}

// All ones in the lanes of `mask`, zero in the others.
inline void expand(Row& row, u64 mask) {
#ifdef __AVX512F__
  row = -(__builtin_convertvector(__builtin_bit_cast(LaneBits, mask), Row) & 1);
#else
  u32* lanes = lanes_of(row);
  for (int i = 0; i < 32; ++i) lanes[i] = i32(u32(mask) << (31 - i)) >> 31;
  for (int i = 0; i < 32; ++i) lanes[32 + i] = i32(u32(mask >> 32) << (31 - i)) >> 31;
#endif
}

inline u64 nonzero(const Row& row) { return __builtin_bit_cast(u64, __builtin_convertvector(row, LaneBits)); }

// Copies the lanes of `mask`, except for the bits of `keep`.
inline void blend(Row& to, const Row& from, u64 mask, u32 keep = 0) {
  Row chosen;
  expand(chosen, mask);
  to ^= (to ^ from) & chosen & ~keep;
}

// Gives each lane the value of the lane below it. Lane 0 keeps its own.
inline void from_lane_below(Row& to, const Row& from) {
  to = __builtin_shufflevector(from, from, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
                               18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37,
                               38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57,
                               58, 59, 60, 61, 62);
}

// The lanes in which a comparison of rows holds.
template <class Comparison>
[[gnu::always_inline]] inline u64 lanes_where(const Comparison& holds) {
  return __builtin_bit_cast(u64, __builtin_convertvector(holds, LaneBits));
}

inline constexpr Row kLaneNumbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
                                     32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47,
                                     48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};
