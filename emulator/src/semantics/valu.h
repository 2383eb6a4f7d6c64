// Turns a function of one lane's values into a vector opcode. Its signature gives the operand types.
#pragma once

#include "base/formats.h"
#include "machine/reports.h"
#include "semantics/meanings.h"

// What an opcode may need beside its operands, as an optional last parameter.
struct Env {
  u64 vcc;
  u32 lane;
  bool in_vcc;  // the lane
  u32 imm;      // a truth table
  bool clamp, ieee, fp16_overflow;
  Features features;

  bool has(Feature feature) const { return features & feature; }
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
bool lower_valu(const Inst&, Lowering&);
// Adds an index to a vector operand's number.
void index_register(Wave&, Operand&, u32 index, bool is_written);

inline u32 sign_bits(Type type) {
  return is_two_halves(type) ? 0x80008000 : is_short(type) ? 0x8000 : 0x80000000;
}

[[gnu::always_inline]] inline Env env_of(const Wave& wave, LaneOptions options) {
  const Architecture& architecture = wave.launch->architecture;
  return {peek<u64>(wave.s + kVcc),
          0,
          false,
          options.imm,
          options.clamp,
          bool(wave.mode.ieee),
          bool(wave.mode.fp16_overflow),
          architecture.features};
}

// What v_prng_b32 gives, and what a conversion of several items does to its seed after each.
inline u32 next_random(u32 seed) { return seed << 1 ^ (seed >> 31 ? 197 : 0); }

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
    env.in_vcc = u32(env.vcc >> (lane & kHalfLanes)) >> (lane % kHalfLanes) & 1;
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
                                             LaneOptions options, Indices<int, K...>) {
  Env env{};
  const auto compute = [&](int lane) __attribute__((always_inline)) {
    [[clang::always_inline]] lane_result(out, mask, lane, F(lane_argument<A>(in[K], lane, env)...));
  };
  if constexpr ((same<A, Env> || ...)) {
    env = env_of(wave, options);
    if (!is_float(type_of<__type_pack_element<0, A...>>) && env.clamp) [[unlikely]] {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int lane = 0; lane < options.count; ++lane) compute(lane);
      return;
    }
    if (!is_float(type_of<__type_pack_element<0, A...>>)) env.clamp = false;
  }
  // A lane reads and writes only its own column, so results may overwrite sources.
  each_lane_of(options.count, compute);
}

template <auto F, class R, class... A>
u64 lane_kernel(const Row* a, const Row* b, const Row* c, Row* out, const Wave& wave, LaneOptions options) {
  Row mask;
  each_lane<F, A...>({a, b, c}, out, &mask, wave, options, __make_integer_seq<Indices, int, sizeof...(A)>{});
  if constexpr (requires(R result) { result.carry; } || same<R, bool>)
    return lanes_where(options.count, [&](int first) { return half_of(mask, first); });
  return 0;
}

template <auto F, class R, class... A>
constexpr Meaning describe_lanes(R (*)(A...)) {
  constexpr Type types[4] = {type_of<A>...};
  constexpr bool carries = requires(R result) { result.carry; };
  Meaning meaning{run_valu, type_of<R>, {types[0], types[1], types[2]}, carries ? u64{kCarries} : 0};
  meaning.lower = lower_valu;
  meaning.lanes = lane_kernel<F, R, A...>;
  return meaning;
}

template <auto F>
constexpr Meaning valu = describe_lanes<F>(+F);

// What a shortcut gives: a result, which holds unless the operands are unusual.
template <class T>
struct Mostly {
  T value;
  bool is_unusual;
};

template <auto Quick, class T, class... A, int... K>
[[gnu::always_inline]] inline bool try_shortcut(Mostly<T> (*)(A...), const Row* const (&in)[3], Row* out,
                                                const Wave& wave, int count, Indices<int, K...>) {
  // The result may overwrite a source, so all lanes are looked at before any is written.
  Row results;
  u32 unusual = 0;
  each_half(count, [&](int first) {
    const u32 enabled = (wave.exec() | 1) >> first;
    each_lane_of_half([&](int lane) {
      const auto [value, is_unusual] = Quick(lane_argument<A>(in[K], first + lane)...);
      lanes_of(results)[first + lane] = bits_of(value);
      unusual |= is_unusual ? enabled & 1u << lane : 0;
    });
  });
  if (unusual) return false;
  each_half(count, [&](int first) { half_of(*out, first) = half_of(results, first); });
  return true;
}

// The opcode F, for which `Quick` is much less work. That takes `Sources` operands, and gives a Mostly.
template <auto F, auto Quick, int Sources>
constexpr Meaning valu_with_shortcut = [] {
  Meaning meaning = valu<F>;
  meaning.lanes = [](const Row* a, const Row* b, const Row* c, Row* out, const Wave& wave,
                     LaneOptions options) -> u64 {
    if (try_shortcut<Quick>(Quick, {a, b, c}, out, wave, options.count,
                            __make_integer_seq<Indices, int, Sources>{}))
      return 0;
    [[clang::noinline]] return valu<F>.lanes(a, b, c, out, wave, options);
  };
  return meaning;
}();

// The 16-bit opcodes that gfx9 added pick halves with op_sel, and keep the half that they do not write.
constexpr u64 kHalves = kOpSel | kKeepsHalf;
