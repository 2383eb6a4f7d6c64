// The backward pass of max pooling, as a library would have it: two kernels in a namespace, and no Config.
#include <hip/hip_runtime.h>

namespace backward {

template <class T>
__global__ void zero(T* dx, int64_t size) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) dx[i] = 0;
}

// Windows overlap, so several outputs may have chosen one input. A window of nothing but padding chose none.
template <class T>
__global__ void scatter(const T* dy, const int* index, T* dx, int64_t outputs) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < outputs && index[i] >= 0) atomicAdd(&dx[index[i]], dy[i]);
}

}  // namespace backward
