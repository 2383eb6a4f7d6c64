// With an argument, it stores one element too many.
#include <hip/hip_runtime.h>

__global__ void fill(int* to) { to[threadIdx.x] = warpSize; }

int main(int count, char**) {
  int *to, last = 0;
  if (hipMalloc(&to, 64 * sizeof(int))) return 1;
  fill<<<1, 63 + count>>>(to);
  if (hipMemcpy(&last, to + 63, sizeof last, hipMemcpyDeviceToHost)) return 0;
  printf("waves of %d\n", last);
}
