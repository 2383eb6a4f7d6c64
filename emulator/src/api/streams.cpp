// The C interface to the check between streams.
#include "api/device.h"

void km_set_work(km_device* device, const km_work* work) { device->commons.streams.work = work; }

// Gives `body` as much of these bytes as lies in the allocation of the first.
static km_status with_stretch(km_device& device, u64 address, u64 size, auto body) {
  return with_reports(device, [&] {
    if (const Buffer* const buffer = device.memory.find(address); buffer && device.commons.streams.work)
      body(Stretch{*buffer, address - buffer->address, min(size, buffer->address + buffer->size - address)});
    return KM_OK;
  });
}

km_status km_note_lifetime(km_device* device, uint64_t address, bool ends) {
  StreamRaces& streams = device->commons.streams;
  return with_stretch(*device, address, 1, [&](Stretch first) {
    ends ? streams.end_life(first.buffer) : streams.begin_life(first.buffer);
  });
}

bool km_check_host(km_device* device, uint64_t address, uint64_t size, bool writes) {
  bool raced = false;
  with_stretch(*device, address, size,
               [&](Stretch touched) { raced = device->commons.streams.check_host(touched, writes); });
  return raced;
}

uint64_t km_free_for_host(km_device* device, uint64_t address, uint64_t size, bool writes) {
  with_stretch(*device, address, size, [&](Stretch asked) {
    if (const u64 count = device->commons.streams.count_free_for_host(asked, writes); count < asked.size)
      size = count;
  });
  return size;
}
