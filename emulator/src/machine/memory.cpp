#include "machine/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

u64 Known::count_missing(u64 first, u64 count) const {
  u64 found = 0;
  if (missing)
    each_word(first, count, [&](u64 word, u64 mask) { found += __builtin_popcountll(mask & ~bits[word]); });
  return found;
}

void Known::learn(u64 first, u64 count) {
  if (!missing) return;
  each_word(first, count, [&](u64 word, u64 mask) {
    missing -= __builtin_popcountll(mask & ~bits[word]);
    bits[word] |= mask;
  });
}

bool Known::forget_all(u64 size) {
  ::free(bits);
  bits = static_cast<u64*>(calloc(size / 64 + 2, sizeof *bits));
  missing = bits ? size : 0;
  return bits;
}

bool Known::forget(u64 at, u64 size) {
  if (!bits) {
    if (!forget_all(size)) return false;
    learn(0, size);
  }
  missing += bit(bits[at / 64], at % 64);
  bits[at / 64] &= ~(u64{1} << at % 64);
  return true;
}

bool Known::copy_from(const u64* from, u64 size) {
  if (!forget_all(size)) return false;
  memcpy(bits, from, divide_up(size, u64{8}));
  missing = count_missing(0, size);
  return true;
}

void Known::copy_to(u64* to, u64 size) const {
  if (bits) memcpy(to, bits, divide_up(size, u64{8}));
}

u64 Buffer::count_outside_views(u64 at, u64 bytes) const {
  const u64 first = max(at, views_begin), end = min(at + bytes, views_end);
  if (first >= end) return bytes;
  if (!in_views) return bytes - (end - first);
  each_word(first - views_begin, end - first,
            [&](u64 word, u64 mask) { bytes -= __builtin_popcountll(mask & in_views[word]); });
  return bytes;
}

// Reserving addresses costs nothing, unless a limit of the process counts them.
static u64 usual_arena_size() {
  rlimit addresses, data;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  return min(addresses.rlim_cur, data.rlim_cur) == RLIM_INFINITY ? u64{16} << 30 : u64{16} << 20;
}

// How many live allocations start at or below the address.
u64 Memory::count_up_to(u64 address) const {
  u64 low = 0, high = live_.size;
  while (low < high) {
    const u64 middle = (low + high) / 2;
    if (live_[middle].address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Buffer* Memory::find(u64 address) const {
  const u64 count = count_up_to(address);
  return count && live_[count - 1].buffer->holds(address) ? live_[count - 1].buffer : nullptr;
}

Buffer* Memory::starting_at(u64 address) const {
  const u64 count = count_up_to(address);
  return count && live_[count - 1].address == address ? live_[count - 1].buffer : nullptr;
}

// An empty allocation still takes its one address.
bool Memory::is_free(u64 address, u64 size) const {
  const u64 count = count_up_to(address + max<u64>(size, 1) - 1);
  return !count || live_[count - 1].address + max<u64>(live_[count - 1].buffer->size, 1) <= address;
}

bool Memory::is_in_arena(u64 address) const {
  for (const Arena& arena : arenas_)
    if (address - u64(arena.pages) < arena.size) return true;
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
  const u64 count = count_up_to(address);
  if (count) consider(live_[count - 1].buffer->span());
  if (count < live_.size) consider(live_[count].buffer->span());
  for (u64 age = 1; age <= freed_.size; ++age) consider(freed_[(free_count_ - age) % kRemembered]);
  return best;
}

Buffer* Memory::map(const km_region& region) {
  Buffer buffer = {region.address, region.size, region.data, region.tag, km_access(region.access)};
  buffer.optional = region.optional;
  buffer.in_views = region.in_views;
  buffer.views_begin = region.views_begin;
  buffer.views_end = region.views_end;
  buffer.whole_words = region.whole_words;
  buffer.callers_known = region.known;
  if (region.known ? !buffer.known.copy_from(region.known, region.size)
                   : !region.initialised && !buffer.known.forget_all(region.size))
    return nullptr;
  Buffer* const kept = create(buffer);
  live_.insert(count_up_to(region.address), {region.address, kept});
  if (region.access == KM_WRITE) outputs_.add(kept);
  return kept;
}

// Addresses are never used twice, so a stale pointer cannot reach newer memory. The gap after an allocation
// keeps an overrun out of the next one.
Buffer* Memory::allocate(u64 size, i64 tag, km_access access, u64 alignment) {
  constexpr u64 kLeastGap = 64 << 10, kLargest = u64{1} << 40;
  if (size > kLargest) return nullptr;
  const u64 room = round_up(size + max(size, kLeastGap), kLeastGap) + round_up(alignment, kLeastGap);
  if (!arenas_.size || arenas_.end()[-1].size - arenas_.end()[-1].used < room) {
    u64 wanted = kFirstArena;
    for (const Arena& arena : arenas_) wanted += arena.size;
    const u64 arena_size = max(room, usual_arena_size());
    u8* const pages = static_cast<u8*>(map_pages(arena_size, wanted));
    if (!pages) return nullptr;
    arenas_.add({pages, arena_size, 0});
  }
  Arena& arena = arenas_.end()[-1];
  const u64 address = round_up(u64(arena.pages + arena.used), alignment);
  arena.used += room;
  if (!is_free(address, size)) return nullptr;
  Buffer* const buffer =
      map(packed_region(address, size, reinterpret_cast<u8*>(address), tag, access, access == KM_SHARED));
  if (buffer) buffer->in_arena = true;
  return buffer;
}

void Memory::free(Buffer* buffer, i64 freed_by) {
  live_.remove(count_up_to(buffer->address) - 1);
  if (buffer->access == KM_WRITE) outputs_.keep_if([&](Buffer* other) { return other != buffer; });
  if (freed_by != KM_NO_TAG) {
    if (freed_.size < kRemembered) freed_.extend(1);
    freed_[free_count_++ % kRemembered] = {buffer->address, buffer->size, buffer->tag, freed_by};
  }
  if (buffer->in_arena) madvise(buffer->data, buffer->size, MADV_DONTNEED);
  if (buffer->callers_known) buffer->known.copy_to(buffer->callers_known, buffer->size);
  ::free(buffer->known.bits);
  ::free(buffer);
}

void Memory::release() {
  while (live_.size) free(live_.end()[-1].buffer);
  for (const Arena& arena : arenas_) unmap_pages(arena.pages, arena.size);
  live_.release();
  outputs_.release();
  freed_.release();
  arenas_.release();
}
