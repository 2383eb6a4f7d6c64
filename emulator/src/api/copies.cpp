// The C interface to memory: allocations, and copies that are checked like a kernel's accesses.
#include "machine/device.h"

namespace {

// Null, with a report, unless all the bytes lie in one live allocation.
Buffer* checked(Device& device, u64 address, u64 size, const char* what) {
  Buffer* const buffer = device.memory.find(address);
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

// Checks a destination, and has `fill` write it.
km_status write_with(Device& device, u64 to, u64 size, auto fill) {
  device.reports.size = 0;
  if (!size) return KM_OK;
  Buffer* const buffer = checked(device, to, size, "destination");
  if (!buffer) return KM_STOPPED;
  fill(buffer->data + (to - buffer->address));
  buffer->known.learn(to - buffer->address, size);
  return KM_OK;
}

}  // namespace

uint64_t km_allocate(km_device* device, uint64_t size, int64_t tag) {
  const Buffer* const buffer = device->memory.allocate(size, tag, KM_READ_WRITE);
  return buffer ? buffer->address : 0;
}

uint64_t km_allocate_shared(km_device* device, uint64_t size, int64_t tag) {
  const Buffer* const buffer = device->memory.allocate(size, tag, KM_SHARED);
  return buffer ? buffer->address : 0;
}

km_status km_map(km_device* device, const km_region* region) {
  device->reports.size = 0;
  if (!device->memory.is_free(region->address, region->size))
    report_call(*device, "bad-launch", region->address, "a buffer overlaps other memory");
  else if (!device->memory.map(*region))
    report_call(*device, "host-memory", KM_NO_ADDRESS, "the host has no memory for this buffer%s",
                host_limit().text);
  return device->reports.size ? KM_BAD_VALUE : KM_OK;
}

km_status km_free(km_device* device, uint64_t address, int64_t tag) {
  device->reports.size = 0;
  Buffer* const buffer = device->memory.starting_at(address);
  if (buffer && buffer->tag >= 0) {
    device->memory.free(buffer, tag);
    return KM_OK;
  }
  const km_span near = device->memory.nearest(address);
  report_call(*device, "bad-free", address,
              near.address == address && near.freed_by != KM_NO_TAG ? "this memory is already free"
                                                                    : "no allocation starts at this address");
  return KM_STOPPED;
}

bool km_find(const km_device* device, uint64_t address, km_span* span) {
  const Buffer* const buffer = device->memory.find(address);
  if (buffer) *span = buffer->span();
  return buffer;
}

bool km_owns(const km_device* device, uint64_t address) {
  return device->memory.is_in_arena(address) ||
         address - kFirstModule < device->modules.size * kModuleSpacing;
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

km_status km_read(km_device* device, void* to, uint64_t from, uint64_t size) {
  device->reports.size = 0;
  if (!size) return KM_OK;
  const Buffer* const buffer = checked(*device, from, size, "source");
  if (buffer) memmove(to, buffer->data + (from - buffer->address), size);
  return buffer ? KM_OK : KM_STOPPED;
}

km_status km_copy(km_device* device, uint64_t to, uint64_t from, uint64_t size) {
  device->reports.size = 0;
  if (!size) return KM_OK;
  const Buffer* const source = checked(*device, from, size, "source");
  Buffer* const destination = source ? checked(*device, to, size, "destination") : nullptr;
  if (!destination) return KM_STOPPED;
  from -= source->address;
  to -= destination->address;
  memmove(destination->data + to, source->data + from, size);
  if (destination->access == KM_SHARED || !source->known.count_missing(from, size)) {
    destination->known.learn(to, size);
    return KM_OK;
  }
  // In the order that is safe if the two overlap.
  for (u64 step = 0; step < size; ++step) {
    const u64 i = to <= from ? step : size - 1 - step;
    if (source->known.has(from + i)) {
      destination->known.learn(to + i, 1);
    } else if (!destination->known.forget(to + i, destination->size)) {
      report_call(*device, "host-memory", KM_NO_ADDRESS, "the host has no memory for this copy");
      return KM_STOPPED;
    }
  }
  return KM_OK;
}

uint64_t km_count_uninitialised(const km_device* device, uint64_t address, uint64_t size) {
  const Buffer* const buffer = device->memory.find(address);
  return buffer && buffer->holds(address, size) ? buffer->known.count_missing(address - buffer->address, size)
                                                : 0;
}
