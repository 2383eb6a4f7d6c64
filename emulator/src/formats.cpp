#include "formats.h"

static u32 largest_code(const Mini& format) {
  const u32 all = ones(format.width - 1);
  if (format.specials == Mini::kIeeeLike) return all - (1 << format.mantissa);
  return format.specials == Mini::kNanOnly ? all - 1 : all;
}

f32 Mini::decode(u32 code) const {
  const u32 size = code & ones(width - 1), fraction = size & ones(mantissa), power = size >> mantissa;
  const bool negative = bit(code, width - 1);
  f32 value =
      (power ? fraction + (1 << mantissa) : fraction) * power_of_two(max<int>(power, 1) - bias - mantissa);
  if (size > largest_code(*this))
    value = specials == kIeeeLike && !fraction ? __builtin_inff() : __builtin_nanf("");
  if (specials == kFnuz && negative && !size) value = __builtin_nanf("");
  return negative ? -value : value;
}

u32 Mini::encode(f64 value, bool clamp) const {
  const u32 sign_bit = 1 << (width - 1), sign = is_negative(value) ? sign_bit : 0,
            largest = largest_code(*this);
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
