// How a matrix instruction adds up its products, for one row of A and a strip of B's columns at a time.
//
// On gfx942, MFMA takes its products along K in groups: 8 for fp16 and bf16, 4 for xf32, and 16 for fp8 and
// bf8.
// - Every product is cut off, towards zero, 24 bits below the group's largest exponent, and they are added
//   exactly. An 8-bit group adds its even and its odd products apart, and aligns the two sums by rounding
//   down.
// - At the larger of their exponents, that sum is rounded down to 32 bits of fraction and C to 24. The 8-bit
//   forms drop a C that lies more than 25 bits below.
// - The total is rounded down to 32 significant bits, and then to the nearest f32. It is the next group's C.
// - A product of 2**128 or more is infinite, and every NaN is 0xffc00000.
//
// f32 and f64 are a chain of fused multiply-adds. gfx90a adds the products of fp16 and bf16 in pairs as f32,
// four at a time (two for the older bf16 forms), and flushes denormals at every step, as in its v_dot2.
//
// These are assumed, as no capture is published: SMFMAC takes the dense rule on the products that are kept;
// gfx950 takes gfx942's, F8F6F4 the 8-bit one, and a scale adds to a product's exponent; and CDNA's v_dot2
// adds in f64 and rounds that to f32.
#pragma once

#include "base/formats.h"
#include "isa/architecture.h"
#include "semantics/matrix_factors.h"

constexpr int kMaxDepth = 128;
constexpr i32 kInfinityBits = Float<f32>::kInfinity, kMagnitudeBits = ones(31);

inline Integers bits_in(Floats x) { return __builtin_bit_cast(Integers, x); }
inline Floats floats_of(Integers x) { return __builtin_bit_cast(Floats, x); }
inline Integers at_most(Integers x, Integers limit) { return __builtin_elementwise_min(x, limit); }
inline Integers at_least(Integers x, Integers limit) { return __builtin_elementwise_max(x, limit); }
inline Integers exponent_field(Floats x) { return bits_in(x) >> 23 & 255; }

using Doubles = Vector<f64, kStrip>;

inline Doubles powers_of_two(Integers powers) {
  return __builtin_bit_cast(Doubles, __builtin_convertvector(powers + Float<f64>::kBias, Vector<i64, kStrip>)
                                         << 52);
}

// A sum in units of 2**(exponent - 24).
struct Aligned {
  Integers units, exponent;
};

// Product k is of A's item `a_at[k]` beyond `row`, and B's items from `b_at[k]` beyond `column` on.
struct Products {
  const Factors &a, &b;
  int row, column;
  const u16 *a_at, *b_at;
  int count;

  f32 left(int k) const { return a.values[row + a_at[k]]; }
  Floats right(int k) const { return peek<Floats>(b.values + column + b_at[k]); }
  Floats value(int k) const { return left(k) * right(k); }
  Integers exponent(int k) const {
    return a.exponents[row + a_at[k]] + peek<Integers>(b.exponents + column + b_at[k]);
  }
};

// Adds the products to a strip of C. With `clamp`, an overflow gives the largest number.
using SumRule = void (*)(const Products&, Floats& c, bool clamp);

struct Summation {
  SumRule add;
  FactorForm form = {};
};

// Integer products join C in so many equal steps. With `clamp` each step saturates.
template <int Steps>
void add_integers(const Products& products, Floats& c, bool clamp) {
  const int count = products.count / Steps;
  for (int first = 0; first < products.count; first += count) {
    // The products of bytes add up exactly in an f32.
    Floats sum = 0;
    for (int k = first; k < first + count; ++k) sum += products.value(k);
    const Integers whole = __builtin_convertvector(sum, Integers);
    c = floats_of(clamp ? __builtin_elementwise_add_sat(bits_in(c), whole) : bits_in(c) + whole);
  }
}

// The rule of an MFMA or SMFMAC. wmma_sums.h has those of RDNA.
Summation summation_for(const Architecture&, const Shape&, bool keeps_single_denormals);
