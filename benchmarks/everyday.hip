// Kernels that people write every day. `everyday NAME` runs one, and prints its CPU-seconds, a checksum, and
// the ticks of the device's clock, which on the emulator are wave-instructions.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <ctime>
#include <vector>

constexpr int kCount = 1 << 24;

__global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void sgemm(const float* a, const float* b, float* c, int n) {
  __shared__ float ta[16][16], tb[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
  float s = 0;
  for (int t = 0; t < n; t += 16) {
    ta[y][x] = a[row * n + t + x];
    tb[y][x] = b[(t + y) * n + col];
    __syncthreads();
    for (int k = 0; k < 16; ++k) s += ta[y][k] * tb[k][x];
    __syncthreads();
  }
  c[row * n + col] = s;
}

__global__ void stencil(const float* x, float* y, int n) {
  int c = blockIdx.x * 64 + threadIdx.x, r = blockIdx.y * 4 + threadIdx.y;
  if (r && c && r < n - 1 && c < n - 1)
    y[r * n + c] =
        x[r * n + c - 1] + x[r * n + c + 1] + x[(r - 1) * n + c] + x[(r + 1) * n + c] - 4 * x[r * n + c];
}

__global__ void histogram(const float* x, int* bins, int n) {
  __shared__ int local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
    atomicAdd(&local[int(x[i]) & 255], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

__global__ void nbody(const float* x, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  float s = 0, p = x[i];
  for (int j = 0; j < n; ++j) {
    float d = x[j] - p, r = rsqrtf(d * d + 1);
    s += d * r * r * r;
  }
  y[i] = s;
}

__global__ void softmax(const float* x, float* y, int cols) {
  const float* row = x + blockIdx.x * cols;
  float top = -1e30f, sum = 0;
  for (int c = threadIdx.x; c < cols; c += 64) top = fmaxf(top, row[c]);
  for (int d = 32; d; d /= 2) top = fmaxf(top, __shfl_xor(top, d));
  for (int c = threadIdx.x; c < cols; c += 64) sum += expf(row[c] - top);
  for (int d = 32; d; d /= 2) sum += __shfl_xor(sum, d);
  for (int c = threadIdx.x; c < cols; c += 64) y[blockIdx.x * cols + c] = expf(row[c] - top) / sum;
}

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

__global__ void read_clock(long long* ticks) { *ticks = clock64(); }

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
  if (is("saxpy")) saxpy<<<kCount / 256, 256>>>(2, x, y, kCount);
  if (is("sgemm")) sgemm<<<dim3(32, 32), dim3(16, 16)>>>(x, x + 512 * 512, y, 512);
  if (is("stencil")) stencil<<<dim3(32, 512), dim3(64, 4)>>>(x, y, 2048);
  if (is("histogram")) histogram<<<1024, 256>>>(x, reinterpret_cast<int*>(y), kCount);
  if (is("nbody")) nbody<<<32, 256>>>(x, y, 8192);
  if (is("softmax")) softmax<<<4096, 64>>>(x, y, 2048);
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
  long long ticks;
  read_clock<<<1, 1>>>(reinterpret_cast<long long*>(x));
  hipMemcpy(&ticks, x, sizeof ticks, hipMemcpyDeviceToHost);
  printf("%.3f %08x %lld\n", seconds, sum, ticks);
}
