// Float formats: their fields, and the narrow ones that the host lacks.
#pragma once

#include "base/numbers.h"

template <class T>
struct Float {
  using Bits = Unsigned<sizeof(T)>;
  static constexpr int kMantissa = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  static constexpr int kTopExponent = ones(8 * sizeof(T) - 1 - kMantissa);
  static constexpr int kBias = kTopExponent / 2;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  static constexpr Bits kInfinity = Bits{kTopExponent} << kMantissa;
  static constexpr Bits kQuiet = Bits{1} << (kMantissa - 1);
};

template <class T>
constexpr auto magnitude(T x) -> Float<T>::Bits {
  return bits_of(x) & ~Float<T>::kSign;
}

template <class T>
constexpr int exponent(T x) {
  return magnitude(x) >> Float<T>::kMantissa;
}

template <class T>
constexpr bool is_negative(T x) {
  return bits_of(x) & Float<T>::kSign;
}

template <class T>
constexpr bool is_nan(T x) {
  return magnitude(x) > Float<T>::kInfinity;
}

template <class T>
constexpr bool is_infinite(T x) {
  return magnitude(x) == Float<T>::kInfinity;
}

template <class T>
constexpr bool is_signalling(T x) {
  return is_nan(x) && !(bits_of(x) & Float<T>::kQuiet);
}

template <class T>
constexpr bool is_denormal(T x) {
  return exponent(x) == 0 && magnitude(x) != 0;
}

template <class T>
constexpr T quiet(T x) {
  return from_bits<T>(bits_of(x) | Float<T>::kQuiet);
}

template <class T>
constexpr T flush(T x) {
  return from_bits<T>(exponent(x) == 0 ? bits_of(x) & Float<T>::kSign : bits_of(x));
}

// The larger or smaller of two numbers, with -0 below +0. A NaN loses, unless it signals in IEEE mode.
template <bool Larger, class T>
constexpr T extreme(T a, T b, bool ieee) {
  using Signed = std::make_signed_t<typename Float<T>::Bits>;
  const auto rank = [](T x) -> Signed { return is_negative(x) ? ~magnitude(x) : magnitude(x); };
  auto chosen = (rank(a) > rank(b)) == Larger ? bits_of(a) : bits_of(b);
  chosen = is_nan(b) ? bits_of(a) : chosen;
  chosen = is_nan(a) ? bits_of(b) : chosen;
  chosen = ieee && is_signalling(b) ? bits_of(quiet(b)) : chosen;
  return from_bits<T>(ieee && is_signalling(a) ? bits_of(quiet(a)) : chosen);
}

constexpr f64 power_of_two(int power) { return from_bits<f64>(u64(power + Float<f64>::kBias) << 52); }

// A scale that is a bare exponent.
inline f64 factor_of(u32 exponent) {
  return exponent == 255 ? __builtin_nan("") : power_of_two(int(exponent) - Float<f32>::kBias);
}

struct bf16 {
  u16 bits;

  operator f32() const { return from_bits<f32>(u32{bits} << 16); }
  static bf16 nearest(f32 x) {
    const u32 word = bits_of(x);
    return {u16((is_nan(x) ? bits_of(quiet(x)) : word + 0x7fff + bit(word, 16)) >> 16)};
  }
};

// Rounds an f64 once. Few hosts go straight to 16 bits, so that goes by an f32 whose last bit records
// inexactness.
template <class T>
T round_to(f64 x) {
  if constexpr (sizeof(T) > 2) {
    return x;
  } else {
    const f32 near = x, odd = from_bits<f32>((bits_of(near) - (__builtin_fabs(near) > __builtin_fabs(x))) |
                                             (near != x));
    if constexpr (same<T, bf16>)
      return bf16::nearest(odd);
    else
      return odd;
  }
}

// Stochastic rounding adds the top bits of `random` below the last bit kept, and then truncates. `value` has
// the precision of an f32, and the result is exact in a format with that mantissa and bias.
f64 round_randomly(f64 value, u32 random, int mantissa, int bias);

// Two values in one operand.
template <class T>
struct Two {
  T low, high;
};

// A float of at most 8 bits.
struct Mini {
  enum Specials : u8 {
    kFnuz,     // the code of -0 is the only NaN; no infinity
    kNanOnly,  // all ones is NaN; no infinity
    kIeeeLike,
    kFinite,
  };
  int width, mantissa, bias;
  Specials specials;
  f32 values[256];  // by code; bits above the width are ignored

  Mini(int width, int mantissa, int bias, Specials);

  f32 decode(u32 code) const { return values[code & 255]; }
  // Rounds to nearest even. Past the largest number it gives that number if `clamp`, else infinity or NaN.
  u32 encode(f64 value, bool clamp) const;

 private:
  u32 largest_code() const;
  f32 value_of(u32 code) const;
};

extern const Mini kFp8Fnuz, kBf8Fnuz, kFp8Ocp, kBf8Ocp, kFp6, kBf6, kFp4, kE5m3;

// The 8-bit formats come in two kinds: FNUZ, and those of the Open Compute Project.
inline const Mini& fp8(bool ocp) { return ocp ? kFp8Ocp : kFp8Fnuz; }
inline const Mini& bf8(bool ocp) { return ocp ? kBf8Ocp : kBf8Fnuz; }
inline const Mini& fp4(bool) { return kFp4; }
