// Elementary functions of an f32, each rounded to nearest, in steps that the host does for many lanes at
// once. The C library's take a call for each lane.
#pragma once

#include "base/formats.h"

// The sum of `terms[i]` times x**i, in two chains that the host runs side by side.
template <int Count>
[[gnu::always_inline]] inline f64 polynomial(const f64 (&terms)[Count], f64 x) {
  static_assert(Count % 2 == 0);
  const f64 square = x * x;
  f64 even = terms[Count - 2], odd = terms[Count - 1];
#pragma unroll
  for (int i = Count - 4; i >= 0; i -= 2) {
    even = even * square + terms[i];
    odd = odd * square + terms[i + 1];
  }
  return even + odd * x;
}

template <int Count>
struct Series {
  f64 terms[Count];
};

constexpr long double kLn2 = 0.693147180559945309417232121458176568L;

[[gnu::always_inline]] inline f32 exp2_of(f32 x) {
  // (2**r - 1) / r, by Taylor's series, for r up to a half.
  static constexpr auto kSeries = [] {
    Series<12> series = {};
    long double term = 1;
    for (int i = 0; i < 12; ++i) series.terms[i] = term *= kLn2 / (i + 1);
    return series;
  }();
  const f32 bounded = x > 129 ? 129 : x > -151 ? x : -151, whole = __builtin_rintf(bounded);
  const f64 rest = bounded - whole;
  const f32 result = (1 + rest * polynomial(kSeries.terms, rest)) * power_of_two(i32(whole));
  return x != x ? quiet(x) : result;
}

// It takes no denormals.
[[gnu::always_inline]] inline f32 log2_of(f32 x) {
  // With s = (m - 1) / (m + 1), the logarithm of m is twice s + s**3 / 3 + s**5 / 5 + ...
  static constexpr auto kSeries = [] {
    Series<10> series = {};
    for (int i = 0; i < 10; ++i) series.terms[i] = 2 / kLn2 / (2 * i + 1);
    return series;
  }();
  const i32 whole = i32(bits_of(x) - bits_of(0.70710678f)) >> 23;
  const f64 m = from_bits<f32>(bits_of(x) - (whole << 23)), s = (m - 1) / (m + 1);
  const f32 result = whole + s * polynomial(kSeries.terms, s * s);
  constexpr f32 kInfinity = __builtin_inff();
  return x != x ? quiet(x) : x == 0 ? -kInfinity : x < 0 ? -__builtin_nanf("") : x == kInfinity ? x : result;
}

// It takes no denormals.
[[gnu::always_inline]] inline f32 rsq_of(f32 x) {
#ifdef __FMA__
  // One step of Halley's method, on a residue that is exact (Borges, 2021). That of a huge number would be
  // denormal, so such a one is scaled.
  const bool is_huge = x > 0x1p64f;
  x *= is_huge ? 0x1p-64f : 1;
  const f32 square = 1 / x, near = __builtin_sqrtf(square);
  const f32 residue = __builtin_fmaf(x, __builtin_fmaf(-near, near, square), __builtin_fmaf(-x, square, 1));
  const f32 result = __builtin_fmaf(near, residue * __builtin_fmaf(residue, 0.375f, 0.5f), near);
  return x == 0             ? square
         : x < 0            ? -__builtin_nanf("")
         : result != result ? near
                            : result * (is_huge ? 0x1p-32f : 1);
#else
  return 1 / __builtin_sqrt(x);
#endif
}
