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

// hipPointerAttribute_t.
struct PointerAttributes {
  int type, device;
  const void *devicePointer, *hostPointer;
  int isManaged;
  u32 allocationFlags;
};

// hipMemoryType. HIP 6 put "unregistered" first.
int memory_type(MemoryKind kind) {
  const bool on_device = kind == MemoryKind::Device;
  if (runtime.version < 6) return on_device;
  return kind == MemoryKind::Managed ? 3 : on_device ? 2 : kind != MemoryKind::None;
}

// A pool keeps nothing back, so its settings change nothing.
struct Pool {
  u64 settings[5] = {0, 1, 1, 1, 0};  // by hipMemPoolAttr
} default_pool;
Handles<Pool> pools;

bool is_pool(const Pool* handle) { return handle == &default_pool || pools.has(handle); }

Error allocate_on_stream(void** result, u64 size, Stream* stream) {
  if (!find_stream(stream)) return kContextIsDestroyed;
  if (const Error error = allocate(result, size, MemoryKind::Device)) return error;
  return submit(stream, {.type = kAllocateNode, .memory = find_stream(stream)->capture ? nullptr : *result});
}

Error advise(const void* address, u64 size) {
  return size && lies_in_allocation(address, size) ? kSuccess : kInvalidValue;
}

}  // namespace

Error release(const void* address, i64 site) {
  km_span span;
  const bool counts = km_find(runtime.device, u64(address), &span) && kind_at(address) == MemoryKind::Device;
  drop_guard(u64(address));
  if (km_free(runtime.device, u64(address), site)) {
    send_reports();
    return kInvalidValue;
  }
  live->erase(address);
  if (counts) device_bytes -= span.size;
  return kSuccess;
}

Error allocate(void** result, u64 size, MemoryKind kind, u32 flags) {
  if (!result) return kInvalidValue;
  *result = nullptr;
  if (runtime.fault || !size) return runtime.fault;
  const bool on_device = kind == MemoryKind::Device;
  if (size > runtime.settings.card.memory_bytes - (on_device ? device_bytes : 0)) return kOutOfMemory;
  const i64 tag = note_site(kind, flags);
  // To see what the host writes, the device must first fill the memory.
  const bool is_unwatched =
      size > kMostWatchedBytes || flags & kLastingVariable || !(runtime.settings.launch_flags & KM_SANITIZE);
  *result = reinterpret_cast<void*>(on_device ? km_allocate(runtime.device, size, tag)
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
    if ((flags & kCoherentAndNot) == kCoherentAndNot || flags & kLastingVariable) return kInvalidValue;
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
  return call_outside_capture(__func__, [&] {
    if (!address || !size || flags > 15) return kInvalidValue;
    const i64 tag = note_site(MemoryKind::Registered, flags);
    km_region region = {};
    region.address = u64(address), region.size = size, region.data = static_cast<u8*>(address);
    region.tag = tag, region.access = KM_SHARED, region.initialised = true;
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

HIP_API Error hipHostGetDevicePointer(void** result, void* address) {
  return call(__func__,
              [&] { return kind_at(address) == MemoryKind::None ? kInvalidValue : give(result, address); });
}

HIP_API Error hipHostGetFlags(u32* result, void* address) {
  return call(__func__, [&] {
    km_span span;
    return km_find(runtime.device, u64(address), &span) ? give(result, site_of(span.tag).flags)
                                                        : kInvalidValue;
  });
}

HIP_API Error hipMemGetInfo(u64* available, u64* total) {
  return call(__func__, [&] {
    if (available) *available = runtime.settings.card.memory_bytes - device_bytes;
    if (total) *total = runtime.settings.card.memory_bytes;
    return kSuccess;
  });
}

HIP_API Error hipMemGetAddressRange(u64* start, u64* size, void* address) {
  return call(__func__, [&] {
    km_span span;
    if (!km_find(runtime.device, u64(address), &span)) return kNotFound;
    if (start) *start = span.address;
    if (size) *size = span.size;
    return kSuccess;
  });
}

HIP_API Error hipMemPtrGetInfo(void* address, u64* size) {
  return call(__func__, [&] {
    km_span span;
    return km_find(runtime.device, u64(address), &span) ? give(size, span.size) : kInvalidValue;
  });
}

HIP_API Error hipPointerGetAttributes(PointerAttributes* result, const void* address) {
  return call(__func__, [&] {
    constexpr int kNoDevice = -2;
    if (!address) return kInvalidValue;
    km_span span;
    if (!km_find(runtime.device, u64(address), &span))
      return runtime.version < 6 ? kInvalidValue : give(result, {0, kNoDevice, nullptr, nullptr, 0, 0});
    const Site& site = site_of(span.tag);
    return give(result,
                {memory_type(site.kind), 0, address, site.kind == MemoryKind::Device ? nullptr : address,
                 site.kind == MemoryKind::Managed, site.flags & ~kLastingVariable});
  });
}

HIP_API Error hipPointerGetAttribute(void* result, int which, const void* address) {
  return call(__func__, [&] {
    enum { kType = 2, kDevicePointer, kHostPointer, kIsManaged = 8, kDevice, kStart = 11, kSize, kMapped };
    km_span span;
    if (!result || !km_find(runtime.device, u64(address), &span)) return kInvalidValue;
    const MemoryKind kind = site_of(span.tag).kind;
    const auto word = [&](u64 value) { return give(static_cast<u64*>(result), value); };
    const auto number = [&](u32 value) { return give(static_cast<u32*>(result), value); };
    switch (which) {
      case kType:
        return number(memory_type(kind));
      case kDevicePointer:
        return word(u64(address));
      case kHostPointer:
        return kind == MemoryKind::Device ? kInvalidValue : word(u64(address));
      case kIsManaged:
        return number(kind == MemoryKind::Managed);
      case kDevice:
        return number(0);
      case kStart:
        return word(span.address);
      case kSize:
        return number(span.size);
      case kMapped:
        return number(1);
      default:
        lack(Name("attribute %d of hipPointerGetAttribute", which));
    }
  });
}

// Managed memory never moves, so advice has nothing to do.

HIP_API Error hipMemAdvise(const void* address, u64 size) {
  return call(__func__, [&] { return advise(address, size); });
}

HIP_API Error hipMemPrefetchAsync(const void* address, u64 size) {
  return call(__func__, [&] { return advise(address, size); });
}

HIP_API Error hipStreamAttachMemAsync(Stream* stream, void* address, u64 size, u32 flags) {
  constexpr u32 kGlobal = 1, kHost = 2, kSingle = 4;
  return on_stream(__func__, stream, [&](Stream&) {
    km_span span;
    const bool is_whole = km_find(runtime.device, u64(address), &span) && (!size || size == span.size);
    return is_whole && (flags == kGlobal || flags == kHost || (flags == kSingle && stream)) ? kSuccess
                                                                                            : kInvalidValue;
  });
}

// In a captured graph the memory is allocated once, at the capture, and is never freed.

HIP_API Error hipMallocAsync(void** result, u64 size, Stream* stream) {
  return call(__func__, [&] { return allocate_on_stream(result, size, stream); });
}

HIP_API Error hipMallocFromPoolAsync(void** result, u64 size, Pool* from, Stream* stream) {
  return call(__func__,
              [&] { return is_pool(from) ? allocate_on_stream(result, size, stream) : kInvalidValue; });
}

HIP_API Error hipFreeAsync(void* address, Stream* stream) {
  return call(__func__, [&] {
    if (!find_stream(stream)) return kInvalidHandle;
    if (find_stream(stream)->capture) return submit(stream, {.type = kFreeNode, .memory = nullptr});
    if (!live->contains(address)) return address ? release(address, note_site()) : kInvalidValue;
    return submit(stream, {.type = kFreeNode, .memory = address});
  });
}

HIP_API Error hipDeviceGetDefaultMemPool(Pool** result, int device) {
  return call(__func__, [&] { return device ? kInvalidDevice : give(result, &default_pool); });
}

HIP_API Error hipDeviceGraphMemTrim(int device) {
  return call(__func__, [&] { return device ? kInvalidDevice : kSuccess; });
}

HIP_API Error hipMemPoolCreate(Pool** result, const void* properties) {
  return call(__func__, [&] { return result && properties ? give(result, pools.add({})) : kInvalidValue; });
}

HIP_API Error hipMemPoolDestroy(Pool* handle) {
  return call(__func__, [&] {
    if (!pools.has(handle)) return kInvalidValue;
    pools.destroy(handle);
    return kSuccess;
  });
}

HIP_API Error hipMemPoolTrimTo(Pool* handle) {
  return call(__func__, [&] { return is_pool(handle) ? kSuccess : kInvalidValue; });
}

HIP_API Error hipMemPoolSetAttribute(Pool* handle, int which, void* value) {
  return call(__func__, [&] {
    if (!is_pool(handle) || !value) return kInvalidValue;
    if (which < 1 || which > 4) lack(Name("attribute %d of hipMemPoolSetAttribute", which));
    handle->settings[which] = which == 4 ? peek<u64>(value) : peek<u32>(value);
    return kSuccess;
  });
}

HIP_API Error hipMemPoolGetAttribute(Pool* handle, int which, void* value) {
  return call(__func__, [&] {
    if (!is_pool(handle) || !value) return kInvalidValue;
    if (which < 1 || which > 4) lack(Name("attribute %d of hipMemPoolGetAttribute", which));
    memcpy(value, &handle->settings[which], which == 4 ? 8 : 4);
    return kSuccess;
  });
}
