#include <hip/hip_runtime.h>

__device__ int offset = 2;
__device__ int twice(int x) { return 2 * x; }

__global__ void negate(int* x) { *x = -*x; }
void launch_negate(int* x) { negate<<<1, 1>>>(x); }
