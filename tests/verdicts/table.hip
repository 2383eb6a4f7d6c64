// Faulty kernels, each with its right twin. Every way in launches one as 400 workgroups of 128 threads on
// 1,024 zeros.
#include <hip/hip_runtime.h>

__device__ inline int* flags(float* y) { return reinterpret_cast<int*>(y) + 512; }

template <bool faulty>
__device__ void overrun(float* y) {
  if (blockIdx.x == 0 && threadIdx.x == 0) y[faulty ? 1024 : 1023] = 1;
}

template <bool faulty>
__device__ void lds_race(float* y) {
  __shared__ float tile[128];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x + 1;
  if (!faulty) __syncthreads();
  if (blockIdx.x == 0) y[128 + threadIdx.x] = tile[127 - threadIdx.x];
}

template <bool faulty>
__device__ void global_race(float* y) {
  if (threadIdx.x) return;
  if (faulty)
    *flags(y) += 1;
  else
    atomicAdd(flags(y), 1);
}

template <bool faulty>
__device__ void uninitialised(float* y) {
  __shared__ volatile int tile[128];
  if (threadIdx.x < (faulty ? 100 : 128)) tile[threadIdx.x] = 1;
  if (blockIdx.x == 0 && tile[threadIdx.x] == 1) y[256 + threadIdx.x] = 1;
}

template <bool faulty>
__device__ void trap(float* y) {
  if (faulty && blockIdx.x == 7 && y[1000] == 0) __builtin_trap();
}

template <bool faulty>
__device__ void two_faults(float* y) {
  lds_race<faulty>(y);
  global_race<faulty>(y);
}

// Only 304 are resident at once, so the usual order hangs. The reverse order would not.
template <bool faulty>
__device__ void waits_for_next(float* y) {
  __shared__ volatile int big[16000];
  big[threadIdx.x] = 1;
  if (threadIdx.x) return;
  while (faulty && blockIdx.x + 1 < gridDim.x && !atomicAdd(flags(y) + blockIdx.x + 1, 0)) {
  }
  atomicAdd(flags(y) + blockIdx.x, 1);
}

// Only the reverse order hangs. The twin takes its place in the order from a ticket.
template <bool faulty>
__device__ void waits_for_previous(float* y) {
  if (threadIdx.x) return;
  const int place = faulty ? blockIdx.x : atomicAdd(flags(y) + 500, 1);
  while (place && !atomicAdd(flags(y) + place - 1, 0)) {
  }
  atomicAdd(flags(y) + place, 1);
}

template <bool faulty>
__device__ void same_value(float* y) {
  if (threadIdx.x == 0 && (faulty || blockIdx.x == 0)) y[400] = 1;
}

template <bool faulty>
__device__ void warning_and_fault(float* y) {
  same_value<faulty>(y);
  global_race<faulty>(y);
}

// clang-format off
#define EACH_ROW(X) \
  X(overrun) X(lds_race) X(global_race) X(uninitialised) X(trap) X(two_faults) X(waits_for_next) \
  X(waits_for_previous) X(same_value) X(warning_and_fault)
// clang-format on

#define KERNEL(name, row, faulty)                      \
  __global__ void name(float* y) {                     \
    if (blockIdx.x == 0) y[threadIdx.x] = threadIdx.x; \
    row<faulty>(y);                                    \
  }
#define TWINS(row) KERNEL(row##_faulty, row, true) KERNEL(row##_right, row, false)
EACH_ROW(TWINS)
