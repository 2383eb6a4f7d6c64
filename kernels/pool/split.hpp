// The split and global variants, for few outputs with large windows: many threads share a window, and each
// keeps thread_tile_n loads in flight. On Hopper, a cluster of workgroups can share one too. On
// any target, `parts` workgroups can: each leaves its result in a workspace, and a second launch merges them.
//
// Where C is tiny and a constant, a thread keeps all channels of an image. It then loads not a pixel but a
// run: the fewest whole pixels that are also whole vectors.
#pragma once

#include "lanes.hpp"
#include "layout.hpp"
#include "reduce.hpp"
#include "stream.hpp"
#include "window.hpp"

namespace km::pooling {

constexpr int least_common_multiple(int a, int b) {
  int multiple = a;
  while (multiple % b != 0) multiple += a;
  return multiple;
}

template <class Config>
struct Split {
  using T = typename Config::dtype;
  using L = Layout<Config>;
  using Part = Partial<Config>;
  static constexpr int width = Config::thread_tile_m, in_flight = Config::thread_tile_n;
  // The outputs of a thread and of a workgroup, and the vectors of one run.
  static constexpr int kept = Config::channels ? Config::channels : width, block_m = L::threads_m * kept;
  static constexpr int vectors = least_common_multiple(width, kept) / width;
  static constexpr int first = first_axis<Config>, workgroups = Config::cluster * Config::parts;
  static constexpr int sharers = L::threads_n * workgroups;
  static constexpr bool is_global = Config::variant == "global";

  const PoolArgs& args;
  Part* const partials = nullptr;  // the workspace: for each output, the result of each of its workgroups
  const int taps = args.axis[0].window * args.axis[1].window * args.axis[2].window;
  const int64 block = int64(block_id() / workgroups) * block_m;
  const unsigned rank = block_id() % workgroups;

  // The pixel of the image that a tap reads, or a negative number if it reads none.
  KM_DEVICE int pixel_of(const Window<Config>& window, int tap) const {
    if constexpr (is_global) return tap;
    bool is_real = tap >= 0;
    unsigned rest = tap, pixel = 0, pitch = 1;
#pragma unroll
    for (int a = 2; a >= first; --a) {
      const PoolAxis& axis = args.axis[a];
      const unsigned position =
          window.start[a] + (a > first ? take_digit(rest, args.radices[a]) : rest) * axis.dilation;
      is_real &= position < unsigned(max(input_end(axis), 0));
      pixel += position * pitch;
      pitch *= axis.in;
    }
    return is_real ? int(pixel) : -1;
  }

  // The thread takes every sharers'th tap or run, last first.
  KM_DEVICE void add_taps(int64 output, Part (&parts)[kept]) const {
    const Window<Config> window(args, output);
    const int64 origin = window.offset(args, {});
    const T* x = static_cast<const T*>(args.x) + origin;
    const unsigned pitch = Config::channels ? vectors * width : args.channels;
    const int steps = taps / (vectors * width / kept);
#pragma unroll 1
    for (int last = steps - 1 - (rank * L::threads_n + L::thread_n()); last >= 0;
         last -= in_flight * sharers) {
      Words<T, width> data[in_flight][vectors];
      int pixel[in_flight];
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        pixel[j] = pixel_of(window, last - j * sharers);
        const T* from = advance(x, pixel[j], pitch * sizeof(T));
#pragma unroll
        for (int v = 0; v < vectors; ++v) {
          data[j][v] = is_global && vectors == 1
                           ? load_once<Words<T, width>>(from, pixel[j] >= 0)
                           : load_input<Words<T, width>>(from + v * width, pixel[j] >= 0);
        }
      }
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
#pragma unroll
        for (int v = vectors - 1; v >= 0; --v) {
          Wide<T> values[width];
          Summable<T, width>::unpack(data[j][v], values);
#pragma unroll
          for (int i = width - 1; i >= 0; --i) {
            const int place = v * width + i;
            if (pixel[j] >= 0) parts[place % kept].add(values[i], origin + pixel[j] * pitch + place);
          }
        }
      }
    }
  }

  KM_DEVICE Wide<T> scale(int64 output) const {
    if constexpr (Config::reduce_op != "avg") return 1;
    return reciprocal(is_global ? Wide<T>(taps)
                                : Window<Config>(args, output).template divisor<Wide<T>>(args));
  }

  KM_DEVICE void store_vector(int64 output, const Part (&parts)[width]) const {
    if (output >= args.outputs || L::thread_n() != 0) return;
    const Wide<T> factor = scale(output);
    Wide<T> values[width];
    Vector<int, width> indices;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      values[i] = parts[i].value * factor;
      indices.at[i] = parts[i].index;
    }
    store_if(true, static_cast<T*>(args.y) + output, Summable<T, width>::pack(values));
    if constexpr (Config::output_index) store_if(true, args.index + output, indices);
  }

  KM_DEVICE void store_one(int64 output, Part all) const {
    if (output >= args.outputs) return;
    static_cast<T*>(args.y)[output] = T(all.value * scale(output));
    if constexpr (Config::output_index) args.index[output] = all.index;
  }

  // Each wave leaves its parts in LDS, and then each thread finishes single outputs.
  KM_DEVICE void merge_waves_and_store(const Part (&parts)[kept]) const {
    __shared__ Part waves[Config::warp_n][block_m];
    if (L::thread_n() % L::lanes_n == 0) {
#pragma unroll
      for (int i = 0; i < kept; ++i) waves[L::thread_n() / L::lanes_n][L::thread_m() * kept + i] = parts[i];
    }
    barrier();
#pragma unroll 1
    for (int place = thread_id(); place < block_m; place += L::threads) {
      Part all = waves[0][place];
#pragma unroll 8
      for (int wave = 1; wave < Config::warp_n; ++wave) all.merge(waves[wave][place]);
      if constexpr (Config::parts > 1) {
        if (block + place < args.outputs) partials[(block + place) * Config::parts + rank] = all;
      } else if constexpr (Config::cluster == 1) {
        store_one(block + place, all);
      } else {
        waves[0][place] = all;
      }
    }
#ifdef __CUDACC__
    if constexpr (Config::cluster > 1) merge_cluster_and_store(waves[0]);
#endif
  }

#ifdef __CUDACC__
  // The first workgroup reads the others' LDS, which lasts only while they wait for it.
  KM_DEVICE void merge_cluster_and_store(const Part* totals) const {
    cluster_barrier();
#pragma unroll 1
    for (int place = thread_id(); place < block_m && rank == 0; place += L::threads) {
      Part all = totals[place];
#pragma unroll
      for (int other = 1; other < Config::cluster; ++other) {
        all.merge(*static_cast<const Part*>(__cluster_map_shared_rank(totals + place, other)));
      }
      store_one(block + place, all);
    }
    cluster_barrier();
  }

  static KM_DEVICE void cluster_barrier() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }
#endif

  KM_DEVICE void run() const {
    const int64 output = block + L::thread_m() * kept;
    Part parts[kept];
#pragma unroll
    for (Part& part : parts) part = Part::empty();
    if (output < args.outputs) add_taps(output, parts);
#pragma unroll
    for (Part& part : parts) merge_sharers<L::lanes_n, 1, L::threads>(part);
    if constexpr (Config::warp_n * workgroups == 1 && !Config::channels) {
      store_vector(output, parts);
    } else {
      merge_waves_and_store(parts);
    }
  }

  // The second launch has a wave for each output.
  KM_DEVICE void merge_partials() const {
    Part all = Part::empty();
#pragma unroll
    for (int first = 0; first < Config::parts; first += Config::wave) {
      const int part = first + thread_id();
      if (part < Config::parts) all.merge(partials[int64(block_id()) * Config::parts + part]);
    }
    merge_sharers<Config::wave, 1, Config::wave>(all);
    if (thread_id() == 0) store_one(block_id(), all);
  }
};

template <class Config>
KM_DEVICE void split(const PoolArgs& args) {
  Split<Config>{args}.run();
}

}  // namespace km::pooling
