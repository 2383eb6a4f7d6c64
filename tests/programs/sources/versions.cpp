// `versions MODULE` is compiled against the headers of each HIP release, and checks what differs between
// them.
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <cstring>

#include "expect.h"

int attribute(hipDeviceAttribute_t which) {
  int value = -1;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

void properties() {
  hipDeviceProp_t all[2];
  memset(all, 0x55, sizeof all);
  OK(hipGetDeviceProperties(all, 0));
  EXPECT(all[1].name[0] == 0x55 && all->asicRevision == 0 && all->cooperativeMultiDeviceLaunch == 0);
  EXPECT(!strcmp(all->gcnArchName, "gfx942:sramecc+:xnack-") && strstr(all->name, "emulator"));
  EXPECT(all->major == 9 && all->minor == 4 && all->warpSize == 64 && all->multiProcessorCount == 304);
  EXPECT(all->totalGlobalMem == size_t{192} << 30 && all->sharedMemPerBlock == 64 << 10);
  EXPECT(all->arch.hasDoubles && all->arch.has3dGrid && all->arch.hasThreadFenceSystem);
  EXPECT(!all->arch.hasDynamicParallelism && !all->arch.hasSurfaceFuncs && !all->arch.hasFunnelShift);
#define SAME(name, field) EXPECT(all->field > 0 && attribute(hipDeviceAttribute##name) == int(all->field))
  SAME(CanMapHostMemory, canMapHostMemory);
  SAME(ClockRate, clockRate);
  SAME(ComputeCapabilityMajor, major);
  SAME(ComputeCapabilityMinor, minor);
  SAME(ConcurrentManagedAccess, concurrentManagedAccess);
  SAME(CooperativeLaunch, cooperativeLaunch);
  SAME(L2CacheSize, l2CacheSize);
  SAME(ManagedMemory, managedMemory);
  SAME(MaxBlockDimZ, maxThreadsDim[2]);
  SAME(MaxGridDimX, maxGridSize[0]);
  SAME(MaxGridDimY, maxGridSize[1]);
  SAME(MaxPitch, memPitch);
  SAME(MaxRegistersPerBlock, regsPerBlock);
  SAME(MaxSharedMemoryPerBlock, sharedMemPerBlock);
  SAME(MaxSharedMemoryPerMultiprocessor, maxSharedMemoryPerMultiProcessor);
  SAME(MaxThreadsPerBlock, maxThreadsPerBlock);
  SAME(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
  SAME(MemoryBusWidth, memoryBusWidth);
  SAME(MultiprocessorCount, multiProcessorCount);
  SAME(PciBusId, pciBusID);
  SAME(TexturePitchAlignment, texturePitchAlignment);
  SAME(TotalConstantMemory, totalConstMem);
  SAME(WarpSize, warpSize);
  EXPECT(attribute(hipDeviceAttributeImageSupport) == 0);
#if HIP_VERSION_MAJOR >= 6
  SAME(MemoryPoolsSupported, memoryPoolsSupported);
  SAME(SharedMemPerBlockOptin, sharedMemPerBlockOptin);
  SAME(HostRegisterSupported, hostRegisterSupported);
#endif
#if HIP_VERSION_MAJOR >= 7
  EXPECT(attribute(hipDeviceAttributeNumberOfXccs) == 8);
#endif
}

void pointers() {
  void *device, *pinned;
  hipPointerAttribute_t found;
  OK(hipMalloc(&device, 4));
  OK(hipHostMalloc(&pinned, 4, 0));
#if HIP_VERSION_MAJOR >= 6
  const hipMemoryType& type = found.type;
  OK(hipPointerGetAttributes(&found, &found));
  EXPECT(type == hipMemoryTypeUnregistered);
#else
  const hipMemoryType& type = found.memoryType;
  EXPECT(hipPointerGetAttributes(&found, &found) == hipErrorInvalidValue);
#endif
  OK(hipPointerGetAttributes(&found, device));
  EXPECT(type == hipMemoryTypeDevice && found.devicePointer == device && !found.hostPointer);
  OK(hipPointerGetAttributes(&found, pinned));
  EXPECT(type == hipMemoryTypeHost && found.hostPointer == pinned);

  int value = 77;
  hip_Memcpy2D copy = {};
  copy.srcMemoryType = hipMemoryTypeHost;
  copy.srcHost = &value;
  copy.dstMemoryType = hipMemoryTypeDevice;
  copy.dstDevice = device;
  copy.WidthInBytes = 4;
  copy.Height = 1;
  OK(hipMemcpyParam2D(&copy));
  OK(hipMemcpyDtoH(pinned, device, 4));
  EXPECT(*static_cast<int*>(pinned) == 77);
}

void launches(const char* path) {
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, path));
  OK(hipModuleGetFunction(&function, module, "add_offset"));
  char scale = 1;
  int* to;
  OK(hipHostMalloc(reinterpret_cast<void**>(&to), 4, 0));
  void* arguments[] = {&scale, &to};
  *to = 0;
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(!hipDeviceSynchronize() && *to == 22);
  EXPECT(hipModuleLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) ==
         hipErrorInvalidValue);
#if HIP_VERSION_MAJOR >= 7
  hipLaunchAttribute attributes[2] = {};
  attributes[1].id = hipLaunchAttributeCooperative;
  hipLaunchConfig_t config = {1, 1, 0, nullptr, attributes, 2};
  OK(hipLaunchKernelExC(&config, function, arguments));
  EXPECT(!hipDeviceSynchronize() && *to == 44);
  config.gridDim = 1 << 20;
  attributes[1].val.cooperative = 1;
  EXPECT(hipLaunchKernelExC(&config, function, arguments) == hipErrorCooperativeLaunchTooLarge);
  EXPECT(hipLaunchKernel(function, 0, 1, arguments, 0, nullptr) == hipErrorInvalidConfiguration);
#endif
}

int main(int, char** words) {
  int version;
  OK(hipRuntimeGetVersion(&version));
  EXPECT(version / 10'000'000 == HIP_VERSION_MAJOR);
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice && hipSetDevice(0) == hipSuccess);
  EXPECT(hipGetLastError() == (HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidDevice : hipSuccess));
  OK(hipGetLastError());
  properties();
  pointers();
  launches(words[1]);
}
