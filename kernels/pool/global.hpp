// The global variant: one window covers the image, so its taps are simply the pixels in order. The tile
// means what it does in the plain kernel, and each thread keeps thread_tile_n loads in flight.
#pragma once

#include "lanes.hpp"
#include "layout.hpp"
#include "reduce.hpp"
#include "stream.hpp"
#include "window.hpp"

namespace km::pooling {

template <class Config>
struct Global {
  using T = typename Config::dtype;
  using L = Layout<Config>;
  static constexpr int width = Config::thread_tile_m, in_flight = Config::thread_tile_n;

  const PoolArgs& args;
  const int pixels = args.axis[0].in * args.axis[1].in * args.axis[2].in;

  // The thread takes every threads_n'th pixel, last first.
  KM_DEVICE void add_pixels(int64 output, Partial<Config> (&partial)[width]) const {
    double image = output;
    const int channel = take_digit(image, args.channels, args.per_channels);
    const int64 origin = uint64(unsigned(image)) * unsigned(pixels * args.channels) + channel;
    const T* x = static_cast<const T*>(args.x) + origin;
    const int step = L::threads_n * args.channels;
#pragma unroll 1
    for (int last = (pixels - 1 - int(L::thread_n())) * args.channels; last >= 0; last -= in_flight * step) {
      Vector<T, width> data[in_flight];
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        data[j] = load_input<Vector<T, width>>(x + unsigned(last - j * step < 0 ? last : last - j * step));
      }
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        Wide<T> taps[width];
        widen_all(data[j], taps);
#pragma unroll
        for (int i = 0; i < width; ++i) {
          if (last - j * step >= 0) partial[i].add(taps[i], origin + last - j * step + i);
        }
      }
    }
  }

  KM_DEVICE Wide<T> finish(Partial<Config> partial) const {
    return Config::reduce_op == "avg" ? partial.value * reciprocal(Wide<T>(pixels)) : partial.value;
  }

  KM_DEVICE void store(int64 output, const Partial<Config> (&partial)[width]) const {
    Wide<T> values[width];
    Vector<int, width> indices;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      values[i] = finish(partial[i]);
      indices.at[i] = partial[i].index;
    }
    const bool wanted = output < args.outputs && L::thread_n() == 0;
    store_if(wanted, static_cast<T*>(args.y) + output, round_all<T>(values));
    if constexpr (Config::output_index) store_if(wanted, args.index + output, indices);
  }

  // Each wave leaves its partials in LDS, and then each thread finishes single outputs.
  KM_DEVICE void merge_waves_and_store(int64 block, const Partial<Config> (&partial)[width]) const {
    __shared__ Partial<Config> partials[Config::warp_n][Config::block_m];
    if (L::thread_n() % L::lanes_n == 0) {
#pragma unroll
      for (int i = 0; i < width; ++i)
        partials[L::thread_n() / L::lanes_n][L::thread_m() * width + i] = partial[i];
    }
    barrier();
#pragma unroll 1
    for (int place = thread_id(); place < Config::block_m && block + place < args.outputs;
         place += L::threads) {
      Partial<Config> all = partials[0][place];
#pragma unroll
      for (int wave = 1; wave < Config::warp_n; ++wave) all.merge(partials[wave][place]);
      static_cast<T*>(args.y)[block + place] = T(finish(all));
      if constexpr (Config::output_index) args.index[block + place] = all.index;
    }
  }

  KM_DEVICE void run() const {
    const int64 block = int64(block_id()) * Config::block_m, output = block + L::thread_m() * width;
    Partial<Config> partial[width];
#pragma unroll
    for (auto& each : partial) each = Partial<Config>::empty();
    if (output < args.outputs) add_pixels(output, partial);
#pragma unroll
    for (auto& each : partial) merge_sharers<L::lanes_n, 1, L::threads>(each);
    if constexpr (Config::warp_n == 1) {
      store(output, partial);
    } else {
      merge_waves_and_store(block, partial);
    }
  }
};

template <class Config>
KM_DEVICE void global(const PoolArgs& args) {
  Global<Config>{args}.run();
}

}  // namespace km::pooling
