// The number formats. Each converts to float exactly, and from float to nearest even: `float(x)`, `T(f)`.
// Overflow gives infinity, or saturates in a format without one.
#pragma once

#include "base.hpp"

namespace km {

using int8 = signed char;
using int32 = int;
using fp32 = float;
using fp64 = double;

inline constexpr float infinity = __builtin_huge_valf();

struct fp16 {
  unsigned short bits;

  fp16() = default;
#ifdef __CUDACC__
  KM_DEVICE explicit fp16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  KM_DEVICE operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  KM_DEVICE explicit fp16(float value) : bits(__builtin_bit_cast(unsigned short, _Float16(value))) {}
  KM_DEVICE operator float() const { return __builtin_bit_cast(_Float16, bits); }
#endif
};

struct bf16 {
  unsigned short bits;

  bf16() = default;
#ifdef __CUDACC__
  KM_DEVICE explicit bf16(float value) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
#elif defined(__gfx950__)
  KM_DEVICE explicit bf16(float value) : bits(__builtin_bit_cast(unsigned short, __bf16(value))) {}
#else
  // These targets have no instruction for it, and up to clang 18 `__bf16(value)` truncates.
  KM_DEVICE explicit bf16(float value) {
    const unsigned word = bit_cast<unsigned>(value);
    bits = (value != value ? word | 0x400000 : word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
#endif
  KM_DEVICE operator float() const { return bit_cast<float>(unsigned(bits) << 16); }
};

// An 8-bit float. FNUZ formats have one zero, one NaN (0x80) and no infinity; of the OCP formats only
// E5M2 has an infinity.
template <int Mantissa, bool Fnuz>
struct Float8 {
  static constexpr int bias = (1 << (6 - Mantissa)) - (Fnuz ? 0 : 1);
  static constexpr bool has_infinity = !Fnuz && Mantissa == 2;
  static constexpr unsigned largest_code = Fnuz ? 0x7f : has_infinity ? 0x7b : 0x7e;
  static constexpr float largest = Mantissa == 2 ? 57344 : Fnuz ? 240 : 448;
#if defined(__gfx942__)
  static constexpr bool in_hardware = Fnuz;
#elif defined(__gfx950__) || defined(__GFX12__) || defined(__CUDACC__)
  static constexpr bool in_hardware = !Fnuz;
#else
  static constexpr bool in_hardware = false;
#endif

  unsigned char bits;

  Float8() = default;

  KM_DEVICE explicit Float8(float value) {
    // Targets differ in what their conversion does past the largest value, so it never sees one.
    const float clamped = value > largest ? largest : value < -largest ? -largest : value;
    if constexpr (in_hardware) {
      bits = hardware_encode(clamped);
    } else {
      bits = software_encode(clamped);
    }
    if constexpr (has_infinity) {
      constexpr float halfway_to_overflow = 61440;
      bits += value >= halfway_to_overflow || value <= -halfway_to_overflow;
    }
  }

  KM_DEVICE operator float() const {
    if constexpr (in_hardware) {
      return hardware_decode(bits);
    } else {
      return software_decode(bits);
    }
  }

 private:
  static constexpr int dropped = 23 - Mantissa;

  static KM_DEVICE float power_of_two(int exponent) { return bit_cast<float>((127 + exponent) << 23); }

  static KM_DEVICE float software_decode(unsigned code) {
    const unsigned magnitude = code & 0x7f;
    float value = bit_cast<float>((code & 0x80) << 24 | magnitude << dropped) * power_of_two(127 - bias);
    if (has_infinity && magnitude == largest_code + 1) value *= infinity;
    const bool is_nan = Fnuz ? code == 0x80 : magnitude > largest_code + has_infinity;
    return is_nan ? bit_cast<float>(0x7fc00000) : value;
  }

  static KM_DEVICE unsigned software_encode(float value) {
    const unsigned word = bit_cast<unsigned>(value) & 0x7fffffff;
    const float size = bit_cast<float>(word);
    // Adding a float whose last place is the format's smallest step rounds a subnormal to its code.
    const float rounder = power_of_two(1 - bias + dropped);
    const unsigned subnormal = bit_cast<unsigned>(size + rounder) - bit_cast<unsigned>(rounder);
    const unsigned rounded = word + (1 << (dropped - 1)) - 1 + (word >> dropped & 1);
    const unsigned normal = (rounded >> dropped) - ((127 - bias) << Mantissa);
    const unsigned magnitude = size < power_of_two(1 - bias) ? subnormal : normal;
    const unsigned sign = Fnuz && magnitude == 0 ? 0 : bit_cast<unsigned>(value) >> 24 & 0x80;
    return value != value ? (Fnuz ? 0x80 : 0x7f) : sign | magnitude;
  }

#ifdef __CUDACC__
  static KM_DEVICE float hardware_decode(unsigned short code) {
    unsigned halves = code << 8;  // E5M2 is the top byte of an fp16
    if constexpr (Mantissa == 3) asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(code));
    return bit_cast<fp16>(static_cast<unsigned short>(halves));
  }

  static KM_DEVICE unsigned hardware_encode(float value) {
    unsigned short codes;
    if constexpr (Mantissa == 3) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(codes) : "f"(value));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(codes) : "f"(value));
    }
    return codes;
  }
#else
  static KM_DEVICE float hardware_decode(int code) {
    return Mantissa == 3 ? __builtin_amdgcn_cvt_f32_fp8(code, 0) : __builtin_amdgcn_cvt_f32_bf8(code, 0);
  }

  static KM_DEVICE unsigned hardware_encode(float value) {
    return Mantissa == 3 ? __builtin_amdgcn_cvt_pk_fp8_f32(value, value, 0, false)
                         : __builtin_amdgcn_cvt_pk_bf8_f32(value, value, 0, false);
  }
#endif
};

using fp8_fnuz = Float8<3, true>;
using fp8_ocp = Float8<3, false>;
using bf8_fnuz = Float8<2, true>;
using bf8_ocp = Float8<2, false>;

// The type that holds every value of T, and in which sums of T accumulate: fp64 for fp64, else fp32.
template <class T>
using Wide = decltype(T() + 0.0f);

}  // namespace km
