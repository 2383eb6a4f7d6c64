#include "semantics/matrix_factors.h"

const Mini& mini_format(Element element, bool ocp) {
  using enum Element;
  return element == Fp8   ? fp8(ocp)
         : element == Bf8 ? bf8(ocp)
         : element == Fp6 ? kFp6
         : element == Bf6 ? kBf6
                          : kFp4;
}

f64 decode_item(u32 code, Element element) {
  if (width(element) <= 8) return mini_format(element, true).decode(code);
  return element == Element::F16 ? from_bits<f16>(code) : from_bits<f32>(code << (32 - width(element)));
}

u32 encode_item(f64 value, Element element, bool clamp) {
  if (width(element) <= 8) return mini_format(element, true).encode(value, clamp);
  if (element == Element::F32) return bits_of(f32(value));
  if (element == Element::BF16) return bits_of(round_to<bf16>(value));
  const u16 code = bits_of(round_to<f16>(value));
  return code - (clamp && !is_infinite(value) && is_infinite(from_bits<f16>(code)));
}

namespace {

// The exponent of the format's smallest normal number.
int least_exponent(Element element, bool ocp) {
  return width(element) <= 8 ? 1 - mini_format(element, ocp).bias
                             : 1 - (element == Element::F16 ? Float<f16>::kBias : Float<f32>::kBias);
}

// Takes the exponents out of the first `count` values.
void split_exponents(Factors& factors, int count, int least) {
  i32 top_field = 0;
  for (int i = 0; i < count; ++i) {
    const f32 value = factors.values[i];
    const i32 field = exponent(value), power = field == 255 ? 0 : max(field - Float<f32>::kBias, least);
    top_field = max(top_field, field);
    // In two steps, as 2**-127 is not a normal number.
    factors.values[i] = value * from_bits<f32>((Float<f32>::kBias + 1 - power) << 23) * 0.5f;
    factors.exponents[i] = value == 0 ? kZeroExponent : power;
  }
  factors.finite = top_field < 255;
  factors.largest_exponent = top_field - Float<f32>::kBias;
}

}  // namespace

void unpack_item(f32* values, const Row* rows, int index, Element element, bool ocp) {
  const u32 first = index * width(element), shift = first % 32;
  Row codes = rows[first / 32] >> shift;
  if (shift + width(element) > 32) codes |= rows[first / 32 + 1] << (32 - shift);
  const auto each = [&](auto decode) {
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = decode(lanes_of(codes)[lane]);
  };
  switch (element) {
    using enum Element;
    case F32:
      return each([](u32 code) { return from_bits<f32>(code); });
    case XF32:
      return each([](u32 code) { return from_bits<f32>(code & ~ones(13)); });
    case F16:
      return each([](u32 code) { return from_bits<f16>(code); });
    case BF16:
      return each([](u32 code) { return from_bits<f32>(code << 16); });
    case I8:
      return each([](u32 code) { return i8(code); });
    case U8:
      return each([](u32 code) { return u8(code); });
    case I4:
      return each([](u32 code) { return i32(code << 28) >> 28; });
    case U4:
      return each([](u32 code) { return i32(code & 15); });
    default:
      return each([&format = mini_format(element, ocp)](u32 code) { return format.decode(code); });
  }
}

void Factors::read(const Row* rows, int items, Element element, bool ocp, FactorForm form) {
  const int count = items * kLanes;
  for (int i = 0; i < items; ++i) unpack_item(values + i * kLanes, rows, i, element, ocp);
  if (form.denormals != Denormals::Kept) {
    const f32 least = power_of_two(least_exponent(element, ocp));
    const u32 kept = form.denormals == Denormals::SignedZero ? Float<f32>::kSign : 0;
    for (int i = 0; i < count; i += kStrip) {
      const Floats strip = peek<Floats>(values + i);
      const Integers normal = ~(__builtin_elementwise_abs(strip) < least);
      poke(values + i, __builtin_bit_cast(Integers, strip) & (normal | i32(kept)));
    }
  }
  if (form.aligned) split_exponents(*this, count, least_exponent(element, ocp));
  // A strip is wider than the smallest matrices.
  poke(values + count, Floats(0));
  poke(exponents + count, Integers(0));
}
