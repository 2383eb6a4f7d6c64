// Global memory: what is allocated, what was freed, and which bytes have been initialised.
#pragma once

#include "api/kernelmatrix.h"
#include "base/containers.h"

// The device's own addresses lie below those that a caller may choose.
constexpr u64 kFirstModule = 0x1000'0000'0000;
constexpr u64 kArgumentsAddress = 0x2000'0000'0000;
constexpr u64 kPacketAddress = 0x2100'0000'0000;
constexpr u64 kScratchBase = 0x3000'0000'0000;  // in gfx90a's scratch descriptor
constexpr u64 kFirstArena = 0x3400'0000'0000;

// One whose bytes are all alike.
inline km_region packed_region(u64 address, u64 size, u8* data, int64_t tag, u32 access, bool initialised) {
  return {address, size, data, tag, access, initialised, false, nullptr, nullptr, 0, 0, nullptr, false};
}

// Which bytes of an allocation are initialised.
struct Known {
  u64* bits = nullptr;
  u64 missing = 0;  // how many are not. The bits mean nothing while this is 0

  bool has(u64 at) const { return !missing || bit(bits[at / 64], at % 64); }
  u64 count_missing(u64 first, u64 count) const;
  void learn(u64 first, u64 count);
  // These need the allocation's size, and return false if the host has no memory.
  bool forget_all(u64 size);
  bool forget(u64 at, u64 size);
  bool copy_from(const u64* from, u64 size);
  void copy_to(u64* to, u64 size) const;
};

// Calls `visit(word, mask)` for each word of a bitmap that holds some of `count` bits from `first` on.
[[gnu::always_inline]] inline void each_word(u64 first, u64 count, auto visit) {
  for (u64 at = first, end = first + count; at < end; at = (at | 63) + 1)
    visit(at / 64, ones(end - at) << at % 64);
}

// An allocation, a workgroup's LDS, or a wave's scratch.
struct Buffer {
  u64 address = 0, size = 0;
  u8* data = nullptr;
  i64 tag = KM_NO_TAG;
  km_access access = KM_READ_WRITE;
  bool in_arena = false;
  bool is_operand = false;  // it is given for one launch, whose caller checks what it holds
  Known known = {};         // of an allocation
  u8* undefined = nullptr;  // of LDS and scratch, under the sanitizers: the undefined bits of each byte
  u32* lines = nullptr;     // during a launch: for each 64 bytes, where its list of accesses starts
  // As in km_region.
  const u64 *optional = nullptr, *in_views = nullptr;
  u64 views_begin = 0, views_end = 0;
  bool whole_words = false;
  u64* callers_known = nullptr;

  bool holds(u64 at, u64 bytes = 1) const { return at - address < size && bytes <= size - (at - address); }
  // How many of these bytes belong to no view.
  u64 count_outside_views(u64 at, u64 bytes) const;
  km_span span() const { return {address, size, tag, KM_NO_TAG}; }
};

class Memory {
 public:
  // The live allocation that holds the byte, or null.
  Buffer* find(u64 address) const;
  // The live allocation that starts here, even if it is empty.
  Buffer* starting_at(u64 address) const;
  // The allocation, live or freed, that the address is in or nearest to.
  km_span nearest(u64 address) const;
  bool is_in_arena(u64 address) const;
  bool is_free(u64 address, u64 size) const;
  const List<Buffer*>& outputs() const { return outputs_; }

  // These give null if the host has no memory.
  Buffer* map(const km_region&);
  Buffer* allocate(u64 size, i64 tag, km_access, u64 alignment = 4096);
  // The allocation is remembered for reports, unless `freed_by` is KM_NO_TAG.
  void free(Buffer*, i64 freed_by = KM_NO_TAG);
  void release();

 private:
  static constexpr u64 kRemembered = 1 << 16;

  struct Entry {
    u64 address;
    Buffer* buffer;
  };
  struct Arena {
    u8* pages;
    u64 size, used;
  };

  u64 count_up_to(u64 address) const;

  List<Entry> live_;  // by address
  List<Buffer*> outputs_;
  List<km_span> freed_;  // a ring of the latest
  u64 free_count_ = 0;
  List<Arena> arenas_;
};
