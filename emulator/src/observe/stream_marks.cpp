#include "observe/stream_marks.h"

void StreamMarks::add(const AccessLog& log, Moment moment, std::vector<u64> clock, const u64* host_clock) {
  const u32 own_clock = clock.empty() ? 0 : clocks_.size();
  if (own_clock) clocks_.push_back(std::move(clock));
  const u64 first = actors_.size();
  for (const AccessLog::Entry* entry = log.latest(); entry; entry = entry->earlier) {
    u32 actor = first;
    while (actor < actors_.size() &&
           (actors_[actor].offset != entry->offset || actors_[actor].use != entry->use ||
            actors_[actor].is_for_host != entry->is_for_host))
      ++actor;
    if (actor == actors_.size())
      actors_.push_back({moment, entry->offset, entry->use, entry->is_for_host, own_clock});
    AccessLog::each_line(*entry, [&](u32, u64 line, u64 bytes) { mark(line, bytes, actor, host_clock); });
  }
}

// Whatever races with an access races with a later one of the same timeline and use, so that takes its place.
[[gnu::noinline]] void StreamMarks::mark(u64 line, u64 bytes, u32 actor, const u64* host_clock) {
  const Actor& now = actors_[actor];
  for (u32* link = &firsts_[line]; *link;) {
    Mark& mark = marks_[*link];
    const Actor& earlier = actors_[mark.actor];
    if (mark.actor == actor) bytes |= mark.bytes;
    if (earlier.moment.timeline == now.moment.timeline && earlier.use == now.use &&
        earlier.is_for_host == now.is_for_host)
      mark.bytes &= ~bytes;
    if (mark.bytes && !earlier.moment.precedes(host_clock))
      link = &mark.next;
    else
      first_free_ = std::exchange(*link, std::exchange(mark.next, first_free_));
  }
  if (!first_free_) {
    first_free_ = marks_.size();
    marks_.push_back({});
  }
  const u32 added = std::exchange(first_free_, marks_[first_free_].next);
  marks_[added] = {bytes, actor, std::exchange(firsts_[line], added)};
}
