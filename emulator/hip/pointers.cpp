// What a program can ask about its memory, and the advice that it can give.
#include "memory.h"
#include "streams.h"

namespace {

constexpr int kHostId = -1, kNoDeviceId = -2;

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

// Of hipPointer_attribute.
enum {
  kType = 2,
  kDevicePointer,
  kHostPointer,
  kSyncs = 6,
  kId,
  kIsManaged,
  kOrdinal,
  kStart = 11,
  kSize,
  kMapped,
  kFlags = 16,
  kLastAttribute
};

// The allocations whose kSyncs is on, which changes nothing.
Lasting<std::unordered_set<u64>> syncing;

Error find_pointer_attribute(void* result, int which, const void* address) {
  km_span span;
  if (!result || which < 1 || which > kLastAttribute || !km_find(runtime.device, u64(address), &span))
    return kInvalidValue;
  const Site& site = site_of(span.tag);
  const auto answer = [&](auto value) { return give(static_cast<decltype(value)*>(result), value); };
  switch (which) {
    case kType:
      return answer(memory_type(site.kind));
    case kDevicePointer:
      return answer(address);
    case kHostPointer:
      return site.kind == MemoryKind::Device ? kInvalidValue : answer(address);
    case kSyncs:
      return answer(syncing->contains(span.address));
    case kId:
      return answer(u32(span.address >> 12));  // an address never comes again
    case kIsManaged:
      return answer(site.kind == MemoryKind::Managed);
    case kOrdinal:
      return answer(0);
    case kStart:
      return answer(span.address);
    case kSize:
      return answer(u32(span.size));
    case kMapped:
      return answer(true);
    case kFlags:
      return answer(site.flags & ~kOwnFlags);
    default:
      return kNotSupported;
  }
}

// Managed memory never moves, so advice is only kept, to be given back. These are of hipMemRangeAttribute.
enum { kReadMostly = 1, kPreferredPlace, kAccessedBy, kLastPrefetch, kCoherency = 100 };

struct Advice {
  u64 first, end;
  int attribute, value;
};
Lasting<std::vector<Advice>> advice;  // the latest last

bool takes_advice(const void* address, u64 size) {
  return address && size &&
         (kind_at(address) == MemoryKind::None ? runtime.has_xnack : lies_in_allocation(address, size));
}

Error keep_advice(const void* address, u64 size, int attribute, int value) {
  if (!takes_advice(address, size)) return kInvalidValue;
  const Advice given = {u64(address), u64(address) + size, attribute, value};
  std::erase_if(*advice, [&](const Advice& old) {
    km_span span;
    const bool is_freed = km_owns(runtime.device, old.first) && !km_find(runtime.device, old.first, &span);
    return is_freed || (old.attribute == attribute && given.first <= old.first && old.end <= given.end);
  });
  advice->push_back(given);
  return kSuccess;
}

// By hipMemoryAdvise, each odd one sets an attribute, and the next unsets it.
Error advise(const void* address, u64 size, int what, int device) {
  if (what == kCoherency || what == kCoherency + 1)
    return keep_advice(address, size, kCoherency, what == kCoherency);
  if (what < 1 || what > 6) return kInvalidValue;
  const int attribute = (what + 1) / 2, sets = what % 2;
  if (attribute == kReadMostly) return keep_advice(address, size, attribute, sets);
  if (device && device != kHostId) return kInvalidDevice;
  return keep_advice(address, size, attribute, sets ? device : kNoDeviceId);
}

Error prefetch(const void* address, u64 size, int device) {
  return device && device != kHostId ? kInvalidDevice : keep_advice(address, size, kLastPrefetch, device);
}

Error find_range_attribute(int* result, u64 bytes, int attribute, const void* address, u64 size) {
  const bool is_known = (attribute >= kReadMostly && attribute <= kLastPrefetch) || attribute == kCoherency;
  const bool fits = attribute == kAccessedBy ? bytes && bytes % 4 == 0 : bytes == 4;
  if (!result || !is_known || !fits || !takes_advice(address, size)) return kInvalidValue;
  const int unset = attribute == kReadMostly || attribute == kCoherency ? 0 : kNoDeviceId;
  for (u64 i = 0; i < bytes / 4; ++i) result[i] = unset;
  for (const auto& [first, end, own, value] : *advice) {
    if (own != attribute || end <= u64(address) || first >= u64(address) + size) continue;
    const bool covers = first <= u64(address) && u64(address) + size <= end;
    *result = covers || value == *result ? value : unset;
  }
  return kSuccess;
}

int device_at(Location place) { return place.type == Location::kOnDevice ? place.id : kHostId; }

}  // namespace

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
    if (!address && runtime.version < 7) return kInvalidValue;
    km_span span;
    if (!km_find(runtime.device, u64(address), &span))
      return runtime.version < 6 ? kInvalidValue : give(result, {0, kNoDeviceId, nullptr, nullptr, 0, 0});
    const Site& site = site_of(span.tag);
    return give(result,
                {memory_type(site.kind), 0, address, site.kind == MemoryKind::Device ? nullptr : address,
                 site.kind == MemoryKind::Managed, site.flags & ~kOwnFlags});
  });
}

HIP_API Error hipPointerGetAttribute(void* result, int which, const void* address) {
  return call(__func__, [&] { return find_pointer_attribute(result, which, address); });
}

// It does not tell which of them it could not give.
HIP_API Error hipDrvPointerGetAttributes(u32 count, const int* which, void** results, const void* address) {
  return call(__func__, [&] {
    if (!count || !which || !results || !address) return kInvalidValue;
    for (u32 i = 0; i < count; ++i) find_pointer_attribute(results[i], which[i], address);
    return kSuccess;
  });
}

HIP_API Error hipPointerSetAttribute(const bool* value, int which, const void* address) {
  return call(__func__, [&] {
    km_span span;
    if (!value || !address || which != kSyncs) return kInvalidValue;
    if (!km_find(runtime.device, u64(address), &span)) return kInvalidDevicePointer;
    syncing->erase(span.address);
    if (*value) syncing->insert(span.address);
    return kSuccess;
  });
}

HIP_API Error hipMemAdvise(const void* address, u64 size, int what, int device) {
  return call(__func__, [&] { return advise(address, size, what, device); });
}

HIP_API Error hipMemAdvise_v2(const void* address, u64 size, int what, Location place) {
  return call(__func__, [&] { return advise(address, size, what, device_at(place)); });
}

HIP_API Error hipMemPrefetchAsync(const void* address, u64 size, int device) {
  return call(__func__, [&] { return prefetch(address, size, device); });
}

HIP_API Error hipMemPrefetchAsync_v2(const void* address, u64 size, Location place) {
  return call(__func__, [&] { return prefetch(address, size, device_at(place)); });
}

HIP_API Error hipMemRangeGetAttribute(int* result, u64 bytes, int attribute, const void* address, u64 size) {
  return call(__func__, [&] { return find_range_attribute(result, bytes, attribute, address, size); });
}

HIP_API Error hipMemRangeGetAttributes(int** results, const u64* bytes, const int* attributes, u64 count,
                                       const void* address, u64 size) {
  return call(__func__, [&] {
    if (!results || !bytes || !attributes || !count) return kInvalidValue;
    for (u64 i = 0; i < count; ++i)
      if (const Error error = find_range_attribute(results[i], bytes[i], attributes[i], address, size))
        return error;
    return kSuccess;
  });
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
