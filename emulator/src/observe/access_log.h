// What one piece of work did to one buffer. An access costs a few comparisons, and a regular kernel takes a
// few entries in all. Only whoever reads the log pays for each line.
#pragma once

#include <utility>

#include "machine/transfer.h"
#include "observe/happens_before.h"

enum class Use : u8 {
  Read,
  Write,
  Flag,      // a plain write so small that it may be meant for a poll
  Poll,      // an atomic or volatile load
  Signal,    // such a store
  Update,    // an atomic that returns nothing
  Exchange,  // one that returns the old value
};
constexpr int kUses = 7;

constexpr bool writes(Use use) { return use != Use::Read && use != Use::Poll; }

class AccessLog {
 public:
  // The offsets of an access's lanes from its first byte. An instruction mostly has the same each time.
  struct Pattern {
    u32 offsets[kLanes];
    u64 lanes;
    int bytes;
  };
  // One instruction of a wave, `count` times, each `stride` bytes beyond the last. The same wave of the next
  // workgroup mostly does the same, `step` bytes further on, so one entry stands for `groups` of them.
  struct Entry {
    u64 begin;
    const Entry* earlier;
    const Pattern* pattern;  // null if it is dense
    Stamp stamp;
    u32 workgroup, size;
    i32 stride, step;
    u32 count, groups;
    i32 offset;  // of the instruction; -1 for a copy or a fill
    Use use;
    bool is_for_host;  // a write that the host may be waiting for
  };
  // What some instruction of some wave last added.
  struct Cursor {
    const AccessLog* log = nullptr;
    Entry *last = nullptr, *before = nullptr;
    const Pattern* pattern = nullptr;
  };

  // Returns the bytes that the log has grown by.
  u64 add(const Access&, Stamp, Use, bool is_for_host, Cursor&);
  void add(u64 begin, u64 size, Use);

  const Entry* latest() const { return latest_; }
  u64 begin() const { return begin_; }
  u64 end() const { return end_; }
  u32 uses() const { return uses_; }  // a bit for each
  u64 bytes() const { return bytes_; }

  // Calls `visit(workgroup, line, its bytes)` for each line of 64 bytes, each time that it was accessed.
  static void each_line(const Entry&, auto visit);

 private:
  static bool fold(const Entry& last, Entry& before);
  const Pattern* pattern_of(const Footprint&, const Pattern* recent);
  void cover(u64 begin, u64 end, Use);
  Entry& add_entry();
  void* allocate(u64 bytes);

  const Entry* latest_ = nullptr;
  u64 begin_ = ~u64{0}, end_ = 0, bytes_ = 0, room_ = 0;
  u32 uses_ = 0;
  std::vector<std::unique_ptr<u8[]>> chunks_;
};

void AccessLog::each_line(const Entry& entry, auto visit) {
  for (u32 group = 0; group < entry.groups; ++group) {
    u64 line = 0, in_line = 0;
    const auto add = [&](u64 next_line, u64 bytes) {
      if (next_line != line && in_line) visit(entry.workgroup + group, line, std::exchange(in_line, 0));
      in_line |= bytes;
      line = next_line;
    };
    for (u32 i = 0; i < entry.count; ++i) {
      const u64 begin = entry.begin + i64{entry.step} * group + i64{entry.stride} * i;
      for (int lane : Each{entry.pattern ? entry.pattern->lanes : 1})
        entry.pattern ? each_word(begin + entry.pattern->offsets[lane], entry.pattern->bytes, add)
                      : each_word(begin, entry.size, add);
    }
    add(~u64{0}, 0);
  }
}
