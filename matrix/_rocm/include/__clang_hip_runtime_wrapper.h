// Clang reads a header of this name before every HIP source, and ziglang's copy of clang lacks it. It gives
// HIP's keywords, and the parts of the standard library that device code may use.
//
// A user's macro may have any ordinary name, so all of ours here are reserved ones.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))

// The headers of HIP 6.2 need these two, which clang has since dropped.
#if !defined(__AMDGCN_WAVEFRONT_SIZE) && (defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__))
#define __AMDGCN_WAVEFRONT_SIZE 32
#elif !defined(__AMDGCN_WAVEFRONT_SIZE)
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
#ifndef __AMDGCN_WAVEFRONT_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_WAVEFRONT_SIZE
#endif

#include <hip/hip_version.h>

typedef __SIZE_TYPE__ size_t, __hip_size_t;

extern "C" {
__device__ unsigned long long __ockl_dm_alloc(unsigned long long);
__device__ void __ockl_dm_dealloc(unsigned long long);
__device__ inline void* malloc(size_t __size) { return (void*)__ockl_dm_alloc(__size); }
__device__ inline void free(void* __place) { __ockl_dm_dealloc((unsigned long long)__place); }

// A table of virtual functions may name these.
__attribute__((weak, noreturn)) __device__ void __cxa_pure_virtual() { __builtin_trap(); }
__attribute__((weak, noreturn)) __device__ void __cxa_deleted_virtual() { __builtin_trap(); }
}

#ifndef __HIPCC_RTC__
#if !__has_include(<cmath>)
#error "HIP needs the headers of libstdc++, for the newest GCC here. On Debian: apt install g++"
#endif
#include <cstddef>

// With _GLIBCXX_ASSERTIONS, the library's constexpr functions call one of these.
namespace std {
__device__ inline void __glibcxx_assert_fail(const char*, int, const char*, const char*) { __builtin_trap(); }
__device__ inline void __glibcxx_assert_fail() { __builtin_trap(); }
}  // namespace std

#include <stdlib.h>

#include <cmath>
#include <new>
#endif

#include "__kernelmatrix_math.h"

#define __KM_RELEASE(...)                                                                          \
  __device__ inline void operator delete(void* __place, ##__VA_ARGS__) noexcept { free(__place); } \
  __device__ inline void operator delete[](void* __place, ##__VA_ARGS__) noexcept { free(__place); }
__device__ inline void* operator new(size_t __size) { return malloc(__size ? __size : 1); }
__device__ inline void* operator new[](size_t __size) { return operator new(__size); }
__KM_RELEASE()
__KM_RELEASE(size_t)
#ifndef __HIPCC_RTC__
__device__ inline void* operator new(size_t __size, const std::nothrow_t&) noexcept {
  return operator new(__size);
}
__device__ inline void* operator new[](size_t __size, const std::nothrow_t&) noexcept {
  return operator new(__size);
}
__KM_RELEASE(const std::nothrow_t&)
#endif
#undef __KM_RELEASE

// From C++26 on the library's own are constexpr, and so serve the device too.
#if __cpp_lib_constexpr_new < 202406L
__device__ inline void* operator new(size_t, void* __place) noexcept { return __place; }
__device__ inline void* operator new[](size_t, void* __place) noexcept { return __place; }
#endif
__device__ inline void operator delete(void*, void*) noexcept {}
__device__ inline void operator delete[](void*, void*) noexcept {}

#ifndef __HIPCC_RTC__
#include "__kernelmatrix_complex.h"
#endif

#define __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__ 1
