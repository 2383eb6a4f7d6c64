// Where a thread is, and how it meets the others: indices, barriers, votes and shuffles.
#pragma once

#include <kernelmatrix/device.hpp>

#include "attributes.hpp"

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Properties, so that `threadIdx.x` is a plain unsigned, also to a template.
#define KM_COORDINATES(name, X, Y, Z)                                         \
  inline constexpr struct name##_t {                                          \
    static KM_STAND_IN unsigned get_x() { return X; }                         \
    static KM_STAND_IN unsigned get_y() { return Y; }                         \
    static KM_STAND_IN unsigned get_z() { return Z; }                         \
    __declspec(property(get = get_x)) unsigned x;                             \
    __declspec(property(get = get_y)) unsigned y;                             \
    __declspec(property(get = get_z)) unsigned z;                             \
    KM_STAND_IN operator dim3() const { return {get_x(), get_y(), get_z()}; } \
  } name
#define KM_FROM_BUILTIN(name, builtin) KM_COORDINATES(name, builtin##x(), builtin##y(), builtin##z())
// The hidden arguments hold this count only from code object version 5 on, and a user's flags may ask for 4.
#define KM_WORKGROUPS(axis) \
  ((__builtin_amdgcn_grid_size_##axis() - 1) / __builtin_amdgcn_workgroup_size_##axis() + 1)

KM_FROM_BUILTIN(threadIdx, __builtin_amdgcn_workitem_id_);
KM_FROM_BUILTIN(blockIdx, __builtin_amdgcn_workgroup_id_);
KM_FROM_BUILTIN(blockDim, __builtin_amdgcn_workgroup_size_);
KM_COORDINATES(gridDim, KM_WORKGROUPS(x), KM_WORKGROUPS(y), KM_WORKGROUPS(z));

inline constexpr int warpSize = km::amdgcn::wave_size;

KM_STAND_IN unsigned __lane_id() { return km::amdgcn::lane_id(); }

KM_STAND_IN void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
KM_STAND_IN void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

KM_STAND_IN void __syncthreads() {
  __threadfence_block();
  __builtin_amdgcn_s_barrier();
  __threadfence_block();
}

KM_STAND_IN void __syncwarp(km::uint64 = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

KM_STAND_IN km::uint64 __ballot(int predicate) { return km::amdgcn::ballot(predicate != 0); }
KM_STAND_IN km::uint64 __activemask() { return __ballot(1); }
KM_STAND_IN int __any(int predicate) { return __ballot(predicate) != 0; }
KM_STAND_IN int __all(int predicate) { return __ballot(!predicate) == 0; }

namespace km::hip {

// `asked` is the caller's lane or distance. One from 32 to 63 was meant for a wave of 64, which the
// arithmetic on `width` hides. A wave of 32 ignores bit 5 of a lane, so it is passed on there for the
// emulator to warn of.
template <class T>
KM_STAND_IN T from_lane(T value, int lane, unsigned asked) {
  if (warpSize == 32 && asked / 32 == 1) {
    lane |= 32;
    asm("" : "+v"(lane));  // or the optimiser drops the bit
  }
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int& word : words) word = shuffle_word(word, lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

}  // namespace km::hip

// A wave splits into groups of `width` lanes. A lane whose partner lies outside keeps its own value.
template <class T>
KM_STAND_IN T __shfl(T value, int lane, int width = warpSize) {
  // A lane that is computed, such as `threadIdx.x + 1`, may rightly count on wrapping around.
  unsigned asked = 0;
  if (__builtin_constant_p(lane)) asked = lane;
  return km::hip::from_lane(value, (__lane_id() & -width) + (lane & (width - 1)), asked);
}

template <class T>
KM_STAND_IN T __shfl_up(T value, unsigned delta, int width = warpSize) {
  const unsigned self = __lane_id();
  return km::hip::from_lane(value, (self & (width - 1)) < delta ? self : self - delta, delta);
}

template <class T>
KM_STAND_IN T __shfl_down(T value, unsigned delta, int width = warpSize) {
  const unsigned self = __lane_id();
  return km::hip::from_lane(value, (self & (width - 1)) + delta >= width ? self : self + delta, delta);
}

template <class T>
KM_STAND_IN T __shfl_xor(T value, int mask, int width = warpSize) {
  const int self = __lane_id();
  return km::hip::from_lane(value, (self ^ mask) >= (self & -width) + width ? self : self ^ mask, mask);
}

namespace km::hip {

// A wave runs in lockstep, so a mask has nothing to wait for. Like ROCm, this refuses one of
// under 64 bits, and a wave of 32 ignores its upper half.
template <class Mask>
KM_STAND_IN uint64 lane_mask(Mask mask) {
  static_assert(sizeof(Mask) == 8,
                "the mask of a _sync function must have 64 bits on every AMD target: use ~0ull");
  return mask & (~0ull >> (64 - warpSize));
}

}  // namespace km::hip

#define __shfl_sync(mask, ...) (km::hip::lane_mask(mask), __shfl(__VA_ARGS__))
#define __shfl_up_sync(mask, ...) (km::hip::lane_mask(mask), __shfl_up(__VA_ARGS__))
#define __shfl_down_sync(mask, ...) (km::hip::lane_mask(mask), __shfl_down(__VA_ARGS__))
#define __shfl_xor_sync(mask, ...) (km::hip::lane_mask(mask), __shfl_xor(__VA_ARGS__))

template <class Mask>
KM_STAND_IN km::uint64 __ballot_sync(Mask mask, int predicate) {
  return __ballot(predicate) & km::hip::lane_mask(mask);
}

template <class Mask>
KM_STAND_IN int __any_sync(Mask mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}

template <class Mask>
KM_STAND_IN int __all_sync(Mask mask, int predicate) {
  return __ballot_sync(mask, predicate) == km::hip::lane_mask(mask);
}
