// Loads and stores for the variants, which keep many loads in flight across their stores.
#pragma once

#include <kernelmatrix/pool.hpp>

namespace km::pooling {

#ifdef __CUDACC__

template <int Bytes>
using Access = Select<Bytes == 16, uint4, Select<Bytes == 8, uint2, Unsigned<Bytes>>>;

// `base + steps * bytes`, which ptxas makes one multiply-add only in this form. It splits PTX's own mad.wide,
// and without the empty asm nvcc regroups a chain of these.
template <class T>
KM_DEVICE T* advance(T* base, unsigned steps, unsigned bytes) {
  uint64 offset;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(offset) : "r"(steps), "r"(bytes));
  const char* address = (const char*)base + offset;
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return (T*)address;
}

// `bytes`, in a form that ptxas cannot match with another row's. Given equal products, it computes them once
// and then spends two instructions on each address, where one multiply-add would do.
KM_DEVICE unsigned unshared(unsigned bytes, unsigned below_2_to_31) { return bytes + (below_2_to_31 >> 31); }

// A read-only load, which the compiler may move above stores.
template <class V>
KM_DEVICE V load_input(const void* from, bool wanted, V otherwise = {}) {
  using A = Access<sizeof(V)>;
  A data = bit_cast<A>(otherwise);
  if (wanted) data = __ldg(static_cast<const A*>(from));
  return bit_cast<V>(data);
}

// The same for data that no other thread wants, which need not stay in the cache.
template <class V>
KM_DEVICE V load_once(const void* from, bool wanted) {
  if constexpr (sizeof(V) == 16) {
    uint4 data = {};
    if (wanted) {
      asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
          : "=r"(data.x), "=r"(data.y), "=r"(data.z), "=r"(data.w)
          : "l"(from));
    }
    return bit_cast<V>(data);
  } else {
    return load_input<V>(from, wanted);
  }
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

// Workgroups start in order and work through the input at an even pace. Each asks the copy engine to bring
// a later one's share into L2, so DRAM streams in address order and its latency costs no registers.
KM_DEVICE void prefetch_ahead(const PoolArgs& args) {
  constexpr int lead = 2 << 20;
  const int64 from = uint64(block_id()) * args.input_share + lead - misalignment<uint4>(args.x);
  if (thread_id() != 0 || from + args.input_share > args.input_bytes) return;
  const char* share = static_cast<const char*>(args.x) + from;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(share), "r"(args.input_share));
}

#else

template <class T>
KM_DEVICE T* advance(T* base, unsigned steps, unsigned bytes) {
  return (T*)((const char*)base + uint64(steps) * bytes);
}

KM_DEVICE unsigned unshared(unsigned bytes, unsigned) { return bytes; }

template <class V>
KM_DEVICE V load_input(const void* from, bool wanted, V otherwise = {}) {
  return wanted ? *static_cast<const V*>(from) : otherwise;
}

template <class V>
KM_DEVICE V load_once(const void* from, bool wanted) {
  return load_input<V>(from, wanted);
}

template <class V>
KM_DEVICE void store_if(bool wanted, void* to, V value) {
  if (wanted) *static_cast<V*>(to) = value;
}

KM_DEVICE void prefetch_ahead(const PoolArgs&) {}

#endif

}  // namespace km::pooling
