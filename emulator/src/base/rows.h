// A row is one 32-bit register across a wave. A wave of 32 lanes uses the lower half, and pays for no more.
#pragma once

#include "base/numbers.h"

constexpr int kLanes = 64, kHalfLanes = 32;
constexpr u64 kAllLanes = ~u64{0};

// Arithmetic on these compiles to the host's vector instructions.
template <class T, int Count>
using Vector = T __attribute__((ext_vector_type(Count)));
using Row = u32 __attribute__((ext_vector_type(kLanes), aligned(64)));
using HalfRow = u32 __attribute__((ext_vector_type(kHalfLanes), aligned(64)));

inline u32* lanes_of(Row& row) { return reinterpret_cast<u32*>(&row); }
inline const u32* lanes_of(const Row& row) { return reinterpret_cast<const u32*>(&row); }
// The half that starts at lane `first`.
inline HalfRow& half_of(Row& row, int first) { return *reinterpret_cast<HalfRow*>(lanes_of(row) + first); }
inline const HalfRow& half_of(const Row& row, int first) {
  return *reinterpret_cast<const HalfRow*>(lanes_of(row) + first);
}

inline constexpr Row kLaneNumbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
                                     32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47,
                                     48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};

// Calls `visit(first lane)` for each half that holds some of `count` lanes, which is 32 or 64.
[[gnu::always_inline]] inline void each_half(int count, auto visit) {
  int first = 0;
#pragma clang loop unroll(disable) vectorize(disable)
  do {
    [[clang::always_inline]] visit(first);
  } while ((first += kHalfLanes) < count);
}

// Calls `visit(lane)` for the lanes of a half, in a loop that the host does with vector instructions.
[[gnu::always_inline]] inline void each_lane_of_half(auto visit) {
#pragma clang loop vectorize(assume_safety) interleave_count(1)
  for (int lane = 0; lane < kHalfLanes; ++lane) [[clang::always_inline]]
    visit(lane);
}

[[gnu::always_inline]] inline void each_lane_of(int count, auto visit) {
  each_half(count, [&](int first) {
    each_lane_of_half([&](int lane) { [[clang::always_inline]] visit(first + lane); });
  });
}

// The lanes in which a comparison of rows, or of half rows, holds.
template <class Comparison>
[[gnu::always_inline]] inline u64 lanes_where(const Comparison& holds) {
  constexpr int count = __builtin_vectorelements(Comparison);
  return __builtin_bit_cast(Unsigned<count / 8>, __builtin_convertvector(holds, Vector<bool, count>));
}

// The same among `count` lanes, for a comparison that `holds(first lane)` makes of a half.
[[gnu::always_inline]] inline u64 lanes_where(int count, auto holds) {
  u64 lanes = 0;
  each_half(count, [&](int first) { [[clang::always_inline]] lanes |= lanes_where(holds(first)) << first; });
  return lanes;
}

inline u64 nonzero(const Row& row) { return lanes_where(row); }

// All ones in the lanes of `mask`, zero in the others.
[[gnu::always_inline]] inline HalfRow expand_half(u32 mask) {
  const HalfRow own = HalfRow(1) << kLaneNumbers.lo;
  return HalfRow((own & mask) == own);
}

inline void expand(Row& row, u64 mask) {
  each_half(kLanes, [&](int first) { half_of(row, first) = expand_half(mask >> first); });
}

// Copies the lanes of `mask`, except for the bits of `keep`.
inline void blend(Row& to, const Row& from, u64 mask, u32 keep = 0) {
  each_half(mask >> kHalfLanes ? kLanes : kHalfLanes, [&](int first) {
    HalfRow& half = half_of(to, first);
    half ^= (half ^ half_of(from, first)) & expand_half(mask >> first) & ~keep;
  });
}

// Gives each lane the value of the lane below it. Lane 0 keeps its own.
inline void from_lane_below(Row& to, const Row& from) {
  to = __builtin_shufflevector(from, from, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
                               18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37,
                               38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57,
                               58, 59, 60, 61, 62);
}
