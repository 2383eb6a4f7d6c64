// Vector opcodes of float arithmetic. Where the hardware approximates, these round correctly.
#include "semantics/elementary.h"
#include "semantics/valu_ops.h"

namespace {

template <class T>
T sum_of(T a, T b) {
  return a + b;
}

template <class T>
T product_of(T a, T b) {
  return a * b;
}

template <class T>
T fused(T a, T b, T c) {
  // The f16 sum is exact in f64 wherever the difference could change its rounding.
  if constexpr (same<T, f16>) return round_to<T>(f64(a) * f64(b) + f64(c));
  return __builtin_elementwise_fma(a, b, c);
}

// v_mad rounds twice and has no denormals.
template <class T>
T unfused(T a, T b, T c) {
  return flush<T>(flush<T>(flush(a) * flush(b)) + flush(c));
}

template <bool Larger, class T>
T pick(T a, T b, Env env) {
  return !env.has(kIeeeMode) && is_nan(a) && is_nan(b) ? quiet(a) : extreme<Larger>(a, b, env.ieee);
}

// Without NaNs. Of two equal numbers the host takes the second, so both orders together settle a zero's sign.
template <bool Larger>
Mostly<f32> pick_number(f32 a, f32 b) {
  const u32 one = bits_of((Larger ? a > b : a < b) ? a : b),
            other = bits_of((Larger ? b > a : b < a) ? b : a);
  return {from_bits<f32>(Larger ? one & other : one | other), bool(__builtin_isunordered(a, b))};
}

template <bool Larger>
Mostly<f32> pick_number3(f32 a, f32 b, f32 c) {
  const Mostly<f32> first = pick_number<Larger>(a, b), second = pick_number<Larger>(first.value, c);
  return {second.value, bool(first.is_unusual | second.is_unusual)};
}

template <bool Larger, class T, bool ThenLarger = Larger>
T pick3(T a, T b, T c, Env env) {
  return pick<ThenLarger>(pick<Larger>(a, b, env), c, env);
}

// IEEE 754-2019's minimum and maximum, where a NaN wins.
template <bool Larger, class T>
T pick_or_nan(T a, T b, Env env) {
  const bool takes_first = is_nan(a) && (env.has(kPlainNans) || is_signalling(a) || !is_signalling(b));
  return takes_first ? quiet(a) : is_nan(b) ? quiet(b) : extreme<Larger>(a, b, false);
}

template <bool Larger, class T, bool ThenLarger = Larger>
T pick3_or_nan(T a, T b, T c, Env env) {
  return pick_or_nan<ThenLarger>(pick_or_nan<Larger>(a, b, env), c, env);
}

template <class T>
T median(T a, T b, T c, Env env) {
  if (is_nan(a) || is_nan(b) || is_nan(c)) return pick3<false>(a, b, c, env);
  const T top = pick3<true>(a, b, c, env);
  const auto is_top = [&](T x) { return env.has(kSignedSpecials) ? bits_of(x) == bits_of(top) : x == top; };
  return pick<true>(is_top(a) ? b : a, is_top(a) || is_top(b) ? c : b, env);
}

template <class T>
T scale(T a, i32 power) {
  if constexpr (same<T, f64>) {
    // Three factors reach every result. A step down stays 53 bits short, so that only the last one rounds.
    for (int step = 0; step < 2; ++step) {
      const i32 part = power > 1023 ? 1023 : power < -1022 ? -1022 + 53 : 0;
      a *= power_of_two(part);
      power -= part;
    }
    return a * power_of_two(min(max(power, -1022), 1023));
  }
  return round_to<T>(f64(a) * power_of_two(min(max(power, -400), 400)));
}

template <class T>
T fraction(T a) {
  constexpr T below_one = from_bits<T>(bits_of(T(1)) - 1);
  const T rest = a - __builtin_elementwise_floor(a);
  return rest > below_one ? below_one : rest;
}

template <class T>
T mantissa(T a) {
  int power;
  return round_to<T>(__builtin_frexp(a, &power));
}

template <class R, class T>
R power_of(T a) {
  // A denormal is counted from its highest one.
  const int below = exponent(a) ? 0 : Float<T>::kMantissa - 1 - highest(magnitude(a) | 1);
  const bool ordinary = magnitude(a) && exponent(a) != Float<T>::kTopExponent;
  return ordinary ? exponent(a) - below - Float<T>::kBias + 1 : 0;
}

// The f32 transcendentals flush denormals in every mode.
template <class T, f64 (*F)(f64), f32 (*OfSingle)(f32)>
T transcendental(T a) {
  if constexpr (same<T, f32>) return flush(OfSingle(flush(a)));
  return round_to<T>(F(a));
}

f32 single_reciprocal(f32 x) { return 1 / x; }
f32 single_root(f32 x) { return __builtin_sqrtf(x); }
f64 reciprocal(f64 x) { return 1 / x; }
f64 root(f64 x) { return __builtin_sqrt(x); }
f64 reciprocal_root(f64 x) { return 1 / __builtin_sqrt(x); }
f64 exponential(f64 x) { return __builtin_exp2(x); }
f64 tangent(f64 x) { return __builtin_tanh(x); }  // hyperbolic
f64 logarithm(f64 x) { return __builtin_log2(x); }

// The angle is in turns. Folding it into a quarter turn keeps the zeros exact.
f64 sine(f64 turns) {
  if (turns == 0) return turns;
  f64 rest = turns - __builtin_rint(turns);
  if (__builtin_fabs(rest) > 0.25) rest = __builtin_copysign(0.5, rest) - rest;
  return __builtin_sin(6.283185307179586 * rest);
}

f64 cosine(f64 turns) { return sine(0.25 - __builtin_fabs(turns - __builtin_rint(turns))); }

// Division scales its operands by these to keep the Newton steps clear of denormals.
template <class T>
constexpr T kUp = power_of_two(same<T, f32> ? 64 : 128);
template <class T>
constexpr T kDown = 1 / kUp<T>;

// `x` is one of the other two. The mask says that the quotient will need scaling back. Cards decide this from
// the two exponent fields alone, where the manuals speak of denormal quotients.
template <class T>
Carrying<T> divide_scale(T x, T denominator, T numerator) {
  using F = Float<T>;
  constexpr int far = same<T, f32> ? 96 : 768;
  const int gap = exponent(numerator) - exponent(denominator);
  const bool huge_quotient = gap >= far, tiny_quotient = gap <= -far;
  const bool is_denominator = bits_of(x) == bits_of(denominator);
  T factor = 1;
  if (huge_quotient)
    factor = is_denominator ? kUp<T> : 1;
  else if (exponent(denominator) >= F::kTopExponent - 2)
    factor = is_denominator || !tiny_quotient ? kDown<T> : 1;
  else if (tiny_quotient)
    factor = is_denominator ? 1 : kUp<T>;
  else if (exponent(denominator) == 0 || exponent(numerator) <= F::kMantissa + 1)
    factor = kUp<T>;
  const bool any_zero = numerator == 0 || denominator == 0;
  return {any_zero ? from_bits<T>(F::kSign | F::kInfinity | F::kQuiet) : x * factor,
          huge_quotient || tiny_quotient};
}

// The last Newton step, scaled back with a single rounding. `c` is the quotient so far.
template <class T>
T divide_fused(T a, T b, T c, Env env) {
  const T sum = fused(a, b, c);
  if (!env.in_vcc) return sum;
  if (exponent(c) > Float<T>::kBias) return sum * kUp<T>;
  // The product may fit once it is scaled. Then `c` is so far below it that only its sign counts.
  if (is_infinite(sum)) return fused(a * kDown<T>, b, c);
  const T scaled = sum * kDown<T>, lost = sum - scaled * kUp<T>;
  // If the sum fell midway between two denormals, what its own rounding dropped decides.
  constexpr T kHalfStep = from_bits<T>(1) * kUp<T> / 2;
  const T dropped = fused(a, b, T(c - sum));
  const bool is_midway = magnitude(lost) == bits_of(kHalfStep) && dropped != 0 && (dropped < 0) == (lost < 0);
  return is_midway ? (sum + lost) * kDown<T> : scaled;
}

template <class T>
T divide_fixup(T quotient, T denominator, T numerator) {
  using F = Float<T>;
  const auto with_sign = [&](u64 size) {
    return from_bits<T>(size | ((bits_of(denominator) ^ bits_of(numerator)) & F::kSign));
  };
  if (is_nan(numerator)) return quiet(numerator);
  if (is_nan(denominator)) return quiet(denominator);
  if ((denominator == 0 && numerator == 0) || (is_infinite(denominator) && is_infinite(numerator)))
    return from_bits<T>(F::kSign | F::kInfinity | F::kQuiet);
  if (denominator == 0 || is_infinite(numerator)) return with_sign(F::kInfinity);
  if (is_infinite(denominator) || numerator == 0) return with_sign(0);
  if (exponent(numerator) - exponent(denominator) < -F::kBias - F::kMantissa) return with_sign(0);
  return with_sign(min(magnitude(quotient), F::kInfinity));
}

// 53 bits of 2 / pi, for the argument reduction of f64 sine and cosine.
f64 two_over_pi(f64 x, u32 segment) {
  static constexpr u64 digits[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
      0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
      0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const int first = 53 * (segment & 31) + max(exponent(x) - 1077, 0);
  u64 part = 0;
  for (int i = first; i < first + 53; ++i) part = part << 1 | (i < 1201 && bit(digits[i / 64], 63 - i % 64));
  return __builtin_ldexp(part, -53 - first + (exponent(x) >= 1968 ? 128 : 0));
}

// A product for lighting, in which zero times anything is zero.
f32 multiply_lit(f32 a, f32 b, f32 c) {
  return !(b > -__FLT_MAX__) || !(c > 0) ? -__FLT_MAX__ : a == 0 || b == 0 ? 0 : a * b;
}

Two<f16> pack_halves(f16 a, f16 b, Env env) {
  const auto passed = [&](f16 x) { return env.has(kPlainNans) && is_nan(x) ? quiet(x) : x; };
  return {passed(a), passed(b)};
}

f32 fused_with_zero(f32 a, f32 b, f32 c) { return a == 0 || b == 0 ? c : fused(a, b, c); }

// RDNA4 has these on scalar registers too.
template <class T>
void add_transcendentals(Meanings& table, const char* type) {
  const auto add = [&](const char* stem, const Meaning& meaning) {
    table.add(Name("v_%s_%s", stem, type), meaning, kOwnRounding);
    table.add(Name("v_s_%s_%s", stem, type), meaning, kOwnRounding | kScalarResult);
  };
  add("rcp", valu<transcendental<T, reciprocal, single_reciprocal>>);
  add("sqrt", valu<transcendental<T, root, single_root>>);
  add("rsq", valu<transcendental<T, reciprocal_root, rsq_of>>);
  add("log", valu<transcendental<T, logarithm, log2_of>>);
  add("exp", valu<transcendental<T, exponential, exp2_of>>);
}

template <class T>
void add_extremes(Meanings& table, const char* type) {
  table.add(Name("v_minmax_%s", type), valu<pick3<false, T, true>>);
  table.add(Name("v_maxmin_%s", type), valu<pick3<true, T, false>>);
  table.add(Name("v_minimum_%s", type), valu<pick_or_nan<false, T>>);
  table.add(Name("v_maximum_%s", type), valu<pick_or_nan<true, T>>);
  table.add(Name("v_minimum3_%s", type), valu<pick3_or_nan<false, T>>);
  table.add(Name("v_maximum3_%s", type), valu<pick3_or_nan<true, T>>);
  table.add(Name("v_minimummaximum_%s", type), valu<pick3_or_nan<false, T, true>>);
  table.add(Name("v_maximumminimum_%s", type), valu<pick3_or_nan<true, T, false>>);
}

template <class T>
void add_rounding(Meanings& table, const char* type) {
  table.add(Name("v_trunc_%s", type), valu<[](T a) { return __builtin_elementwise_trunc(a); }>);
  table.add(Name("v_ceil_%s", type), valu<[](T a) { return __builtin_elementwise_ceil(a); }>);
  table.add(Name("v_rndne_%s", type), valu<[](T a) { return __builtin_elementwise_rint(a); }>, kOwnRounding);
  table.add(Name("v_floor_%s", type), valu<[](T a) { return __builtin_elementwise_floor(a); }>);
  table.add(Name("v_fract_%s", type), valu<fraction<T>>);
}

void add_f16(Meanings& table) {
  add_rounding<f16>(table, "f16");
  add_transcendentals<f16>(table, "f16");
  add_extremes<f16>(table, "f16");
  table.add("v_frexp_mant_f16", valu<mantissa<f16>>);
  table.add("v_frexp_exp_i16_f16", valu<power_of<i16, f16>>);
  table.add("v_sin_f16", valu<[](f16 a) { return round_to<f16>(sine(a)); }>, kOwnRounding);
  table.add("v_cos_f16", valu<[](f16 a) { return round_to<f16>(cosine(a)); }>, kOwnRounding);
  table.add("v_add_f16", valu<sum_of<f16>>);
  table.add("v_sub_f16", valu<[](f16 a, f16 b) -> f16 { return a - b; }>);
  table.add("v_subrev_f16", valu<[](f16 a, f16 b) -> f16 { return b - a; }>);
  table.add("v_mul_f16", valu<product_of<f16>>);
  table.add("v_mac_f16", valu<unfused<f16>>, kAccumulates);
  table.add("v_madmk_f16", valu<unfused<f16>>, kLiteral1 | kOneForm);
  table.add("v_madak_f16", valu<unfused<f16>>, kLiteral2 | kOneForm);
  table.add("v_max_f16", valu<pick<true, f16>>);
  table.add("v_min_f16", valu<pick<false, f16>>);
  table.add("v_ldexp_f16", valu<[](f16 a, i16 power) { return scale(a, power); }>);
  table.add("v_fmac_f16", valu<fused<f16>>, kAccumulates);
  table.add("v_fmamk_f16", valu<fused<f16>>, kLiteral1 | kOneForm);
  table.add("v_fmaak_f16", valu<fused<f16>>, kLiteral2 | kOneForm);
  table.add("v_pk_fmac_f16", valu<fused<f16>>, kAccumulates | kPacked | kOneForm);
  table.add("v_mad_legacy_f16", valu<unfused<f16>>);
  table.add("v_fma_legacy_f16", valu<fused<f16>>);
  table.add("v_div_fixup_legacy_f16", valu<divide_fixup<f16>>);
  table.add("v_min3_f16", valu<pick3<false, f16>>, kHalves);
  table.add("v_max3_f16", valu<pick3<true, f16>>, kHalves);
  table.add("v_med3_f16", valu<median<f16>>, kHalves);
  table.add("v_mad_f16", valu<unfused<f16>>, kHalves);
  table.add("v_fma_f16", valu<fused<f16>>, kHalves);
  table.add("v_div_fixup_f16", valu<divide_fixup<f16>>, kHalves);
  table.add("v_pack_b32_f16", valu<pack_halves>, kOpSel);
  table.add("v_pk_fma_f16", valu<fused<f16>>, kPacked);
  table.add("v_pk_add_f16", valu<sum_of<f16>>, kPacked);
  table.add("v_pk_mul_f16", valu<product_of<f16>>, kPacked);
  table.add("v_pk_min_f16", valu<pick<false, f16>>, kPacked);
  table.add("v_pk_max_f16", valu<pick<true, f16>>, kPacked);
  table.add("v_pk_min3_f16", valu<pick3<false, f16>>, kPacked);
  table.add("v_pk_max3_f16", valu<pick3<true, f16>>, kPacked);
  table.add("v_tanh_f16", valu<[](f16 a) { return round_to<f16>(tangent(a)); }>, kOwnRounding);
  table.add("v_pk_minimum_f16", valu<pick_or_nan<false, f16>>, kPacked);
  table.add("v_pk_maximum_f16", valu<pick_or_nan<true, f16>>, kPacked);
  table.add("v_pk_minimum3_f16", valu<pick3_or_nan<false, f16>>, kPacked);
  table.add("v_pk_maximum3_f16", valu<pick3_or_nan<true, f16>>, kPacked);
  constexpr auto& fused_to_half = valu<[](f32 a, f32 b, f32 c) -> f16 { return fused(a, b, c); }>;
  table.add("v_fma_mix_f32", valu<fused<f32>>, kMixed);
  table.add("v_fma_mixlo_f16", fused_to_half, kMixed | kKeepsHalf);
  table.add("v_fma_mixhi_f16", fused_to_half, kMixed | kKeepsHalf | kHigh);
}

template <f64 (*F)(f64)>
[[gnu::noinline]] bf16 of_bf16(bf16 a) {
  return round_to<bf16>(F(f32(a)));
}

// An addend that is lost in the sum still decides a tie.
[[gnu::noinline]] bf16 fused_bf16(bf16 a, bf16 b, bf16 c) {
  const f64 product = f64(f32(a)) * f32(b), sum = product + f32(c);
  const bool is_lost = sum == product && f32(c) != 0 && !is_infinite(sum);
  return round_to<bf16>(is_lost ? __builtin_nextafter(sum, f32(c) * __builtin_inf()) : sum);
}

template <bool Larger>
bf16 pick_bf16(bf16 a, bf16 b, Env env) {
  return {u16(bits_of(pick<Larger, f32>(a, b, env)) >> 16)};
}

void add_f32(Meanings& table) {
  table.add("v_tanh_f32", valu<[](f32 a) -> f32 { return tangent(a); }>, kOwnRounding);
  add_rounding<f32>(table, "f32");
  add_transcendentals<f32>(table, "f32");
  add_extremes<f32>(table, "f32");
  table.add("v_rcp_iflag_f32", valu<transcendental<f32, reciprocal, single_reciprocal>>, kOwnRounding);
  table.add("v_sin_f32", valu<[](f32 a) -> f32 { return sine(a); }>, kOwnRounding);
  table.add("v_cos_f32", valu<[](f32 a) -> f32 { return cosine(a); }>, kOwnRounding);
  table.add("v_frexp_exp_i32_f32", valu<power_of<i32, f32>>);
  table.add("v_frexp_mant_f32", valu<mantissa<f32>>);
  table.add("v_add_f32", common_valu<sum_of<f32>, 1, 2>);
  table.add("v_sub_f32", common_valu<[](f32 a, f32 b) { return a - b; }, 1>);
  table.add("v_subrev_f32", common_valu<[](f32 a, f32 b) { return b - a; }, 1>);
  table.add("v_mul_f32", common_valu<product_of<f32>, 1, 2>);
  table.add("v_min_f32", valu_with_shortcut<pick<false, f32>, pick_number<false>, 2>);
  table.add("v_max_f32", valu_with_shortcut<pick<true, f32>, pick_number<true>, 2>);
  table.add("v_mac_f32", valu<unfused<f32>>, kAccumulates);
  table.add("v_madmk_f32", valu<unfused<f32>>, kLiteral1 | kOneForm);
  table.add("v_madak_f32", valu<unfused<f32>>, kLiteral2 | kOneForm);
  table.add("v_fmamk_f32", common_valu<fused<f32>, 2>, kLiteral1 | kOneForm);
  table.add("v_fmaak_f32", common_valu<fused<f32>, 4>, kLiteral2 | kOneForm);
  table.add("v_fmac_f32", common_valu<fused<f32>, 1>, kAccumulates);
  table.add("v_mad_legacy_f32", valu<[](f32 a, f32 b, f32 c) {
              return flush(a) == 0 || flush(b) == 0 ? 0 + flush(c) : unfused(a, b, c);
            }>);
  table.add("v_mad_f32", valu<unfused<f32>>);
  table.add("v_fma_f32", common_valu<fused<f32>, 1, 2, 4>);
  table.add("v_min3_f32", valu_with_shortcut<pick3<false, f32>, pick_number3<false>, 3>);
  table.add("v_max3_f32", valu_with_shortcut<pick3<true, f32>, pick_number3<true>, 3>);
  table.add("v_med3_f32", valu<median<f32>>);
  table.add("v_div_fixup_f32", valu<divide_fixup<f32>>);
  table.add("v_div_scale_f32", valu<divide_scale<f32>>, kOwnRounding);
  table.add("v_div_fmas_f32", valu<divide_fused<f32>>, kDenormalInputs);
  table.add("v_ldexp_f32", valu<scale<f32>>);
  table.add("v_mul_legacy_f32", valu<[](f32 a, f32 b) { return a == 0 || b == 0 ? 0 : a * b; }>);
  table.add("v_fma_dx9_zero_f32", valu<fused_with_zero>);
  table.add("v_fmac_dx9_zero_f32", valu<fused_with_zero>, kAccumulates);
  table.add("v_mullit_f32", valu<multiply_lit>);
  table.add("v_pk_fma_f32", common_valu<fused<f32>, 1, 2, 4>, kPacked);
  table.add("v_pk_mul_f32", common_valu<product_of<f32>, 1, 2>, kPacked);
  table.add("v_pk_add_f32", common_valu<sum_of<f32>, 1, 2>, kPacked);
  table.add("v_pk_mov_b32", valu<[](Two<u32> a, Two<u32> b) { return Two{a.low, b.low}; }>, kOpSel);
}

void add_f64(Meanings& table) {
  add_rounding<f64>(table, "f64");
  table.add("v_rcp_f64", valu<reciprocal>, kOwnRounding);
  table.add("v_rsq_f64", valu<reciprocal_root>, kOwnRounding);
  table.add("v_sqrt_f64", valu<root>, kOwnRounding);
  table.add("v_frexp_exp_i32_f64", valu<power_of<i32, f64>>);
  table.add("v_frexp_mant_f64", valu<mantissa<f64>>);
  table.add("v_fmac_f64", common_valu<fused<f64>, 1>, kAccumulates);
  table.add("v_fmamk_f64", common_valu<fused<f64>, 1>, kLiteral1 | kOneForm);
  table.add("v_fmaak_f64", common_valu<fused<f64>, 1>, kLiteral2 | kOneForm);
  table.add("v_fma_f64", common_valu<fused<f64>, 1, 2>);
  table.add("v_div_fixup_f64", valu<divide_fixup<f64>>);
  table.add("v_div_scale_f64", valu<divide_scale<f64>>, kOwnRounding);
  table.add("v_div_fmas_f64", valu<divide_fused<f64>>, kDenormalInputs);
  table.add("v_add_f64", common_valu<sum_of<f64>>);
  table.add("v_mul_f64", common_valu<product_of<f64>, 1>);
  table.add("v_min_f64", valu<pick<false, f64>>);
  table.add("v_max_f64", valu<pick<true, f64>>);
  table.add("v_minimum_f64", valu<pick_or_nan<false, f64>>);
  table.add("v_maximum_f64", valu<pick_or_nan<true, f64>>);
  table.add("v_ldexp_f64", valu<scale<f64>>);
  table.add("v_trig_preop_f64", valu<two_over_pi>, kOwnRounding);
}

// No float mode acts on these.
void add_bf16(Meanings& table) {
  const auto add = [&](const char* name, const Meaning& meaning, u64 flags = 0) {
    table.add(name, meaning, flags | kOwnRounding);
  };
  add("v_rcp_bf16", valu<of_bf16<reciprocal>>);
  add("v_sqrt_bf16", valu<of_bf16<root>>);
  add("v_rsq_bf16", valu<of_bf16<reciprocal_root>>);
  add("v_log_bf16", valu<of_bf16<logarithm>>);
  add("v_exp_bf16", valu<of_bf16<exponential>>);
  add("v_sin_bf16", valu<of_bf16<sine>>);
  add("v_cos_bf16", valu<of_bf16<cosine>>);
  add("v_tanh_bf16", valu<of_bf16<tangent>>);
  add("v_pk_add_bf16", valu<[](bf16 a, bf16 b) { return bf16::nearest(f32(a) + f32(b)); }>, kPacked);
  add("v_pk_mul_bf16", valu<[](bf16 a, bf16 b) { return round_to<bf16>(f64(f32(a)) * f32(b)); }>, kPacked);
  add("v_pk_fma_bf16", valu<fused_bf16>, kPacked);
  add("v_pk_min_num_bf16", valu<pick_bf16<false>>, kPacked);
  add("v_pk_max_num_bf16", valu<pick_bf16<true>>, kPacked);
  constexpr auto& fused_to_half = valu<[](f32 a, f32 b, f32 c) { return bf16::nearest(fused(a, b, c)); }>;
  table.add("v_fma_mix_f32_bf16", valu<fused<f32>>, kMixed | kMixedBf16);
  add("v_fma_mixlo_bf16", fused_to_half, kMixed | kMixedBf16 | kKeepsHalf);
  add("v_fma_mixhi_bf16", fused_to_half, kMixed | kMixedBf16 | kKeepsHalf | kHigh);
}

}  // namespace

void add_float(Meanings& table) {
  add_bf16(table);
  add_f16(table);
  add_f32(table);
  add_f64(table);
}
