// The dot products of floats.
#include "semantics/valu.h"

namespace {

template <class T>
f32 dot2(Two<T> a, Two<T> b, f32 c, Env env) {
  const auto input = [&](auto x) -> f64 {
    if constexpr (same<decltype(x), bf16>)
      return f32(x);
    else
      return env.flushes_dot_products ? flush(x) : x;
  };
  const f32 sum = input(a.low) * input(b.low) + input(a.high) * input(b.high) + input(c);
  return input(sum);
}

template <const Mini& A, const Mini& B>
f32 dot4(u32 a, u32 b, f32 c) {
  f64 sum = c;
  for (int at = 0; at < 32; at += 8) sum += f64(A.decode(a >> at)) * B.decode(b >> at);
  return sum;
}

}  // namespace

void add_dot_products(Meanings& table) {
  table.add("v_dot2_f32_f16", valu<dot2<f16>>, kOwnRounding);
  table.add("v_dot2_f32_bf16", valu<dot2<bf16>>, kOwnRounding);
  table.add("v_dot2c_f32_f16", valu<dot2<f16>>, kAccumulates | kOwnRounding);
  table.add("v_dot2c_f32_bf16", valu<dot2<bf16>>, kAccumulates | kOwnRounding);
  table.add("v_dot2_f16_f16",
            valu<[](Two<f16> a, Two<f16> b, f16 c, Env env) -> f16 { return dot2(a, b, c, env); }>,
            kOwnRounding);
  table.add("v_dot2_bf16_bf16",
            valu<[](Two<bf16> a, Two<bf16> b, bf16 c, Env env) { return bf16::nearest(dot2(a, b, c, env)); }>,
            kOwnRounding);
  table.add("v_dot4_f32_fp8_fp8", valu<dot4<kFp8Ocp, kFp8Ocp>>, kOwnRounding);
  table.add("v_dot4_f32_fp8_bf8", valu<dot4<kFp8Ocp, kBf8Ocp>>, kOwnRounding);
  table.add("v_dot4_f32_bf8_fp8", valu<dot4<kBf8Ocp, kFp8Ocp>>, kOwnRounding);
  table.add("v_dot4_f32_bf8_bf8", valu<dot4<kBf8Ocp, kBf8Ocp>>, kOwnRounding);
}
