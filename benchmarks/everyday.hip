// Kernels that people write every day. `everyday NAME` runs one, and prints its CPU-seconds and a checksum.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <ctime>
#include <vector>

constexpr int kCount = 1 << 24;

__global__ void transpose(const float* x, float* y, int n) {
  __shared__ float tile[32][33];
  const int left = blockIdx.x * 32, top = blockIdx.y * 32, column = threadIdx.x;
  for (int row = threadIdx.y; row < 32; row += 8) tile[row][column] = x[(top + row) * n + left + column];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) y[(left + row) * n + top + column] = tile[column][row];
}

__global__ void naive_transpose(const float* x, float* y, int n) {
  const int column = blockIdx.x * 64 + threadIdx.x, row = blockIdx.y * 4 + threadIdx.y;
  y[column * n + row] = x[row * n + column];
}

__global__ void scan(const float* x, float* y) {
  __shared__ float sums[256];
  const int own = threadIdx.x, at = blockIdx.x * 256 + own;
  sums[own] = x[at];
  for (int step = 1; step < 256; step *= 2) {
    __syncthreads();
    const float before = own >= step ? sums[own - step] : 0;
    __syncthreads();
    sums[own] += before;
  }
  y[at] = sums[own];
}

__global__ void gather(const float* x, float* y) {
  const unsigned at = blockIdx.x * 256 + threadIdx.x;
  y[at] = x[at * 2654435761u % kCount];
}

__global__ void scatter(const float* x, float* y) {
  const unsigned at = blockIdx.x * 256 + threadIdx.x;
  y[at * 2654435761u % kCount] = x[at];
}

__global__ void reduce(const float4* x, float* y) {
  __shared__ float sums[256];
  const int own = threadIdx.x;
  const float4 four = x[blockIdx.x * 256 + own];
  sums[own] = four.x + four.y + four.z + four.w;
  for (int step = 128; step; step /= 2) {
    __syncthreads();
    if (own < step) sums[own] += sums[own + step];
  }
  if (own == 0) y[blockIdx.x] = sums[0];
}

__global__ void naive_product(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void count(const float* x, int* bins) {
  const int at = blockIdx.x * 256 + threadIdx.x;
  atomicAdd(bins + int(x[at]) * 7 + at % 7, 1);
}

// Each thread takes a ticket under a lock of its own, and gives it back.
__global__ void tickets(const float* x, int* locks) {
  const int at = blockIdx.x * 256 + threadIdx.x, lock = at % 4096;
  if (atomicCAS(locks + lock, 0, 1)) return;
  __threadfence();
  locks[4096 + lock] += x[at];
  __threadfence();
  atomicExch(locks + lock, 0);
}

int main(int, char** argv) {
  std::vector<float> host(kCount);
  for (int i = 0; i < kCount; ++i) host[i] = (i * 2654435761u >> 24) % 251;
  float *x, *y;
  hipMalloc(&x, 4 * kCount);
  hipMalloc(&y, 4 * kCount);
  hipMemcpy(x, host.data(), 4 * kCount, hipMemcpyHostToDevice);
  hipMemset(y, 0, 4 * kCount);
  const auto is = [&](const char* name) { return !strcmp(argv[1], name); };
  const clock_t start = clock();
  if (is("transpose")) transpose<<<dim3(128, 128), dim3(32, 8)>>>(x, y, 4096);
  if (is("naive_transpose")) naive_transpose<<<dim3(32, 512), dim3(64, 4)>>>(x, y, 2048);
  if (is("scan")) scan<<<1 << 14, 256>>>(x, y);
  if (is("gather")) gather<<<1 << 14, 256>>>(x, y);
  if (is("scatter")) scatter<<<1 << 14, 256>>>(x, y);
  if (is("reduce")) reduce<<<1 << 14, 256>>>(reinterpret_cast<float4*>(x), y);
  if (is("naive_product")) naive_product<<<dim3(16, 16), dim3(16, 16)>>>(x, x + 256 * 256, y, 256);
  if (is("count")) count<<<1 << 14, 256>>>(x, reinterpret_cast<int*>(y));
  if (is("tickets")) tickets<<<1 << 10, 256>>>(x, reinterpret_cast<int*>(y));
  hipDeviceSynchronize();
  const double seconds = double(clock() - start) / CLOCKS_PER_SEC;
  std::vector<unsigned> words(kCount);
  hipMemcpy(words.data(), y, 4 * kCount, hipMemcpyDeviceToHost);
  unsigned sum = 0;
  for (unsigned word : words) sum = sum * 31 + word;
  printf("%.3f %08x\n", seconds, sum);
}
