#include <hip/hip_runtime.h>

extern __device__ int offset;
__device__ int twice(int);
void launch_negate(int*);

__global__ void call(int* to) { *to = twice(20) + offset; }

int main() {
  int* x;
  hipMallocManaged(&x, sizeof *x);
  call<<<1, 1>>>(x);
  launch_negate(x);
  return hipDeviceSynchronize() || *x != -42;
}
