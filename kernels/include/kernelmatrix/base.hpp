// The attributes that a freestanding HIP compile lacks, and the little of the standard library that we use.
#pragma once

#ifndef __CUDACC__
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#endif
#ifndef __forceinline__
#define __forceinline__ inline __attribute__((always_inline))
#endif
#ifndef __launch_bounds__
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#endif
#endif

#define KM_DEVICE __device__ __forceinline__

namespace km {

using int64 = long long;
using uint64 = unsigned long long;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool First, class A, class B>
struct Selector {
  using type = A;
};
template <class A, class B>
struct Selector<false, A, B> {
  using type = B;
};
template <bool First, class A, class B>
using Select = typename Selector<First, A, B>::type;

template <bool Condition>
struct Enabler {};
template <>
struct Enabler<true> {
  using type = void;
};
template <bool Condition>
using VoidIf = typename Enabler<Condition>::type;

template <int Bytes>
using Unsigned = Select<Bytes == 1, unsigned char, Select<Bytes == 2, unsigned short, unsigned>>;

template <class To, class From>
KM_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
__host__ __device__ constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T max(T a, T b) {
  return a < b ? b : a;
}

}  // namespace km
