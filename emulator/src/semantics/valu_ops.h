// Vector ALU instructions as the ops of a block. Modifiers become ops of their own, around the opcode's.
#pragma once

#include "semantics/valu.h"

// Gives the handler that has an opcode compiled in, or null. `scalars` has a bit for each source that is in
// scalar registers. It may rearrange the op.
using OpChooser = OpHandler (*)(Op&, u32 scalars);

// Without a handler from `choose`, the op calls the opcode's lane kernel.
bool lower_valu(const Inst&, Lowering&, OpChooser choose);

// A lane mask goes to one or two scalar registers.
[[gnu::always_inline]] inline void write_mask(Wave& wave, const Op& op, u64 mask) {
  mask &= wave.exec();
  if (wave.width == kLanes)
    poke(wave.s + op.mask_result, mask);
  else
    wave.s[op.mask_result] = mask;
}

// One source of an op, for a parameter of type T.
template <class T, bool IsScalar>
struct OpSource {
  const Row* rows;
  u64 value;
  Env env;

  [[gnu::always_inline]] OpSource(Wave& wave, const Op& op, int i) {
    if constexpr (same<T, Env>)
      env = env_of(wave, {0, op.imm, false});
    else if constexpr (IsScalar || same<T, Bit>)
      value = op.scalar(wave, i);
    else
      rows = &wave.v(op.low[i]);
  }

  [[gnu::always_inline]] T at(int first, int lane) const {
    if constexpr (same<T, Env>)
      return lane_argument<T>(nullptr, first + lane, env);
    else if constexpr (same<T, Bit>)
      return {u32(value >> first) & 1u << lane};
    else if constexpr (IsScalar)
      return from_bits<T>(value);
    else
      return lane_argument<T>(rows, first + lane);
  }
};

template <auto F, class... Sources>
[[gnu::always_inline]] inline void compute_op(Wave& wave, const Op& op, int count, const Sources... sources) {
  Row* const out = &wave.v(op.result);
  constexpr bool carries = requires { F(sources.at(0, 0)...).carry; };
  u64 mask = 0;
  each_half(count, [&](int first) {
    u32 carried = 0;
    each_lane_of_half([&](int lane) {
      decltype(F(sources.at(0, 0)...)) result;
      [[clang::always_inline]] result = F(sources.at(first, lane)...);
      if constexpr (carries) {
        lane_result(out, nullptr, first + lane, result.value);
        carried |= result.carry ? 1u << lane : 0;
      } else {
        lane_result(out, nullptr, first + lane, result);
      }
    });
    mask |= u64{carried} << first;
  });
  if constexpr (carries) write_mask(wave, op, mask);
}

template <auto F, class Signature = decltype(+F)>
struct Inlined;

template <auto F, class R, class... A>
struct Inlined<F, R (*)(A...)> {
  template <u32 Scalars, int... K>
  [[gnu::always_inline]] static void compute(Wave& wave, const Op& op, int count, Indices<int, K...>) {
    compute_op<F>(wave, op, count, OpSource<A, bit(Scalars, K)>(wave, op, K)...);
  }

  template <u32 Scalars>
  static void run(Wave& wave, const Op* op, int count) {
    compute<Scalars>(wave, *op, count, __make_integer_seq<Indices, int, sizeof...(A)>{});
    RUN_NEXT_OP(wave, op, count);
  }

  template <u32... Mixes>
  static OpHandler choose(Op&, u32 scalars) {
    OpHandler found = nullptr;
    ((found = scalars == Mixes ? run<Mixes> : found), ...);
    return found;
  }
};

// For the opcodes that kernels run most: the opcode is compiled into a handler for each of these mixes of
// sources, a bit for each that is scalar. That saves a call and a row for each scalar, and slows the build.
template <auto F, u32... Mixes>
constexpr Meaning common_valu = [] {
  Meaning meaning = valu<F>;
  meaning.lower = [](const Inst& inst, Lowering& lowering) {
    return lower_valu(inst, lowering, Inlined<F>::template choose<0, Mixes...>);
  };
  return meaning;
}();
