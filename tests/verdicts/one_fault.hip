// The launch of the test that FAULT names overruns.
#include <hip/hip_runtime.h>

__global__ void fill(int* y, int test) { y[threadIdx.x + (test == FAULT ? 64 : 0)] = 1; }

int main(int, char** words) {
  int* y;
  hipMalloc(&y, 256);
  fill<<<1, 64>>>(y, *words[1] - '0');
}
