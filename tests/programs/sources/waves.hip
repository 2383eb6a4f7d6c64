// `waves TARGET MODULE` checks what a Radeon tells a program. MODULE is made of wide.hip.
#include <hip/hip_runtime.h>
// It needs the other first.
#include <hip/hip_cooperative_groups.h>

#include <string>

#include "expect.h"

struct Seen {
  int lanes, voters, sum;
};

extern "C" __global__ void look(Seen* seen) {
  int sum = threadIdx.x;
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor(sum, step);
  const int voters = __popcll(__ballot(true));
  if (threadIdx.x == 63) *seen = {warpSize, voters, sum};
}

__global__ void count_together(int* count) {
  if (!threadIdx.x) atomicAdd(count, 1);
  cooperative_groups::this_grid().sync();
  if (!threadIdx.x && !blockIdx.x) printf("%d workgroups\n", *count);
}

int main(int, char** words) {
  const std::string target = words[1];
  const bool rdna3 = target == "gfx1100";
  hipDeviceProp_t card;
  OK(hipGetDeviceProperties(&card, 0));
  EXPECT(card.gcnArchName == target && card.major == (rdna3 ? 11 : 12) && card.warpSize == 32);
  // HIP counts pairs of compute units.
  EXPECT(card.multiProcessorCount == (rdna3 ? 48 : 32) && card.maxThreadsPerMultiProcessor == 2048);
  EXPECT(card.sharedMemPerBlock == 64 << 10);

  Seen* seen;
  int grid, block, each;
  OK(hipMallocManaged(&seen, sizeof *seen));
  look<<<1, 64>>>(seen);
  OK(hipDeviceSynchronize());
  EXPECT(seen->lanes == 32 && seen->voters == 32 && seen->sum == (32 + 63) * 16);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, look, 96, 0));
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, look, 0, 96));
  EXPECT(each == 64 / 3 && block == 96);

  hipModule_t module;
  hipFunction_t wide;
  void* arguments[] = {&seen};
  OK(hipModuleLoad(&module, words[2]));
  OK(hipModuleGetFunction(&wide, module, "look"));
  OK(hipModuleLaunchKernel(wide, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  OK(hipDeviceSynchronize());
  EXPECT(seen->lanes == 64 && seen->voters == 64 && seen->sum == 63 * 32);
  OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&each, wide, 96, 0));
  OK(hipModuleOccupancyMaxPotentialBlockSize(&grid, &block, wide, 0, 96));
  EXPECT(each == 64 / 2 && block == 128);

  seen->lanes = 0;
  OK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(count_together), 3, 96, arguments, 0, nullptr));
}
