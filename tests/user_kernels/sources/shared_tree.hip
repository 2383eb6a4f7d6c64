// A workgroup takes eight outputs at a time, deals each window out to its threads, and joins their parts
// through shared memory. It includes no HIP header, and calls a function that is not inlined.
#include <cfloat>
#include <cmath>
#include <kernelmatrix/pool.hpp>

#include "taps.hpp"

struct Part {
  float value;
  int64_t index;
  int count;
};

template <class Config>
__device__ Part join(Part a, Part b) {
  if (Config::reduce_op == "avg" || Config::reduce_op == "sum")
    return {a.value + b.value, -1, a.count + b.count};
  if (a.index < 0 || b.index < 0) return a.index < 0 ? b : a;
  if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(a.value) ? a : b;
  if (std::isnan(a.value)) return a.index > b.index ? a : b;
  if (a.value == b.value) return a.index < b.index ? a : b;
  return (a.value > b.value) == (Config::reduce_op == "max") ? a : b;
}

template <class Config>
__global__ void pool(const km::PoolArgs args) {
  using T = km::HipType<typename Config::dtype>;
  constexpr int threads = Config::wave * Config::warp_m * Config::warp_n, columns = 8;
  constexpr bool adds = Config::reduce_op == "avg" || Config::reduce_op == "sum";
  __shared__ Part parts[threads];
  const T* __restrict__ x = static_cast<const T*>(args.x);
  const int taps = args.axis[0].window * args.axis[1].window * args.axis[2].window;
  const int column = threadIdx.x % columns, row = threadIdx.x / columns;
  const int first = blockIdx.x * Config::block_m, end = min(first + Config::block_m, int(args.outputs));

  for (int base = first; base < end; base += columns) {
    const int output = base + column;
    Part mine{adds ? 0 : Config::reduce_op == "max" ? -INFINITY : INFINITY, -1, 0};
    for (int tap = row; tap < taps && output < end; tap += threads / columns) {
      const int64_t offset = locate(args, output, tap);
      if (offset == in_padding) mine.count += args.count_include_pad;
      if (offset < 0) continue;
      const float value = x[offset];
      if (adds || Config::propagate_nan || !std::isnan(value)) mine = join<Config>(mine, {value, offset, 1});
    }
    parts[threadIdx.x] = mine;
    for (int half = threads / 2; half >= columns; half /= 2) {
      __syncthreads();  // the parts are written
      if (threadIdx.x < half)
        parts[threadIdx.x] = join<Config>(parts[threadIdx.x], parts[threadIdx.x + half]);
    }
    if (row == 0 && output < end) {
      const Part all = parts[column];
      static_cast<T*>(args.y)[output] =
          Config::reduce_op == "avg" ? all.value / max(all.count, 1) : all.value;
      if constexpr (Config::output_index) args.index[output] = all.index;
    }
    __syncthreads();
  }
}
