#include "memory.h"

#include "captures.h"
#include "guards.h"

namespace {

constexpr u64 kPitchAlignment = 256, kMostWatchedBytes = 1 << 30;

Lasting<std::unordered_set<const void*>> live;
u64 device_bytes;

// For the calls that a capture forbids.
Error call_outside_capture(const char* function, auto body) {
  return call(function, [&] {
    const Error error = refuse_allocation();
    return error ? error : body();
  });
}

Error release_when_idle(const void* address) {
  if (!address) return kSuccess;
  wait_for_device();
  return release(address, note_site());
}

Error allocate_pitched(void** result, u64* pitch, Extent extent) {
  if (!pitch || extent.width > ~kPitchAlignment) return kInvalidValue;
  *pitch = round_up(extent.width, kPitchAlignment);
  u64 size;
  if (__builtin_mul_overflow(*pitch, extent.height, &size) ||
      __builtin_mul_overflow(size, extent.depth, &size))
    return kOutOfMemory;
  return allocate(result, size, MemoryKind::Device);
}

}  // namespace

Error release(const void* address, i64 site) {
  if (is_mapped(address)) {
    report_call("bad-free", "this memory is from hipMemMap, and is for hipMemUnmap to end");
    return kInvalidValue;
  }
  km_span span;
  const bool counts = km_find(runtime.device, u64(address), &span) && kind_at(address) == MemoryKind::Device;
  drop_guard(u64(address));
  if (km_free(runtime.device, u64(address), site)) {
    send_reports();
    return kInvalidValue;
  }
  live->erase(address);
  if (counts) return_device_memory(span.size);
  leave_pool(address);
  return kSuccess;
}

Error allocate(void** result, u64 size, MemoryKind kind, u32 flags) {
  if (!result) return kInvalidValue;
  *result = nullptr;
  if (runtime.fault || !size) return runtime.fault;
  const bool on_device = kind == MemoryKind::Device;
  if (size > runtime.settings.card.memory_bytes - (on_device ? device_bytes : 0)) return kOutOfMemory;
  const i64 tag = flags & kOfTensor ? name_site(kind, flags) : note_site(kind, flags);
  // To see what the host writes, the device must first fill the memory.
  const bool is_unwatched =
      size > kMostWatchedBytes || flags & kLastingVariable || !(runtime.settings.limits.flags & KM_SANITIZE);
  *result = reinterpret_cast<void*>(on_device ? km_allocate(runtime.device, size, tag, !(flags & kOfTensor))
                                              : km_allocate_shared(runtime.device, size, tag, is_unwatched));
  if (!*result) {
    // The card would have had room, so no kernel may run and be blamed for the null pointer.
    report_call("host-memory", "the host has no room for these %llu bytes%s", (unsigned long long)size,
                host_limit().text);
    return runtime.fault = kOutOfMemory;
  }
  if (!(flags & kLastingVariable)) live->insert(*result);
  if (on_device) device_bytes += size;
  return kSuccess;
}

MemoryKind kind_at(const void* address) {
  km_span span;
  return km_find(runtime.device, u64(address), &span) ? site_of(span.tag).kind : MemoryKind::None;
}

bool lies_in_allocation(const void* address, u64 size) {
  km_span span;
  return km_find(runtime.device, u64(address), &span) && size <= span.address + span.size - u64(address);
}

bool is_allocation(const void* address) { return live->contains(address); }

bool take_device_memory(u64 size) {
  return size <= runtime.settings.card.memory_bytes - device_bytes && (device_bytes += size, true);
}

void return_device_memory(u64 size) { device_bytes -= size; }

bool find_pageable_memory(u64 address, km_region* region) {
  FILE* const maps = km_owns(runtime.device, address) ? nullptr : fopen("/proc/self/maps", "re");
  if (!maps) return false;
  u64 first, end;
  char modes[5];
  bool found = false;
  while (!found && fscanf(maps, "%lx-%lx %4s%*[^\n]", &first, &end, modes) == 3)
    found = first <= address && address < end;
  fclose(maps);
  if (!found || modes[0] != 'r' || is_reserved(address)) return false;
  // Registered memory lies among it.
  for (const void* other : *live) {
    km_span span;
    km_find(runtime.device, u64(other), &span);
    if (span.address > address)
      end = min(end, span.address);
    else
      first = max(first, span.address + span.size);
  }
  *region = region_at(first, end - first, KM_NO_TAG, modes[1] == 'w' ? KM_READ_WRITE : KM_READ);
  return true;
}

km_region region_at(u64 address, u64 size, i64 tag, km_access access) {
  km_region region = {};
  region.address = address, region.size = size, region.data = reinterpret_cast<u8*>(address);
  region.tag = tag, region.access = access, region.initialised = region.is_workspace = true;
  return region;
}

void free_everything() {
  for (const void* address : std::vector(live->begin(), live->end())) release(address, note_site());
}

HIP_API Error hipMalloc(void** result, u64 size) {
  return call_outside_capture(__func__, [&] { return allocate(result, size, MemoryKind::Device); });
}

HIP_API Error hipExtMallocWithFlags(void** result, u64 size, u32 flags) {
  return call(__func__,
              [&] { return flags > 4 ? kInvalidValue : allocate(result, size, MemoryKind::Device, flags); });
}

HIP_API Error hipHostMalloc(void** result, u64 size, u32 flags) {
  constexpr u32 kCoherentAndNot = 0xc000'0000;
  return call_outside_capture(__func__, [&] {
    if ((flags & kCoherentAndNot) == kCoherentAndNot || flags & kOwnFlags) return kInvalidValue;
    return allocate(result, size, MemoryKind::Pinned, flags);
  });
}

HIP_API Error hipMallocHost(void** result, u64 size) {
  return call_outside_capture(__func__, [&] { return allocate(result, size, MemoryKind::Pinned); });
}

HIP_API Error hipMallocManaged(void** result, u64 size, u32 flags) {
  return call_outside_capture(__func__, [&] {
    return size && (flags == 1 || flags == 2) ? allocate(result, size, MemoryKind::Managed) : kInvalidValue;
  });
}

HIP_API Error hipMallocPitch(void** result, u64* pitch, u64 width, u64 height) {
  return call_outside_capture(__func__, [&] { return allocate_pitched(result, pitch, {width, height, 1}); });
}

HIP_API Error hipMalloc3D(PitchedPointer* result, Extent extent) {
  return call_outside_capture(__func__, [&] {
    if (!result) return kInvalidValue;
    *result = {nullptr, 0, extent.width, extent.height};
    return allocate_pitched(&result->ptr, &result->pitch, extent);
  });
}

HIP_API Error hipFree(void* address) {
  return call_outside_capture(__func__, [&] { return release_when_idle(address); });
}

HIP_API Error hipHostFree(void* address) {
  return call_outside_capture(__func__, [&] { return release_when_idle(address); });
}

HIP_API Error hipHostRegister(void* address, u64 size, u32 flags) {
  constexpr u32 kUsual = 15, kUncached = 0x8000'0000;
  return call_outside_capture(__func__, [&] {
    if (!address || !size || flags & ~(runtime.version < 7 ? kUsual : kUsual | kUncached))
      return kInvalidValue;
    // HIP lets memory be registered again, as happens when malloc reuses what was never unregistered. A range
    // that only overlaps an earlier one is refused here, since a byte can lie in one buffer only.
    if (kind_at(address) == MemoryKind::Registered && lies_in_allocation(address, size)) return kSuccess;
    const i64 tag = note_site(MemoryKind::Registered, flags);
    const km_region region = region_at(u64(address), size, tag, KM_SHARED);
    if (const km_status status = km_map(runtime.device, &region))
      return status == KM_BAD_VALUE ? kHostMemoryAlreadyRegistered : kOutOfMemory;
    live->insert(address);
    return kSuccess;
  });
}

HIP_API Error hipHostUnregister(void* address) {
  return call_outside_capture(__func__, [&] {
    if (!address) return kInvalidValue;
    return kind_at(address) == MemoryKind::Registered ? release_when_idle(address) : kHostMemoryNotRegistered;
  });
}

HIP_API Error hipMemGetInfo(u64* available, u64* total) {
  return call(__func__, [&] {
    if (available) *available = runtime.settings.card.memory_bytes - device_bytes;
    if (total) *total = runtime.settings.card.memory_bytes;
    return kSuccess;
  });
}

ALIAS(hipExtHostAlloc, hipHostMalloc);
ALIAS(hipFreeHost, hipHostFree);
ALIAS(hipHostAlloc, hipHostMalloc);
ALIAS(hipMemAllocHost, hipMallocHost);
ALIAS(hipMemAllocPitch, hipMallocPitch);
