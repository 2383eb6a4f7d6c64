// `answers PART [FAULT]` asks what HIP answers, beyond the everyday calls of api.hip.
#include <hip/hip_runtime.h>

#include <map>
#include <string>
#include <vector>

#include "expect.h"

std::string fault;

__global__ void fill(int* to, int value) { to[threadIdx.x] = value; }
__global__ void copy(int* to, const int* from) {
  to[threadIdx.x] = from[threadIdx.x] ? 1 : to[from[threadIdx.x]];
}
__global__ void say(const char* format) {
  printf("lane %d says %s %.1f\n", int(threadIdx.x), "this", 1.5);
  if (threadIdx.x) printf(format + 1, 7);
}

__device__ __noinline__ int walk(int depth) {
  volatile int path[28];
  path[depth % 28] = depth;
  const int below = depth ? walk(depth - 1) : 0;
  return below + path[depth % 28];
}
__global__ void recurse(int* to, int depth) { *to = walk(depth); }
__global__ void place(int* to) { *to = __smid(); }

int* ints(int count) {
  int* made;
  OK(hipMallocManaged(&made, count * sizeof(int)));
  return made;
}

int at(const int* place) {
  int value;
  OK(hipMemcpy(&value, place, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

void pools() {
  hipMemPool_t pool, current;
  hipMemPoolProps properties = {};
  void *one, *other;
  const auto attribute = [&](hipMemPoolAttr which) {
    uint64_t value;
    OK(hipMemPoolGetAttribute(pool, which, &value));
    return value;
  };
  OK(hipMemPoolCreate(&pool, &properties));
  OK(hipDeviceSetMemPool(0, pool));
  OK(hipDeviceGetMemPool(&current, 0));
  OK(hipMallocAsync(&one, 100, 0));
  OK(hipMallocFromPoolAsync(&other, 20, pool, 0));
  OK(hipFreeAsync(one, 0));
  EXPECT(current == pool && attribute(hipMemPoolAttrUsedMemCurrent) == 20 &&
         attribute(hipMemPoolAttrUsedMemHigh) == 120);
  uint64_t zero = 0, more = 1;
  EXPECT(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &more) == hipErrorInvalidValue);
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &zero));
  EXPECT(!attribute(hipMemPoolAttrUsedMemHigh) && attribute(hipMemPoolAttrReservedMemHigh) == 120);
  OK(hipMemPoolDestroy(pool));
  OK(hipFree(other));
}

void queries() {
  int *x = ints(4096), *y = ints(1), value, active;
  unsigned ids[2], flags;
  struct {
    bool managed = false, untouched = true;
  } answer;
  OK(hipPointerGetAttribute(ids, HIP_POINTER_ATTRIBUTE_BUFFER_ID, x + 2000));
  OK(hipPointerGetAttribute(ids + 1, HIP_POINTER_ATTRIBUTE_BUFFER_ID, y));
  OK(hipPointerGetAttribute(&answer.managed, HIP_POINTER_ATTRIBUTE_IS_MANAGED, x));
  EXPECT(ids[0] != ids[1] && answer.managed && answer.untouched);
  EXPECT(hipPointerGetAttribute(ids, HIP_POINTER_ATTRIBUTE_P2P_TOKENS, x) == hipErrorNotSupported);

  OK(hipMemAdvise(x, 8192, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  OK(hipMemRangeGetAttribute(&value, 4, hipMemRangeAttributePreferredLocation, x + 1024, 4096));
  EXPECT(value == hipCpuDeviceId);
  OK(hipMemRangeGetAttribute(&value, 4, hipMemRangeAttributePreferredLocation, x, 16384));
  EXPECT(value == hipInvalidDeviceId);

  OK(hipDevicePrimaryCtxGetState(0, &flags, &active));
  EXPECT(active && hipCtxSynchronize() == hipErrorNotSupported);
  OK(hipFuncSetAttribute((void*)fill, hipFuncAttributeMaxDynamicSharedMemorySize, 96 << 10));

  const int box[2][2][2] = {1, 2, 3, 4, 5, 6, 7, 8};
  HIP_MEMCPY3D corner = {};
  corner.srcMemoryType = hipMemoryTypeHost, corner.srcHost = box, corner.srcPitch = 8, corner.srcHeight = 2;
  corner.srcXInBytes = 4, corner.srcY = 1, corner.dstMemoryType = hipMemoryTypeDevice, corner.dstDevice = x;
  corner.WidthInBytes = 4, corner.Height = 1, corner.Depth = 2;
  OK(hipDrvMemcpy3D(&corner));
  EXPECT(at(x) == 4 && at(x + 1) == 8);
}

void stack() {
  EXPECT(hipDeviceSetLimit(hipLimitStackSize, 128 << 10) == hipErrorInvalidValue);
  if (fault.empty()) OK(hipDeviceSetLimit(hipLimitStackSize, 50 << 10));
  int* x = ints(1);
  recurse<<<1, 1>>>(x, fault.empty() ? 200 : 40);
  EXPECT(fault.size() || at(x) == 200 * 201 / 2);
}

void cooperation() {
  int each, *x = ints(32), value = 0;
  void* arguments[] = {&x, &value};
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, fill, 32, 40 << 10));
  EXPECT(each == 1);
  EXPECT(hipLaunchCooperativeKernel((void*)fill, 33, 32, arguments, 40 << 10, 0) ==
         hipErrorCooperativeLaunchTooLarge);
  place<<<1, 1>>>(x);
}

void printing() {
  char* format = reinterpret_cast<char*>(ints(4));
  strcpy(format, "-and %03d\n");
  say<<<1, 2>>>(format);
}

void pageable() {
  std::vector<int> heap(2048);
  int on_stack[64], has;
  OK(hipDeviceGetAttribute(&has, hipDeviceAttributePageableMemoryAccess, 0));
  OK(hipHostRegister(heap.data() + 32, 64, 0));
  fill<<<1, 64>>>(heap.data(), 1);
  fill<<<1, 64>>>(on_stack, 2);
  if (fault == "over") fill<<<1, 65>>>(ints(64), 3);
  EXPECT(fault.size() || hipDeviceSynchronize() || (has && heap[63] + on_stack[63] == 3));
}

void hidden() {
  int count = 1;
  void* x;
  EXPECT(hipGetDeviceCount(&count) == hipErrorNoDevice && !count && hipMalloc(&x, 4) == hipErrorNoDevice);
  exit(0);
}

void mapping() {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned, properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t parts[2], retained;
  size_t size, before, after;
  int *x, *y = ints(64);
  OK(hipMemGetInfo(&before, nullptr));
  OK(hipMemGetAllocationGranularity(&size, &properties, hipMemAllocationGranularityMinimum));
  const int count = size / sizeof(int);
  OK(hipMemAddressReserve((void**)&x, 4 * size, 1 << 21, nullptr, 0));
  EXPECT(uintptr_t(x) % (1 << 21) == 0);
  for (int i = 0; i < 2; ++i) {
    OK(hipMemCreate(&parts[i], size, &properties, 0));
    OK(hipMemMap(x + i * count, size, 0, parts[i], 0));
    if (fault == "read_only") access.flags = hipMemAccessFlagsProtRead;
    if (fault != "no_access") OK(hipMemSetAccess(x + i * count, size, &access, 1));
  }
  EXPECT(hipMemMap(x, size, 0, parts[1], 0) == hipErrorInvalidValue);
  fill<<<1, 64>>>(x + count - 32, 7);
  if (fault == "past_end") fill<<<1, 64>>>(x + 2 * count - 63, 7);
  if (hipDeviceSynchronize()) exit(0);
  int across[2];
  OK(hipMemcpy(across, x + count - 1, sizeof across, hipMemcpyDeviceToHost));
  EXPECT(across[0] == 7 && across[1] == 7);

  // The memory keeps its values, and which of them are initialised, at another address.
  OK(hipMemUnmap(x + count, size));
  OK(hipMemMap(x + 3 * count, size, 0, parts[1], 0));
  OK(hipMemSetAccess(x + 3 * count, size, &access, 1));
  copy<<<1, fault == "unwritten" ? 33 : 32>>>(y, x + (fault == "unmapped" ? 1 : 3) * count);
  if (fault == "freed") hipFree(x);
  if (fault.size()) exit(0);
  EXPECT(at(x + 3 * count) == 7);

  OK(hipMemMap(x + count, size, 0, parts[1], 0));
  OK(hipMemSetAccess(x + count, size, &access, 1));
  fill<<<1, 64>>>(x + count, 9);
  copy<<<1, 64>>>(y, x + 3 * count);
  OK(hipMemRetainAllocationHandle(&retained, x + 5));
  EXPECT(at(x + 3 * count + 63) == 9 && retained == parts[0]);
  for (auto part : {parts[0], parts[1], retained}) OK(hipMemRelease(part));
  OK(hipMemUnmap(x, 2 * size));
  OK(hipMemGetInfo(&after, nullptr));
  EXPECT(after == before - size);
  OK(hipMemUnmap(x + 3 * count, size));
  OK(hipMemAddressFree(x, 4 * size));
}

// A library whose code is in a kpack archive registers itself so.
extern "C" void** __hipRegisterFatBinary(const void*);
#ifndef __HIP_DEVICE_COMPILE__
const struct {
  unsigned magic, version;
  const void *marker, *index;
} kWrapper = {0x4b504948, 1, "\x80", nullptr};
void** const library = __hipRegisterFatBinary(&kWrapper);
#endif

int main(int count, char** words) {
  fault = count > 2 ? words[2] : "";
  const std::map<std::string, void (*)()> parts = {
      {"pools", pools},       {"queries", queries},   {"stack", stack},   {"cooperation", cooperation},
      {"printing", printing}, {"pageable", pageable}, {"hidden", hidden}, {"mapping", mapping}};
  parts.at(words[1])();
  if (fault.empty()) fill<<<1, 1>>>(ints(1), 1);
}
