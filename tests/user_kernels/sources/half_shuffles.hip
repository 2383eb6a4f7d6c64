// For fp16 only. Four lanes share an output, a row of its window each, and meet by shuffles. Max and min
// stay in __half: first the best value, then the place that holds it.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdint>
#include <kernelmatrix/pool.hpp>
#include <limits>
#include <type_traits>

constexpr int team = 4;

template <class T, class Join>
__device__ __forceinline__ T across_team(T value, Join join) {
  for (int mask = team / 2; mask > 0; mask >>= 1) value = join(value, __shfl_xor(value, mask, team));
  return value;
}

// Calls visit(offset) for this lane's taps inside the input. Returns how many lie inside the padded input.
template <class Visit>
__device__ int sweep(const km::PoolArgs& args, uint32_t output, Visit visit) {
  const km::PoolAxis d = args.axis[0], h = args.axis[1], w = args.axis[2];
  const uint32_t pixel = output / args.channels;
  const int4 at = make_int4(pixel % w.out, pixel / w.out % h.out, pixel / w.out / h.out % d.out,
                            pixel / w.out / h.out / d.out);
  int padded = 0;
  for (int row = threadIdx.x % team; row < d.window * h.window; row += team) {
    const int z = at.z * d.stride + row / h.window * d.dilation - d.left;
    const int y = at.y * h.stride + row % h.window * h.dilation - h.left;
    for (int k = 0; k < w.window; k++) {
      const int x = at.x * w.stride + k * w.dilation - w.left;
      if (z >= d.in + d.right || y >= h.in + h.right || x >= w.in + w.right) continue;
      padded++;
      if (unsigned(z) < d.in && unsigned(y) < h.in && unsigned(x) < w.in)
        visit((((int64_t(at.w) * d.in + z) * h.in + y) * w.in + x) * args.channels + output % args.channels);
    }
  }
  return padded;
}

template <class Config>
__global__ void __launch_bounds__(1024) pool(km::PoolArgs args) {
  static_assert(std::is_same_v<km::HipType<typename Config::dtype>, __half>);
  const auto* x = reinterpret_cast<const __half*>(args.x);
  auto* y = reinterpret_cast<__half*>(args.y);
  const auto add = [](auto a, auto b) { return a + b; };

  // A grid-stride loop, with whole waves in every round so that all lanes shuffle.
  const uint32_t teams = gridDim.x * blockDim.x / team;
  for (uint32_t round = 0; round < args.outputs; round += teams) {
    const uint32_t wanted = round + (blockIdx.x * blockDim.x + threadIdx.x) / team;
    const uint32_t output = std::min<uint32_t>(wanted, args.outputs - 1);
    const bool writes = wanted == output && threadIdx.x % team == 0;
    if constexpr (Config::reduce_op == "max" || Config::reduce_op == "min") {
      constexpr bool largest = Config::reduce_op == "max";
      constexpr float infinity = std::numeric_limits<float>::infinity();
      const auto better = [](__half a, __half b) {
        if constexpr (Config::propagate_nan) return largest ? __hmax_nan(a, b) : __hmin_nan(a, b);
        return largest ? __hmax(a, b) : __hmin(a, b);
      };
      __half best = __float2half(largest ? -infinity : infinity);
      sweep(args, output, [&](int64_t offset) { best = better(best, x[offset]); });
      best = across_team(best, better);
      if (writes) y[output] = best;
      if constexpr (Config::output_index) {
        // The first of equals, but the last NaN. No place is ~0u.
        const auto pick = [&](int a, int b) {
          return __hisnan(best) ? max(a, b) : int(min(unsigned(a), unsigned(b)));
        };
        int place = -1;
        sweep(args, output, [&](int64_t offset) {
          if (__hisnan(best) ? __hisnan(x[offset]) : __heq(x[offset], best)) place = pick(place, offset);
        });
        place = across_team(place, pick);
        if (writes) args.index[output] = place;
      }
    } else {
      float sum = 0.f;
      int inside = 0;
      const int padded =
          sweep(args, output, [&](int64_t offset) { sum += __half2float(x[offset]), inside++; });
      const int divisor = across_team(args.count_include_pad ? padded : inside, add);
      sum = across_team(sum, add);
      if (writes) y[output] = __float2half(Config::reduce_op == "avg" ? sum / fmaxf(divisor, 1.f) : sum);
    }
  }
}
