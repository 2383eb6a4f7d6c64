// A file with a variable and no kernel, so its code object has no code.
#include <hip/hip_runtime.h>

__device__ int lone = 5;

int lone_value() {
  int value = 0;
  hipMemcpyFromSymbol(&value, static_cast<const void*>(&lone), sizeof value, 0, hipMemcpyDeviceToHost);
  return value;
}
