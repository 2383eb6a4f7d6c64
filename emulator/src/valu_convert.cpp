// Vector opcodes that convert between number formats.
#include "valu.h"

namespace {

template <class To, class From>
To convert(From a) {
  return a;
}

// Truncates and saturates; NaN gives 0.
template <class To, class From>
To to_integer(From a) {
  constexpr f64 low = saturate<To>(INT64_MIN), high = saturate<To>(INT64_MAX);
  return is_nan(a) ? 0 : To(min(max<f64>(a, low), high));
}

// Maps [-1, 1] or [0, 1] onto an integer's range.
template <class To, class From>
To normalised(From a) {
  constexpr f64 top = saturate<To>(INT64_MAX);
  return to_integer<To>(__builtin_rint(max<f64>(a, -1) * top));
}

template <class To, class From>
Two<To> normalised_pair(From a, From b) {
  return {normalised<To>(a), normalised<To>(b)};
}

template <int Byte>
f32 from_byte(u32 a) {
  return bits(a, 8 * Byte, 8);
}

f16 towards_zero(f32 a) {
  const f16 nearest = a;
  return from_bits<f16>(bits_of(nearest) - (__builtin_fabsf(nearest) > __builtin_fabsf(a)));
}

u32 insert_byte(f32 a, u32 place, u32 old) {
  const u32 shift = 8 * (place & 3);
  return (old & ~(255u << shift)) | u32{to_integer<u8>(__builtin_rintf(a))} << shift;
}

template <class T>
T nearest(f32 a) {
  if constexpr (same<T, bf16>)
    return bf16::nearest(a);
  else
    return a;
}

template <class T>
Two<T> nearest_pair(f32 a, f32 b) {
  return {nearest<T>(a), nearest<T>(b)};
}

using Format = Mini (*)(bool ocp);

template <Format F>
f32 widen(u32 a, Env env) {
  return F(env.ocp).decode(a & 255);
}

template <Format F>
Two<f32> widen_pair(u32 a, Env env) {
  return {widen<F>(a, env), widen<F>(a >> 8, env)};
}

template <Format F>
u16 narrow_pair(f32 a, f32 b, Env env) {
  const Mini format = F(env.ocp);
  return format.encode(a, env.fp16_overflow) | format.encode(b, env.fp16_overflow) << 8;
}

// Stochastic rounding adds random bits below the last one kept, then truncates.
template <Format F>
u32 narrow_randomly(f32 a, u32 random, Env env) {
  const Mini format = F(env.ocp);
  if (exponent(a) == Float<f32>::kTopExponent) return format.encode(a, env.fp16_overflow);
  const f64 step =
      __builtin_ldexp(1, max(exponent(a) - Float<f32>::kBias, 1 - format.bias) - format.mantissa);
  const f64 noise = __builtin_ldexp(random >> (9 + format.mantissa), format.mantissa - 23);
  return format.encode(__builtin_copysign(__builtin_floor(__builtin_fabs(a) / step + noise) * step, a),
                       env.fp16_overflow);
}

// gfx950's scaled conversions use only the exponent of their scale.
f64 factor(f32 scale) {
  return exponent(scale) == 255 ? __builtin_nan("") : __builtin_ldexp(1, exponent(scale) - Float<f32>::kBias);
}

template <Format F, class T>
T widen_scaled(u32 a, f32 scale) {
  return nearest<T>(F(true).decode(a & ones(F(true).width)) * factor(scale));
}

template <Format F, class T>
Two<T> widen_scaled_pair(u16 a, f32 scale) {
  return {widen_scaled<F, T>(a, scale), widen_scaled<F, T>(a >> F(true).width, scale)};
}

template <Format F>
u16 narrow_scaled(f32 a, f32 b, f32 scale, Env env) {
  const Mini format = F(true);
  const auto encode = [&](f32 x) { return format.encode(x / factor(scale), env.fp16_overflow); };
  return encode(a) | encode(b) << format.width;
}

template <Format F, class T>
u16 narrow_scaled_pair(Two<T> a, f32 scale, Env env) {
  return narrow_scaled<F>(a.low, a.high, scale, env);
}

// Each bf8 opcode follows its fp8 twin.
template <Format F>
void add_eight_bit(Table& t, int twin, const char* name) {
  const auto scaled = [&](int code, const char* pattern, const Op& op, u32 flags) {
    t.add(VOP3, code + twin, Name("v_cvt_scalef32_%s", Name(pattern, name).text), op, flags, kGfx950);
  };
  t.add(VOP1, 84 + twin, Name("v_cvt_f32_%s", name), valu<widen<F>>, kSourceSelect, kGfx94x);
  t.add(VOP1, 86 + twin, Name("v_cvt_pk_f32_%s", name), valu<widen_pair<F>>, kSourceSelect, kGfx94x);
  t.add(VOP3, 674 + twin, Name("v_cvt_pk_%s_f32", name), valu<narrow_pair<F>>, kHalves, kGfx94x);
  t.add(VOP3, 676 + twin, Name("v_cvt_sr_%s_f32", name), valu<narrow_randomly<F>>, kByteResult, kGfx94x);
  scaled(565, "pk_%s_f32", valu<narrow_scaled<F>>, kHalves);
  scaled(569, "pk_f32_%s", valu<widen_scaled_pair<F, f32>>, kOpSel);
  scaled(571, "f32_%s", valu<widen_scaled<F, f32>>, kByteSource);
  scaled(576, "pk_%s_f16", valu<narrow_scaled_pair<F, f16>>, kHalves);
  scaled(580, "pk_%s_bf16", valu<narrow_scaled_pair<F, bf16>>, kHalves);
  scaled(584, "pk_f16_%s", valu<widen_scaled_pair<F, f16>>, kOpSel);
  scaled(586, "f16_%s", valu<widen_scaled<F, f16>>, kByteSource | kKeepsHalf);
  scaled(617, "pk_bf16_%s", valu<widen_scaled_pair<F, bf16>>, kOpSel);
}

}  // namespace

void add_convert(Table& t) {
  t.add(VOP1, 3, "v_cvt_i32_f64", valu<to_integer<i32, f64>>);
  t.add(VOP1, 4, "v_cvt_f64_i32", valu<convert<f64, i32>>);
  t.add(VOP1, 5, "v_cvt_f32_i32", valu<convert<f32, i32>>);
  t.add(VOP1, 6, "v_cvt_f32_u32", valu<convert<f32, u32>>);
  t.add(VOP1, 7, "v_cvt_u32_f32", valu<to_integer<u32, f32>>);
  t.add(VOP1, 8, "v_cvt_i32_f32", valu<to_integer<i32, f32>>);
  t.add(VOP1, 10, "v_cvt_f16_f32", valu<convert<f16, f32>>);
  t.add(VOP1, 11, "v_cvt_f32_f16", valu<convert<f32, f16>>);
  t.add(VOP1, 12, "v_cvt_rpi_i32_f32", valu<[](f32 a) { return to_integer<i32>(__builtin_floor(a + 0.5)); }>);
  t.add(VOP1, 13, "v_cvt_flr_i32_f32", valu<[](f32 a) { return to_integer<i32>(__builtin_floorf(a)); }>);
  t.add(VOP1, 14, "v_cvt_off_f32_i4", valu<[](i32 a) { return (a << 28 >> 28) / 16.f; }>);
  t.add(VOP1, 15, "v_cvt_f32_f64", valu<convert<f32, f64>>);
  t.add(VOP1, 16, "v_cvt_f64_f32", valu<convert<f64, f32>>);
  t.add(VOP1, 17, "v_cvt_f32_ubyte0", valu<from_byte<0>>);
  t.add(VOP1, 18, "v_cvt_f32_ubyte1", valu<from_byte<1>>);
  t.add(VOP1, 19, "v_cvt_f32_ubyte2", valu<from_byte<2>>);
  t.add(VOP1, 20, "v_cvt_f32_ubyte3", valu<from_byte<3>>);
  t.add(VOP1, 21, "v_cvt_u32_f64", valu<to_integer<u32, f64>>);
  t.add(VOP1, 22, "v_cvt_f64_u32", valu<convert<f64, u32>>);
  t.add(VOP1, 57, "v_cvt_f16_u16", valu<convert<f16, u16>>);
  t.add(VOP1, 58, "v_cvt_f16_i16", valu<convert<f16, i16>>);
  t.add(VOP1, 59, "v_cvt_u16_f16", valu<to_integer<u16, f16>>);
  t.add(VOP1, 60, "v_cvt_i16_f16", valu<to_integer<i16, f16>>);
  t.add(VOP1, 77, "v_cvt_norm_i16_f16", valu<normalised<i16, f16>>);
  t.add(VOP1, 78, "v_cvt_norm_u16_f16", valu<normalised<u16, f16>>);
  t.add(VOP1, 91, "v_cvt_f32_bf16", valu<convert<f32, bf16>>, 0, kGfx950);
  t.add(VOP3, 477, "v_cvt_pk_u8_f32", valu<insert_byte>);
  t.add(VOP3, 615, "v_cvt_pk_f16_f32", valu<nearest_pair<f16>>, 0, kGfx950);
  t.add(VOP3, 616, "v_cvt_pk_bf16_f32", valu<nearest_pair<bf16>>, 0, kGfx950);
  t.add(VOP3, 660, "v_cvt_pknorm_i16_f32", valu<normalised_pair<i16, f32>>);
  t.add(VOP3, 661, "v_cvt_pknorm_u16_f32", valu<normalised_pair<u16, f32>>);
  t.add(VOP3, 662, "v_cvt_pkrtz_f16_f32",
        valu<[](f32 a, f32 b) { return Two<f16>{towards_zero(a), towards_zero(b)}; }>);
  t.add(VOP3, 665, "v_cvt_pknorm_i16_f16", valu<normalised_pair<i16, f16>>, kOpSel);
  t.add(VOP3, 666, "v_cvt_pknorm_u16_f16", valu<normalised_pair<u16, f16>>, kOpSel);
  add_eight_bit<fp8>(t, 0, "fp8");
  add_eight_bit<bf8>(t, 1, "bf8");
  t.add(VOP3, 573, "v_cvt_scalef32_pk_fp4_f32", valu<narrow_scaled<fp4>>, kByteResult, kGfx950);
  t.add(VOP3, 575, "v_cvt_scalef32_pk_f32_fp4", valu<widen_scaled_pair<fp4, f32>>, kByteSource, kGfx950);
  t.add(VOP3, 588, "v_cvt_scalef32_pk_fp4_f16", valu<narrow_scaled_pair<fp4, f16>>, kByteResult, kGfx950);
  t.add(VOP3, 589, "v_cvt_scalef32_pk_fp4_bf16", valu<narrow_scaled_pair<fp4, bf16>>, kByteResult, kGfx950);
  t.add(VOP3, 592, "v_cvt_scalef32_pk_f16_fp4", valu<widen_scaled_pair<fp4, f16>>, kByteSource, kGfx950);
  t.add(VOP3, 593, "v_cvt_scalef32_pk_bf16_fp4", valu<widen_scaled_pair<fp4, bf16>>, kByteSource, kGfx950);
}
