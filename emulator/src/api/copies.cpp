// The C interface to memory: allocations, and copies that are checked like a kernel's accesses.
#include "api/device.h"

namespace {

// Null, with a report, unless all the bytes lie in one live allocation.
const Buffer* checked(Device& device, u64 address, u64 size, const char* what) {
  const Buffer* const buffer = device.memory.find(address);
  if (buffer && buffer->holds(address, size)) return buffer;
  const km_span near = device.memory.nearest(address);
  const auto bytes = (unsigned long long)size;
  if (near.freed_by != KM_NO_TAG && address - near.address < near.size)
    report_call(device, "use-after-free", address, "the %llu-byte %s is memory that has been freed", bytes,
                what);
  else
    report_call(device, "out-of-bounds", address, "the %llu-byte %s does not lie within a buffer", bytes,
                what);
  return nullptr;
}

// Checks some bytes, and gives them to `body`, which returns the status.
km_status with_bytes(km_device& device, u64 address, u64 size, const char* what, auto body) {
  return with_reports(device, [&] {
    if (!size) return KM_OK;
    const Buffer* const buffer = checked(device, address, size, what);
    return buffer ? body(Stretch{*buffer, address - buffer->address, size}) : KM_STOPPED;
  });
}

u8* about_to_fill(Stretch to) {
  if (to.buffer.in_arena) prefer_huge_pages(to.buffer.data + to.at, to.size);
  return to.buffer.data + to.at;
}

km_status write_with(km_device& device, u64 address, u64 size, auto fill) {
  return with_bytes(device, address, size, "destination", [&](Stretch to) {
    notify(device.board.observers, &Observer::host_wrote, to);
    fill(about_to_fill(to));
    return KM_OK;
  });
}

uint64_t allocate(km_device& device, u64 size, i64 tag, km_access access, bool initialised,
                  bool host_writes) {
  const Buffer* const buffer = device.memory.allocate(size, tag, access, initialised);
  if (buffer && host_writes) device.commons.initialised.expect_host_writes(*buffer);
  return buffer ? buffer->address : 0;
}

}  // namespace

uint64_t km_allocate(km_device* device, uint64_t size, int64_t tag, bool host_writes) {
  return allocate(*device, size, tag, KM_READ_WRITE, false, host_writes);
}

uint64_t km_allocate_shared(km_device* device, uint64_t size, int64_t tag, bool initialised) {
  return allocate(*device, size, tag, KM_SHARED, initialised, !initialised);
}

km_status km_map(km_device* device, const km_region* given) {
  return with_reports(*device, [&] {
    if (!device->memory.is_free(given->address, given->size)) {
      report_call(*device, "bad-launch", given->address, "a buffer overlaps other memory");
      return KM_BAD_VALUE;
    }
    km_region region = *given;
    region.is_workspace = true;  // no launch's caller checks it
    device->memory.map(region);
    return KM_OK;
  });
}

km_status km_free(km_device* device, uint64_t address, int64_t tag) {
  return with_reports(*device, [&] {
    const Buffer* const buffer = device->memory.starting_at(address);
    if (buffer && buffer->tag >= 0) {
      device->memory.free(*buffer, tag);
      return KM_OK;
    }
    const km_span near = device->memory.nearest(address);
    const bool was_freed = near.address == address && near.freed_by != KM_NO_TAG;
    report_call(*device, "bad-free", address,
                was_freed ? "this memory is already free" : "no allocation starts at this address");
    return KM_STOPPED;
  });
}

bool km_find(const km_device* device, uint64_t address, km_span* span) {
  const Buffer* const buffer = device->memory.find(address);
  if (buffer) *span = buffer->span();
  return buffer;
}

bool km_owns(const km_device* device, uint64_t address) {
  return device->memory.is_in_arena(address) ||
         address - kFirstModule < device->board.modules.size() * kModuleSpacing;
}

km_status km_write(km_device* device, uint64_t to, const void* from, uint64_t size) {
  return write_with(*device, to, size, [&](u8* place) { memmove(place, from, size); });
}

km_status km_fill(km_device* device, uint64_t to, const void* pattern, uint32_t width, uint64_t size) {
  return write_with(*device, to, size, [&](u8* place) {
    memcpy(place, pattern, min<u64>(width, size));
    for (u64 done = width; done && done < size; done *= 2)
      memcpy(place + done, place, min(done, size - done));
  });
}

km_status km_read(km_device* device, void* to, uint64_t address, uint64_t size) {
  return with_bytes(*device, address, size, "source", [&](Stretch from) {
    notify(device->board.observers, &Observer::host_read, from);
    memmove(to, from.buffer.data + from.at, size);
    return KM_OK;
  });
}

km_status km_copy(km_device* device, uint64_t destination, uint64_t source, uint64_t size) {
  return with_bytes(*device, source, size, "source", [&](Stretch from) {
    return with_bytes(*device, destination, size, "destination", [&](Stretch to) {
      notify(device->board.observers, &Observer::copied, to, from);
      memmove(about_to_fill(to), from.buffer.data + from.at, size);
      return KM_OK;
    });
  });
}

km_status km_touch(km_device* device, uint64_t address, uint64_t size, bool writes, int filler) {
  return with_bytes(*device, address, size, writes ? "destination" : "source", [&](Stretch bytes) {
    if (!writes) notify(device->board.observers, &Observer::host_read, bytes);
    // Memory that the host shares has a pattern already, and may be guarded.
    if (filler >= 0 && bytes.buffer.access != KM_SHARED)
      device->commons.initialised.fill_missing(bytes, filler);
    if (writes) notify(device->board.observers, &Observer::host_wrote, bytes);
    return KM_OK;
  });
}

uint64_t km_count_uninitialised(km_device* device, uint64_t address, uint64_t size) {
  const Buffer* const buffer = device->memory.find(address);
  if (!buffer || !buffer->holds(address, size)) return 0;
  return device->commons.initialised.count_uninitialised({*buffer, address - buffer->address, size});
}
