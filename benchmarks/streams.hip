// `streams LAUNCHES STREAMS` gives each launch its own slice of one buffer, in turn on each stream, and waits
// only at the end. With 0 streams it uses the null stream.
#include <hip/hip_runtime.h>

#include <vector>

__global__ void step(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }

int main(int, char** argv) {
  const int launches = atoi(argv[1]), count = atoi(argv[2]);
  std::vector<hipStream_t> streams(std::max(count, 1));
  for (int i = 0; i < count; ++i) hipStreamCreateWithFlags(&streams[i], hipStreamNonBlocking);
  int *x, *y;
  hipMalloc(&x, 256);
  hipMalloc(&y, 256ul * launches);
  hipMemset(x, 0, 256);
  hipDeviceSynchronize();
  for (int i = 0; i < launches; ++i) step<<<1, 64, 0, streams[i % streams.size()]>>>(x, y + 64 * i);
  return hipDeviceSynchronize();
}
