// The host's conversions of 16-bit floats. Clang calls them, and ROCm links its compiler-rt for them, as
// libgcc has those of fp16 only from GCC 12 on, and those of bf16 from 13.

namespace {

// To nearest, and ties to even.
template <int Fraction>
unsigned short narrowed(double value) {
  constexpr int kBias = (1 << (14 - Fraction)) - 1;
  constexpr unsigned long kInfinity = 0x7fff >> Fraction << Fraction;
  const auto bits = __builtin_bit_cast(unsigned long, value);
  const unsigned sign = bits >> 63 << 15;
  const int exponent = int(bits >> 52 & 0x7ff) - 1023 + kBias;
  const unsigned long fraction = bits << 12 >> 12, significand = fraction | 1ul << 52;
  if (value != value) return sign | kInfinity | 1 << (Fraction - 1) | fraction >> (52 - Fraction);
  const int dropped = 52 - Fraction + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return sign;
  const unsigned long rounded =
      (significand + (1ul << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  const unsigned long result = ((exponent < 1 ? 0ul : exponent - 1) << Fraction) + rounded;
  return sign | (result < kInfinity ? result : kInfinity);
}

}  // namespace

#define HELPER extern "C" [[gnu::weak, gnu::visibility("hidden")]]

HELPER _Float16 __truncdfhf2(double value) { return __builtin_bit_cast(_Float16, narrowed<10>(value)); }
HELPER _Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }
HELPER __bf16 __truncdfbf2(double value) { return __builtin_bit_cast(__bf16, narrowed<7>(value)); }
HELPER __bf16 __truncsfbf2(float value) { return __truncdfbf2(value); }

HELPER float __extendhfsf2(_Float16 value) {
  const unsigned bits = __builtin_bit_cast(unsigned short, value), moved = (bits & 0x7fff) << 13;
  const float size = (bits & 0x7c00) == 0x7c00 ? __builtin_bit_cast(float, moved | 0x7f80'0000)
                     : bits & 0x7c00           ? __builtin_bit_cast(float, moved + (112 << 23))
                                               : (bits & 0x3ff) * 0x1p-24f;
  return bits >> 15 ? -size : size;
}
