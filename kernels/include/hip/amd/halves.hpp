// __half and __hip_bfloat16, their pairs, and their intrinsics. Arithmetic rounds to the type at each step.
#pragma once

#include <cmath>
#include <kernelmatrix/numbers.hpp>
#include <type_traits>

#include "vectors.hpp"

namespace km::hip {

// A float that rounds to 16 bits as `value` does: an inexact one gets an odd last place, so it is never a
// tie.
KM_STAND_IN float round_to_odd(double value) {
  const float nearest = value;
  if (nearest == value || value != value) return nearest;
  const bool rounded_away = __builtin_fabs(nearest) > __builtin_fabs(value);
  return bit_cast<float>((bit_cast<unsigned>(nearest) - rounded_away) | 1);
}

template <class Native>
struct Half {
  // Up to clang 18, a conversion to __bf16 truncates. So that type only stores, and its arithmetic is
  // float's.
  static constexpr bool is_bf16 = is_same<Native, __bf16>;

  Native data;

  Half() = default;
  template <class T>
    requires std::is_convertible_v<T, float>
  KM_STAND_IN Half(T value) {
    if constexpr (std::is_class_v<T>) {
      *this = Half(static_cast<float>(value));
    } else if constexpr (!is_bf16) {
      data = static_cast<Native>(value);
    } else if constexpr (is_same<T, float>) {
      data = bit_cast<Native>(bf16(value));
    } else {
      data = bit_cast<Native>(bf16(round_to_odd(value)));
    }
  }
  KM_STAND_IN operator float() const { return operand(); }
  KM_STAND_IN Half operator-() const { return -operand(); }

  KM_STAND_IN auto operand() const {
    if constexpr (is_bf16) {
      return float(bit_cast<bf16>(data));
    } else {
      return data;
    }
  }
};

KM_STAND_IN _Float16 multiply_add(_Float16 a, _Float16 b, _Float16 c) { return __builtin_fmaf16(a, b, c); }
KM_STAND_IN double multiply_add(float a, float b, float c) { return double(a) * b + c; }

// Templates, so that a half beside a float is converted to float and not the other way round.
#define KM_HALF_OPERATOR(op)                                                            \
  template <class N>                                                                    \
  KM_STAND_IN Half<N> operator op(Half<N> a, Half<N> b) {                               \
    return a.operand() op b.operand();                                                  \
  }                                                                                     \
  template <class N>                                                                    \
  KM_STAND_IN Half<N>& operator op## = (Half<N> & a, std::type_identity_t<Half<N>> b) { \
    return a = a op b;                                                                  \
  }

KM_HALF_OPERATOR(+)
KM_HALF_OPERATOR(-)
KM_HALF_OPERATOR(*)
KM_HALF_OPERATOR(/)

}  // namespace km::hip

#define KM_HALF_INTRINSICS(H, H2, name)                                                                  \
  KM_STAND_IN H __float2##name(float x) { return x; }                                                    \
  KM_STAND_IN H __float2##name##_rn(float x) { return x; }                                               \
  KM_STAND_IN H __int2##name##_rn(int x) { return x; }                                                   \
  KM_STAND_IN float __##name##2float(H x) { return x; }                                                  \
  KM_STAND_IN unsigned short __##name##_as_ushort(H x) { return __builtin_bit_cast(unsigned short, x); } \
  KM_STAND_IN H __ushort_as_##name(unsigned short x) { return __builtin_bit_cast(H, x); }                \
  KM_STAND_IN H __hadd(H a, H b) { return a + b; }                                                       \
  KM_STAND_IN H __hsub(H a, H b) { return a - b; }                                                       \
  KM_STAND_IN H __hmul(H a, H b) { return a * b; }                                                       \
  KM_STAND_IN H __hdiv(H a, H b) { return a / b; }                                                       \
  KM_STAND_IN H __hfma(H a, H b, H c) {                                                                  \
    return km::hip::multiply_add(a.operand(), b.operand(), c.operand());                                 \
  }                                                                                                      \
  KM_STAND_IN H __hneg(H x) { return -x; }                                                               \
  KM_STAND_IN H __habs(H x) { return fabsf(x); }                                                         \
  KM_STAND_IN H hexp(H x) { return expf(x); }                                                            \
  KM_STAND_IN H hlog(H x) { return logf(x); }                                                            \
  KM_STAND_IN H hsqrt(H x) { return sqrtf(x); }                                                          \
  KM_STAND_IN bool __heq(H a, H b) { return a.operand() == b.operand(); }                                \
  KM_STAND_IN bool __hne(H a, H b) { return a.operand() < b.operand() || a.operand() > b.operand(); }    \
  KM_STAND_IN bool __hlt(H a, H b) { return a.operand() < b.operand(); }                                 \
  KM_STAND_IN bool __hle(H a, H b) { return a.operand() <= b.operand(); }                                \
  KM_STAND_IN bool __hgt(H a, H b) { return a.operand() > b.operand(); }                                 \
  KM_STAND_IN bool __hge(H a, H b) { return a.operand() >= b.operand(); }                                \
  KM_STAND_IN bool __hisnan(H x) { return x.operand() != x.operand(); }                                  \
  KM_STAND_IN bool __hisinf(H x) { return isinf(float(x)); }                                             \
  KM_STAND_IN H __hmax(H a, H b) { return __hisnan(a) || a.operand() < b.operand() ? b : a; }            \
  KM_STAND_IN H __hmin(H a, H b) { return __hisnan(a) || a.operand() > b.operand() ? b : a; }            \
  KM_STAND_IN H __hmax_nan(H a, H b) { return __hisnan(b) || a.operand() < b.operand() ? b : a; }        \
  KM_STAND_IN H __hmin_nan(H a, H b) { return __hisnan(b) || a.operand() > b.operand() ? b : a; }        \
  KM_STAND_IN H2 make_##name##2(H low, H high) { return {low, high}; }                                   \
  KM_STAND_IN H2 __halves2##name##2(H low, H high) { return {low, high}; }                               \
  KM_STAND_IN H2 __##name##2##name##2(H x) { return {x, x}; }                                            \
  KM_STAND_IN H2 __float2##name##2_rn(float x) { return {x, x}; }                                        \
  KM_STAND_IN H2 __floats2##name##2_rn(float low, float high) { return {low, high}; }                    \
  KM_STAND_IN H2 __float22##name##2_rn(float2 v) { return {v.x, v.y}; }                                  \
  KM_STAND_IN float2 __##name##22float2(H2 v) { return {v.x, v.y}; }                                     \
  KM_STAND_IN H __low2##name(H2 v) { return v.x; }                                                       \
  KM_STAND_IN H __high2##name(H2 v) { return v.y; }                                                      \
  KM_STAND_IN float __low2float(H2 v) { return v.x; }                                                    \
  KM_STAND_IN float __high2float(H2 v) { return v.y; }                                                   \
  KM_STAND_IN H2 __hadd2(H2 a, H2 b) { return a + b; }                                                   \
  KM_STAND_IN H2 __hsub2(H2 a, H2 b) { return a - b; }                                                   \
  KM_STAND_IN H2 __hmul2(H2 a, H2 b) { return a * b; }                                                   \
  KM_STAND_IN H2 __h2div(H2 a, H2 b) { return a / b; }                                                   \
  KM_STAND_IN H2 __hfma2(H2 a, H2 b, H2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }    \
  KM_STAND_IN H2 __hmax2(H2 a, H2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                    \
  KM_STAND_IN H2 __hmin2(H2 a, H2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }

using __half = km::hip::Half<_Float16>;
using __half2 = km::hip::Vector<__half, 2>;
using half = __half;
using half2 = __half2;
using __hip_bfloat16 = km::hip::Half<__bf16>;
using __hip_bfloat162 = km::hip::Vector<__hip_bfloat16, 2>;

KM_HALF_INTRINSICS(__half, __half2, half)
KM_HALF_INTRINSICS(__hip_bfloat16, __hip_bfloat162, bfloat16)
