#include "machine/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

// Reserving addresses costs nothing, unless a limit of the process counts them.
static u64 usual_arena_size() {
  rlimit addresses, data;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  return min(addresses.rlim_cur, data.rlim_cur) == RLIM_INFINITY ? u64{16} << 30 : u64{16} << 20;
}

const Buffer* Memory::at_or_below(u64 address) const {
  const auto above = live_.upper_bound(address);
  return above == live_.begin() ? nullptr : &std::prev(above)->second;
}

const Buffer* Memory::find(u64 address) const {
  const Buffer* const buffer = at_or_below(address);
  return buffer && buffer->holds(address) ? buffer : nullptr;
}

const Buffer* Memory::starting_at(u64 address) const {
  const Buffer* const buffer = at_or_below(address);
  return buffer && buffer->address == address ? buffer : nullptr;
}

// An empty allocation still takes its one address.
bool Memory::is_free(u64 address, u64 size) const {
  const Buffer* const last = at_or_below(address + max<u64>(size, 1) - 1);
  return !last || last->address + max<u64>(last->size, 1) <= address;
}

bool Memory::is_in_arena(u64 address) const {
  for (const Arena& arena : arenas_)
    if (address - u64(arena.pages.get()) < arena.size) return true;
  return false;
}

km_span Memory::nearest(u64 address) const {
  km_span best = {0, 0, KM_NO_TAG, KM_NO_TAG};
  u64 least = u64{1} << 32;
  const auto consider = [&](const km_span& span) {
    const u64 end = span.address + span.size;
    const u64 distance = address < span.address ? span.address - address
                         : address < end        ? 0
                                                : address - end + 1;
    if (distance >= least) return;
    least = distance;
    best = span;
  };
  if (const Buffer* below = at_or_below(address)) consider(below->span());
  if (const auto above = live_.upper_bound(address); above != live_.end()) consider(above->second.span());
  for (const km_span& span : freed_) consider(span);
  return best;
}

const Buffer& Memory::map(const km_region& region, bool in_arena) {
  const Buffer made = {region.address,
                       region.size,
                       region.data,
                       region.tag,
                       km_access(region.access),
                       free_slots_.empty() ? u32(live_.size()) : free_slots_.back(),
                       region.access == KM_READ && region.initialised && !region.known,
                       in_arena};
  const Buffer& buffer = live_[region.address] = made;
  try {
    notify(observers_, &Observer::allocated, buffer, region);
  } catch (const std::bad_alloc&) {
    live_.erase(region.address);
    throw;
  }
  if (!free_slots_.empty()) free_slots_.pop_back();
  return buffer;
}

// Addresses are never used twice, so a stale pointer cannot reach newer memory. The gap after an allocation
// keeps an overrun out of the next one.
u64 Memory::reserve(u64 size, u64 alignment) {
  constexpr u64 kLeastGap = 64 << 10;
  const u64 room = round_up(size + max(size, kLeastGap), kLeastGap) + round_up(alignment, kLeastGap);
  if (arenas_.empty() || arenas_.back().size - arenas_.back().used < room) {
    u64 wanted = kFirstArena;
    for (const Arena& arena : arenas_) wanted += arena.size;
    const u64 arena_size = max(room, usual_arena_size());
    arenas_.push_back({map_pages(arena_size, wanted), arena_size, 0});
  }
  Arena& arena = arenas_.back();
  arena.used += room;
  return round_up(u64(arena.pages.get()) + arena.used - room, alignment);
}

const Buffer* Memory::allocate(u64 size, i64 tag, km_access access, bool initialised, u64 alignment) try {
  constexpr u64 kLargest = u64{1} << 40;
  if (size > kLargest) return nullptr;
  const u64 address = reserve(size, alignment);
  if (!is_free(address, size)) return nullptr;
  return &map(plain_region(address, size, reinterpret_cast<u8*>(address), tag, access, initialised), true);
} catch (const std::bad_alloc&) {
  return nullptr;
}

void Memory::free(const Buffer& buffer, i64 freed_by) {
  notify(observers_, &Observer::freed, buffer);
  if (freed_by != KM_NO_TAG) {
    if (freed_.size() == kRemembered) freed_.pop_back();
    freed_.push_front({buffer.address, buffer.size, buffer.tag, freed_by});
  }
  if (buffer.in_arena) madvise(buffer.data, buffer.size, MADV_DONTNEED);
  free_slots_.push_back(buffer.slot);
  live_.erase(u64{buffer.address});
}
