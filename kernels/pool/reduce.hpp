// What max, min, avg and sum do with the taps of one output.
#pragma once

#include <kernelmatrix/pool.hpp>

namespace km::pooling {

// The reduction of some of a window's taps.
template <class Config>
struct Partial {
  using Value = Wide<typename Config::dtype>;
  static constexpr bool is_max = Config::reduce_op == "max";
  static constexpr bool is_min = Config::reduce_op == "min";

  Value value;
  int index;

  static KM_DEVICE Partial empty() { return {is_max ? -infinity : is_min ? infinity : 0, -1}; }

  // Taps come last first. So `>=` lets the first of a tie win, -inf included, and the NaN that sticks is
  // the window's last.
  KM_DEVICE void add(Value tap, int offset) {
    if constexpr (is_max || is_min) {
      bool wins;
      if constexpr (Config::propagate_nan) {
        wins = !(is_max ? tap < value : tap > value);
        wins &= value == value;
      } else {
        wins = is_max ? tap >= value : tap <= value;
      }
      value = wins ? tap : value;
      if constexpr (Config::output_index) index = wins ? offset : index;
    } else {
      value += tap;
    }
  }

  // Takes in other taps of the same window. Offsets grow in window order, and -1 is below them all.
  KM_DEVICE void merge(Partial other) {
    if constexpr (Config::output_index) {
      const bool is_earlier = other.index >= 0 && (other.index < index || index < 0);
      Partial later = is_earlier ? *this : other;
      const Partial earlier = is_earlier ? other : *this;
      later.add(earlier.value, earlier.index);
      *this = later;
    } else {
      add(other.value, 0);
    }
  }
};

// Merges the partials of the threads that share a window into the first of them: across the `Lanes` lanes
// of a wave, which are `wave / Lanes` apart, and then across `Waves` waves through LDS. The whole workgroup
// of `Threads` must call it.
template <int Lanes, int Waves, int Threads, class Config>
KM_DEVICE void merge_sharers(Partial<Config>& mine) {
  const unsigned thread = thread_id();
#pragma unroll
  for (int distance = Config::wave / Lanes; distance < Config::wave; distance *= 2) {
    const int lane = (thread % Config::wave) ^ distance;
    mine.merge({shuffle(mine.value, lane), Config::output_index ? shuffle(mine.index, lane) : -1});
  }
  if constexpr (Waves > 1) {
    __shared__ Partial<Config> partials[Threads];
    constexpr int apart = Threads / Waves;
    partials[thread] = mine;
    barrier();
    if (thread < apart) {
#pragma unroll 1
      for (int wave = 1; wave < Waves; ++wave) mine.merge(partials[thread + wave * apart]);
    }
    barrier();
  }
}

}  // namespace km::pooling
