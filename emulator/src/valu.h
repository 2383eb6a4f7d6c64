// Turns a function of one lane's values into a vector opcode. Its signature gives the operand types.
#pragma once

#include "formats.h"
#include "machine.h"

// What an opcode may need beside its operands, as an optional last parameter.
struct Env {
  u64 vcc;
  u32 lane;
  u32 imm;  // a comparison's predicate, or a truth table
  bool clamp, ieee, ocp, fp16_overflow;
};

// One lane's bit of a mask operand.
struct Bit {
  u32 spread;
  operator bool() const { return spread; }
};

// A result, and the lane's bit of the mask that the opcode also writes.
template <class T>
struct Carrying {
  T value;
  bool carry;
};

struct Frame {
  const Row* in[3][2];  // low and high dwords
  Row* out[2];
  Row* mask;
  const Wave* wave;
  const Inst* inst;
};

// Gives each lane the value of lane `from[lane]`, or zero if that is negative.
void permute(Row& to, const Row& original, const i8* from);

// Applies the DPP control: fills `from` with the lane that each lane reads, or -1. Returns the lanes to
// write.
u64 dpp_sources(const Inst&, u64 exec, i8* from);

template <class T>
constexpr Type type_of = same<T, Env>                    ? Type::None
                         : same<T, bool> || same<T, Bit> ? Type::Mask
                         : same<T, f16>                  ? Type::F16
                         : same<T, bf16>                 ? Type::BF16
                         : same<T, f32>                  ? Type::F32
                         : same<T, f64>                  ? Type::F64
                         : same<T, Two<f16>>             ? Type::F16x2
                         : same<T, Two<bf16>>            ? Type::BF16x2
                         : same<T, Two<f32>>             ? Type::F32x2
                         : sizeof(T) == 8                ? Type::I64
                         : sizeof(T) == 4                ? Type::I32
                                                         : Type::I16;
template <class T>
constexpr Type type_of<Carrying<T>> = type_of<T>;

template <class T>
[[gnu::always_inline]] inline T lane_argument(const Frame& frame, int source, int lane, Env env = {}) {
  if constexpr (same<T, Env>) {
    env.lane = lane;
    return env;
  } else if constexpr (same<T, Two<u32>>) {
    return {lanes_of(*frame.in[source][0])[lane], lanes_of(*frame.in[source][1])[lane]};
  } else if constexpr (sizeof(T) == 8) {
    return from_bits<T>(lanes_of(*frame.in[source][0])[lane] | u64{lanes_of(*frame.in[source][1])[lane]}
                                                                   << 32);
  } else {
    return from_bits<T>(lanes_of(*frame.in[source][0])[lane]);
  }
}

template <class T>
[[gnu::always_inline]] inline void lane_result(const Frame& frame, int lane, T result) {
  if constexpr (same<T, bool>) {
    lanes_of(*frame.mask)[lane] = result;
  } else if constexpr (requires { result.carry; }) {
    lane_result(frame, lane, result.value);
    lane_result(frame, lane, result.carry);
  } else if constexpr (same<T, Two<u32>>) {
    lanes_of(*frame.out[0])[lane] = result.low;
    lanes_of(*frame.out[1])[lane] = result.high;
  } else {
    lanes_of(*frame.out[0])[lane] = bits_of(result);
    if constexpr (sizeof(T) == 8) lanes_of(*frame.out[1])[lane] = bits_of(result) >> 32;
  }
}

template <class, int...>
struct Indices {};

template <auto F, class... A, int... K>
[[gnu::always_inline]] inline void each_lane(const Frame frame, Indices<int, K...>) {
  Env env{};
  const auto compute = [&](int lane) __attribute__((always_inline)) {
    lane_result(frame, lane, F(lane_argument<A>(frame, K, lane, env)...));
  };
  if constexpr ((same<A, Env> || ...)) {
    const Wave& wave = *frame.wave;
    env = {peek<u64>(wave.s + kVcc),     0,
           u32(frame.inst->imm),         frame.inst->clamp,
           bit(wave.mode, kIeee),        wave.machine->code->target == kGfx950,
           bit(wave.mode, kFp16Overflow)};
    if (!is_float(type_of<__type_pack_element<0, A...>>) && env.clamp) [[unlikely]] {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int lane = 0; lane < kLanes; ++lane) compute(lane);
      return;
    }
  }
  // A lane reads and writes only its own column, so results may overwrite sources.
#pragma clang loop vectorize(assume_safety) interleave_count(1)
  for (int lane = 0; lane < kLanes; ++lane) compute(lane);
}

template <auto F, class R, class... A>
constexpr Op describe_lanes(R (*)(A...)) {
  constexpr Type types[4] = {type_of<A>...};
  Op op{nullptr, type_of<R>, {types[0], types[1], types[2]}};
  if constexpr (requires(R result) { result.carry; }) op.flags = kCarries;
  op.lanes = [](const Frame& frame) {
    each_lane<F, A...>(frame, __make_integer_seq<Indices, int, sizeof...(A)>{});
  };
  return op;
}

template <auto F>
constexpr Op valu = describe_lanes<F>(+F);

// The 16-bit opcodes that gfx9 added pick halves with op_sel, and keep the half that they do not write.
constexpr u32 kHalves = kOpSel | kKeepsHalf;
