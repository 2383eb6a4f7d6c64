// Vector opcodes that convert between number formats.
#include "semantics/valu_ops.h"

namespace {

template <class To, class From>
To convert(From a) {
  return a;
}

// Truncates and saturates; NaN gives 0.
template <class To, class From>
To to_integer(From a) {
  if constexpr (same<From, f32>) {  // without the detour through f64, which halves the host's vectors
    constexpr f32 least = saturate<To>(INT64_MIN), beyond = f64(saturate<To>(INT64_MAX)) + 1;
    const f32 inside = a >= beyond || a != a ? 0 : a > least ? a : least;
    return a >= beyond ? saturate<To>(INT64_MAX) : To(inside);
  }
  constexpr f64 low = saturate<To>(INT64_MIN), high = saturate<To>(INT64_MAX);
  const f64 number = a == a ? f64(a) : 0, above = number > low ? number : low;
  return To(above < high ? above : high);
}

i32 round_down(f32 source, f64 value, Env env) {
  if (is_nan(source) && env.has(kSignedSpecials)) return is_negative(source) ? INT32_MIN : INT32_MAX;
  return to_integer<i32>(__builtin_floor(value));
}

template <class To>
Two<To> integer_pair(f32 a, f32 b) {
  return {to_integer<To>(a), to_integer<To>(b)};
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

using Format = const Mini& (*)(bool ocp);

template <Format F>
f32 widen(u32 a, Env env) {
  const f32 value = F(env.has(kOcpFloats)).decode(a & 255);
  return is_nan(value) && env.has(kPlainNans) ? from_bits<f32>(0xffc00000) : value;
}

template <Format F>
u32 narrow_one(f64 a, Env env) {
  const Mini& format = F(env.has(kOcpFloats));
  if (!env.has(kPlainNans)) return format.encode(a, env.fp16_overflow);
  if (is_nan(a)) return format.specials == Mini::kIeeeLike ? 0xfe : 0xff;
  return format.encode(a, env.fp16_overflow && !is_infinite(a));
}

template <Format F>
Two<f32> widen_pair(u16 a, Env env) {
  return {widen<F>(a, env), widen<F>(a >> 8, env)};
}

template <Format F>
u16 narrow_pair(f32 a, f32 b, Env env) {
  return narrow_one<F>(a, env) | narrow_one<F>(b, env) << 8;
}

[[gnu::noinline]] u32 encode_randomly(const Mini& format, f64 a, u32 random, Env env) {
  return format.encode(round_randomly(a, random, format.mantissa, format.bias), env.fp16_overflow);
}

template <Format F, class T>
u32 narrow_randomly(T a, u32 random, Env env) {
  if (exponent(a) == Float<T>::kTopExponent) return narrow_one<F>(a, env);
  return encode_randomly(F(env.has(kOcpFloats)), a, random, env);
}

template <class T>
[[gnu::noinline]] T half_randomly(f32 a, u32 random) {
  constexpr bool is_bf16 = same<T, bf16>;
  return round_to<T>(round_randomly(a, random, is_bf16 ? 7 : 10, is_bf16 ? 127 : 15));
}

// Each takes one half of the random bits.
template <class T>
Two<T> halves_randomly(f32 a, f32 b, u32 random) {
  return {half_randomly<T>(a, random << 16), half_randomly<T>(b, random & 0xffff0000)};
}

f64 factor(f32 scale) { return factor_of(exponent(scale)); }

template <Format F, class T>
u32 narrow_scaled_randomly(T a, u32 random, f32 scale, Env env) {
  return encode_randomly(F(true), f32(a) / factor(scale), random, env);
}

template <class T>
u32 nibbles_randomly(Two<T> a, u32 random, f32 scale, Env env) {
  return narrow_scaled_randomly<fp4>(a.low, random, scale, env) |
         narrow_scaled_randomly<fp4>(a.high, next_random(random), scale, env) << 4;
}

template <class T>
void add_random_roundings(Meanings& table, const char* from) {
  constexpr u64 kFlags = kByteResult | kOwnRounding;
  table.add(Name("v_cvt_scalef32_sr_fp8_%s", from), valu<narrow_scaled_randomly<fp8, T>>, kFlags);
  table.add(Name("v_cvt_scalef32_sr_bf8_%s", from), valu<narrow_scaled_randomly<bf8, T>>, kFlags);
  table.add(Name("v_cvt_scalef32_sr_pk_fp4_%s", from), valu<nibbles_randomly<T>>, kFlags);
  if constexpr (sizeof(T) == 2) {
    table.add(Name("v_cvt_sr_%s_f32", from), valu<half_randomly<T>>, kHalves | kOwnRounding);
    table.add(Name("v_cvt_sr_pk_%s_f32", from), valu<halves_randomly<T>>, kOwnRounding);
  }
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
  const Mini& format = F(true);
  const auto encode = [&](f32 x) { return format.encode(x / factor(scale), env.fp16_overflow); };
  return encode(a) | encode(b) << format.width;
}

template <Format F, class T>
u16 narrow_scaled_pair(Two<T> a, f32 scale, Env env) {
  return narrow_scaled<F>(a.low, a.high, scale, env);
}

template <Format F>
void add_eight_bit(Meanings& table, const char* name) {
  const auto scaled = [&](const char* full_name, const Meaning& meaning, u64 flags) {
    table.add(full_name, meaning, flags | kOwnRounding);
  };
  table.add(Name("v_cvt_f32_%s", name), valu<widen<F>>, kSourceSelect);
  table.add(Name("v_cvt_pk_f32_%s", name), valu<widen_pair<F>>, kSourceSelect);
  table.add(Name("v_cvt_pk_%s_f32", name), valu<narrow_pair<F>>, kHalves);
  table.add(Name("v_cvt_sr_%s_f32", name), valu<narrow_randomly<F, f32>>, kByteResult);
  table.add(Name("v_cvt_sr_%s_f16", name), valu<narrow_randomly<F, f16>>, kByteResult);
  table.add(Name("v_cvt_f16_%s", name), valu<[](u32 a, Env env) -> f16 { return widen<F>(a, env); }>,
            kByteSource);
  table.add(Name("v_cvt_pk_f16_%s", name),
            valu<[](u16 a, Env env) { return Two{f16(widen<F>(a, env)), f16(widen<F>(a >> 8, env))}; }>,
            kSourceSelect);
  table.add(Name("v_cvt_pk_%s_f16", name),
            valu<[](Two<f16> a, Env env) { return narrow_pair<F>(a.low, a.high, env); }>, kHalves);
  scaled(Name("v_cvt_scalef32_pk_%s_f32", name), valu<narrow_scaled<F>>, kHalves);
  scaled(Name("v_cvt_scalef32_pk_f32_%s", name), valu<widen_scaled_pair<F, f32>>, kOpSel);
  scaled(Name("v_cvt_scalef32_f32_%s", name), valu<widen_scaled<F, f32>>, kByteSource);
  scaled(Name("v_cvt_scalef32_pk_%s_f16", name), valu<narrow_scaled_pair<F, f16>>, kHalves);
  scaled(Name("v_cvt_scalef32_pk_%s_bf16", name), valu<narrow_scaled_pair<F, bf16>>, kHalves);
  scaled(Name("v_cvt_scalef32_pk_f16_%s", name), valu<widen_scaled_pair<F, f16>>, kOpSel);
  scaled(Name("v_cvt_scalef32_f16_%s", name), valu<widen_scaled<F, f16>>, kByteSource | kKeepsHalf);
  scaled(Name("v_cvt_scalef32_pk_bf16_%s", name), valu<widen_scaled_pair<F, bf16>>, kOpSel);
}

}  // namespace

void add_convert(Meanings& table) {
  table.add("v_cvt_i32_f64", common_valu<to_integer<i32, f64>>);
  table.add("v_cvt_f64_i32", common_valu<convert<f64, i32>>);
  table.add("v_cvt_f32_i32", valu<convert<f32, i32>>);
  table.add("v_cvt_f32_u32", valu<convert<f32, u32>>);
  table.add("v_cvt_u32_f32", valu<to_integer<u32, f32>>);
  table.add("v_cvt_i32_f32", valu<to_integer<i32, f32>>);
  table.add("v_cvt_f16_f32", common_valu<convert<f16, f32>>);
  table.add("v_cvt_f32_f16", common_valu<convert<f32, f16>>);
  table.add("s_cvt_hi_f32_f16", valu<convert<f32, f16>>, kHigh);
  table.add("v_cvt_i32_i16", valu<convert<i32, i16>>);
  table.add("v_cvt_u32_u16", valu<convert<u32, u16>>);
  table.add("v_cvt_pk_i16_f32", valu<integer_pair<i16>>);
  table.add("v_cvt_pk_u16_f32", valu<integer_pair<u16>>);
  table.add("v_cvt_rpi_i32_f32", valu<[](f32 a, Env env) { return round_down(a, a + 0.5, env); }>);
  table.add("v_cvt_flr_i32_f32", valu<[](f32 a, Env env) { return round_down(a, a, env); }>);
  table.add("v_cvt_off_f32_i4", valu<[](i32 a) { return (a << 28 >> 28) / 16.f; }>);
  table.add("v_cvt_f32_f64", valu<convert<f32, f64>>);
  table.add("v_cvt_f64_f32", valu<convert<f64, f32>>);
  table.add("v_cvt_f32_ubyte0", valu<from_byte<0>>);
  table.add("v_cvt_f32_ubyte1", valu<from_byte<1>>);
  table.add("v_cvt_f32_ubyte2", valu<from_byte<2>>);
  table.add("v_cvt_f32_ubyte3", valu<from_byte<3>>);
  table.add("v_cvt_u32_f64", valu<to_integer<u32, f64>>);
  table.add("v_cvt_f64_u32", valu<convert<f64, u32>>);
  table.add("v_cvt_f16_u16", valu<convert<f16, u16>>);
  table.add("v_cvt_f16_i16", valu<convert<f16, i16>>);
  table.add("v_cvt_u16_f16", valu<to_integer<u16, f16>>);
  table.add("v_cvt_i16_f16", valu<to_integer<i16, f16>>);
  table.add("v_cvt_norm_i16_f16", valu<normalised<i16, f16>>);
  table.add("v_cvt_norm_u16_f16", valu<normalised<u16, f16>>);
  table.add("v_cvt_f32_bf16", valu<convert<f32, bf16>>);
  table.add("v_cvt_pk_u8_f32", valu<insert_byte>);
  table.add("v_cvt_pk_f16_f32", valu<nearest_pair<f16>>, kOwnRounding);
  table.add("v_cvt_pk_bf16_f32", valu<nearest_pair<bf16>>, kOwnRounding);
  table.add("v_cvt_pknorm_i16_f32", valu<normalised_pair<i16, f32>>);
  table.add("v_cvt_pknorm_u16_f32", valu<normalised_pair<u16, f32>>);
  table.add("v_cvt_pkrtz_f16_f32",
            valu<[](f32 a, f32 b) { return Two<f16>{towards_zero(a), towards_zero(b)}; }>, kOwnRounding);
  table.add("v_cvt_pknorm_i16_f16", valu<normalised_pair<i16, f16>>, kOpSel);
  table.add("v_cvt_pknorm_u16_f16", valu<normalised_pair<u16, f16>>, kOpSel);
  add_random_roundings<f32>(table, "f32");
  add_random_roundings<f16>(table, "f16");
  add_random_roundings<bf16>(table, "bf16");
  add_eight_bit<fp8>(table, "fp8");
  add_eight_bit<bf8>(table, "bf8");
  table.add("v_cvt_scalef32_pk_fp4_f32", valu<narrow_scaled<fp4>>, kByteResult);
  table.add("v_cvt_scalef32_pk_f32_fp4", valu<widen_scaled_pair<fp4, f32>>, kByteSource | kOwnRounding);
  table.add("v_cvt_scalef32_pk_fp4_f16", valu<narrow_scaled_pair<fp4, f16>>, kByteResult);
  table.add("v_cvt_scalef32_pk_fp4_bf16", valu<narrow_scaled_pair<fp4, bf16>>, kByteResult);
  table.add("v_cvt_scalef32_pk_f16_fp4", valu<widen_scaled_pair<fp4, f16>>, kByteSource | kOwnRounding);
  table.add("v_cvt_scalef32_pk_bf16_fp4", valu<widen_scaled_pair<fp4, bf16>>, kByteSource | kOwnRounding);
}
