// Compares a kernel's result with a file that no command names.
#include <hip/hip_runtime.h>

#include <fstream>

__global__ void seven(int* y) { *y = 7; }

int main() {
  int *y, got = 0, right = 0;
  std::ifstream("golden.txt") >> right;
  if (hipMalloc(&y, 4)) return 1;
  seven<<<1, 1>>>(y);
  return hipMemcpy(&got, y, 4, hipMemcpyDeviceToHost) || got != right;
}
