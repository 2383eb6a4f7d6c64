// The dot products of floats.
#include "semantics/valu.h"
#include "semantics/wmma_sums.h"

namespace {

// On CDNA no rule is published, so this rounds once.
template <class T>
f32 dot2(Two<T> a, Two<T> b, f32 c, Env env) {
  const auto input = [&](auto x) -> f64 {
    if constexpr (same<decltype(x), bf16>)
      return f32(x);
    else
      return env.has(kFlushedDotProducts) ? flush(x) : x;
  };
  const f32 sum = input(a.low) * input(b.low) + input(a.high) * input(b.high) + input(c);
  return input(sum);
}

// Like Products, but each lane of the strip has its own A.
struct LaneProducts {
  const Factors &a, &b;
  int lane, count;

  Floats left(int k) const { return peek<Floats>(a.values + k * kLanes + lane); }
  Floats right(int k) const { return peek<Floats>(b.values + k * kLanes + lane); }
  Integers exponent(int k) const {
    return peek<Integers>(a.exponents + k * kLanes + lane) + peek<Integers>(b.exponents + k * kLanes + lane);
  }
};

// On RDNA a dot product is one step of a WMMA, with as many products as a register has factors.
template <Element Result, int Count>
void add_step(Element left, Element right, const Row* const (&in)[3], Row& out, const Wave& wave) {
  const Architecture& architecture = wave.launch->architecture;
  const FactorForm form = wmma::factor_form(architecture.matrix_rounding, left);
  Factors a, b;
  a.read(in[0], Count, left, architecture.has(kOcpFloats), form);
  b.read(in[1], Count, right, architecture.has(kOcpFloats), form);
  f32 addends[kLanes];
  unpack_item(addends, in[2], 0, Result, architecture.has(kOcpFloats));
  for (int lane = 0; lane < wave.width; lane += kStrip) {
    const LaneProducts products{a, b, lane, Count};
    Floats sum = peek<Floats>(addends + lane);
    if (Count == 2 && architecture.matrix_rounding == MatrixRounding::Rdna3)
      wmma::add_rdna3<Result>(products, sum, wave.mode.fp16_overflow);
    else
      wmma::add_rdna4<Result, 1, Count>(products, sum, wave.mode.fp16_overflow);
    poke(lanes_of(out) + lane, sum);
  }
  wmma::narrow(out, Result);
}

template <Element A, Element B, Element Result>
u64 dot_lanes(const Row* a, const Row* b, const Row* c, Row* out, const Wave& wave, LaneOptions options) {
  if constexpr (width(A) == 16 && Result == Element::F32)
    if (!wave.launch->architecture.has(kRdna))
      return valu<dot2<std::conditional_t<A == Element::F16, f16, bf16>>>.lanes(a, b, c, out, wave, options);
  Row sums;
  add_step<Result, 32 / width(A)>(A, B, {a, b, c}, sums, wave);
  each_half(options.count, [&](int first) { half_of(*out, first) = half_of(sums, first); });
  return 0;
}

template <Element A, Element B = A, Element Result = Element::F32>
constexpr Meaning dot_product() {
  constexpr Type factors = A == Element::F16 ? Type::F16x2 : A == Element::BF16 ? Type::BF16x2 : Type::I32;
  constexpr Type sum = Result == Element::F16 ? Type::F16 : Result == Element::BF16 ? Type::BF16 : Type::F32;
  return {.run = run_valu,
          .dst = sum,
          .src = {factors, factors, sum},
          .flags = kOwnRounding | kDenormalInputs | kModelessOnRdna,
          .lower = lower_valu,
          .lanes = dot_lanes<A, B, Result>};
}

}  // namespace

void add_dot_products(Meanings& table) {
  using enum Element;
  table.add("v_dot2_f32_f16", dot_product<F16>());
  table.add("v_dot2_f32_bf16", dot_product<BF16>());
  table.add("v_dot2c_f32_f16", dot_product<F16>(), kAccumulates);
  table.add("v_dot2c_f32_bf16", dot_product<BF16>(), kAccumulates);
  table.add("v_dot2_f16_f16", dot_product<F16, F16, F16>());
  table.add("v_dot2_bf16_bf16", dot_product<BF16, BF16, BF16>());
  table.add("v_dot4_f32_fp8_fp8", dot_product<Fp8, Fp8>());
  table.add("v_dot4_f32_fp8_bf8", dot_product<Fp8, Bf8>());
  table.add("v_dot4_f32_bf8_fp8", dot_product<Bf8, Fp8>());
  table.add("v_dot4_f32_bf8_bf8", dot_product<Bf8, Bf8>());
}
