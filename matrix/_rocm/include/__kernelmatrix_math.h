// HIP's functions of mathematics, for device code. Each stands on the same builtin or function of the device
// library (ocml) as in clang's own header, so that the results have the same bits. A test compares them.
#pragma once
#pragma clang system_header

#define __KM_FUNCTION static __device__ inline __attribute__((always_inline))
#define __KM_OCML extern "C" __device__ __attribute__((const))
#define __KM_PRIVATE __attribute__((opencl_private))

// The parameters of a function with so many, and their names.
#define __KM_P1(_T) _T __x
#define __KM_P2(_T) _T __x, _T __y
#define __KM_P3(_T) _T __x, _T __y, _T __z
#define __KM_P4(_T) _T __x, _T __y, _T __z, _T __w
#define __KM_A1 __x
#define __KM_A2 __x, __y
#define __KM_A3 __x, __y, __z
#define __KM_A4 __x, __y, __z, __w

// The device library, which HIP's headers and users' code call directly too.

#define __KM_DECLARE(__n, __name)                            \
  __KM_OCML float __ocml_##__name##_f32(__KM_P##__n(float)); \
  __KM_OCML double __ocml_##__name##_f64(__KM_P##__n(double));
#define __KM_DECLARE_HALVES(__n, __name)                           \
  __KM_OCML _Float16 __ocml_##__name##_f16(__KM_P##__n(_Float16)); \
  __KM_OCML __2f16 __ocml_##__name##_2f16(__KM_P##__n(__2f16));
#define __KM_DECLARE_OTHERS(_T, __suffix)                                                              \
  __KM_OCML int __ocml_ilogb##__suffix(_T), __ocml_isfinite##__suffix(_T), __ocml_isinf##__suffix(_T), \
      __ocml_isnan##__suffix(_T), __ocml_signbit##__suffix(_T);                                        \
  __KM_OCML _T __ocml_ldexp##__suffix(_T, int), __ocml_scalbn##__suffix(_T, int),                      \
      __ocml_pown##__suffix(_T, int);                                                                  \
  extern "C" __device__ _T __ocml_frexp##__suffix(_T, __KM_PRIVATE int*),                              \
      __ocml_modf##__suffix(_T, __KM_PRIVATE _T*), __ocml_remquo##__suffix(_T, _T, __KM_PRIVATE int*), \
      __ocml_sincos##__suffix(_T, __KM_PRIVATE _T*), __ocml_sincospi##__suffix(_T, __KM_PRIVATE _T*);

typedef _Float16 __2f16 __attribute__((ext_vector_type(2)));
typedef short __2i16 __attribute__((ext_vector_type(2)));

// clang-format off
__KM_DECLARE_OTHERS(float, _f32) __KM_DECLARE_OTHERS(double, _f64)
__KM_DECLARE_HALVES(1, ceil) __KM_DECLARE_HALVES(1, cos) __KM_DECLARE_HALVES(1, exp)
__KM_DECLARE_HALVES(1, exp10) __KM_DECLARE_HALVES(1, exp2) __KM_DECLARE_HALVES(1, fabs)
__KM_DECLARE_HALVES(1, floor) __KM_DECLARE_HALVES(1, log) __KM_DECLARE_HALVES(1, log10)
__KM_DECLARE_HALVES(1, log2) __KM_DECLARE_HALVES(1, rint) __KM_DECLARE_HALVES(1, rsqrt)
__KM_DECLARE_HALVES(1, sin) __KM_DECLARE_HALVES(1, sqrt) __KM_DECLARE_HALVES(1, trunc)
__KM_DECLARE_HALVES(2, fmax) __KM_DECLARE_HALVES(2, fmin) __KM_DECLARE_HALVES(3, fma)
__KM_DECLARE(1, native_cos) __KM_DECLARE(1, native_exp) __KM_DECLARE(1, native_exp10)
__KM_DECLARE(1, native_exp2) __KM_DECLARE(1, native_log) __KM_DECLARE(1, native_log10)
__KM_DECLARE(1, native_log2) __KM_DECLARE(1, native_recip) __KM_DECLARE(1, native_rsqrt)
__KM_DECLARE(1, native_sin) __KM_DECLARE(1, native_sqrt)
    // clang-format on
    __KM_OCML int __ocml_isinf_f16(_Float16),
    __ocml_isnan_f16(_Float16);
__KM_OCML __2i16 __ocml_isinf_2f16(__2f16), __ocml_isnan_2f16(__2f16);
__KM_OCML _Float16 __ocml_pown_f16(_Float16, int);
__KM_OCML float __ockl_fdot2(__2f16, __2f16, float, bool);

// As in <cmath>, arguments of mixed types become double, unless none is wider than a float.
namespace __km {
__device__ float __as_real(float), __as_real(_Float16);
template <class _T>
__device__ double __as_real(_T);

template <bool, class _T>
struct __only_if {};
template <class _T>
struct __only_if<true, _T> {
  typedef _T __type;
};
template <class _T, class _U = _T, class _V = _T>
using __real_for = typename __only_if<__is_arithmetic(_T) && __is_arithmetic(_U) && __is_arithmetic(_V),
                                      decltype(__as_real(_T()) + __as_real(_U()) + __as_real(_V()))>::__type;
}  // namespace __km

#define __KM_MIXED1(__name)                                                         \
  template <class _T, typename __km::__only_if<__is_integral(_T), int>::__type = 0> \
  __KM_FUNCTION auto __name(_T __x) -> decltype(__name(0.0)) {                      \
    return __name(double(__x));                                                     \
  }
#define __KM_MIXED2(__name)                                                      \
  template <class _T, class _U>                                                  \
  __KM_FUNCTION __km::__real_for<_T, _U> __name(_T __x, _U __y) {                \
    return __name(__km::__real_for<_T, _U>(__x), __km::__real_for<_T, _U>(__y)); \
  }
#define __KM_MIXED3(__name)                                                        \
  template <class _T, class _U, class _V, class _R = __km::__real_for<_T, _U, _V>> \
  __KM_FUNCTION _R __name(_T __x, _U __y, _V __z) {                                \
    return __name(_R(__x), _R(__y), _R(__z));                                      \
  }

#ifdef __HIPCC_RTC__
#define __KM_IN_STD(__name)
#else
#define __KM_IN_STD(__name) \
  namespace std {           \
  using ::__name;           \
  }
#endif

// `name` for double and `namef` for float, from what the macro `__make(type, name, ocml's suffix)` defines.
#define __KM_BOTH(__make, __name) __make(double, __name, _f64) __make(float, __name##f, _f32)
// The standard's have `name` for float too, and are in std.
#define __KM_OVERLOADED(__make, __name) \
  __KM_BOTH(__make, __name) __make(float, __name, _f32) __KM_IN_STD(__name) __KM_IN_STD(__name##f)

// Functions of `__n` numbers that give one.
#define __KM_PAIR(__n, __name, __for_float, __for_double)                                \
  __KM_FUNCTION float __name##f(__KM_P##__n(float)) { return __for_float(__KM_A##__n); } \
  __KM_FUNCTION double __name(__KM_P##__n(double)) { return __for_double(__KM_A##__n); }
#define __KM_EXTRA(__n, __name, __in_ocml) \
  __KM_DECLARE(__n, __in_ocml) __KM_PAIR(__n, __name, __ocml_##__in_ocml##_f32, __ocml_##__in_ocml##_f64)
#define __KM_STANDARD(__n, __name, __for_float, __for_double)                         \
  __KM_DECLARE(__n, __name)                                                           \
  __KM_PAIR(__n, __name, __for_float, __for_double)                                   \
  __KM_FUNCTION float __name(__KM_P##__n(float)) { return __for_float(__KM_A##__n); } \
  __KM_MIXED##__n(__name) __KM_IN_STD(__name) __KM_IN_STD(__name##f)
#define __KM_LIBRARY(__n, __name) __KM_STANDARD(__n, __name, __ocml_##__name##_f32, __ocml_##__name##_f64)
#define __KM_BUILTIN(__n, __name) __KM_STANDARD(__n, __name, __builtin_##__name##f, __builtin_##__name)
#define __KM_BUILTIN_FOR_FLOAT(__name) __KM_STANDARD(1, __name, __builtin_##__name##f, __ocml_##__name##_f64)

// clang-format off
__KM_LIBRARY(1, acos) __KM_LIBRARY(1, acosh) __KM_LIBRARY(1, asin) __KM_LIBRARY(1, asinh)
__KM_LIBRARY(1, atan) __KM_LIBRARY(1, atanh) __KM_LIBRARY(1, cbrt) __KM_LIBRARY(1, cos) __KM_LIBRARY(1, cosh)
__KM_LIBRARY(1, erf) __KM_LIBRARY(1, erfc) __KM_LIBRARY(1, expm1) __KM_LIBRARY(1, lgamma)
__KM_LIBRARY(1, log1p) __KM_LIBRARY(1, sin) __KM_LIBRARY(1, sinh) __KM_LIBRARY(1, tan) __KM_LIBRARY(1, tanh)
__KM_LIBRARY(1, tgamma) __KM_LIBRARY(2, atan2) __KM_LIBRARY(2, fdim) __KM_LIBRARY(2, fmod)
__KM_LIBRARY(2, hypot) __KM_LIBRARY(2, nextafter) __KM_LIBRARY(2, remainder)

__KM_BUILTIN(1, ceil) __KM_BUILTIN(1, fabs) __KM_BUILTIN(1, floor) __KM_BUILTIN(1, logb)
__KM_BUILTIN(1, nearbyint) __KM_BUILTIN(1, rint) __KM_BUILTIN(1, round) __KM_BUILTIN(1, sqrt)
__KM_BUILTIN(1, trunc) __KM_BUILTIN(2, copysign) __KM_BUILTIN(2, fmax) __KM_BUILTIN(2, fmin)

__KM_BUILTIN_FOR_FLOAT(exp) __KM_BUILTIN_FOR_FLOAT(exp2) __KM_BUILTIN_FOR_FLOAT(log)
__KM_BUILTIN_FOR_FLOAT(log10) __KM_BUILTIN_FOR_FLOAT(log2)

__KM_EXTRA(1, cospi, cospi) __KM_EXTRA(1, sinpi, sinpi) __KM_EXTRA(1, cyl_bessel_i0, i0)
__KM_EXTRA(1, cyl_bessel_i1, i1) __KM_EXTRA(1, erfcinv, erfcinv) __KM_EXTRA(1, erfcx, erfcx)
__KM_EXTRA(1, erfinv, erfinv) __KM_EXTRA(1, j0, j0) __KM_EXTRA(1, j1, j1) __KM_EXTRA(1, y0, y0)
__KM_EXTRA(1, y1, y1) __KM_EXTRA(1, normcdf, ncdf) __KM_EXTRA(1, normcdfinv, ncdfinv)
__KM_EXTRA(1, rcbrt, rcbrt) __KM_EXTRA(1, rsqrt, rsqrt) __KM_EXTRA(2, rhypot, rhypot)
__KM_EXTRA(3, norm3d, len3) __KM_EXTRA(3, rnorm3d, rlen3) __KM_EXTRA(4, norm4d, len4)
__KM_EXTRA(4, rnorm4d, rlen4)
__KM_DECLARE(1, exp10) __KM_PAIR(1, exp10, __builtin_exp10f, __ocml_exp10_f64)

__KM_FUNCTION _Float16 fma(__KM_P3(_Float16)) { return __builtin_fmaf16(__x, __y, __z); }
__KM_FUNCTION _Float16 pow(_Float16 __x, int __n) { return __ocml_pown_f16(__x, __n); }
__KM_FUNCTION float pow(float __x, int __n) { return __ocml_pown_f32(__x, __n); }
__KM_FUNCTION double pow(double __x, int __n) { return __ocml_pown_f64(__x, __n); }
__KM_BUILTIN(3, fma) __KM_LIBRARY(2, pow)
// clang-format on

// Functions with an integer or a pointer.

#define __KM_ILOGB(_T, __name, __suffix) \
  __KM_FUNCTION int __name(_T __x) { return __ocml_ilogb##__suffix(__x); }
#define __KM_LRINT(_T, __name, __suffix)                  \
  __KM_FUNCTION long __name(_T __x) { return rint(__x); } \
  __KM_FUNCTION long long l##__name(_T __x) { return rint(__x); }
#define __KM_LROUND(_T, __name, __suffix)                  \
  __KM_FUNCTION long __name(_T __x) { return round(__x); } \
  __KM_FUNCTION long long l##__name(_T __x) { return round(__x); }
#define __KM_LDEXP(_T, __name, __suffix) \
  __KM_FUNCTION _T __name(_T __x, int __n) { return __builtin_elementwise_ldexp(__x, __n); }
#define __KM_SCALBLN(_T, __name, __suffix)                                 \
  __KM_FUNCTION _T __name(_T __x, long __n) {                              \
    return ldexp(__x, __n > 9999 ? 9999 : __n < -9999 ? -9999 : int(__n)); \
  }
#define __KM_FREXP(_T, __name, __suffix)                                             \
  __KM_FUNCTION _T __name(_T __x, int* __n) {                                        \
    return sizeof __x == 4 ? __builtin_frexpf(__x, __n) : __builtin_frexp(__x, __n); \
  }
// The library gives a second result through a pointer to private memory.
#define __KM_SECOND(__place, __function, ...)                                                \
  __remove_reference_t(decltype(*__place)) __second;                                         \
  const auto __first = __function(__VA_ARGS__, (__KM_PRIVATE decltype(__second)*)&__second); \
  *__place = __second
#define __KM_MODF(_T, __name, __suffix)               \
  __KM_FUNCTION _T __name(_T __x, _T* __whole) {      \
    __KM_SECOND(__whole, __ocml_modf##__suffix, __x); \
    return __first;                                   \
  }
#define __KM_REMQUO(_T, __name, __suffix)                \
  __KM_FUNCTION _T __name(_T __x, _T __y, int* __n) {    \
    __KM_SECOND(__n, __ocml_remquo##__suffix, __x, __y); \
    return __first;                                      \
  }
#define __KM_SINCOS(_T, __name, __suffix)                       \
  __KM_FUNCTION void __name(_T __x, _T* __sine, _T* __cosine) { \
    __KM_SECOND(__cosine, __ocml_sincos##__suffix, __x);        \
    *__sine = __first;                                          \
  }
#define __KM_SINCOSPI(_T, __name, __suffix)                     \
  __KM_FUNCTION void __name(_T __x, _T* __sine, _T* __cosine) { \
    __KM_SECOND(__cosine, __ocml_sincospi##__suffix, __x);      \
    *__sine = __first;                                          \
  }
#define __KM_POWI(_T, __name, __suffix) \
  __KM_FUNCTION _T __name(_T __x, int __n) { return pow(__x, __n); }
#define __KM_NORM(_T, __name, __suffix)                                                                      \
  __KM_FUNCTION _T __name(int __n, const _T* __parts) { return sqrt(__km::__sum_of_squares(__n, __parts)); } \
  __KM_FUNCTION _T r##__name(int __n, const _T* __parts) {                                                   \
    return __ocml_rsqrt##__suffix(__km::__sum_of_squares(__n, __parts));                                     \
  }
#define __KM_JN(_T, __name, __suffix)                                                    \
  __KM_FUNCTION _T __name(int __n, _T __x) {                                             \
    return __km::__bessel(__n, __x, __ocml_j0##__suffix(__x), __ocml_j1##__suffix(__x)); \
  }
#define __KM_YN(_T, __name, __suffix)                                                    \
  __KM_FUNCTION _T __name(int __n, _T __x) {                                             \
    return __km::__bessel(__n, __x, __ocml_y0##__suffix(__x), __ocml_y1##__suffix(__x)); \
  }

    namespace __km {
  template <class _T>
  __KM_FUNCTION _T __sum_of_squares(int __n, const _T* __parts) {
    _T __sum = 0;
    for (int __i = 0; __i < __n; ++__i) __sum += __parts[__i] * __parts[__i];
    return __sum;
  }

  // Of order n, by the recurrence from those of orders 0 and 1.
  template <class _T>
  __KM_FUNCTION _T __bessel(int __n, _T __x, _T __lower, _T __higher) {
    for (int __order = 1; __order < __n; ++__order) {
      const _T __next = 2 * __order / __x * __higher - __lower;
      __lower = __higher, __higher = __next;
    }
    return __n ? __higher : __lower;
  }

  // The number in nan("..."), which C writes as an integer. 0 if it is none.
  __KM_FUNCTION unsigned long long __payload(const char* __text) {
    const unsigned __base = *__text != '0' ? 10 : (*++__text | 32) == 'x' ? (++__text, 16) : 8;
    unsigned long long __number = 0;
    for (; *__text; ++__text) {
      const unsigned __digit = *__text <= '9'  ? *__text - '0'
                               : *__text < 'A' ? __base
                                               : (*__text | 32) - 'a' + 10;
      if (__digit >= __base) return 0;
      __number = __number * __base + __digit;
    }
    return __number;
  }
}  // namespace __km

__KM_FUNCTION float nanf(const char* __text) {
  return __builtin_bit_cast(float, 0x7fc00000 | unsigned(__km::__payload(__text) & 0x3fffff));
}
__KM_FUNCTION double nan(const char* __text) {
  return __builtin_bit_cast(double, 0x7ff8ull << 48 | (__km::__payload(__text) & ~0ull >> 13));
}

// clang-format off
__KM_OVERLOADED(__KM_ILOGB, ilogb) __KM_OVERLOADED(__KM_LRINT, lrint) __KM_OVERLOADED(__KM_LROUND, lround)
__KM_OVERLOADED(__KM_LDEXP, ldexp) __KM_OVERLOADED(__KM_LDEXP, scalbn) __KM_OVERLOADED(__KM_SCALBLN, scalbln)
__KM_OVERLOADED(__KM_FREXP, frexp) __KM_OVERLOADED(__KM_MODF, modf) __KM_OVERLOADED(__KM_REMQUO, remquo)
__KM_BOTH(__KM_SINCOS, sincos) __KM_BOTH(__KM_SINCOSPI, sincospi) __KM_BOTH(__KM_POWI, powi)
__KM_BOTH(__KM_NORM, norm) __KM_BOTH(__KM_JN, jn) __KM_BOTH(__KM_YN, yn)
__KM_MIXED1(ilogb) __KM_MIXED1(lrint) __KM_MIXED1(llrint) __KM_MIXED1(lround) __KM_MIXED1(llround)
// clang-format on

#define __KM_SCALING(__name, _N)                                                    \
  template <class _T, typename __km::__only_if<__is_integral(_T), int>::__type = 0> \
  __KM_FUNCTION double __name(_T __x, _N __n) {                                     \
    return __name(double(__x), __n);                                                \
  }                                                                                 \
  __KM_IN_STD(__name)

// Tests and comparisons.

#define __KM_TEST(__name)                                                   \
  __KM_FUNCTION bool __name(float __x) { return __builtin_##__name(__x); }  \
  __KM_FUNCTION bool __name(double __x) { return __builtin_##__name(__x); } \
  __KM_MIXED1(__name) __KM_IN_STD(__name)
#define __KM_COMPARISON(__name)                                                       \
  __KM_FUNCTION bool __name(__KM_P2(float)) { return __builtin_##__name(__x, __y); }  \
  __KM_FUNCTION bool __name(__KM_P2(double)) { return __builtin_##__name(__x, __y); } \
  template <class _T, class _U, class _R = __km::__real_for<_T, _U>>                  \
  __KM_FUNCTION bool __name(_T __x, _U __y) {                                         \
    return __name(_R(__x), _R(__y));                                                  \
  }                                                                                   \
  __KM_IN_STD(__name)
#define __KM_OLD_TEST(__name, __test)                             \
  __KM_FUNCTION bool __name##f(float __x) { return __test(__x); } \
  __KM_FUNCTION bool __name(double __x) { return __test(__x); }

    // The numbers are glibc's, of FP_NAN and the rest.
    __KM_FUNCTION int fpclassify(float __x) {
  return __builtin_fpclassify(0, 1, 4, 3, 2, __x);
}
__KM_FUNCTION int fpclassify(double __x) { return __builtin_fpclassify(0, 1, 4, 3, 2, __x); }

__KM_FUNCTION int abs(int __x) { return __builtin_abs(__x); }
__KM_FUNCTION long labs(long __x) { return __builtin_labs(__x); }
__KM_FUNCTION long long llabs(long long __x) { return __builtin_llabs(__x); }
__KM_FUNCTION long abs(long __x) { return labs(__x); }
__KM_FUNCTION long long abs(long long __x) { return llabs(__x); }
__KM_FUNCTION float abs(float __x) { return fabs(__x); }
__KM_FUNCTION double abs(double __x) { return fabs(__x); }

#define __KM_EXTREME(__name, __beats)                                            \
  template <class _T>                                                            \
  __KM_FUNCTION _T __name(__KM_P2(_T)) {                                         \
    return __x __beats __y ? __x : __y;                                          \
  }                                                                              \
  __KM_FUNCTION int __name(__KM_P2(int)) { return __x __beats __y ? __x : __y; } \
  __KM_FUNCTION float __name(__KM_P2(float)) { return f##__name(__x, __y); }     \
  __KM_FUNCTION double __name(__KM_P2(double)) { return f##__name(__x, __y); }   \
  __KM_MIXED2(__name)

// clang-format off
__KM_SCALING(ldexp, int) __KM_SCALING(scalbn, int) __KM_SCALING(scalbln, long) __KM_SCALING(frexp, int*)
__KM_TEST(isfinite) __KM_TEST(isinf) __KM_TEST(isnan) __KM_TEST(isnormal) __KM_TEST(signbit)
__KM_COMPARISON(isgreater) __KM_COMPARISON(isgreaterequal) __KM_COMPARISON(isless)
__KM_COMPARISON(islessequal) __KM_COMPARISON(islessgreater) __KM_COMPARISON(isunordered)
__KM_OLD_TEST(__finite, isfinite) __KM_OLD_TEST(__isinf, isinf) __KM_OLD_TEST(__isnan, isnan)
__KM_OLD_TEST(__signbit, signbit) __KM_MIXED1(fpclassify) __KM_EXTREME(max, >) __KM_EXTREME(min, <)
__KM_IN_STD(abs) __KM_IN_STD(labs) __KM_IN_STD(llabs) __KM_IN_STD(fpclassify) __KM_IN_STD(ilogb)
__KM_IN_STD(lrint) __KM_IN_STD(llrint) __KM_IN_STD(llrintf) __KM_IN_STD(lround) __KM_IN_STD(llround)
__KM_IN_STD(llroundf) __KM_IN_STD(nan) __KM_IN_STD(nanf)
// clang-format on

#ifndef __HIPCC_RTC__
                                    static inline int max(int __x, int __y) {
  return __x > __y ? __x : __y;
}
static inline int min(int __x, int __y) { return __x < __y ? __x : __y; }
#endif

// The intrinsics. Those with another rounding than to nearest are not there by default in ROCm either.

#define __KM_ROUNDED(__name, __operator)                                              \
  __KM_FUNCTION float __f##__name##_rn(__KM_P2(float)) { return __x __operator __y; } \
  __KM_FUNCTION double __d##__name##_rn(__KM_P2(double)) { return __x __operator __y; }
__KM_ROUNDED(add, +)
__KM_ROUNDED(sub, -)
__KM_ROUNDED(mul, *)
__KM_ROUNDED(div, /)
__KM_FUNCTION float __fmaf_rn(__KM_P3(float)) { return fma(__x, __y, __z); }
__KM_FUNCTION double __fma_rn(__KM_P3(double)) { return fma(__x, __y, __z); }
__KM_FUNCTION float __frcp_rn(float __x) { return 1 / __x; }
__KM_FUNCTION double __drcp_rn(double __x) { return 1 / __x; }
__KM_FUNCTION float __fsqrt_rn(float __x) { return __ocml_native_sqrt_f32(__x); }
__KM_FUNCTION double __dsqrt_rn(double __x) { return sqrt(__x); }
__KM_FUNCTION float __frsqrt_rn(float __x) { return __builtin_amdgcn_rsqf(__x); }
__KM_FUNCTION float fdividef(__KM_P2(float)) { return __x / __y; }
__KM_FUNCTION float __fdividef(__KM_P2(float)) { return __x / __y; }
__KM_FUNCTION float __expf(float __x) { return __builtin_amdgcn_exp2f(1.4426950408889634f * __x); }
__KM_FUNCTION float __exp10f(float __x) { return __builtin_amdgcn_exp2f(3.321928094887362f * __x); }
__KM_FUNCTION float __logf(float __x) { return log(__x); }
__KM_FUNCTION float __log10f(float __x) { return log10(__x); }
__KM_FUNCTION float __log2f(float __x) { return __builtin_amdgcn_logf(__x); }
__KM_FUNCTION float __powf(__KM_P2(float)) { return pow(__x, __y); }
__KM_FUNCTION float __sinf(float __x) { return __ocml_native_sin_f32(__x); }
__KM_FUNCTION float __cosf(float __x) { return __ocml_native_cos_f32(__x); }
__KM_FUNCTION float __tanf(float __x) { return __sinf(__x) * __builtin_amdgcn_rcpf(__cosf(__x)); }
__KM_FUNCTION void __sincosf(float __x, float* __sine, float* __cosine) {
  *__sine = __sinf(__x), *__cosine = __cosf(__x);
}
__KM_FUNCTION float __saturatef(float __x) { return __x < 0 ? 0 : __x > 1 ? 1 : __x; }
