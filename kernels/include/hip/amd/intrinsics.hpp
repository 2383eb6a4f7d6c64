// HIP's bit casts, bit counts, fast maths, and its min and max.
#pragma once

#include <cmath>
#include <type_traits>

#include "attributes.hpp"

KM_STAND_IN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
KM_STAND_IN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
KM_STAND_IN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
KM_STAND_IN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
KM_STAND_IN long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
KM_STAND_IN double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

KM_STAND_IN int __popc(unsigned x) { return __builtin_popcount(x); }
KM_STAND_IN int __popcll(km::uint64 x) { return __builtin_popcountll(x); }
KM_STAND_IN int __clz(int x) { return x ? __builtin_clz(x) : 32; }
KM_STAND_IN int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
KM_STAND_IN int __ffs(int x) { return __builtin_ffs(x); }
KM_STAND_IN int __ffsll(long long x) { return __builtin_ffsll(x); }
KM_STAND_IN unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
KM_STAND_IN unsigned __umulhi(unsigned a, unsigned b) { return km::uint64(a) * b >> 32; }

KM_STAND_IN float __expf(float x) { return __builtin_amdgcn_exp2f(x * float(M_LOG2E)); }
KM_STAND_IN float __logf(float x) { return __builtin_amdgcn_logf(x) * float(M_LN2); }
KM_STAND_IN float __fdividef(float a, float b) { return a / b; }
KM_STAND_IN float __fdiv_rn(float a, float b) { return a / b; }
KM_STAND_IN float __fadd_rn(float a, float b) { return a + b; }
KM_STAND_IN float __fmul_rn(float a, float b) { return a * b; }
KM_STAND_IN float __int2float_rn(int x) { return x; }
KM_STAND_IN int __float2int_rn(float x) { return rintf(x); }
KM_STAND_IN int __float2int_rz(float x) { return x; }
KM_STAND_IN float __frcp_rn(float x) { return 1 / x; }
KM_STAND_IN float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
KM_STAND_IN float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
KM_STAND_IN float rsqrtf(float x) { return 1 / sqrtf(x); }
KM_STAND_IN double rsqrt(double x) { return 1 / sqrt(x); }

template <class T>
KM_STAND_IN T __ldg(const T* address) {
  return *address;
}

// Unlike std::min and std::max, these take mixed types and pass over a NaN.
template <class A, class B>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
KM_STAND_IN auto min(A a, B b) {
  return a != a || b < a ? b : a;
}

template <class A, class B>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
KM_STAND_IN auto max(A a, B b) {
  return a != a || a < b ? b : a;
}
