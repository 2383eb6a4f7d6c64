// A second source file for api.hip, and by itself a module that it loads.
#include <hip/hip_runtime.h>

extern "C" {
__device__ int offset = 22;
__global__ void add_offset(char scale, int* to) {
  to[blockIdx.x * blockDim.x + threadIdx.x] += scale * offset;
}
}

int* other_variable() {
  void* address = nullptr;
  return hipGetSymbolAddress(&address, HIP_SYMBOL(offset)) ? nullptr : static_cast<int*>(address);
}
