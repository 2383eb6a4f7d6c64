// row_sum.hip: a workgroup sums one row. It has a race, which the tutorial finds.
#include <hip/hip_runtime.h>

template <class T, int Threads>
__global__ void row_sum(const T* x, float* y, int cols) {
  __shared__ float part[Threads];
  const int t = threadIdx.x;
  float sum = 0;
  for (int col = t; col < cols; col += Threads) sum += float(x[blockIdx.x * cols + col]);
  part[t] = sum;
  __syncthreads();
  for (int step = Threads / 2; step > 0; step /= 2) {
    if (t < step) part[t] += part[t + step];
  }
  if (t == 0) y[blockIdx.x] = part[0];
}
