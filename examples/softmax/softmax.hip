// Softmax along each row of a matrix, one workgroup a row.
// Config holds the instance: `dtype`, the target's `wave`, and a member for each other axis.
#include <hip/hip_runtime.h>

// Combines one value from each thread, first within a wave and then through LDS. Every thread gets the
// result.
template <class Config, class Combine>
__device__ float reduce_block(float value, Combine combine) {
  constexpr int waves = Config::threads / Config::wave;
  __shared__ float partial[waves];
  for (int distance = Config::wave / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor(value, distance));
  }
  if (threadIdx.x % Config::wave == 0) partial[threadIdx.x / Config::wave] = value;
  __syncthreads();
  value = partial[0];
  for (int wave = 1; wave < waves; ++wave) value = combine(value, partial[wave]);
  return value;
}

template <class Config>
__global__ void softmax(const typename Config::dtype* x, typename Config::dtype* y, int cols) {
  x += size_t(blockIdx.x) * cols;
  y += size_t(blockIdx.x) * cols;

  float top = -INFINITY;
  for (int i = threadIdx.x; i < cols; i += Config::threads) top = fmaxf(top, float(x[i]));
  top = reduce_block<Config>(top, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += Config::threads) sum += expf(float(x[i]) - top);
  sum = reduce_block<Config>(sum, [](float a, float b) { return a + b; });

  for (int i = threadIdx.x; i < cols; i += Config::threads) {
    y[i] = typename Config::dtype(expf(float(x[i]) - top) / sum);
  }
}
