// Loads and stores for the variants, which keep many loads in flight across their stores.
#pragma once

#include <kernelmatrix/device.hpp>

namespace km::pooling {

#ifdef __CUDACC__

template <int Bytes>
using Access = Select<Bytes == 16, uint4, Select<Bytes == 8, uint2, Unsigned<Bytes>>>;

// A read-only load, which the compiler may move above stores.
template <class V>
KM_DEVICE V load_input(const void* from) {
  return bit_cast<V>(__ldg(static_cast<const Access<sizeof(V)>*>(from)));
}

// The empty asm keeps the work on `value` out of the branch, which then becomes a predicate. A real branch
// would stop later loads from starting early.
template <class V>
KM_DEVICE void store_if(bool wanted, void* to, V value) {
  if constexpr (sizeof(V) >= 4) {
    auto words = bit_cast<Vector<unsigned, sizeof(V) / 4>>(value);
#pragma unroll
    for (unsigned& word : words.at) asm volatile("" : "+r"(word));
    if (wanted) *static_cast<decltype(words)*>(to) = words;
  } else {
    unsigned word = bit_cast<Unsigned<sizeof(V)>>(value);
    asm volatile("" : "+r"(word));
    if (wanted) *static_cast<Unsigned<sizeof(V)>*>(to) = word;
  }
}

#else

template <class V>
KM_DEVICE V load_input(const void* from) {
  return *static_cast<const V*>(from);
}

template <class V>
KM_DEVICE void store_if(bool wanted, void* to, V value) {
  if (wanted) *static_cast<V*>(to) = value;
}

#endif

}  // namespace km::pooling
