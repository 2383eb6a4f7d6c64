// The plain kernel: any problem, any tile. M is the flattened output and N the window.
#pragma once

#include "layout.hpp"
#include "reduce.hpp"
#include "window.hpp"

namespace km::pooling {

// Whether `Width` adjacent outputs always lie in one pixel and at a vector's alignment.
template <class Config, int Width>
KM_DEVICE bool fits_vectors(const PoolArgs& args) {
  using Data = Vector<typename Config::dtype, Width>;
  return (unsigned(args.channels) % Width | misalignment<Data>(args.x) | misalignment<Data>(args.y) |
          misalignment<Vector<int, Width>>(Config::output_index ? args.index : nullptr)) == 0;
}

// A thread's outputs: `Width` adjacent channels of one pixel if `is_wide`, else only the first.
template <class Config, int Width>
struct Outputs {
  using T = typename Config::dtype;
  using Data = Vector<T, Width>;
  using Indices = Vector<int, Width>;
  static constexpr int first = first_axis<Config>;

  const PoolArgs& args;
  const bool is_wide;
  const Window<Config> window;
  Partial<Config> partial[Width];

  KM_DEVICE Outputs(const PoolArgs& args, bool is_wide, double output)
      : args(args), is_wide(is_wide), window(args, output) {
#pragma unroll
    for (auto& each : partial) each = Partial<Config>::empty();
  }

  template <int N>
  KM_DEVICE Vector<T, N> load(int64 offset) const {
    return *reinterpret_cast<const Vector<T, N>*>(static_cast<const T*>(args.x) + offset);
  }

  // Every channel notes the vector's offset; store() adds the channel's own place.
  template <int N>
  KM_DEVICE void add(Vector<T, N> data, int offset) {
#pragma unroll
    for (int i = 0; i < N; ++i) partial[i].add(data.at[i], offset);
  }

  template <int N>
  KM_DEVICE void add_row(int64 offset, int count, int64 step) {
#pragma unroll 1
    do {
      add(load<N>(offset), offset);
      offset -= step;
    } while (--count != 0);
  }

  // One tap a step: the window is clipped to the input once, and the loops test nothing but their end.
  KM_DEVICE void add_all_taps() {
    int count[3] = {1}, last[3] = {};
    int64 step[3] = {}, pitch = unsigned(args.channels);
#pragma unroll
    for (int a = 2; a >= first; --a) {
      const PoolAxis& axis = args.axis[a];
      const int end = taps_before(axis, window.start[a], input_end(axis));
      count[a] = end - taps_before(axis, window.start[a], 0);
      last[a] = window.start[a] + (end - 1) * axis.dilation;
      step[a] = pitch * unsigned(axis.dilation);
      pitch *= unsigned(axis.in);
    }
    if (min(count[0], min(count[1], count[2])) <= 0) return;
    int64 plane = window.offset(args, last);
#pragma unroll 1
    do {
      int64 row = plane;
      int rows = count[1];
#pragma unroll 1
      do {
        is_wide ? add_row<Width>(row, count[2], step[2]) : add_row<1>(row, count[2], step[2]);
        row -= step[1];
      } while (--rows != 0);
      plane -= step[0];
    } while (--count[0] != 0);
  }

  // Several taps a step: of each threads_n * thread_tile_n taps, this thread takes thread_tile_n adjacent
  // ones.
  KM_DEVICE void add_own_taps() {
    constexpr int own = Config::thread_tile_n;
    constexpr int in_flight = min(own, 4);
    const Tap<Config> next(args, 1), others(args, (Layout<Config>::threads_n - 1.0) * own);
    Tap<Config> tap(args, double(Layout<Config>::thread_n()) * own);
#pragma unroll 1
    for (; tap.is_in_window(args); tap.advance(args, others)) {
#pragma unroll 1
      for (int taken = 0; taken < own; taken += in_flight) {
        int64 offset[in_flight];
        Data data[in_flight] = {};
#pragma unroll
        for (int i = 0; i < in_flight; ++i, tap.advance(args, next)) {
          offset[i] = tap.offset(args, window);
          if (offset[i] >= 0) data[i] = is_wide ? load<Width>(offset[i]) : Data{load<1>(offset[i]).at[0]};
        }
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          if (offset[i] >= 0) add(data[i], offset[i]);
        }
      }
    }
  }

  KM_DEVICE void store(int64 output) const {
    Wide<T> divisor = 1;
    if constexpr (Config::reduce_op == "avg") divisor = window.template divisor<Wide<T>>(args);
    Data data;
    Indices indices;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      data.at[i] = T(partial[i].value / divisor);
      indices.at[i] = partial[i].index < 0 ? -1 : partial[i].index + i;
    }
    T* const y = static_cast<T*>(args.y) + output;
    if (is_wide) {
      *reinterpret_cast<Data*>(y) = data;
      if constexpr (Config::output_index) *reinterpret_cast<Indices*>(args.index + output) = indices;
    } else {
      *y = data.at[0];
      if constexpr (Config::output_index) args.index[output] = indices.at[0];
    }
  }
};

// Computes the workgroup's block_m outputs. Where vectors do not fit, a thread takes one output at a time.
template <class Config>
KM_DEVICE void plain(const PoolArgs& args) {
  using L = Layout<Config>;
  constexpr int vector = Config::thread_tile_m;
  const bool is_wide = vector == 1 || fits_vectors<Config, vector>(args);
  const unsigned width = is_wide ? vector : 1;
  const int64 block = int64(block_id()) * Config::block_m;
#pragma unroll 1
  for (unsigned done = 0; done < Config::block_m; done += L::threads_m * width) {
    const unsigned place = done + L::thread_m() * width;
    const bool exists = block + place < args.outputs;
    Outputs<Config, vector> outputs(args, is_wide, double(block_id()) * Config::block_m + place);
    if (exists) {
      if constexpr (Config::block_n == 1) {
        outputs.add_all_taps();
      } else {
        outputs.add_own_taps();
      }
    }
#pragma unroll
    for (auto& partial : outputs.partial) merge_sharers<L::lanes_n, Config::warp_n, L::threads>(partial);
    if (exists && L::thread_n() == 0) outputs.store(block + place);
  }
}

}  // namespace km::pooling
