// std::complex for device code.
#pragma once
#pragma clang system_header

// What <complex> includes must stay the host's.
#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <type_traits>

// The device has no cexp() and the like, so libstdc++ must use its own formulas.
#pragma push_macro("_GLIBCXX_USE_C99_COMPLEX")
#undef _GLIBCXX_USE_C99_COMPLEX
#define _GLIBCXX_USE_C99_COMPLEX 0
#pragma push_macro("_GLIBCXX_USE_C99_COMPLEX_TR1")
#undef _GLIBCXX_USE_C99_COMPLEX_TR1
#pragma push_macro("_GLIBCXX_USE_C99_COMPLEX_ARC")
#undef _GLIBCXX_USE_C99_COMPLEX_ARC
#pragma clang force_cuda_host_device begin
#include <complex>
#pragma clang force_cuda_host_device end
#pragma pop_macro("_GLIBCXX_USE_C99_COMPLEX_ARC")
#pragma pop_macro("_GLIBCXX_USE_C99_COMPLEX_TR1")
#pragma pop_macro("_GLIBCXX_USE_C99_COMPLEX")

// The product and the quotient of a + bi and c + di, which the compiler calls for. By Annex G of C, a number
// with an infinite part is infinite, even if its other part is NaN.
namespace __km {

template <class _T>
struct __number {
  _T __real_part, __imaginary_part;

  __device__ bool __is_nan() const { return isnan(__real_part) && isnan(__imaginary_part); }
  __device__ bool __is_infinite() const { return isinf(__real_part) || isinf(__imaginary_part); }
  __device__ bool __is_finite() const { return isfinite(__real_part) && isfinite(__imaginary_part); }

  // Where it points, with parts that are finite.
  __device__ __number __direction() const {
    const auto __part = [&](_T __x) {
      return __is_infinite() || isnan(__x) ? copysign(_T(isinf(__x)), __x) : __x;
    };
    return {__part(__real_part), __part(__imaginary_part)};
  }

  __device__ __number __times(__number __w) const {
    return {__real_part * __w.__real_part - __imaginary_part * __w.__imaginary_part,
            __real_part * __w.__imaginary_part + __imaginary_part * __w.__real_part};
  }
  __device__ __number __times(_T __x) const { return {__real_part * __x, __imaginary_part * __x}; }
  __device__ __number __conjugate() const { return {__real_part, -__imaginary_part}; }
  __device__ __number __scaled(int __n) const {
    return {scalbn(__real_part, __n), scalbn(__imaginary_part, __n)};
  }
};

template <class _T>
__device__ __number<_T> __product(__number<_T> __z, __number<_T> __w) {
  const __number<_T> __plain = __z.__times(__w);
  if (!__plain.__is_nan()) return __plain;
  const __number<_T> __pointing = __z.__direction().__times(__w.__direction());
  const bool __is_infinite = __z.__is_infinite() || __w.__is_infinite() || __pointing.__is_infinite();
  return __is_infinite ? __pointing.__times(_T(__builtin_inf())) : __plain;
}

// The divisor is scaled to near 1, so that its square neither overflows nor vanishes.
template <class _T>
__device__ __number<_T> __quotient(__number<_T> __z, __number<_T> __w) {
  const _T __exponent = logb(fmax(fabs(__w.__real_part), fabs(__w.__imaginary_part)));
  const int __n = isfinite(__exponent) ? int(__exponent) : 0;
  __w = __w.__scaled(-__n).__conjugate();
  const _T __square = __w.__real_part * __w.__real_part + __w.__imaginary_part * __w.__imaginary_part;
  const __number<_T> __top = __z.__times(__w);
  const __number<_T> __plain = {__top.__real_part / __square, __top.__imaginary_part / __square};
  if (!__plain.__is_nan()) return __plain.__scaled(-__n);
  if (__square == 0) return __z.__times(copysign(_T(__builtin_inf()), __w.__real_part));
  if (__z.__is_infinite() && __w.__is_finite())
    return __z.__direction().__times(__w).__times(_T(__builtin_inf()));
  if (__w.__is_infinite() && __z.__is_finite()) return __z.__times(__w.__direction()).__times(_T(0));
  return __plain;
}

}  // namespace __km

#define __KM_COMPLEX(__name, _T, __operation)                                              \
  extern "C" __device__ inline _T _Complex __name(_T __a, _T __b, _T __c, _T __d) {        \
    return __builtin_bit_cast(_T _Complex, __km::__operation<_T>({__a, __b}, {__c, __d})); \
  }
__KM_COMPLEX(__mulsc3, float, __product)
__KM_COMPLEX(__muldc3, double, __product)
__KM_COMPLEX(__divsc3, float, __quotient)
__KM_COMPLEX(__divdc3, double, __quotient)
#undef __KM_COMPLEX
