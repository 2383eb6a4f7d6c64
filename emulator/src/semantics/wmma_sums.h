// How RDNA adds up float products. WMMA, SWMMAC and the dot products take the same steps, whatever the float
// mode. The rules are those that AMD's rocjitsu project inferred from a gfx1100 and a gfx1201 card.
//
// Each step's result is the next one's C, SWMMAC counts only the products that are kept, and a dot product is
// one step. A step adds whole units. The unit lies 24 bits below the largest exponent among its terms, where
// a product has the sum of its factors' exponents and C has its own less two. With an f16 result the unit is
// at least 2**-40.
// - RDNA3 takes 2 products a step. They and C are cut towards zero, and a product whose sign is not C's, be
//   it a zero, then gains a unit of magnitude. Denormals are kept in f16, and flushed in bf16 and f32.
// - RDNA4 takes two groups of 2, or of 4 for fp8 and bf8; a dot product has one group. Products are rounded
//   down to the unit of their group's largest exponent, and the group's sum and C to the step's unit. A C of
//   less than a unit counts as 0, unless the unit is no more than the result's least normal number. Denormals
//   are kept.
// - An integer sum with `clamp` saturates after every 2 products of bytes or 4 of nibbles on RDNA3, and after
//   each half of the products on RDNA4.
//
// The sum is rounded to the nearest f32 or f16, and a bf16 is the upper half of that f32. A zero is positive.
// FP16_OVFL clamps an f16 result at every step. The first of these sets a step's NaN, in f32, f16 and bf16:
// - A factor is NaN: 0xffc00a3d, 0xfe3d, 0xfffd.
// - 0 times infinity, or infinity less infinity: 0xffc00000 (0xffc00a3d with 8-bit factors), 0xfe00, 0xffc0.
// - C is NaN: C, made quiet.
//
// These are assumed, as no capture covers them: on RDNA3 each 16 lanes compute their rows from their own
// copies of A and B; disabled lanes take part; sparse indices that are equal or out of order each pick their
// own row of B; and a float dot product ignores `clamp`.
//
// `Terms` is Products, or a class like it. A result of 16 bits is held as an f32.
#pragma once

#include "semantics/matrix_sums.h"

namespace wmma {

constexpr i32 kInvalidNan = 0xffc00000;

// What a factor that is NaN gives: 0xffc00a3d, or as many of its last bits as the format has room for.
template <Element Result>
constexpr i32 kFactorNan = Result == Element::F16    ? 0xffc7a000
                           : Result == Element::BF16 ? 0xfffd0000
                                                     : 0xffc00a3d;

template <Element Result>
constexpr i32 kLeastExponent = 1 - (Result == Element::F16 ? Float<f16>::kBias : Float<f32>::kBias);

inline bool any_of(Integers truths) {
  return __builtin_bit_cast(u16, __builtin_convertvector(truths < 0, Vector<bool, kStrip>));
}

[[gnu::always_inline]] inline Floats product_in_units(const auto& terms, int k) {
  return terms.left(k) * 0x1p24f * terms.right(k);
}

// No product has more than 22 bits.
[[gnu::always_inline]] inline Aligned exact_product(const auto& terms, int k) {
  return {__builtin_convertvector(product_in_units(terms, k), Integers), terms.exponent(k)};
}

// Rounds down to the units of a larger exponent.
[[gnu::always_inline]] inline Integers units_at(const Aligned& term, Integers exponent) {
  return term.units >> at_most(exponent - term.exponent, 31);
}

// C keeps two more bits than a product of the same exponent.
template <bool Flushes>
[[gnu::always_inline]] inline Aligned magnitude_of(Floats c) {
  const Integers field = exponent_field(c), fraction = (bits_in(c) & 0x7fffff) << 3;
  return {field > 0 ? fraction | 1 << 26
          : Flushes ? 0
                    : fraction,
          at_least(field, 1) - (Float<f32>::kBias + 2)};
}

// Rounds to the nearest f32, whatever the exponent. A flush follows rounding to 24 bits. Zero is positive.
[[gnu::noinline]] inline Floats round_at_limits(const Aligned& sum, bool flushes) {
  const Doubles scale = powers_of_two(sum.exponent - 24);
  if (!flushes)
    return __builtin_convertvector(__builtin_convertvector(sum.units, Doubles) * scale, Floats) + 0;
  const Floats nearest = __builtin_convertvector(sum.units, Floats);
  const Floats kept = exponent_field(nearest) + sum.exponent > 24 ? nearest : 0;
  return __builtin_convertvector(__builtin_convertvector(kept, Doubles) * scale, Floats);
}

// Rounds once: an f32 on the way has a last bit that records what it lacks.
[[gnu::always_inline]] inline Floats round_to_half(const Aligned& sum, bool clamp) {
  constexpr f32 kLargest = 65504;
  const Integers odd = (sum.units | ((sum.units & 127) + 127)) & ~127;
  const Integers units = __builtin_elementwise_abs(sum.units) < 1 << 24 ? sum.units : odd;
  Floats value =
      __builtin_convertvector(units, Floats) * floats_of((sum.exponent + (Float<f32>::kBias - 24)) << 23);
  if (clamp) value = value > kLargest ? kLargest : value < -kLargest ? -kLargest : value;
  return __builtin_convertvector(__builtin_convertvector(value, Vector<f16, kStrip>), Floats) + 0;
}

// Replaces the sums that have a term which is not finite.
[[gnu::noinline]] Floats with_specials(const auto& terms, int first, int count, Floats c, Floats sum,
                                       i32 factor_nan, i32 invalid_nan) {
  Integers any_nan = 0;
  Floats infinite = 0;
  for (int k = first; k < first + count; ++k) {
    const Floats left = terms.left(k), right = terms.right(k), value = left * right;
    any_nan |= (left != left) | (right != right);
    infinite += exponent_field(value) == 255 ? value : 0;
  }
  const Floats with_c = infinite + (exponent_field(c) == 255 ? c : 0);
  Integers result = with_c == 0 ? bits_in(sum) : with_c == with_c ? bits_in(with_c) : invalid_nan;
  result = ((c != c) & (infinite == infinite)) ? bits_in(c) | i32(Float<f32>::kQuiet) : result;
  return floats_of(any_nan ? factor_nan : result);
}

// Whether every term is finite, and so far below the largest f32 that no step can overflow it.
inline bool is_ordinary(const auto& terms, Floats c) {
  constexpr int kSafe = 112;
  return terms.a.finite && terms.b.finite && terms.a.largest_exponent + terms.b.largest_exponent < kSafe &&
         !any_of(exponent_field(c) > Float<f32>::kBias + kSafe);
}

// Ends a step of `Count` products. A bf16 is cut from the nearest f32.
template <Element Result, int Count, bool Flushes>
[[gnu::always_inline]] inline Floats finish_step(const auto& terms, int first, Floats c, const Aligned& sum,
                                                 bool ordinary, bool clamp, i32 invalid_nan = kInvalidNan) {
  Floats result;
  if constexpr (Result == Element::F16) {
    result = round_to_half(sum, clamp);
    ordinary &= !any_of(exponent_field(c) == 255);
  } else {
    const Floats nearest = __builtin_convertvector(sum.units, Floats);
    const Integers power = (sum.exponent - 24) << 23, zero = sum.units == 0;
    const Integers tiny = exponent_field(nearest) + sum.exponent <= 24;
    result = floats_of((bits_in(nearest) + power) & ~(zero | tiny));
    if (!Flushes) ordinary &= !any_of(tiny & ~zero);
  }
  if (!ordinary) [[unlikely]] {
    if (Result != Element::F16) result = round_at_limits(sum, Flushes);
    result = with_specials(terms, first, Count, c, result, kFactorNan<Result>, invalid_nan);
  }
  return Result == Element::BF16 ? floats_of(bits_in(result) & ~0xffff) : result;
}

// RDNA3 adds two products and C. It cuts their magnitudes, and a product whose sign is not C's, be it a zero,
// counts as its ones' complement. So does every negative term here, and a negative C takes that back for all
// three.
template <Element Result, bool Ordinary = true>
void add_rdna3(const auto& terms, Floats& result, bool clamp) {
  // The loop keeps its values in the host's registers only if it has no calls.
  if (Ordinary && !is_ordinary(terms, result)) return add_rdna3<Result, false>(terms, result, clamp);
  Floats c = result;
  for (int k = 0; k < terms.count; k += 2) {
    Aligned low = exact_product(terms, k), high = exact_product(terms, k + 1);
    low.units += bits_in(product_in_units(terms, k)) >> 31;
    high.units += bits_in(product_in_units(terms, k + 1)) >> 31;
    const Aligned size = magnitude_of<true>(c);
    const Integers negative = bits_in(c) >> 31;
    Integers top = at_least(at_least(low.exponent, high.exponent), size.exponent);
    if (Result == Element::F16) top = at_least(top, kLeastExponent<Result> - 2);
    const Integers units =
        units_at(low, top) + units_at(high, top) + (units_at(size, top) ^ negative) + (negative & 3);
    c = finish_step<Result, 2, true>(terms, k, c, {units, top}, Ordinary, clamp);
  }
  result = c;
}

// RDNA4 adds `Groups` groups of `Size` products and C. It rounds each term down, first within its group.
template <Element Result, int Groups, int Size>
void add_rdna4(const auto& terms, Floats& result, bool clamp) {
  constexpr bool kBytes = Size == 4;
  Floats c = result;
  const bool ordinary = is_ordinary(terms, c);
  for (int first = 0; first < terms.count; first += Groups * Size) {
    Aligned groups[Groups];
    const Aligned size = magnitude_of<false>(c);
    Integers top = size.exponent;
    if (Result == Element::F16) top = at_least(top, kLeastExponent<Result> - 2);
#pragma unroll
    for (int g = 0; g < Groups; ++g) {
      const int k = first + g * Size;
      Aligned& group = groups[g] = {0, terms.exponent(k)};
#pragma unroll
      for (int i = 1; i < Size; ++i) group.exponent = at_least(group.exponent, terms.exponent(k + i));
#pragma unroll
      for (int i = 0; i < Size; ++i) group.units += units_at(exact_product(terms, k + i), group.exponent);
      top = at_least(top, group.exponent);
    }
    // A C of which no bit is left is dropped, unless the units are as small as the format's denormals.
    const Integers dropped = (units_at(size, top) == 0) & (top > kLeastExponent<Result> + 24);
    Integers units = dropped ? 0 : units_at({bits_in(c) < 0 ? -size.units : size.units, size.exponent}, top);
#pragma unroll
    for (const Aligned& group : groups) units += units_at(group, top);
    c = finish_step<Result, Groups * Size, false>(terms, first, c, {units, top}, ordinary, clamp,
                                                  kBytes ? kFactorNan<Result> : kInvalidNan);
  }
  result = c;
}

// RDNA3 has no bf16 denormals.
inline FactorForm factor_form(MatrixRounding rounding, Element element) {
  const bool flushes = rounding == MatrixRounding::Rdna3 && element == Element::BF16;
  return {true, flushes ? Denormals::SignedZero : Denormals::Kept};
}

// The bits of a result that is held as an f32.
inline void narrow(Row& row, Element result) {
  if (result == Element::BF16) row >>= 16;
  for (int lane = 0; result == Element::F16 && lane < kLanes; ++lane)
    lanes_of(row)[lane] = bits_of(f16(from_bits<f32>(lanes_of(row)[lane])));
}

}  // namespace wmma
