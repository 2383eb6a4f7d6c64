// `api PART [MODULE]` uses one part of HIP rightly, and checks what it gets.
#include <hip/hip_runtime.h>
// The next two need it first.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

using Ints = std::vector<int>;

int* other_variable();
const char* module_path;

struct Empty {};
__device__ int counter = 5;
__constant__ int weights[4] = {1, 2, 3, 4};
__managed__ int shared_total = 40;

__global__ void add(int* to, int value) { to[blockIdx.x * blockDim.x + threadIdx.x] += value; }
__global__ void times(int* to, int value) { to[threadIdx.x] *= value; }
__global__ void mixed(Empty, char a, double b, short c, int* to) { *to = a + int(b) + c; }
__global__ void read(const int* from, int* to) { *to = *from; }
__global__ void weigh(int* to) { *to = counter++ * weights[*to], shared_total += 2; }
__global__ void __launch_bounds__(128) bounded(int* to) { *to = 1; }
__global__ void greet(int number) { printf("%d %s %.2f\n", number, "text", 1.5); }

__global__ void turn(int* to) {
  extern __shared__ int shared[];
  shared[threadIdx.x] = to[threadIdx.x];
  __syncthreads();
  to[threadIdx.x] = shared[blockDim.x - 1 - threadIdx.x];
}

__global__ void count_together(int* to) {
  if (!threadIdx.x) atomicAdd(to, 1);
  cooperative_groups::this_grid().sync();
  if (!threadIdx.x) to[1 + blockIdx.x] = to[0];
}

int* on_device(const Ints& values) {
  int* memory;
  OK(hipMalloc(&memory, 4 * values.size()));
  OK(hipMemcpy(memory, values.data(), 4 * values.size(), hipMemcpyHostToDevice));
  return memory;
}

Ints on_host(const int* memory, size_t count) {
  Ints values(count);
  OK(hipMemcpy(values.data(), memory, 4 * count, hipMemcpyDefault));
  return values;
}

void launches() {
  int *x = on_device({1, 2, 3, 4}), ten = 10;
  void* arguments[] = {&x, &ten};
  add<<<2, 2>>>(x, 1);
  hipLaunchKernelGGL(add, 4, 1, 0, hipStreamPerThread, x, 100);
  OK(hipLaunchKernel(reinterpret_cast<void*>(add), 1, 2, arguments, 0, nullptr));
  hipExtLaunchKernelGGL(add, 1, 1, 0, nullptr, nullptr, nullptr, 0, x, 1000);
  turn<<<1, 4, 16>>>(x);
  EXPECT(on_host(x, 4) == Ints{105, 104, 113, 1112});
  mixed<<<1, 1>>>({}, 1, 20.5, 300, x);
  EXPECT(on_host(x, 1) == Ints{321});

  OK(hipMemset(x, 0, 16));
  OK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(count_together), 3, 128, arguments, 0, nullptr));
  EXPECT(on_host(x, 4) == Ints{3, 3, 3, 3});
  EXPECT(hipLaunchCooperativeKernel(reinterpret_cast<void*>(count_together), 1 << 20, 128, arguments, 0,
                                    nullptr) == hipErrorCooperativeLaunchTooLarge);
  bounded<<<1, 256>>>(x);
  EXPECT(hipPeekAtLastError() == hipErrorLaunchFailure && hipGetLastError() == hipErrorLaunchFailure);
  OK(hipGetLastError());
  EXPECT(hipLaunchKernel(reinterpret_cast<void*>(on_host), 1, 1, arguments, 0, nullptr) ==
         hipErrorInvalidDeviceFunction);
  greet<<<1, 1>>>(-3);
}

void memory() {
  int *pinned, *managed, *pooled, *seen;
  alignas(4096) static int registered[2] = {7, 8};
  OK(hipHostMalloc(&pinned, 8));
  OK(hipMallocManaged(&managed, 8));
  OK(hipHostRegister(registered, 8, 0));
  OK(hipHostRegister(registered, 8, 0));
  OK(hipHostRegister(registered + 1, 4, 0));
  EXPECT(hipHostRegister(registered + 1, 8, 0) == hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostGetDevicePointer(reinterpret_cast<void**>(&seen), registered, 0));
  for (int* each : {pinned, managed, seen}) {
    each[0] = each[1] = 6;
    times<<<1, 2>>>(each, 7);
    OK(hipDeviceSynchronize());
    EXPECT(each[0] == 42 && each[1] == 42);
  }
  OK(hipMemPrefetchAsync(managed, 8, 0));
  OK(hipHostUnregister(registered));
  EXPECT(hipHostUnregister(registered) == hipErrorHostMemoryNotRegistered);

  size_t before, after, total;
  OK(hipMemGetInfo(&before, &total));
  OK(hipMallocAsync(&pooled, size_t{1} << 35, nullptr));
  OK(hipMemGetInfo(&after, &total));
  EXPECT(before - after == size_t{1} << 35 && hipMalloc(&seen, total) == hipErrorOutOfMemory);
  OK(hipMemsetD32(pooled + (1ll << 32), 9, 2));
  OK(hipMemsetD16(pooled + (1ll << 32), 1, 1));
  OK(hipMemcpy(pinned, pooled + (1ll << 32), 8, hipMemcpyDeviceToHost));
  EXPECT(pinned[0] == 1 && pinned[1] == 9);
  OK(hipFreeAsync(pooled, nullptr));
  OK(hipHostFree(pinned));
  OK(hipFree(managed));
  OK(hipFree(nullptr));
  OK(hipMalloc(&seen, 0));
  EXPECT(!seen);
}

void boxes() {
  Ints cube(4 * 3 * 2), back(2 * 2 * 2, -1);
  std::iota(cube.begin(), cube.end(), 0);
  hipPitchedPtr device;
  OK(hipMalloc3D(&device, make_hipExtent(16, 3, 2)));
  hipMemcpy3DParms copy = {};
  copy.srcPtr = make_hipPitchedPtr(cube.data(), 16, 16, 3);
  copy.dstPtr = device;
  copy.extent = make_hipExtent(16, 3, 2);
  copy.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&copy));
  OK(hipMemset3D(device, 0, make_hipExtent(8, 2, 2)));
  copy.srcPtr = device;
  copy.srcPos = make_hipPos(4, 1, 0);
  copy.dstPtr = make_hipPitchedPtr(back.data(), 8, 8, 2);
  copy.extent = make_hipExtent(8, 2, 2);
  copy.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3DAsync(&copy));
  EXPECT(back == Ints{0, 6, 9, 10, 0, 18, 21, 22});

  void* plane;
  size_t pitch;
  OK(hipMallocPitch(&plane, &pitch, 8, 2));
  OK(hipMemcpy2D(plane, pitch, &cube[1], 16, 8, 2, hipMemcpyHostToDevice));
  OK(hipMemset2D(plane, pitch, 255, 4, 2));
  OK(hipMemcpy2D(back.data(), 8, plane, pitch, 8, 2, hipMemcpyDeviceToHost));
  EXPECT(pitch == 256 && Ints(&back[0], &back[4]) == Ints{-1, 2, -1, 6});
  EXPECT(hipMemcpy2D(plane, pitch, &cube[0], 4, 8, 2, hipMemcpyHostToDevice) == hipErrorInvalidPitchValue);
}

void symbols() {
  int *x = on_device({2}), nine = 9, count;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), &nine, 4, 8));
  weigh<<<1, 1>>>(x);
  OK(hipMemcpyFromSymbol(&count, HIP_SYMBOL(counter), 4));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(weights)));
  EXPECT(on_host(x, 1)[0] == 45 && count == 6 && size == 16 && shared_total == 42);
  read<<<1, 1>>>(other_variable(), x);
  EXPECT(on_host(x, 1)[0] == 22);
  EXPECT(hipGetSymbolSize(&size, &nine) == hipErrorInvalidSymbol);
  OK(hipDeviceReset());
  OK(hipMemcpyFromSymbol(&count, HIP_SYMBOL(counter), 4));
  EXPECT(count == 5);
}

void modules() {
  std::ifstream file(module_path, std::ios::binary);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  hipModule_t from_file, from_memory;
  hipFunction_t first, second;
  OK(hipModuleLoad(&from_file, module_path));
  OK(hipModuleLoadData(&from_memory, image.data()));
  OK(hipModuleGetFunction(&first, from_file, "add_offset"));
  OK(hipModuleGetFunction(&second, from_memory, "add_offset"));
  EXPECT(hipModuleGetFunction(&first, from_file, "absent") == hipErrorNotFound);
  EXPECT(hipModuleLoad(&from_file, "absent") == hipErrorFileNotFound);
  hipDeviceptr_t offset;
  size_t size;
  OK(hipModuleGetGlobal(&offset, &size, from_memory, "offset"));
  OK(hipMemsetD32(offset, 100, size / 4));

  struct {
    char scale;
    int* to;
  } packed = {2, on_device({0, 0, 0, 0})};
  size = sizeof packed;
  void* arguments[] = {&packed.scale, &packed.to};
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(first, 2, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr));
  OK(hipModuleLaunchKernel(second, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipExtModuleLaunchKernel(first, 2, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(on_host(packed.to, 4) == Ints{288, 88, 44, 44});
  OK(hipModuleUnload(from_file));
  EXPECT(hipModuleLaunchKernel(first, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) != hipSuccess);
}

void streams() {
  hipStream_t stream;
  hipEvent_t start, stop, untimed;
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -1));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  float time;
  EXPECT(hipEventElapsedTime(&time, start, stop) == hipErrorInvalidHandle);
  int *x = on_device({1}), calls = 0, priority;
  for (hipEvent_t event : {start, untimed, stop}) OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(nullptr, stop, 0));
  add<<<1, 1, 0, stream>>>(x, 1);
  OK(hipLaunchHostFunc(stream, [](void* count) { ++*static_cast<int*>(count); }, &calls));
  OK(hipStreamAddCallback(
      stream, [](hipStream_t, hipError_t, void* count) { *static_cast<int*>(count) *= 5; }, &calls, 0));
  OK(hipStreamSynchronize(stream));
  OK(hipEventElapsedTime(&time, start, stop));
  OK(hipStreamGetPriority(stream, &priority));
  EXPECT(time > 0 && calls == 5 && priority == -1 && on_host(x, 1)[0] == 2);
  EXPECT(hipEventElapsedTime(&time, start, untimed) == hipErrorInvalidHandle);
  OK(hipStreamDestroy(stream));
  EXPECT(hipStreamQuery(stream) == hipErrorContextIsDestroyed);
}

void captures() {
  hipStream_t main, side;
  hipEvent_t forked, joined;
  hipGraph_t graph;
  hipGraphExec_t ready;
  for (hipStream_t* stream : {&main, &side}) OK(hipStreamCreate(stream));
  for (hipEvent_t* event : {&forked, &joined}) OK(hipEventCreate(event));
  int* x = on_device({1});
  for (bool joins : {false, true}) {
    OK(hipStreamBeginCapture(main, hipStreamCaptureModeGlobal));
    add<<<1, 1, 0, main>>>(x, 1);
    OK(hipEventRecord(forked, main));
    OK(hipStreamWaitEvent(side, forked, 0));
    times<<<1, 1, 0, side>>>(x, 10);
    OK(hipEventRecord(joined, side));
    if (joins) OK(hipStreamWaitEvent(main, joined, 0));
    add<<<1, 1, 0, main>>>(x, 3);
    EXPECT(hipStreamEndCapture(main, &graph) == (joins ? hipSuccess : hipErrorStreamCaptureUnjoined));
  }
  EXPECT(on_host(x, 1)[0] == 1);
  OK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  for (int turn = 0; turn < 2; ++turn) OK(hipGraphLaunch(ready, main));
  EXPECT(on_host(x, 1)[0] == 243);
  OK(hipGraphExecDestroy(ready));

  OK(hipStreamBeginCapture(main, hipStreamCaptureModeGlobal));
  EXPECT(hipStreamSynchronize(main) == hipErrorStreamCaptureUnsupported);
  EXPECT(hipStreamEndCapture(main, &graph) == hipErrorStreamCaptureInvalidated);
}

void graphs() {
  int *x = on_device({0}), factor = 3, result = 0;
  void* arguments[] = {&x, &factor};
  const hipKernelNodeParams kernel = {1, nullptr, reinterpret_cast<void*>(times), 1, arguments, 0};
  const hipMemsetParams fill = {x, 4, 1, 0, 5, 1};
  const hipHostNodeParams negate = {[](void* value) { *static_cast<int*>(value) *= -1; }, &result};
  hipGraph_t graph, outer;
  hipGraphNode_t filling, multiplying, copying, negating, child, roots[2];
  hipGraphExec_t ready;
  OK(hipGraphCreate(&graph, 0));
  // Not in the order in which they run.
  OK(hipGraphAddKernelNode(&multiplying, graph, nullptr, 0, &kernel));
  OK(hipGraphAddMemcpyNode1D(&copying, graph, &multiplying, 1, &result, x, 4, hipMemcpyDeviceToHost));
  OK(hipGraphAddHostNode(&negating, graph, &copying, 1, &negate));
  OK(hipGraphAddMemsetNode(&filling, graph, nullptr, 0, &fill));
  OK(hipGraphAddDependencies(graph, &filling, &multiplying, 1));
  size_t count = 2;
  hipGraphNodeType type;
  OK(hipGraphGetRootNodes(graph, roots, &count));
  OK(hipGraphNodeGetType(roots[0], &type));
  EXPECT(count == 1 && type == hipGraphNodeTypeMemset);
  OK(hipGraphInstantiateWithFlags(&ready, graph, 0));
  const auto launched = [&] {
    OK(hipGraphLaunch(ready, nullptr));
    return result;
  };
  factor = 4;
  EXPECT(launched() == -15);
  OK(hipGraphExecKernelNodeSetParams(ready, multiplying, &kernel));
  EXPECT(launched() == -20);
  hipKernelNodeParams kept;
  OK(hipGraphKernelNodeGetParams(multiplying, &kept));
  EXPECT(*static_cast<int*>(kept.kernelParams[1]) == 3 && kept.func == kernel.func);
  hipGraphExecUpdateResult update;
  OK(hipGraphExecUpdate(ready, graph, roots, &update));
  EXPECT(launched() == -15);
  OK(hipGraphNodeSetEnabled(ready, multiplying, false));
  EXPECT(launched() == -5);

  OK(hipGraphCreate(&outer, 0));
  OK(hipGraphAddChildGraphNode(&child, outer, nullptr, 0, graph));
  EXPECT(hipGraphExecUpdate(ready, outer, roots, &update) == hipErrorGraphExecUpdateFailure);
  EXPECT(update == hipGraphExecUpdateErrorTopologyChanged);
  hipMemAllocNodeParams allocation = {};
  allocation.bytesize = 4;
  allocation.poolProps.allocType = hipMemAllocationTypePinned;
  allocation.poolProps.location.type = hipMemLocationTypeDevice;
  OK(hipGraphAddMemAllocNode(roots, outer, nullptr, 0, &allocation));
  OK(hipGraphAddMemcpyNode1D(roots + 1, outer, &child, 1, allocation.dptr, x, 4, hipMemcpyDefault));
  OK(hipGraphInstantiateWithFlags(&ready, outer, 0));
  EXPECT(launched() == -15 && on_host(static_cast<int*>(allocation.dptr), 1)[0] == 15);
  OK(hipGraphAddDependencies(graph, &negating, &filling, 1));
  EXPECT(hipGraphInstantiateWithFlags(&ready, graph, 0) == hipErrorInvalidValue);
}

void occupancy() {
  int grid, block, each, units;
  hipFuncAttributes attributes;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  OK(hipFuncGetAttributes(&attributes, reinterpret_cast<void*>(bounded)));
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.numRegs > 0 && attributes.sharedSizeBytes == 0);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, add));
  EXPECT(block == 1024 && grid == 2 * units);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, turn, 256, 0));
  EXPECT(each == 8);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, turn, 256, 20 << 10));
  EXPECT(each == 3);
}

void threads() {
  std::vector<std::thread> all;
  for (int number = 0; number < 8; ++number) {
    all.emplace_back([number] {
      for (int turn = 0; turn < 50; ++turn) {
        int* x = on_device({number});
        add<<<1, 1>>>(x, turn);
        EXPECT(on_host(x, 1)[0] == number + turn);
        OK(hipFree(x));
      }
      OK(hipGetLastError());
      hipSetDevice(1);  // the others must not see this error
    });
  }
  for (std::thread& thread : all) thread.join();
  OK(hipGetLastError());
}

int main(int, char** words) {
  module_path = words[2];
  const std::map<std::string, void (*)()> parts = {
      {"launches", launches},   {"memory", memory},   {"boxes", boxes},       {"symbols", symbols},
      {"modules", modules},     {"streams", streams}, {"captures", captures}, {"graphs", graphs},
      {"occupancy", occupancy}, {"threads", threads}};
  parts.at(words[1])();
  add<<<1, 1>>>(on_device({0}), 1);
}
