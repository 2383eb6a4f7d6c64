// How the tile values lay a workgroup's threads over M and N.
#pragma once

#include <kernelmatrix/device.hpp>

namespace km::pooling {

template <class Config>
struct Layout {
  static constexpr int threads = Config::wave * Config::warp_m * Config::warp_n;
  static constexpr int slots_m = Config::warp_tile_m / Config::thread_tile_m;
  static constexpr int slots_n = Config::warp_tile_n / Config::thread_tile_n;
  // The axis with fewer slots keeps them all, and the other gets the wave's remaining lanes.
  static constexpr int lanes_m = slots_m > slots_n ? Config::wave / slots_n : slots_m;
  static constexpr int lanes_n = Config::wave / lanes_m;
  static constexpr int threads_m = Config::warp_m * lanes_m;
  static constexpr int threads_n = Config::warp_n * lanes_n;

  static KM_DEVICE unsigned thread_m() {
    return thread_id() / Config::wave % Config::warp_m * lanes_m + thread_id() % lanes_m;
  }
  static KM_DEVICE unsigned thread_n() {
    if constexpr (threads_n == 1) return 0;
    return thread_id() / (Config::wave * Config::warp_m) * lanes_n + thread_id() % Config::wave / lanes_m;
  }
};

}  // namespace km::pooling
