// `faults NAME [STATUS]` does one thing, mostly a wrong one, and exits with STATUS whatever came of it.
// A comment at the end of a line names it for the tests.
#include <hip/hip_runtime.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <string>

struct Padded {
  char tag;
  int value;
};

__device__ int table[4];

__global__ void fill(int* to, int value) { to[threadIdx.x] = value; }                         // fill
__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }       // copy
__global__ void scale(const int* from, int* to) { to[threadIdx.x] = 7 * from[threadIdx.x]; }  // scale
__global__ void gather(const int* index, int* to) { to[index[threadIdx.x] & 63] = 1; }        // gather
__global__ void insist(int count) { assert(count == 0); }

__global__ void reverse(int* to) {
  __shared__ int shared[128];
  shared[threadIdx.x] = threadIdx.x;  // share
  to[threadIdx.x] = shared[127 - threadIdx.x];
}

__global__ void pad(Padded* to, int value) {
  __shared__ Padded shared[64];
  shared[threadIdx.x].tag = 1;
  shared[threadIdx.x].value = value;
  __syncthreads();
  to[threadIdx.x] = shared[63 - threadIdx.x];  // pad
}

__global__ void spin(volatile int* flag) {
  for (int turn = 1; turn; turn += 2) *flag = turn;
}

int main(int count, char** words) {
  const std::string what = words[1];
  if (what == "--gtest_list_tests") return puts("Suite.\n  right\n  past_end") < 0;
  const auto is = [&](const std::string& name) {
    return what == name || what == "--gtest_filter=Suite." + name;
  };
  int *known, *unknown, host[256] = {};
  hipMalloc(&known, 512);    // known
  hipMalloc(&unknown, 512);  // unknown
  hipMemset(known, 0, 512);

  if (is("right")) fill<<<1, 64>>>(known, 1);
  if (is("past_end")) fill<<<1, 64>>>(known + 65, 1);  // past_end
  if (is("host_pointer")) fill<<<1, 64>>>(host, 1);
  if (is("race"))
    for (int i = 0; i < 3; ++i) reverse<<<1, 128>>>(known);
  if (is("assert")) insist<<<1, 1>>>(1);
  if (is("padding")) pad<<<1, 64>>>(reinterpret_cast<Padded*>(known), 3);
  if (is("copied") || is("copied_and_used")) copy<<<1, 64>>>(unknown, known);
  if (is("copied_and_used")) gather<<<1, 64>>>(known, unknown);
  if (is("computed")) scale<<<1, 64>>>(unknown, known);
  if (is("zero_grid")) fill<<<0, 64>>>(known, 1);
  if (is("forever")) {
    puts("started");
    fflush(stdout);
    spin<<<1, 1>>>(known);
  }
  if (is("freed") || is("freed_twice") || is("copy_freed")) hipFree(known);  // free
  if (is("freed")) fill<<<1, 64>>>(known, 1);
  if (is("freed_twice")) hipFree(known);
  if (is("copy_freed")) hipMemcpy(host, known, 4, hipMemcpyDeviceToHost);
  if (is("copy_past_end")) hipMemcpy(known, host, 513, hipMemcpyHostToDevice);  // long copy
  if (is("copy_beyond")) hipMemcpy(host, known + 200, 4, hipMemcpyDefault);
  if (is("copy_past_symbol")) hipMemcpyToSymbol(HIP_SYMBOL(table), host, 20);
  if (is("set_past_end")) hipMemset2D(known, 256, 0, 256, 3);
  if (is("read_unknown")) {
    fill<<<1, 64>>>(unknown, 1);
    hipMemcpy(host, unknown, 512, hipMemcpyDeviceToHost);
  }
  if (is("in_child")) {
    fill<<<1, 64>>>(known, 1);
    if (!fork()) {
      fill<<<1, 64>>>(known + 65, 1);
      _exit(0);
    }
    wait(nullptr);
  }
  if (is("closes_files")) {
    fill<<<1, 64>>>(known, 1);
    for (int file = 3; file < 1000; ++file) close(file);
    fill<<<1, 64>>>(known + 65, 1);
  }
  if (is("lacking")) {
    fill<<<1, 64>>>(known, 1);
    puts("before");
    hipArray_t array;
    hipMallocArray(&array, nullptr, 1);
    puts("after");
  }
  if (is("crash")) {
    fill<<<1, 64>>>(known, 1);
    raise(SIGSEGV);
  }
  const hipError_t first = hipGetLastError(), second = hipDeviceSynchronize();
  printf("%s %s\n", hipGetErrorName(first), hipGetErrorName(second));
  return count > 2 ? atoi(words[2]) : 0;
}
