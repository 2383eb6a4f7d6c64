// Pooling in ordinary HIP, one output at a time. Check it with:
//   kernelmatrix test --kernel examples/my_pool.hip --config configs/smoke.json
#include <hip/hip_runtime.h>

#include <kernelmatrix/pool.hpp>

template <class Config>
__global__ void pool(km::PoolArgs args) {
  using T = typename Config::dtype;
  using Wide = km::Wide<T>;
  constexpr bool is_max = Config::reduce_op == "max", is_min = Config::reduce_op == "min";
  const auto [d, h, w] = args.axis;

  for (int m = threadIdx.x; m < Config::block_m; m += blockDim.x) {
    const int64_t output = int64_t(blockIdx.x) * Config::block_m + m;
    if (output >= args.outputs) return;
    const int64_t c = output % args.channels, pixel = output / args.channels;
    const int64_t n = pixel / w.out / h.out / d.out;
    const int z0 = pixel / w.out / h.out % d.out * d.stride - d.left;
    const int y0 = pixel / w.out % h.out * h.stride - h.left;
    const int x0 = pixel % w.out * w.stride - w.left;

    Wide result = is_max ? -INFINITY : is_min ? INFINITY : 0;
    int64_t chosen = -1;
    int taps = 0;
    for (int i = 0, z = z0; i < d.window && z < d.in + d.right; ++i, z += d.dilation) {
      for (int j = 0, y = y0; j < h.window && y < h.in + h.right; ++j, y += h.dilation) {
        for (int k = 0, x = x0; k < w.window && x < w.in + w.right; ++k, x += w.dilation) {
          const bool inside = z >= 0 && z < d.in && y >= 0 && y < h.in && x >= 0 && x < w.in;
          taps += inside || args.count_include_pad;
          if (!inside) continue;
          const int64_t offset = (((n * d.in + z) * h.in + y) * w.in + x) * args.channels + c;
          const Wide value = static_cast<const T*>(args.x)[offset];
          if constexpr (is_max || is_min) {
            const bool better = chosen < 0 || (is_max ? value > result : value < result);
            if (isnan(value) ? Config::propagate_nan : better) result = value, chosen = offset;
          } else {
            result += value;
          }
        }
      }
    }
    if (Config::reduce_op == "avg" && taps) result /= taps;
    static_cast<T*>(args.y)[output] = T(result);
    if (Config::output_index) args.index[output] = chosen;
  }
}
