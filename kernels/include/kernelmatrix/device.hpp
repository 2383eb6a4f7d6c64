// What a kernel needs on every target, with no vendor header: attributes, thread ids, barrier and shuffles.
#pragma once

#include "base.hpp"
#include "numbers.hpp"

namespace km {

// The value of a text axis in a Config. It compares with a literal at compile time.
struct Name {
  const char* text;

  __host__ __device__ constexpr bool operator==(const char* other) const {
    int i = 0;
    while (text[i] != 0 && text[i] == other[i]) ++i;
    return text[i] == other[i];
  }
};

// N adjacent elements that move in one access, or in 16-byte ones where they are wider than that.
template <class T, int N>
struct alignas(min(sizeof(T) * N, sizeof(int) * 4)) Vector {
  T at[N];
};

// The bytes by which a pointer lies past the alignment of V.
template <class V>
KM_DEVICE unsigned misalignment(const void* pointer) {
  return reinterpret_cast<uint64>(pointer) % alignof(V);
}

#ifdef __CUDACC__

KM_DEVICE unsigned thread_id() { return threadIdx.x; }
KM_DEVICE unsigned block_id() { return blockIdx.x; }
KM_DEVICE void barrier() { __syncthreads(); }
KM_DEVICE int shuffle_word(int word, int lane) { return __shfl_sync(~0u, word, lane); }

#else

KM_DEVICE unsigned thread_id() { return __builtin_amdgcn_workitem_id_x(); }
KM_DEVICE unsigned block_id() { return __builtin_amdgcn_workgroup_id_x(); }

KM_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// These names are common in users' sources, which may say `using namespace km`.
namespace amdgcn {

// Clang 22 has no macro for the size of a wave, but it offers this builtin only with 32 lanes.
#if __has_builtin(__builtin_amdgcn_ballot_w32)
inline constexpr int wave_size = 32;
KM_DEVICE uint64 ballot(bool vote) { return __builtin_amdgcn_ballot_w32(vote); }
#else
inline constexpr int wave_size = 64;
KM_DEVICE uint64 ballot(bool vote) { return __builtin_amdgcn_ballot_w64(vote); }
#endif

KM_DEVICE unsigned lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

}  // namespace amdgcn

// It has no line table, so that a report names the line that shuffles.
KM_DEVICE __attribute__((nodebug)) int shuffle_word(int word, int lane) {
#ifdef __GFX11__
  using namespace amdgcn;
  // RDNA3 permutes each half of a wave of 64 by itself.
  if constexpr (wave_size == 64) {
    const int self = lane_id();
    const bool crosses = (lane ^ self) & 32;
    int result = __builtin_amdgcn_ds_bpermute((crosses ? self : lane) * 4, word);
    uint64 waiting = ballot(crosses);
    if (waiting && ballot(true) == ~0ull) {
      const int other = __builtin_amdgcn_ds_bpermute(lane * 4, __builtin_amdgcn_permlane64(word));
      return crosses ? other : result;
    }
    // Swapping the halves would skip the lanes that are off, so here the words come one by one.
    while (waiting) {
      const int source = __builtin_amdgcn_readlane(lane, __builtin_ctzll(waiting));
      const int other = __builtin_amdgcn_readlane(word, source);
      if (lane == source) result = other;
      waiting &= ~ballot(lane == source);
    }
    return result;
  }
#endif
  return __builtin_amdgcn_ds_bpermute(lane * 4, word);
}

#endif

// The value that `lane` of this wave passed. Every lane of the wave must call it.
template <class T>
KM_DEVICE T shuffle(T value, int lane) {
  static_assert(sizeof(T) % 4 == 0, "a shuffle moves whole 32-bit words");
  auto words = bit_cast<Vector<int, sizeof(T) / 4>>(value);
#pragma unroll
  for (int& word : words.at) word = shuffle_word(word, lane);
  return bit_cast<T>(words);
}

}  // namespace km
