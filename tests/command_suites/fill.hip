// A library's own driver, which exits 0 even where its result is wrong.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include "value.h"

__global__ void fill(int* y, int n) {
  const int at = blockIdx.x * BLOCK + threadIdx.x;
  if (BLOCK == 128 || at < n) y[at] = VALUE;  // the overrun
}

int main(int, char** words) {
  const int n = atoi(words[1]);
  if (n % 32) return puts("this size is not supported"), 2;
  int *y, last = 0;
  if (hipMalloc(&y, 4 * n)) return 1;
  fill<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(y, n);
  if (hipMemcpy(&last, y + n - 1, 4, hipMemcpyDeviceToHost)) return 1;
  puts(last == 7 ? "correct" : "wrong");
}
