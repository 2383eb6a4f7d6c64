// The shadow of global memory. Each line of 64 bytes has a list of the accesses that a later one could still
// race with. The first of the list lies in a table, so most lines need no other.
#pragma once

#include <utility>

#include "observe/signals.h"

constexpr u64 kLine = 64;

// How memory was accessed.
struct Manner {
  u8 touch_bits : 2, scope_bits : 2;
  u8 swaps : 4;  // an update that may take a lock

  static Manner of(Touch touch, Scope scope, bool swaps) { return {u8(touch), u8(scope), swaps}; }
  Touch touch() const { return Touch(touch_bits); }
  Scope scope() const { return Scope(scope_bits); }
  // Such an access stands for all that happened before it. Any others may stay side by side.
  bool overwrites() const { return touch() == Touch::Write && scope() == Scope::None; }
  bool operator==(Manner other) const { return bits_of(*this) == bits_of(other); }
};

struct Record {
  // In place of a workgroup: the record stands for many accesses of one manner. However many waves share a
  // line, its list thus stays short, and lines with the same sharers have the same chain of them.
  static constexpr u32 kCrowd = ~0u;

  u64 bytes;  // of the line. Only the first of a list may have none, and then it is alone
  Record* next;
  union {
    Stamp stamp;
    Record* members;  // of a crowd, the latest first. They never change
  };
  u32 workgroup;
  u16 share;  // see GlobalRaces::share_of
  Manner manner;
  bool agreed;  // a write of what an unordered one wrote too

  bool is_crowd() const { return workgroup == kCrowd; }
  Epoch epoch() const { return {stamp.time(), workgroup, stamp.wave()}; }
};
static_assert(sizeof(Record) == 32);

class GlobalShadow {
 public:
  // The first records of a buffer's lines, in chunks that are made when first touched.
  static constexpr u64 kChunk = 64;
  using Table = Record**;

  explicit GlobalShadow(const HappensBefore& order) : order_(order) {}

  void reset(const Buffer& buffer) { tables_.reset(buffer); }
  void clean_up();

  Table table_of(const Buffer& buffer) {
    Zeros<Record*>& table = tables_[buffer];
    if (!table.data()) [[unlikely]]
      table = Zeros<Record*>(buffer.size / (kLine * kChunk) + 1);
    return table.data();
  }

  Record& first_of(Table table, u64 line) {
    Record*& chunk = table[line / kChunk];
    if (!chunk) [[unlikely]]
      add_chunk(chunk);
    return chunk[line % kChunk];
  }

  bool is_cut_off(const Record& record) const {
    return !record.is_crowd() && order_.is_cut_off(record.workgroup);
  }

  // It lasts until the launch ends, and starts unset.
  template <class T>
  T* allocate(u64 count = 1) {
    const u64 bytes = count * sizeof(T);
    room_ = round_up(room_, alignof(T));
    if (room_ + bytes > room_end_) [[unlikely]]
      take_slab();
    return reinterpret_cast<T*>(std::exchange(room_, room_ + bytes));
  }

  // To a list that has only plain reads.
  void add_read(Record& first, const Record& read, u64 bytes);
  Record& add_after(Record& first, const Record&);
  // Unlinks the records that have no bytes left.
  void drop_empty(Record& first);
  // Shortens a list, except for the records of the `running` workgroup.
  void compact(Record& first, u32 running);
  // The crowds have reached their limit, and take no more members.
  bool is_full() const { return member_count_ >= kMaxMembers; }

 private:
  static constexpr u64 kSlabBytes = 8 << 20, kKeptSlabs = 4, kMaxMembers = 1 << 24, kRecent = 1 << 12;

  void take_slab();
  void add_chunk(Record*& chunk);
  Record* chain(Record member, Record* earlier);
  void gather(Record& crowd, const Record& other);

  const HappensBefore& order_;
  PerBuffer<Zeros<Record*>> tables_;
  std::vector<Record**> chunks_;  // the entries of those that this launch has filled
  std::vector<Pages> slabs_;
  u64 slabs_used_ = 0;
  uintptr_t room_ = 0, room_end_ = 0;  // what is left of the last of those
  Record* unused_ = nullptr;
  u64 member_count_ = 0;
  std::vector<Record*> recent_members_;  // by a hash
  std::vector<u64> recent_polls_;        // hashes of the atomic loads that have joined a crowd
};
