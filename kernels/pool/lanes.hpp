// The variants' arithmetic on a vector of N channels. A lane is one register's worth of them: a float, a
// double or, on Hopper, two 16-bit floats that one instruction compares.
#pragma once

#include <kernelmatrix/device.hpp>

namespace km::pooling {

// A vector as the words that are loaded and stored. Given narrow elements, nvcc would unpack every one.
template <class T, int N>
using Words = Vector<Unsigned<min<int>(sizeof(T) * N, 4)>, (sizeof(T) * N + 3) / 4>;

// One channel to a lane. Masks are all ones or all zeros.
template <class T, int N>
struct Singles {
  using Lane = Wide<T>;
  static constexpr int lanes = N;

  static KM_DEVICE void unpack(Words<T, N> words, Lane (&values)[N]) {
    const auto data = bit_cast<Vector<T, N>>(words);
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = data.at[i];
  }

  static KM_DEVICE Words<T, N> pack(const Lane (&values)[N]) {
    Vector<T, N> data;
#pragma unroll
    for (int i = 0; i < N; ++i) data.at[i] = T(values[i]);
    return bit_cast<Words<T, N>>(data);
  }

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

KM_DEVICE double reciprocal(double value) { return 1 / value; }

// Good to one unit in the last place, and exact for a power of two.
KM_DEVICE float reciprocal(float value) {
#ifdef __CUDACC__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return __builtin_amdgcn_rcpf(value);
#endif
}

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

// Two channels to a lane: as bf16, or as fp16, which holds every 8-bit float. Masks have 16 bits a channel.
template <class T, int N>
struct Pairs {
  using Lane = unsigned;
  static constexpr int lanes = (N + 1) / 2;

  static KM_DEVICE void unpack(Words<T, N> words, Lane (&values)[lanes]) {
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      const unsigned word = words.at[i * sizeof(T) / 2];
      if constexpr (is_same<T, fp8_ocp>) {
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(values[i]) : "h"(Unsigned<2>(word >> i % 2 * 16)));
      } else {
        values[i] = is_same<T, bf8_ocp> ? __byte_perm(word, 0, i % 2 ? 0x3424 : 0x1404) : word;
      }
    }
  }

  // Exact, but for the infinity of an empty fp8 window, which saturates.
  static KM_DEVICE Words<T, N> pack(const Lane (&values)[lanes]) {
    unsigned pairs[lanes];
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      Unsigned<2> codes = __byte_perm(values[i], 0, 0x31);
      if (is_same<T, fp8_ocp>) asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(codes) : "r"(values[i]));
      pairs[i] = sizeof(T) == 2 ? values[i] : codes;
    }
    return join(pairs);
  }

  static KM_DEVICE Words<T, N> join(const unsigned (&pairs)[lanes]) {
    constexpr bool two_a_word = sizeof(T) == 1 && N > 2;
    Words<T, N> words;
#pragma unroll
    for (int i = 0; i < lanes >> two_a_word; ++i) {
      words.at[i] = two_a_word ? __byte_perm(pairs[2 * i], pairs[2 * i + 1], 0x5410) : pairs[i];
    }
    return words;
  }

  static KM_DEVICE Lane splat(float value) {
    return Select<is_same<T, bf16>, bf16, fp16>(value).bits * 0x10001u;
  }
  static KM_DEVICE unsigned greater(Lane a, Lane b) { return KM_PAIR_OP("set.gt.u32", a, b); }
  static KM_DEVICE unsigned is_nan(Lane a) { return KM_PAIR_OP("set.nan.u32", a, a); }

  template <bool Max, bool Propagate>
  static KM_DEVICE Lane extreme(Lane a, Lane b) {
    if (Propagate) return Max ? KM_PAIR_OP("max.NaN", a, b) : KM_PAIR_OP("min.NaN", a, b);
    return Max ? KM_PAIR_OP("max", a, b) : KM_PAIR_OP("min", a, b);
  }
};

#undef KM_PAIR_OP

// One channel to a lane, converted two at a time.
template <class T, int N>
struct WidenedPairs {
  static KM_DEVICE void unpack(Words<T, N> words, float (&values)[N]) {
    unsigned pairs[N / 2];
    Pairs<T, N>::unpack(words, pairs);
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
      if constexpr (is_same<T, bf16>) {
        values[2 * i] = bit_cast<float>(pairs[i] << 16);
        values[2 * i + 1] = bit_cast<float>(pairs[i] & 0xffff0000);
      } else {
        asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
            : "=f"(values[2 * i]), "=f"(values[2 * i + 1])
            : "r"(pairs[i]));
      }
    }
  }

  static KM_DEVICE Words<T, N> pack(const float (&values)[N]) {
    unsigned pairs[N / 2];
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
      const float low = values[2 * i], high = values[2 * i + 1];
      if constexpr (is_same<T, fp16>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
      } else if constexpr (is_same<T, bf16>) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
      } else if constexpr (is_same<T, fp8_ocp>) {
        Unsigned<2> codes;
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
        pairs[i] = codes;
      } else {
        pairs[i] = T(low).bits | T(high).bits << 8;  // the instruction saturates, but bf8 must overflow
      }
    }
    return Pairs<T, N>::join(pairs);
  }
};

template <class T, int N>
using Comparable = Select<sizeof(T) <= 2, Pairs<T, N>, Singles<T, N>>;
template <class T, int N>
using Summable = Select<sizeof(T) <= 2 && N >= 2, WidenedPairs<T, N>, Singles<T, N>>;

#else

template <class T, int N>
using Comparable = Singles<T, N>;
template <class T, int N>
using Summable = Singles<T, N>;

#endif

}  // namespace km::pooling
