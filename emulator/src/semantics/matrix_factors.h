// The factors of matrix and dot products, taken out of their registers.
#pragma once

#include "base/formats.h"
#include "isa/matrix.h"

constexpr int kStrip = 16;
using Floats = Vector<f32, kStrip>;
using Integers = Vector<i32, kStrip>;

// So low that a product with zero never has its group's largest exponent.
constexpr i32 kZeroExponent = -4096;

// What becomes of a denormal factor.
enum class Denormals : u8 { Kept, PlusZero, SignedZero };

// The form in which a rule of summation wants its factors.
struct FactorForm {
  bool aligned = false;  // with their exponents apart
  Denormals denormals = Denormals::Kept;
};

// The items of A or B. Item i of lane l is at kLanes * i + l.
struct Factors {
  static constexpr int kRoom = 32 * kLanes + kStrip;
  // An aligned number is its value here times two to its exponent. Others have no exponents.
  alignas(64) f32 values[kRoom];
  alignas(64) i32 exponents[kRoom];
  bool finite = true;
  i32 largest_exponent = 0;

  void read(const Row* rows, int items, Element, bool ocp, FactorForm);
};

const Mini& mini_format(Element, bool ocp);
// Of floats, in OCP's formats. With `clamp`, what overflows 16 bits or fewer becomes the largest number.
f64 decode_item(u32 code, Element);
u32 encode_item(f64 value, Element, bool clamp);
// Item `index` of every lane, as an f32.
void unpack_item(f32* values, const Row* rows, int index, Element, bool ocp);
