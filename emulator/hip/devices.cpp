// The one device, and what a program can ask about it.
#include "memory.h"
#include "modules.h"
#include "properties.h"
#include "streams.h"

namespace {

constexpr int kMost = 0x7fff'ffff;
constexpr char kBusId[] = "0000:01:00.0";

u32 device_flags;

// Only CDNA has the target features sramecc and xnack, and lets one wave take all of a SIMD's registers.
bool is_cdna() { return runtime.settings.card.major == 9; }

template <class Properties>
Properties common_properties() {
  const km_card& card = runtime.settings.card;
  Properties all = {};
  snprintf(all.name, sizeof all.name, "kernelmatrix emulator for %s", runtime.settings.card.name);
  snprintf(all.gcnArchName, sizeof all.gcnArchName, "%s%s", runtime.settings.card.name,
           runtime.has_xnack ? ":sramecc+:xnack+"
           : is_cdna()       ? ":sramecc+:xnack-"
                             : "");
  all.major = card.major;
  all.minor = card.minor;
  all.totalGlobalMem = card.memory_bytes;
  all.totalConstMem = all.memPitch = kMost;
  all.sharedMemPerBlock = all.maxSharedMemoryPerMultiProcessor = card.lds_bytes;
  all.l2CacheSize = card.l2_bytes;
  all.regsPerBlock = 64 << 10;
  all.warpSize = card.wave_lanes;
  all.maxThreadsPerBlock = all.maxThreadsDim[0] = all.maxThreadsDim[1] = all.maxThreadsDim[2] = 1024;
  all.maxGridSize[0] = kMost;
  all.maxGridSize[1] = all.maxGridSize[2] = 1 << 16;
  all.multiProcessorCount = card.compute_units;
  all.maxThreadsPerMultiProcessor = card.simds * card.waves_per_simd * card.wave_lanes;
  // The clock of events and of clock64() counts instructions, which stand for nanoseconds. These are in kHz.
  all.clockRate = all.memoryClockRate = all.clockInstructionRate = 1'000'000;
  all.memoryBusWidth = 4096;
  all.textureAlignment = all.texturePitchAlignment = 256;
  all.arch = 0b0'1001'0111'1111'1111;  // atomics, doubles, votes, shuffles, system fences and 3D grids
  all.pciBusID = 1;
  all.pageableMemoryAccess = runtime.has_xnack;
  all.concurrentKernels = all.isLargeBar = true;
  all.canMapHostMemory = all.managedMemory = all.concurrentManagedAccess = all.cooperativeLaunch = true;
  return all;
}

Properties5 properties5() {
  auto all = common_properties<Properties5>();
  all.gcnArch =
      100 * runtime.settings.card.major + 10 * runtime.settings.card.minor + runtime.settings.card.stepping;
  return all;
}

Properties6 properties6() {
  auto all = common_properties<Properties6>();
  memcpy(all.uuid, "kernelmatrix-gpu", sizeof all.uuid);
  all.sharedMemPerMultiprocessor = all.sharedMemPerBlockOptin = all.sharedMemPerBlock;
  all.regsPerMultiprocessor = all.regsPerBlock;
  all.maxBlocksPerMultiProcessor = all.maxThreadsPerMultiProcessor / all.maxThreadsPerBlock;
  all.persistingL2CacheMaxSize = all.l2CacheSize;
  all.unifiedAddressing = all.streamPrioritiesSupported = all.hostRegisterSupported = true;
  all.globalL1CacheSupported = all.localL1CacheSupported = all.memoryPoolsSupported = true;
  all.canUseHostPointerForRegisteredMem = true;
  return all;
}

// By hipDeviceAttribute_t. What the list leaves out is a feature that the device lacks.
Error find_attribute(int* result, int which) {
  const Properties6 all = properties6();
  const struct {
    int number;
    i64 value;
  } attributes[] = {
      {3, all.canMapHostMemory},
      {4, all.canUseHostPointerForRegisteredMem},
      {5, all.clockRate},
      {8, all.concurrentKernels},
      {9, all.concurrentManagedAccess},
      {10, all.cooperativeLaunch},
      {14, all.globalL1CacheSupported},
      {19, all.l2CacheSize},
      {20, all.localL1CacheSupported},
      {23, all.major},
      {24, all.managedMemory},
      {25, all.maxBlocksPerMultiProcessor},
      {26, all.maxThreadsDim[0]},
      {27, all.maxThreadsDim[1]},
      {28, all.maxThreadsDim[2]},
      {29, all.maxGridSize[0]},
      {30, all.maxGridSize[1]},
      {31, all.maxGridSize[2]},
      {56, all.maxThreadsPerBlock},
      {57, all.maxThreadsPerMultiProcessor},
      {58, i64(all.memPitch)},
      {59, all.memoryBusWidth},
      {60, all.memoryClockRate},
      {61, all.minor},
      {63, all.multiProcessorCount},
      {65, all.pageableMemoryAccess},
      {67, all.pciBusID},
      {70, all.persistingL2CacheMaxSize},
      {71, all.regsPerBlock},
      {72, all.regsPerMultiprocessor},
      {74, i64(all.sharedMemPerBlock)},
      {75, i64(all.sharedMemPerBlockOptin)},
      {76, i64(all.sharedMemPerMultiprocessor)},
      {78, all.streamPrioritiesSupported},
      {81, i64(all.textureAlignment)},
      {82, i64(all.texturePitchAlignment)},
      {83, i64(all.totalConstMem)},
      {84, i64(all.totalGlobalMem)},
      {85, all.unifiedAddressing},
      {87, all.warpSize},
      {88, all.memoryPoolsSupported},
      {89, true},  // virtual memory
      {90, all.hostRegisterSupported},
      {10000, all.clockInstructionRate},
      {10002, i64(all.maxSharedMemoryPerMultiProcessor)},
      {10011, all.isLargeBar},
      {10013, true},                     // waits for a value
      {10015, all.multiProcessorCount},  // physical ones
      {10016, true},                     // fine-grained memory
      {10017, all.clockRate},            // of wall_clock64()
      {10018, runtime.settings.card.dies},
      {10019, is_cdna() ? runtime.settings.card.registers_per_simd : 256},
  };
  for (const auto [number, value] : attributes)
    if (number == which) return give<int>(result, min<i64>(value, kMost));
  constexpr int kLastShared = 91, kFirstOfAmd = 10000, kLastOfAmd = 10020;
  const bool exists = (0 <= which && which <= kLastShared) || (kFirstOfAmd <= which && which <= kLastOfAmd);
  return exists ? give(result, 0) : kInvalidValue;
}

Error on_device(const char* function, int device, auto body) {
  return call(function, [&] { return device ? kInvalidDevice : body(); });
}

template <class T>
Error tell(const char* function, T* result, T value) {
  return call(function, [&] { return give(result, value); });
}

Error accept_if(const char* function, bool valid, Error otherwise = kInvalidValue) {
  return call(function, [&] { return valid ? kSuccess : otherwise; });
}

// By hipLimit_t. The emulator's heap has no limit, so that one is only kept.
constexpr u32 kStackLimit = 0, kHeapLimit = 2;
constexpr u64 kMostStack = (128 << 10) - 16;
u64 heap_bytes = 8 << 20;

// A context stands for the device.
struct Context {
} context;

}  // namespace

HIP_API Error hipInit(u32 flags) { return accept_if(__func__, !flags); }
HIP_API Error hipGetDevice(int* result) { return tell(__func__, result, 0); }
HIP_API Error hipSetDevice(int device) { return accept_if(__func__, !device, kInvalidDevice); }
HIP_API Error hipChooseDevice(int* result) { return tell(__func__, result, 0); }

HIP_API Error hipGetDeviceCount(int* result) {
  const Error error = tell(__func__, result, 1);
  if (error == kNoDevice) give(result, 0);
  return error;
}

HIP_API Error hipSetValidDevices(const int* devices, int count) {
  const bool is_list = !count || (count == 1 && devices);
  return accept_if(__func__, is_list && !(count && *devices), is_list ? kInvalidDevice : kInvalidValue);
}

HIP_API Error hipDeviceGet(int* result, int device) {
  return on_device(__func__, device, [&] { return give(result, 0); });
}

// The last release of each major version.
HIP_API Error hipRuntimeGetVersion(int* result) {
  return call(__func__, [&] {
    const int minor = runtime.version == 5 ? 7 : runtime.version == 6 ? 4 : 1;
    return give(result, runtime.version * 10'000'000 + minor * 100'000);
  });
}

HIP_API Error hipDeviceReset() {
  return call(__func__, [] {
    wait_for_device();
    free_everything();
    reset_modules();
    return runtime.fault = kSuccess;
  });
}

HIP_API Error hipGetDeviceProperties(Properties5* result, int device) {
  return on_device(__func__, device, [&] { return give(result, properties5()); });
}

HIP_API Error hipGetDevicePropertiesR0600(Properties6* result, int device) {
  return on_device(__func__, device, [&] { return give(result, properties6()); });
}

HIP_API Error hipDeviceGetAttribute(int* result, int which, int device) {
  return on_device(__func__, device, [&] { return find_attribute(result, which); });
}

HIP_API Error hipDeviceGetName(char* result, int size, int device) {
  return on_device(__func__, device, [&] {
    if (!result || size <= 0) return kInvalidValue;
    snprintf(result, size, "%s", properties6().name);
    return kSuccess;
  });
}

HIP_API Error hipDeviceGetUuid(char* result, int device) {
  return on_device(__func__, device, [&] {
    if (result) memcpy(result, properties6().uuid, sizeof Properties6::uuid);
    return result ? kSuccess : kInvalidValue;
  });
}

HIP_API Error hipDeviceGetPCIBusId(char* result, int size, int device) {
  return on_device(__func__, device, [&] {
    if (!result || size < int(sizeof kBusId)) return kInvalidValue;
    memcpy(result, kBusId, sizeof kBusId);
    return kSuccess;
  });
}

HIP_API Error hipDeviceGetByPCIBusId(int* result, const char* id) {
  return call(__func__, [&] { return id && !strcmp(id, kBusId) ? give(result, 0) : kInvalidValue; });
}

HIP_API Error hipDeviceTotalMem(u64* result, int device) {
  return on_device(__func__, device, [&] { return give(result, runtime.settings.card.memory_bytes); });
}

HIP_API Error hipDeviceComputeCapability(int* major, int* minor, int device) {
  return on_device(__func__, device, [&] {
    return give<int>(major, runtime.settings.card.major) ? kInvalidValue
                                                         : give<int>(minor, runtime.settings.card.minor);
  });
}

HIP_API Error hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 1;
  if (greatest) *greatest = -1;
  return accept_if(__func__, true);
}

HIP_API Error hipDeviceCanAccessPeer(int* result, int device, int peer) {
  return on_device(__func__, device == peer ? 0 : 1, [&] { return give(result, 0); });
}

HIP_API Error hipDeviceEnablePeerAccess() { return accept_if(__func__, false, kInvalidDevice); }
HIP_API Error hipDeviceGetP2PAttribute(int* result) {
  return accept_if(__func__, false, result ? kInvalidDevice : kInvalidValue);
}
HIP_API Error hipExtGetLinkTypeAndHopCount(int one, int other) {
  return accept_if(__func__, false, one == other || min(one, other) < 0 ? kInvalidValue : kInvalidDevice);
}

// Settings. Only the stack's size changes anything here, and most do not on AMD's GPUs either.

HIP_API Error hipGetDeviceFlags(u32* result) { return tell(__func__, result, device_flags); }

HIP_API Error hipSetDeviceFlags(u32 flags) {
  return call(__func__, [&] {
    constexpr u32 kSchedule = 7, kKnown = 0x1f;
    const bool valid = !(flags & ~kKnown) && __builtin_popcount(flags & kSchedule) <= 1;
    return valid ? give(&device_flags, flags & kSchedule) : kInvalidValue;
  });
}

HIP_API Error hipDeviceGetLimit(u64* result, u32 which) {
  return call(__func__, [&] {
    if (which == kStackLimit) return give<u64>(result, runtime.stack_bytes);
    return which == kHeapLimit ? give(result, heap_bytes) : kUnsupportedLimit;
  });
}

HIP_API Error hipDeviceSetLimit(u32 which, u64 value) {
  return call(__func__, [&] {
    if (which == kStackLimit)
      return value > kMostStack ? kInvalidValue : give<u32>(&runtime.stack_bytes, value);
    return which == kHeapLimit ? give(&heap_bytes, value) : kUnsupportedLimit;
  });
}

HIP_API Error hipDeviceGetCacheConfig(int* result) { return tell(__func__, result, 0); }
HIP_API Error hipDeviceSetCacheConfig(u32 choice) { return accept_if(__func__, choice <= 3); }
HIP_API Error hipDeviceGetSharedMemConfig(int* result) { return tell(__func__, result, 1); }
HIP_API Error hipDeviceSetSharedMemConfig(u32 choice) { return accept_if(__func__, choice <= 2); }

// Contexts

HIP_API Error hipCtxCreate(Context** result, u32, int device) {
  return on_device(__func__, device, [&] { return give(result, &context); });
}

HIP_API Error hipDevicePrimaryCtxRetain(Context** result, int device) {
  return on_device(__func__, device, [&] { return give(result, &context); });
}

HIP_API Error hipDevicePrimaryCtxGetState(int device, u32* flags, int* is_active) {
  return on_device(__func__, device, [&] {
    give(flags, 0u), give(is_active, 1);
    return kSuccess;
  });
}

HIP_API Error hipDevicePrimaryCtxSetFlags(int device) {
  return on_device(__func__, device, [] { return kContextAlreadyInUse; });
}

HIP_API Error hipCtxEnablePeerAccess() { return accept_if(__func__, true); }
HIP_API Error hipCtxGetCurrent(Context** result) { return tell(__func__, result, &context); }
HIP_API Error hipCtxSetCurrent(Context* handle) { return accept_if(__func__, !handle || handle == &context); }
HIP_API Error hipCtxDestroy(Context* handle) { return accept_if(__func__, handle == &context); }
HIP_API Error hipCtxPushCurrent(Context* handle) {
  return accept_if(__func__, handle == &context, kInvalidContext);
}

HIP_API Error hipCtxPopCurrent(Context** result) {
  if (result) *result = &context;
  return accept_if(__func__, true);
}

ALIAS(hipChooseDeviceR0000, hipChooseDevice);
ALIAS(hipChooseDeviceR0600, hipChooseDevice);
ALIAS(hipCtxDisablePeerAccess, hipCtxEnablePeerAccess);
ALIAS(hipCtxGetDevice, hipGetDevice);
ALIAS(hipCtxGetSharedMemConfig, hipDeviceGetSharedMemConfig);
ALIAS(hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess);
ALIAS(hipDevicePrimaryCtxRelease, hipSetDevice);
ALIAS(hipDevicePrimaryCtxReset, hipSetDevice);
ALIAS(hipDriverGetVersion, hipRuntimeGetVersion);
ALIAS(hipGetDevicePropertiesR0000, hipGetDeviceProperties);
