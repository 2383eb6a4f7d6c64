// Global memory: what is allocated, and what was freed.
#pragma once

#include <deque>
#include <map>

#include "base/pages.h"
#include "machine/observer.h"

// The device's own addresses lie below those that a caller may choose.
constexpr u64 kFirstModule = 0x1000'0000'0000;
constexpr u64 kArgumentsAddress = 0x2000'0000'0000;
constexpr u64 kPacketAddress = 0x2100'0000'0000;
constexpr u64 kQueueSpacing = 1 << 24;  // between the arguments of launches that are under way together
constexpr u64 kScratchBase = 0x3000'0000'0000;  // in gfx90a's scratch descriptor
constexpr u64 kFirstArena = 0x3400'0000'0000;

// One whose bytes are all alike, and whose contents no caller will check.
inline km_region plain_region(u64 address, u64 size, u8* data, int64_t tag, u32 access, bool initialised) {
  return {address, size, data, tag, access, initialised, true, nullptr, nullptr, 0, 0, nullptr};
}

// An allocation, a workgroup's LDS, or a wave's scratch.
struct Buffer {
  u64 address = 0, size = 0;
  u8* data = nullptr;
  i64 tag = KM_NO_TAG;
  km_access access = KM_READ_WRITE;
  u32 slot = 0;  // no other live allocation has the same
  // It is initialised and only to be read, so no observer has anything to say of it.
  mutable bool is_constant = false;
  bool in_arena = false;

  bool holds(u64 at, u64 bytes = 1) const { return at - address < size && bytes <= size - (at - address); }
  km_span span() const { return {address, size, tag, KM_NO_TAG}; }
};

class Memory {
 public:
  explicit Memory(const ObserverList& observers) : observers_(observers) {}

  // The live allocation that holds the byte, or null.
  const Buffer* find(u64 address) const;
  // The live allocation that starts here, even if it is empty.
  const Buffer* starting_at(u64 address) const;
  // The allocation, live or freed, that the address is in or nearest to.
  km_span nearest(u64 address) const;
  bool is_in_arena(u64 address) const;
  bool is_free(u64 address, u64 size) const;
  const std::map<u64, Buffer>& live() const { return live_; }

  // It throws std::bad_alloc if the host has no memory.
  const Buffer& map(const km_region&, bool in_arena = false);
  // Null if the host has no memory.
  const Buffer* allocate(u64 size, i64 tag, km_access, bool initialised, u64 alignment = 4096);
  // The allocation is remembered for reports, unless `freed_by` is KM_NO_TAG.
  void free(const Buffer&, i64 freed_by = KM_NO_TAG);

 private:
  static constexpr u64 kRemembered = 1 << 16;

  struct Arena {
    Pages pages;
    u64 size, used;
  };

  const Buffer* at_or_below(u64 address) const;
  u64 reserve(u64 size, u64 alignment);

  const ObserverList& observers_;
  std::map<u64, Buffer> live_;  // by address
  std::vector<u32> free_slots_;
  std::deque<km_span> freed_;  // the latest first
  std::vector<Arena> arenas_;
};
