// `branches WORD` runs lines that depend on the word. A comment says what coverage must say of its line.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

__global__ void mark(int* y, int way) {
  if (way == 1) {
    atomicAdd(y + threadIdx.x, 3);  // in the child
  }
  if (way == 2) {
    atomicMax(y + threadIdx.x, 5);  // for another test
  }
  y[64 + threadIdx.x] = way;
}

__global__ void unused(int* y) {
  y[threadIdx.x] *= 3;  // never ran
}

int main(int, char** words) {
  int* y;
  OK(hipMalloc(&y, 512));
  OK(hipMemset(y, 0, 512));
  if (!fork()) {
    mark<<<1, 64>>>(y, 1);
    _exit(0);
  }
  wait(nullptr);
  mark<<<1, 64>>>(y, words[1][0] == 'o' ? 2 : 0);
  if (words[1][0] == 'c') abort();
}
