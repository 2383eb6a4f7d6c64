#include "observe/access_log.h"

[[gnu::noinline]] void* AccessLog::allocate(u64 bytes) {
  constexpr u64 kLargestChunk = 4 * kHugePage;
  if (room_ < bytes) {
    room_ = min(max(3 * bytes_, 2 * bytes), kLargestChunk);
    chunks_.push_back(std::make_unique_for_overwrite<u8[]>(room_));
    prefer_huge_pages(chunks_.back().get(), room_);
    bytes_ += room_;
  }
  return &chunks_.back()[room_ -= bytes];
}

AccessLog::Entry& AccessLog::add_entry() {
  Entry& entry = *static_cast<Entry*>(allocate(sizeof(Entry)));
  entry.earlier = std::exchange(latest_, &entry);
  return entry;
}

void AccessLog::cover(u64 begin, u64 end, Use use) {
  begin_ = min(begin_, begin);
  end_ = max(end_, end);
  uses_ |= 1 << int(use);
}

const AccessLog::Pattern* AccessLog::pattern_of(const Footprint& footprint, const Pattern* recent) {
  if (recent && recent->bytes == footprint.bytes && recent->lanes == footprint.lanes) {
    HalfRow differences = 0;
    each_half(footprint.width, [&](int first) {
      differences |=
          (half_of(footprint.offsets, first) - footprint.least) ^ peek<HalfRow>(recent->offsets + first);
    });
    if (!__builtin_reduce_or(differences)) return recent;
  }
  Pattern& pattern = *static_cast<Pattern*>(allocate(sizeof(Pattern)));
  each_half(footprint.width, [&](int first) {
    poke<HalfRow>(pattern.offsets + first, half_of(footprint.offsets, first) - footprint.least);
  });
  pattern.bytes = footprint.bytes;
  pattern.lanes = footprint.lanes;
  return &pattern;
}

// Returns whether `before` now stands for `last` too.
bool AccessLog::fold(const Entry& last, Entry& before) {
  if (before.groups == 1) before.step = last.begin - before.begin;
  const bool follows = last.workgroup == before.workgroup + before.groups &&
                       last.begin == before.begin + i64{before.step} * before.groups &&
                       last.stamp.word == before.stamp.word && last.pattern == before.pattern &&
                       last.size == before.size && last.stride == before.stride &&
                       last.count == before.count && last.use == before.use;
  before.groups += follows;
  return follows;
}

[[gnu::always_inline]] u64 AccessLog::add(const Access& access, Stamp stamp, Use use, bool is_for_host,
                                          Cursor& cursor) {
  const u64 had = bytes_;
  if (cursor.log != this) cursor = {this};
  cover(access.begin, access.end, use);
  const Pattern* const pattern =
      access.footprint.dense ? nullptr : cursor.pattern = pattern_of(access.footprint, cursor.pattern);
  const u32 workgroup = access.wave.workgroup->number, size = access.end - access.begin;
  if (Entry* const last = cursor.last; last && last->stamp.word == stamp.word && last->use == use &&
                                       last->workgroup == workgroup && last->pattern == pattern &&
                                       last->size == size) {
    if (last->count == 1) last->stride = access.begin - last->begin;
    if (access.begin == last->begin + i64{last->stride} * last->count && last->count < ~0u) {
      last->count += last->stride != 0;
      return 0;
    }
  }
  if (!cursor.before || !fold(*cursor.last, *cursor.before))
    cursor.before = std::exchange(cursor.last, &add_entry());
  *cursor.last = {access.begin,
                  cursor.last->earlier,
                  pattern,
                  stamp,
                  workgroup,
                  size,
                  0,
                  0,
                  1,
                  1,
                  i32(access.inst.offset),
                  use,
                  is_for_host};
  return bytes_ - had;
}

void AccessLog::add(u64 begin, u64 size, Use use) {
  constexpr u64 kMost = 1 << 30;
  cover(begin, begin + size, use);
  for (u64 done = 0; done < size; done += kMost) {
    Entry& entry = add_entry();
    entry = {begin + done, entry.earlier, nullptr,           {}, 0, u32(min(size - done, kMost)), 0, 0, 1, 1,
             -1,           use,           use == Use::Signal};
  }
}
