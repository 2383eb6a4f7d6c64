#include "base/formats.h"

Mini::Mini(int width, int mantissa, int bias, Specials specials)
    : width(width), mantissa(mantissa), bias(bias), specials(specials) {
  for (u32 code = 0; code < 256; ++code) values[code] = value_of(code);
}

const Mini kFp8Fnuz(8, 3, 8, Mini::kFnuz), kBf8Fnuz(8, 2, 16, Mini::kFnuz);
const Mini kFp8Ocp(8, 3, 7, Mini::kNanOnly), kBf8Ocp(8, 2, 15, Mini::kIeeeLike);
const Mini kFp6(6, 3, 1, Mini::kFinite), kBf6(6, 2, 3, Mini::kFinite), kFp4(4, 1, 1, Mini::kFinite);
const Mini kE5m3(9, 3, 15, Mini::kNanOnly);  // a scale. Its byte has no sign

f64 round_randomly(f64 value, u32 random, int mantissa, int bias) {
  if (exponent(value) == Float<f64>::kTopExponent) return value;
  const f64 step = power_of_two(max(exponent(value) - Float<f64>::kBias, 1 - bias) - mantissa);
  const f64 noise = (random >> (9 + mantissa)) * power_of_two(mantissa - 23);
  return __builtin_copysign(__builtin_floor(__builtin_fabs(value) / step + noise) * step, value);
}

u32 Mini::largest_code() const {
  const u32 all = ones(width - 1);
  if (specials == kIeeeLike) return all - (1 << mantissa);
  return specials == kNanOnly ? all - 1 : all;
}

[[gnu::noinline]] f32 Mini::value_of(u32 code) const {
  const u32 size = code & ones(width - 1), fraction = size & ones(mantissa), power = size >> mantissa;
  const bool negative = bit(code, width - 1);
  f32 value =
      (power ? fraction + (1 << mantissa) : fraction) * power_of_two(max<int>(power, 1) - bias - mantissa);
  if (size > largest_code())
    value = specials == kIeeeLike && !fraction ? __builtin_inff() : __builtin_nanf("");
  if (specials == kFnuz && negative && !size) value = __builtin_nanf("");
  return negative ? -value : value;
}

[[gnu::noinline]] u32 Mini::encode(f64 value, bool clamp) const {
  const u32 sign_bit = 1 << (width - 1), sign = is_negative(value) ? sign_bit : 0, largest = largest_code();
  const u32 nan = specials == kFnuz ? sign_bit : sign | (sign_bit - 1);
  const u32 beyond = clamp || specials == kFinite ? sign | largest
                     : specials == kIeeeLike      ? sign | (largest + 1)
                                                  : nan;
  if (is_nan(value)) return nan;
  if (is_infinite(value)) return beyond;
  const int power = max(exponent(value) - Float<f64>::kBias, 1 - bias);
  const u32 steps = __builtin_rint(__builtin_fabs(value) * power_of_two(mantissa - power));
  const u32 size = ((power + bias - 1) << mantissa) + steps;
  if (size > largest) return beyond;
  return specials == kFnuz && !size ? 0 : sign | size;
}
