// Atomics on global memory and LDS: relaxed, and ordered across the device, as HIP's are.
#pragma once

#include <type_traits>

#include "attributes.hpp"

#define KM_ATOMIC(name, builtin)                                                \
  template <class T>                                                            \
  KM_STAND_IN T name(T* address, std::type_identity_t<T> value) {               \
    return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }

KM_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
KM_ATOMIC(atomicSub, __hip_atomic_fetch_sub)
KM_ATOMIC(atomicMin, __hip_atomic_fetch_min)
KM_ATOMIC(atomicMax, __hip_atomic_fetch_max)
KM_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
KM_ATOMIC(atomicOr, __hip_atomic_fetch_or)
KM_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
KM_ATOMIC(atomicExch, __hip_atomic_exchange)

template <class T>
KM_STAND_IN T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}
