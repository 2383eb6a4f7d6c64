// Virtual memory: a program reserves addresses, makes physical memory, maps that there, and grants access.
// The errors are those of hip_vm.cpp in ROCm's clr.
//
// Neighbouring mappings with the same access are one allocation of the device's, so that an access may span
// them. Races between two mappings of the same memory are not seen.
#include <sys/mman.h>

#include <map>

#include "memory.h"
#include "streams.h"

namespace {

constexpr u64 kGranule = 4096;

// hipMemAllocationProp.
struct PhysicalProperties {
  int type, requestedHandleType;
  Location location;
  void* win32HandleMetaData;
  u32 allocFlags;
};

struct Unmap {
  u64 size;
  void operator()(u8* pages) const { munmap(pages, size); }
};
using Mapped = std::unique_ptr<u8[], Unmap>;

// Null if the host has no room.
Mapped map_anonymous(u64 size, int protection, int flags, void* place = nullptr) {
  void* const pages = mmap(place, size, protection, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return {pages == MAP_FAILED ? nullptr : static_cast<u8*>(pages), {size}};
}

// Whether each of so many bytes is initialised, as km_region has it.
Mapped bits_for(u64 size) { return map_anonymous(size / 8 + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE); }

struct Physical {
  PhysicalProperties properties;
  u64 size;
  Mapped pages, known;
  u64 handles = 1, mappings = 0;
};
Handles<Physical> physicals;

void drop_if_unused(Physical* physical) {
  if (physical->handles || physical->mappings) return;
  return_device_memory(physical->size);
  physicals.destroy(physical);
}

struct Mapping {
  Physical* physical;
  u64 size;
  i64 site;
  u32 access = AccessRight::kNone;
};

struct Reservation {
  u64 address, size;
  Mapped pages, known;
  std::map<u64, Mapping> mappings = {};  // by address
  std::vector<u64> allocations = {};

  u8* known_at(u64 place) const { return known.get() + (place - address) / 8; }

  // The device gives back what it knows to be initialised. A use of what `site` has unmapped is then
  // reported.
  void withdraw(i64 site = KM_NO_TAG) {
    for (const u64 start : std::exchange(allocations, {})) km_free(runtime.device, start, site);
  }

  Error hand_over() {
    for (auto next = mappings.begin(); next != mappings.end();) {
      const auto& [start, first] = *next;
      u64 end = start;
      for (; next != mappings.end() && next->first == end && next->second.access == first.access; ++next) {
        // What is written through one mapping would not count as initialised in another.
        if (next->second.physical->mappings > 1) memset(known_at(end), 255, next->second.size / 8);
        end += next->second.size;
      }
      if (!first.access) continue;
      km_region region = region_at(start, end - start, first.site,
                                   first.access == AccessRight::kRead ? KM_READ : KM_READ_WRITE);
      if (runtime.settings.limits.flags & KM_SANITIZE) region.known = reinterpret_cast<u64*>(known_at(start));
      if (km_map(runtime.device, &region)) return kOutOfMemory;
      allocations.push_back(start);
    }
    return kSuccess;
  }

  // The mappings that make up just these bytes. Empty if none do.
  std::vector<u64> covering(u64 start, u64 bytes) const {
    std::vector<u64> found;
    u64 end = start;
    for (auto next = mappings.find(start);
         next != mappings.end() && next->first == end && end - start < bytes; ++next) {
      found.push_back(end);
      end += next->second.size;
    }
    if (end - start != bytes) found.clear();
    return found;
  }

  Mapping* mapping_at(u64 place) {
    auto above = mappings.upper_bound(place);
    return above != mappings.begin() && place - (--above)->first < above->second.size ? &above->second
                                                                                      : nullptr;
  }
};
Lasting<std::map<u64, Reservation>> reservations;

Reservation* reservation_at(u64 address) {
  auto above = reservations->upper_bound(address);
  return above != reservations->begin() && address - (--above)->first < above->second.size ? &above->second
                                                                                           : nullptr;
}

Error on_reservation(const char* function, const void* address, auto body) {
  return call(function, [&] {
    Reservation* const reservation = reservation_at(u64(address));
    return reservation ? body(*reservation, u64(address)) : kInvalidValue;
  });
}

bool is_valid(const PhysicalProperties* properties) {
  constexpr int kPinned = 1, kUncached = 0x4000'0000;
  return properties && (properties->type == kPinned || properties->type == kUncached) &&
         properties->location.is_the_device();
}

}  // namespace

bool is_reserved(u64 address) { return reservation_at(address); }

HIP_API Error hipMemGetAllocationGranularity(u64* result, const PhysicalProperties* properties, u32 which) {
  return call(__func__,
              [&] { return is_valid(properties) && which <= 1 ? give(result, kGranule) : kInvalidValue; });
}

HIP_API Error hipMemAddressReserve(u64* result, u64 size, u64 alignment, void* wish, u64 flags) {
  return call(__func__, [&] {
    if (!result || flags) return kInvalidValue;
    if (!size || size % kGranule || alignment & (alignment - 1) || (size | alignment) >> 47)
      return kOutOfMemory;
    alignment = max(alignment, kGranule);
    Mapped pages = map_anonymous(size + alignment - kGranule, PROT_NONE, MAP_PRIVATE, wish),
           known = bits_for(size);
    if (!pages || !known) return kOutOfMemory;
    *result = round_up(u64(pages.get()), alignment);
    reservations->emplace(*result, Reservation{*result, size, std::move(pages), std::move(known)});
    return kSuccess;
  });
}

HIP_API Error hipMemAddressFree(void* address, u64 size) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 start) {
    if (start != reservation.address || !size || !reservation.mappings.empty()) return kInvalidValue;
    reservations->erase(start);
    return kSuccess;
  });
}

HIP_API Error hipMemCreate(Physical** result, u64 size, const PhysicalProperties* properties, u64 flags) {
  return call(__func__, [&] {
    if (!result || !size || size % kGranule || flags || !is_valid(properties)) return kInvalidValue;
    if (properties->requestedHandleType > 1) return kNotSupported;
    Mapped pages = map_anonymous(size, PROT_READ | PROT_WRITE, MAP_SHARED), known = bits_for(size);
    if (!pages || !known || !take_device_memory(size)) return kOutOfMemory;
    return give(result, physicals.add({*properties, size, std::move(pages), std::move(known)}));
  });
}

HIP_API Error hipMemRelease(Physical* handle) {
  return call(__func__, [&] {
    if (!physicals.has(handle) || !handle->handles) return kInvalidValue;
    --handle->handles;
    drop_if_unused(handle);
    return kSuccess;
  });
}

HIP_API Error hipMemRetainAllocationHandle(Physical** result, void* address) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 place) {
    Mapping* const mapping = reservation.mapping_at(place);
    if (!result || !mapping) return kInvalidValue;
    ++mapping->physical->handles;
    return give(result, mapping->physical);
  });
}

HIP_API Error hipMemGetAllocationPropertiesFromHandle(PhysicalProperties* result, Physical* handle) {
  return call(__func__,
              [&] { return physicals.has(handle) ? give(result, handle->properties) : kInvalidValue; });
}

HIP_API Error hipMemMap(void* address, u64 size, u64 offset, Physical* handle, u64 flags) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 start) {
    if (!physicals.has(handle) || !size || (start | size) % kGranule || offset || flags) return kInvalidValue;
    if (size > handle->size || size > reservation.address + reservation.size - start) return kInvalidValue;
    const auto above = reservation.mappings.lower_bound(start);
    if (reservation.mapping_at(start) || (above != reservation.mappings.end() && above->first < start + size))
      return kInvalidValue;
    // With an old size of 0, this maps the same pages once more.
    if (mremap(handle->pages.get(), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, address) == MAP_FAILED)
      return kOutOfMemory;
    memcpy(reservation.known_at(start), handle->known.get(), size / 8);
    reservation.mappings[start] = {handle, size, note_site(MemoryKind::Device)};
    if (++handle->mappings != 2) return kSuccess;
    for (auto& [_, other] : *reservations) {
      other.withdraw();
      if (const Error error = other.hand_over()) return error;
    }
    return kSuccess;
  });
}

HIP_API Error hipMemUnmap(void* address, u64 size) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 start) {
    wait_for_device();
    const std::vector<u64> places = reservation.covering(start, size);
    if (places.empty()) return kInvalidValue;
    reservation.withdraw(note_site());
    for (const u64 place : places) {
      const Mapping mapping = reservation.mappings.extract(place).mapped();
      memcpy(mapping.physical->known.get(), reservation.known_at(place), mapping.size / 8);
      --mapping.physical->mappings;
      drop_if_unused(mapping.physical);
    }
    map_anonymous(size, PROT_NONE, MAP_PRIVATE | MAP_FIXED, address).release();
    return reservation.hand_over();
  });
}

HIP_API Error hipMemSetAccess(void* address, u64 size, const AccessRight* rights, u64 count) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 start) {
    const std::vector<u64> places = reservation.covering(start, size);
    if (places.empty() || !rights || !count) return kInvalidValue;
    for (u64 i = 0; i < count; ++i)
      if (!rights[i].location.is_the_device() || rights[i].flags > AccessRight::kReadWrite)
        return kInvalidValue;
    reservation.withdraw();
    for (const u64 place : places) reservation.mappings[place].access = rights[count - 1].flags;
    return reservation.hand_over();
  });
}

HIP_API Error hipMemGetAccess(u64* result, const Location* location, void* address) {
  return on_reservation(__func__, address, [&](Reservation& reservation, u64 place) {
    const Mapping* const mapping = reservation.mapping_at(place);
    return mapping && location && location->is_the_device() ? give<u64>(result, mapping->access)
                                                            : kInvalidValue;
  });
}
