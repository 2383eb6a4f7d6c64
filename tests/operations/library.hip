// Kernels as a library has them: in namespaces, with templates and overloads, and with no Config.
#include <hip/hip_runtime.h>

namespace lib {

template <class T, int step = 1>
__global__ void bump(T* x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] += step;
}

__global__ void fill(float* y, float value) { y[threadIdx.x] = value; }
__global__ void fill(int* y, int value) { y[threadIdx.x] = value; }

__global__ void copy(const float* from, float* to, int n) {
  if (threadIdx.x < n) to[threadIdx.x] = from[threadIdx.x];  // the copy
}

__global__ void twice(const float* x, float* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x];
}

__global__ void twice_2d(const float* x, float* y, int x_row, int x_column, int y_row, int columns) {
  if (threadIdx.x < columns)
    y[blockIdx.x * y_row + threadIdx.x] = 2 * x[int(blockIdx.x) * x_row + int(threadIdx.x) * x_column];
}

__global__ void numbers(double* y, bool a, signed char b, unsigned short c, long d, float e, double f) {
  y[0] = a, y[1] = b, y[2] = c, y[3] = d, y[4] = e, y[5] = f;
}

enum class Sign { minus = -1, plus = 1 };
__global__ void sign(int* y, Sign sign) { *y = int(sign); }

__global__ void reverse(float* x, bool wait) {
  extern __shared__ float line[];
  line[threadIdx.x] = x[threadIdx.x];
  if (wait) __syncthreads();
  x[threadIdx.x] = line[blockDim.x - 1 - threadIdx.x];
}

__device__ int calls;
__global__ void count(int* y) { *y = ++calls; }

template __global__ void bump<float, 3>(float*, int);

}  // namespace lib

extern "C" __global__ void plain(float* y) { y[threadIdx.x] = threadIdx.x; }

template <class T>
__device__ void namesake(T* y, T value) {
  *y = value;
}
extern "C" __global__ void namesake(float* __restrict__ y, uint64_t value) { namesake<float>(y, value); }
