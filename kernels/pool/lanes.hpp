// The variants' arithmetic. A lane is one register's worth of channels: a float, a double or, on Hopper,
// two 16-bit floats that one instruction compares.
#pragma once

#include <kernelmatrix/device.hpp>

namespace km::pooling {

// One channel to a lane. Masks are all ones or all zeros.
template <class T>
struct Single {
  using Lane = Wide<T>;
  static constexpr int channels = 1;

  static KM_DEVICE Lane widen(Vector<T, 1> data) { return data.at[0]; }
  static KM_DEVICE Vector<T, 1> narrow(Lane lane) { return {T(lane)}; }
  static KM_DEVICE Lane splat(float value) { return value; }
  static KM_DEVICE unsigned greater(Lane a, Lane b) { return a > b ? ~0u : 0; }
  static KM_DEVICE unsigned is_nan(Lane a) { return a != a ? ~0u : 0; }

  // Without `Propagate`, the result is NaN only if both are.
  template <bool Max, bool Propagate>
  static KM_DEVICE Lane extreme(Lane a, Lane b) {
#ifdef __CUDACC__
    if constexpr (is_same<Lane, float>) {
      if (!Propagate) return Max ? fmaxf(a, b) : fminf(a, b);
      if (Max) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      if (!Max) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    return (Max ? b > a : b < a) || (Propagate ? b != b : a != a) ? b : a;
  }
};

#ifdef __CUDACC__

// PTX spells the type in the opcode, and asm takes only literals.
#define KM_PAIR_OP(opcode, a, b)                                         \
  [&] {                                                                  \
    unsigned result;                                                     \
    if constexpr (is_same<T, bf16>) {                                    \
      asm(opcode ".bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b)); \
    } else {                                                             \
      asm(opcode ".f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));  \
    }                                                                    \
    return result;                                                       \
  }()

// `N` channels, one or two, in the halves of a lane: as bf16, or as fp16, which holds every 8-bit float.
// Masks have 16 bits a channel.
template <class T, int N>
struct Paired {
  using Lane = unsigned;
  using Half = Select<is_same<T, bf16>, bf16, fp16>;
  using Bits = Unsigned<sizeof(T) * N>;
  static constexpr int channels = N;

  static KM_DEVICE Lane widen(Vector<T, N> data) {
    Lane lane = bit_cast<Bits>(data);
    if constexpr (is_same<T, bf8_ocp>) lane = __byte_perm(lane, 0, 0x1404);
    if constexpr (is_same<T, fp8_ocp>)
      asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(lane) : "h"(Unsigned<2>(lane)));
    return lane;
  }

  // Exact, but for the infinity of an empty fp8 window, which saturates.
  static KM_DEVICE Vector<T, N> narrow(Lane lane) {
    if constexpr (is_same<T, bf8_ocp>) lane = __byte_perm(lane, 0, 0x4431);
    if constexpr (is_same<T, fp8_ocp>) {
      Unsigned<2> codes;
      asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(codes) : "r"(lane));
      lane = codes;
    }
    return bit_cast<Vector<T, N>>(Bits(lane));
  }

  static KM_DEVICE Lane splat(float value) { return Half(value).bits * 0x10001u; }
  static KM_DEVICE unsigned greater(Lane a, Lane b) { return KM_PAIR_OP("set.gt.u32", a, b); }
  static KM_DEVICE unsigned is_nan(Lane a) { return KM_PAIR_OP("set.nan.u32", a, a); }

  template <bool Max, bool Propagate>
  static KM_DEVICE Lane extreme(Lane a, Lane b) {
    if (Propagate) return Max ? KM_PAIR_OP("max.NaN", a, b) : KM_PAIR_OP("min.NaN", a, b);
    return Max ? KM_PAIR_OP("max", a, b) : KM_PAIR_OP("min", a, b);
  }
};

#undef KM_PAIR_OP

template <class T, int Width>
using Comparable = Select<sizeof(T) <= 2, Paired<T, min(Width, 2)>, Single<T>>;

// Rounds two at a time where one instruction does.
template <class T, int N>
KM_DEVICE Vector<T, N> round_all(const Wide<T> (&values)[N]) {
  if constexpr (N > 1 && (sizeof(T) == 2 || is_same<T, fp8_ocp>)) {
    Vector<Unsigned<2 * sizeof(T)>, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
      const float low = values[2 * i], high = values[2 * i + 1];
      if constexpr (is_same<T, fp16>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs.at[i]) : "f"(high), "f"(low));
      } else if constexpr (is_same<T, bf16>) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs.at[i]) : "f"(high), "f"(low));
      } else {
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pairs.at[i]) : "f"(high), "f"(low));
      }
    }
    return bit_cast<Vector<T, N>>(pairs);
  } else {
    Vector<T, N> data;
#pragma unroll
    for (int i = 0; i < N; ++i) data.at[i] = T(values[i]);
    return data;
  }
}

// Widens two at a time where that saves instructions.
template <class T, int N>
KM_DEVICE void widen_all(Vector<T, N> data, Wide<T> (&values)[N]) {
  if constexpr (N > 1 && sizeof(T) <= 2) {
    const auto pairs = bit_cast<Vector<Vector<T, 2>, N / 2>>(data);
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
      const unsigned lane = Paired<T, 2>::widen(pairs.at[i]);
      if constexpr (is_same<T, bf16>) {
        values[2 * i] = bit_cast<float>(lane << 16);
        values[2 * i + 1] = bit_cast<float>(lane & 0xffff0000);
      } else {
        asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
            : "=f"(values[2 * i]), "=f"(values[2 * i + 1])
            : "r"(lane));
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = data.at[i];
  }
}

// Good to one unit in the last place, and exact for a power of two.
KM_DEVICE float reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

#else

template <class T, int Width>
using Comparable = Single<T>;

template <class T, int N>
KM_DEVICE Vector<T, N> round_all(const Wide<T> (&values)[N]) {
  Vector<T, N> data;
#pragma unroll
  for (int i = 0; i < N; ++i) data.at[i] = T(values[i]);
  return data;
}

template <class T, int N>
KM_DEVICE void widen_all(Vector<T, N> data, Wide<T> (&values)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = data.at[i];
}

KM_DEVICE float reciprocal(float value) { return __builtin_amdgcn_rcpf(value); }

#endif

KM_DEVICE double reciprocal(double value) { return 1 / value; }

}  // namespace km::pooling
