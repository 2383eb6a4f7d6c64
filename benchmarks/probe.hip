// `probe LAUNCHES ALLOCATIONS MIB` makes that many empty launches and allocations, and touches that much
// memory.
#include <hip/hip_runtime.h>

__global__ void empty() {}
__global__ void fill(int4* to) { to[blockIdx.x * 256 + threadIdx.x] = make_int4(1, 2, 3, 4); }
__global__ void bump(int4* to) {
  to[blockIdx.x * 256 + threadIdx.x].y += to[blockIdx.x * 256 + threadIdx.x].x;
}

int main(int, char** words) {
  int4* memory;
  for (int i = atoi(words[2]); i; --i) hipMalloc(&memory, 256);
  for (int i = atoi(words[1]); i; --i) empty<<<1, 64>>>();
  if (const int workgroups = atoi(words[3]) * 256) {
    hipMalloc(&memory, size_t{64} << 30);
    fill<<<workgroups, 256>>>(memory);
    bump<<<workgroups, 256>>>(memory);
  }
  return hipDeviceSynchronize();
}
