// How a matrix instruction adds up its products, for one row of A and a strip of B's columns at a time.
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
