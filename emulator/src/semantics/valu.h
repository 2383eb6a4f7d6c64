// Turns a function of one lane's values into a vector opcode. Its signature gives the operand types.
#pragma once

#include "base/formats.h"
#include "machine/launch.h"
#include "semantics/meanings.h"

// What an opcode may need beside its operands, as an optional last parameter.
struct Env {
  u64 vcc;
  u32 lane;
  u32 imm;  // a truth table
  bool clamp, ieee, has_ieee_mode, ocp, fp16_overflow, flushes_dot_products;
  MatrixRounding matrix_rounding;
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

// Runs any instruction that has a lane kernel, with its modifiers.
void run_valu(Wave&, const Inst&);
// The same while the wave is in an unusual float mode, or indexes its registers.
void run_in_mode(Wave&, const Inst&);
void choose_valu(Inst&);
// Adds an index to a vector operand's number.
void index_register(Wave&, Operand&, u32 index, bool is_written);

template <bool CopiesFirstResult>
void run_dual(Wave& wave, const Inst& inst) {
  if (CopiesFirstResult) wave.copy_row(kSpare, inst.dst.reg);
  for (const Inst* one : inst.dual.operations) {
    wave.current = one;
    (one->floats & wave.watched ? run_valu : one->run)(wave, *one);
  }
}

// Gives each lane the value of lane `from[lane]`, or zero if that is negative.
void permute(Row& to, const Row& original, const i8* from);

// Fills `from` with the lane that each lane reads, or -1. Returns the lanes to write.
u64 dpp_sources(const LanePattern&, u64 exec, i8* from);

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
[[gnu::always_inline]] inline T lane_argument(const Row* rows, int lane, [[maybe_unused]] Env env = {}) {
  if constexpr (same<T, Env>) {
    env.lane = lane;
    return env;
  } else if constexpr (same<T, Two<u32>>) {
    return {lanes_of(rows[0])[lane], lanes_of(rows[1])[lane]};
  } else if constexpr (sizeof(T) == 8) {
    return from_bits<T>(lanes_of(rows[0])[lane] | u64{lanes_of(rows[1])[lane]} << 32);
  } else {
    return from_bits<T>(lanes_of(rows[0])[lane]);
  }
}

template <class T>
[[gnu::always_inline]] inline void lane_result(Row* rows, Row* mask, int lane, T result) {
  if constexpr (same<T, bool>) {
    lanes_of(*mask)[lane] = result;
  } else if constexpr (requires { result.carry; }) {
    lane_result(rows, mask, lane, result.value);
    lane_result(rows, mask, lane, result.carry);
  } else if constexpr (same<T, Two<u32>>) {
    lanes_of(rows[0])[lane] = result.low;
    lanes_of(rows[1])[lane] = result.high;
  } else {
    lanes_of(rows[0])[lane] = bits_of(result);
    if constexpr (sizeof(T) == 8) lanes_of(rows[1])[lane] = bits_of(result) >> 32;
  }
}

template <class, int...>
struct Indices {};

template <auto F, class... A, int... K>
[[gnu::always_inline]] inline void each_lane(const Row* const (&in)[4], Row* out, Row* mask, const Wave& wave,
                                             const Inst& inst, Indices<int, K...>) {
  Env env{};
  const auto compute = [&](int lane) __attribute__((always_inline)) {
    lane_result(out, mask, lane, F(lane_argument<A>(in[K], lane, env)...));
  };
  if constexpr ((same<A, Env> || ...)) {
    const Architecture& architecture = wave.launch->architecture;
    env = {peek<u64>(wave.s + kVcc),
           0,
           u32(inst.imm),
           inst.clamp,
           bool(wave.mode.ieee),
           architecture.has_ieee_mode(),
           architecture.ocp_floats,
           bool(wave.mode.fp16_overflow),
           architecture.flushes_dot_products,
           architecture.matrix_rounding};
    if (!is_float(type_of<__type_pack_element<0, A...>>) && env.clamp) [[unlikely]] {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int lane = 0; lane < wave.width; ++lane) compute(lane);
      return;
    }
  }
  // A lane reads and writes only its own column, so results may overwrite sources.
  each_lane_of(wave.width, compute);
}

template <auto F, class R, class... A>
constexpr Meaning describe_lanes(R (*)(A...)) {
  constexpr Type types[4] = {type_of<A>...};
  constexpr bool carries = requires(R result) { result.carry; };
  Meaning meaning{run_valu, type_of<R>, {types[0], types[1], types[2]}, carries ? u64{kCarries} : 0};
  meaning.specialise = choose_valu;
  meaning.lanes = [](const Row* a, const Row* b, const Row* c, Row* out, const Wave& wave,
                     const Inst& inst) -> u64 {
    Row mask;
    if constexpr (carries || same<R, bool>) mask = 0;
    each_lane<F, A...>({a, b, c}, out, &mask, wave, inst, __make_integer_seq<Indices, int, sizeof...(A)>{});
    if constexpr (carries || same<R, bool>) return nonzero(mask);
    return 0;
  };
  return meaning;
}

template <auto F>
constexpr Meaning valu = describe_lanes<F>(+F);

// The 16-bit opcodes that gfx9 added pick halves with op_sel, and keep the half that they do not write.
constexpr u64 kHalves = kOpSel | kKeepsHalf;
