// Its argument names a way to behave, after one right launch.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__global__ void fill(int* y) { y[threadIdx.x] = 1; }
__global__ void race(int* y) { y[0] += 1; }
__global__ void spin(int* y) {
  for (unsigned i = 0; i != 1; i += 2) *(volatile int*)y = i;
}

int main(int, char** words) {
  const auto is = [&](const char* way) { return !strcmp(words[1], way); };
  int* y;
  hipMalloc(&y, 256);
  fill<<<1, 64>>>(y);
  if (is("race")) race<<<2, 1>>>(y);
  if (is("races"))
    for (int i = 0; i < 300; ++i) race<<<2, 1>>>(y);
  if (is("spin")) fclose(fopen("ready", "w")), spin<<<1, 1>>>(y);
  if (is("refused") || is("refused_and_read")) fill<<<1, 2048>>>(y);
  if (is("refused_and_read") && hipGetLastError() == hipSuccess) return 1;
  if (is("late_fork") && !fork()) sleep(1), race<<<2, 1>>>(y);
  if (is("large")) hipMalloc(&y, 8ul << 30), fill<<<1, 64>>>(y);
  puts(is("wrong") ? "Wrong result" : "Passed");
}
