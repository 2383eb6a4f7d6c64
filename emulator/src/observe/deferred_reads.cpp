#include "observe/deferred_reads.h"

void DeferredReads::start_launch() {
  ++launch_;
  bytes_ = 0;
}

const DeferredReads::Pattern* DeferredReads::pattern_of(const Footprint& footprint, const Pattern*& recent) {
  if (recent && recent->bytes == footprint.bytes && recent->lanes == footprint.lanes) {
    HalfRow differences = 0;
    each_half(footprint.width, [&](int first) {
      differences |= (half_of(footprint.offsets, first) - footprint.least) ^ half_of(recent->offsets, first);
    });
    if (!__builtin_reduce_or(differences)) return recent;
  }
  Pattern& pattern = *shadow_.allocate<Pattern>();
  each_half(footprint.width, [&](int first) {
    half_of(pattern.offsets, first) = half_of(footprint.offsets, first) - footprint.least;
  });
  pattern.bytes = footprint.bytes;
  pattern.lanes = footprint.lanes;
  bytes_ += sizeof pattern;
  return recent = &pattern;
}

// Returns whether `before` now stands for `last` too.
bool DeferredReads::fold(const Read& last, Read& before) {
  if (before.groups == 1) before.step = last.begin - before.begin;
  const bool follows = last.workgroup == before.workgroup + before.groups &&
                       last.begin == before.begin + i64{before.step} * before.groups &&
                       last.stamp.word == before.stamp.word && last.pattern == before.pattern &&
                       last.size == before.size && last.stride == before.stride && last.count == before.count;
  before.groups += follows;
  return follows;
}

[[gnu::always_inline]] bool DeferredReads::defer(const Access& access, Stamp stamp) {
  Log& log = log_of(access.buffer);
  if (log.is_settled || bytes_ > kMostBytes) return false;
  Recent& recent = recent_[(access.inst.number + 61 * access.wave.index) % recent_.size()];
  if (recent.launch != launch_) recent = {launch_, nullptr, nullptr, nullptr, nullptr};
  const Pattern* const pattern =
      access.footprint.dense ? nullptr : pattern_of(access.footprint, recent.pattern);
  const u32 workgroup = access.wave.workgroup->number, size = access.end - access.begin;
  if (Read* const last = recent.read; recent.buffer == &access.buffer && last->stamp.word == stamp.word &&
                                      last->workgroup == workgroup && last->pattern == pattern &&
                                      last->size == size) {
    if (last->count == 1) last->stride = access.begin - last->begin;
    if (access.begin == last->begin + i64{last->stride} * last->count && last->count < ~0u) {
      last->count += last->stride != 0;
      return true;
    }
  }
  const bool same_buffer = std::exchange(recent.buffer, &access.buffer) == &access.buffer;
  if (!same_buffer || !recent.before || !fold(*recent.read, *recent.before)) {
    recent.before = same_buffer ? recent.read : nullptr;
    recent.read = shadow_.allocate<Read>();
    recent.read->earlier = std::exchange(log.latest, recent.read);
    bytes_ += sizeof(Read);
  }
  *recent.read = {access.begin, recent.read->earlier, pattern, stamp, workgroup, size, 0, 0, 1, 1};
  return true;
}

void DeferredReads::add_to_shadow(const Buffer& buffer, const Read& read, u32 workgroup, u64 begin) {
  const GlobalShadow::Table table = shadow_.table_of(buffer);
  const Record record = {
      0, nullptr, {read.stamp}, workgroup, 0, Manner::of(Touch::Read, Scope::None, false), false};
  u64 line = 0, in_line = 0;
  const auto finish_line = [&] {
    if (in_line) shadow_.add_read(shadow_.first_of(table, line), record, in_line);
  };
  const auto add = [&](u64 next_line, u64 bytes) {
    if (next_line != line) finish_line();
    in_line = next_line == line ? in_line | bytes : bytes;
    line = next_line;
  };
  if (!read.pattern) each_word(begin, read.size, add);
  for (int lane : Each{read.pattern ? read.pattern->lanes : 0})
    each_word(begin + lanes_of(read.pattern->offsets)[lane], read.pattern->bytes, add);
  finish_line();
}

[[gnu::noinline]] void DeferredReads::replay(const Buffer& buffer, Log& log) {
  log.is_settled = true;
  for (const Read* read = log.latest; read; read = read->earlier)
    for (u32 group = 0; group < read->groups; ++group) {
      const u64 begin = read->begin + i64{read->step} * group;
      for (u32 i = 0; i < read->count; ++i)
        add_to_shadow(buffer, *read, read->workgroup + group, begin + i64{read->stride} * i);
    }
}
