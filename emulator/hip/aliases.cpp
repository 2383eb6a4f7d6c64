// Functions that do here what another does. The first may have more parameters, which change nothing.
#include "streams.h"

#define SAME(name, as) asm(".globl " #name "\n.type " #name ", %function\n.set " #name ", " #as);
// For programs that are compiled with a default stream for each thread.
// Each passes on sixteen words, in registers and on the stack, of which the function takes the first.
#define WORDS(type)                                                                                       \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, type m, \
      type n, type o, type p
#define PER_THREAD(name)                                                        \
  HIP_API Error name##_spt(WORDS(u64)) {                                        \
    static decltype(&name##_spt) plain;                                         \
    if (!plain) plain = reinterpret_cast<decltype(plain)>(own_function(#name)); \
    const PerThreadDefault own;                                                 \
    return plain(WORDS());                                                      \
  }

// clang-format off
SAME(hipChooseDeviceR0000, hipChooseDevice)
SAME(hipChooseDeviceR0600, hipChooseDevice)
SAME(hipConfigureCall, __hipPushCallConfiguration)
SAME(hipCtxGetDevice, hipGetDevice)
SAME(hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess)
SAME(hipDeviceGetMemPool, hipDeviceGetDefaultMemPool)
SAME(hipDevicePrimaryCtxRelease, hipSetDevice)
SAME(hipDriverGetVersion, hipRuntimeGetVersion)
SAME(hipExtHostAlloc, hipHostMalloc)
SAME(hipFreeHost, hipHostFree)
SAME(hipGetDevicePropertiesR0000, hipGetDeviceProperties)
SAME(hipGraphExecDestroy, hipGraphDestroy)
SAME(hipHccModuleLaunchKernel, hipExtModuleLaunchKernel)
SAME(hipHostAlloc, hipHostMalloc)
SAME(hipKernelNameRefByPtr, hipKernelNameRef)
SAME(hipMemAdvise_v2, hipMemAdvise)
SAME(hipMemAllocHost, hipMallocHost)
SAME(hipMemAllocPitch, hipMallocPitch)
SAME(hipMemPrefetchAsync_v2, hipMemPrefetchAsync)
SAME(hipModuleLoadDataEx, hipModuleLoadData)
SAME(hipModuleLoadFatBinary, hipModuleLoadData)
SAME(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, hipOccupancyMaxActiveBlocksPerMultiprocessor)
SAME(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, hipOccupancyMaxActiveBlocksPerMultiprocessor)
SAME(hipModuleOccupancyMaxPotentialBlockSize, hipOccupancyMaxPotentialBlockSize)
SAME(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, hipOccupancyMaxPotentialBlockSize)
SAME(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, hipOccupancyMaxActiveBlocksPerMultiprocessor)
// hip_ext.h declares these two in C++.
SAME(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j, hipExtModuleLaunchKernel)
SAME(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_, hipExtModuleLaunchKernel)

PER_THREAD(hipEventRecord) PER_THREAD(hipGraphLaunch) PER_THREAD(hipLaunchCooperativeKernel)
PER_THREAD(hipLaunchHostFunc) PER_THREAD(hipLaunchKernel) PER_THREAD(hipMemcpy) PER_THREAD(hipMemcpy2D)
PER_THREAD(hipMemcpy2DAsync) PER_THREAD(hipMemcpy3D) PER_THREAD(hipMemcpy3DAsync) PER_THREAD(hipMemcpyAsync)
PER_THREAD(hipMemcpyFromSymbol) PER_THREAD(hipMemcpyFromSymbolAsync) PER_THREAD(hipMemcpyToSymbol)
PER_THREAD(hipMemcpyToSymbolAsync) PER_THREAD(hipMemset) PER_THREAD(hipMemset2D) PER_THREAD(hipMemset2DAsync)
PER_THREAD(hipMemset3D) PER_THREAD(hipMemset3DAsync) PER_THREAD(hipMemsetAsync) PER_THREAD(hipStreamAddCallback)
PER_THREAD(hipStreamEndCapture) PER_THREAD(hipStreamGetCaptureInfo) PER_THREAD(hipStreamGetCaptureInfo_v2)
PER_THREAD(hipStreamGetFlags) PER_THREAD(hipStreamGetPriority) PER_THREAD(hipStreamIsCapturing)
PER_THREAD(hipStreamQuery) PER_THREAD(hipStreamSynchronize) PER_THREAD(hipStreamWaitEvent)
PER_THREAD(hipStreamBeginCapture)
    // clang-format on
