// How a matrix instruction adds up its products, for one row of A and a strip of B's columns at a time.
#pragma once

#include "isa/architecture.h"
#include "isa/meaning.h"

constexpr int kStrip = 16, kMaxDepth = 128;
using Floats = Vector<f32, kStrip>;
using Integers = Vector<i32, kStrip>;

// The items of A or B. Item i of lane l is at kLanes * i + l.
struct Factors {
  static constexpr int kRoom = 32 * kLanes + kStrip;
  // For the aligned rule a number is its value here times two to its exponent. Others have no exponents.
  alignas(64) f32 values[kRoom];
  alignas(64) i32 exponents[kRoom];
  bool finite = true;
  i32 largest_exponent = 0;
};

// So low that a product with zero never has its group's largest exponent.
constexpr i32 kZeroExponent = -4096;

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
  bool aligned;  // it wants the factors' exponents apart
  bool flushes;  // denormal factors become +0
};

Summation summation_for(const Architecture&, const Shape&, bool keeps_single_denormals);
