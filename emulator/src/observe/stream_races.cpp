#include "observe/stream_races.h"

namespace {

constexpr u32 set_of(auto... uses) { return ((1 << int(uses)) | ...); }

constexpr u32 kAllUses = ones(kUses), kWrites = kAllUses & ~set_of(Use::Read, Use::Poll);
constexpr u32 kAtomics = set_of(Use::Poll, Use::Signal, Use::Update, Use::Exchange);
constexpr u32 kListeners = set_of(Use::Poll, Use::Exchange), kSenders = kWrites & ~set_of(Use::Write);

u32 uses_racing_with(Use use) {
  const u32 conflicting = writes(use) ? kAllUses : kWrites;
  if (use == Use::Flag) return conflicting & ~set_of(Use::Poll);
  if (use == Use::Poll) return set_of(Use::Write);
  return set_of(use) & kAtomics ? conflicting & ~kAtomics : conflicting;
}

bool is_sender_for(Use earlier, Use now) {
  return set_of(now) & kListeners && set_of(earlier) & kSenders & ~uses_racing_with(now);
}

// The host's accesses are all alike, so any may be atomic.
u32 uses_meeting_host(bool writes) { return writes ? kAllUses & ~set_of(Use::Poll) : kWrites; }

const char* verb(Use use, bool is_past) {
  if (use == Use::Update || use == Use::Exchange) return is_past ? "updated" : "updates";
  return writes(use) ? (is_past ? "wrote" : "writes") : is_past ? "read" : "reads";
}

u64 end_of(const AccessLog::Entry& entry) {
  return entry.begin + max<i64>(i64{entry.stride} * (entry.count - 1), 0) +
         max<i64>(i64{entry.step} * (entry.groups - 1), 0) + entry.size;
}

u64 begin_of(const AccessLog::Entry& entry) {
  return entry.begin + min<i64>(i64{entry.stride} * (entry.count - 1), 0) +
         min<i64>(i64{entry.step} * (entry.groups - 1), 0);
}

Actor actor_of(const AccessLog::Entry& entry, Moment moment) {
  return {moment, entry.offset, entry.use, entry.is_for_host, 0};
}

}  // namespace

void StreamRaces::will_touch(const Buffer& buffer) const {
  if (is_checked(buffer) && buffer.access == KM_SHARED) work->will_touch(buffer.address);
}

void StreamRaces::freed(const Buffer& buffer) {
  for (Party& party : states_[buffer].parties)
    while (!party.pending.empty()) drop_first(party);
  states_.reset(buffer);
}

void StreamRaces::copied(Stretch to, Stretch from) {
  add_stretch(from, false);
  add_stretch(to, true);
}

void StreamRaces::add_stretch(Stretch stretch, bool writes) {
  if (!is_checked(stretch.buffer)) return;
  // Scalar loads of constants go unobserved, which is only right while nothing can race with them.
  if (writes && work->has_streams) stretch.buffer.is_constant = false;
  const Use plain = !writes ? Use::Read : stretch.size <= 8 ? Use::Flag : Use::Write;
  AccessLog log;
  log.add(stretch.at, stretch.size, !work->is_atomic ? plain : writes ? Use::Signal : Use::Poll);
  will_touch(stretch.buffer);
  read_signals(stretch.buffer, log);
  add(stretch.buffer, std::move(log));
}

void StreamRaces::drop_first(Party& party) {
  pending_bytes_ -= party.pending.front().log.bytes();
  party.pending.pop_front();
}

void StreamRaces::retire(State& state) {
  for (Party& party : state.parties)
    while (!party.pending.empty() && party.pending.front().moment.precedes(work->host_clock))
      drop_first(party);
  std::erase_if(state.parties,
                [&](const Party& party) { return party.latest.moment.precedes(work->host_clock); });
  if (state.parties.empty()) state.marks = nullptr;
}

void StreamRaces::spread(const Buffer& buffer, Party& party) {
  std::unique_ptr<StreamMarks>& marks = states_[buffer].marks;
  if (!marks) marks = std::make_unique<StreamMarks>(buffer.size);
  for (; !party.pending.empty(); drop_first(party)) {
    Pending& first = party.pending.front();
    marks->add(first.log, first.moment, std::move(first.clock), work->host_clock);
  }
}

bool StreamRaces::gather(const Buffer& buffer, u64 begin, u64 end, u32 uses) {
  retire(states_[buffer]);
  bool any = false;
  for (Party& party : states_[buffer].parties) {
    u64 latest = 0;
    for (int use : Each{uses}) latest = max(latest, party.times[use]);
    if (latest <= work->clock[party.latest.moment.timeline] || party.end <= begin || end <= party.begin)
      continue;
    spread(buffer, party);
    any = true;
  }
  return any;
}

void StreamRaces::acquire(const State& state, const Actor& sender) const {
  const std::vector<u64>& clock = state.marks->clock_of(sender);
  for (u64 i = 0; i < clock.size(); ++i) work->clock[i] = max(work->clock[i], clock[i]);
  u64& known = work->clock[sender.moment.timeline];
  known = max(known, sender.moment.time);
}

void StreamRaces::read_signals(const Buffer& buffer, const AccessLog& log) {
  if (!is_checked(buffer) || !(log.uses() & kListeners) || !gather(buffer, log.begin(), log.end(), kSenders))
    return;
  const State& state = states_[buffer];
  for (const AccessLog::Entry* entry = log.latest(); entry; entry = entry->earlier) {
    if (!(set_of(entry->use) & kListeners)) continue;
    AccessLog::each_line(*entry, [&](u32, u64 line, u64 bytes) {
      state.marks->each(line, bytes, [&](const Actor& earlier, u64) {
        if (!earlier.moment.precedes(work->clock) && is_sender_for(earlier.use, entry->use))
          acquire(state, earlier);
      });
    });
  }
}

void StreamRaces::add(const Buffer& buffer, AccessLog&& log) {
  if (!is_checked(buffer) || !log.latest()) return;
  check(buffer, log);
  if (work->open_capture || !states_[buffer].escapes.empty()) check_escapes(buffer, log);
  if (buffer.access == KM_SHARED && log.uses() & uses_meeting_host(true))
    work->has_touched(buffer.address + log.begin(), log.end() - log.begin(), log.uses() & kWrites);
  remember(buffer, std::move(log));
}

void StreamRaces::check(const Buffer& buffer, const AccessLog& log) {
  const State& state = states_[buffer];
  if (const AccessLog::Entry& any = *log.latest(); !state.birth.precedes(work->clock))
    tell(buffer, any.begin, any.offset, verb(any.use, false), {state.birth, -1, {}, false, 0}, "allocated");
  u32 racing = 0;
  for (int use : Each{log.uses()}) racing |= uses_racing_with(Use(use));
  if (!gather(buffer, log.begin(), log.end(), racing)) return;
  for (const AccessLog::Entry* entry = log.latest(); entry; entry = entry->earlier) {
    const u32 uses = uses_racing_with(entry->use);
    const Actor* told = nullptr;
    AccessLog::each_line(*entry, [&](u32, u64 line, u64 bytes) {
      state.marks->each(line, bytes, [&](const Actor& earlier, u64 common) {
        if (&earlier == told || !(set_of(earlier.use) & uses) || earlier.moment.precedes(work->clock)) return;
        told = &earlier;
        tell(buffer, 64 * line + lowest(common), entry->offset, verb(entry->use, false), earlier,
             verb(earlier.use, true));
      });
    });
  }
}

void StreamRaces::check_escapes(const Buffer& buffer, const AccessLog& log) {
  std::vector<Escape>& escapes = states_[buffer].escapes;
  Escape written = {{}, work->open_capture, ~u64{0}, 0};
  for (const AccessLog::Entry* entry = log.latest(); entry; entry = entry->earlier) {
    const u64 begin = begin_of(*entry), end = end_of(*entry);
    if (writes(entry->use))
      written = {actor_of(*entry, now()), written.capture, min(written.begin, begin), max(written.end, end)};
    if (writes(entry->use) && entry->use < Use::Update) continue;
    for (const Escape& escape : escapes)
      if (escape.capture == work->capture && escape.begin < end && begin < escape.end)
        tell(buffer, max(begin, escape.begin), entry->offset, verb(entry->use, false), escape.actor, "wrote",
             true);
  }
  std::erase_if(escapes,
                [&](const Escape& old) { return written.begin <= old.begin && old.end <= written.end; });
  if (written.capture && written.end) escapes.push_back(written);
}

void StreamRaces::remember(const Buffer& buffer, AccessLog&& log) {
  std::vector<Party>& parties = states_[buffer].parties;
  u64 own = 0;
  while (own < parties.size() && parties[own].latest.moment.timeline != work->timeline) ++own;
  Party& party = own < parties.size() ? parties[own] : parties.emplace_back();
  party.latest = actor_of(*log.latest(), now());
  party.latest_at = log.latest()->begin;
  for (int use : Each{log.uses()}) party.times[use] = now().time;
  party.begin = min(party.begin, log.begin());
  party.end = max(party.end, log.end());
  const u64* const clock = work->clock;
  const u32 kept = log.uses() & kSenders && work->timelines > 1 ? work->timelines : 0;
  pending_bytes_ += log.bytes();
  party.pending.push_back({now(), std::move(log), {clock, clock + kept}});
  if (pending_bytes_ <= kMostPendingBytes) return;
  if (must_remember(buffer)) return spread(buffer, party);
  while (party.pending.size() > 1 && pending_bytes_ > kMostPendingBytes) drop_first(party);
}

void StreamRaces::end_life(const Buffer& buffer) {
  const State& state = states_[buffer];
  if (!state.birth.precedes(work->clock))
    tell(buffer, 0, -1, "frees", {state.birth, -1, {}, false, 0}, "allocated");
  for (const Party& party : state.parties)
    if (!party.latest.moment.precedes(work->clock))
      tell(buffer, party.latest_at, -1, "frees", party.latest, verb(party.latest.use, true));
}

bool StreamRaces::check_host(Stretch stretch, bool writes) {
  const auto [buffer, at, size] = stretch;
  const u32 uses = uses_meeting_host(writes);
  if (!gather(buffer, at, at + size, uses)) return false;
  const State& state = states_[buffer];
  bool raced = false;
  for (const bool reads_signals : {true, false}) {
    each_word(at, size, [&](u64 line, u64 bytes) {
      state.marks->each(line, bytes, [&](const Actor& earlier, u64 common) {
        if (raced || !(set_of(earlier.use) & uses) || earlier.moment.precedes(work->clock)) return;
        if (earlier.is_for_host) acquire(state, earlier);
        if (earlier.is_for_host || reads_signals) return;
        raced = true;
        tell(buffer, 64 * line + lowest(common), -1, writes ? "writes" : "reads", earlier,
             verb(earlier.use, true));
      });
    });
  }
  return raced;
}

u64 StreamRaces::count_free_for_host(Stretch stretch, bool writes) {
  const auto [buffer, at, size] = stretch;
  const u32 uses = uses_meeting_host(writes);
  u64 end = at + size;
  if (!gather(buffer, at, end, uses)) return size;
  for (u64 next = at; next < end; next = (next | 63) + 1)
    states_[buffer].marks->each(next / 64, ~u64{0} << next % 64, [&](const Actor& earlier, u64 common) {
      if (set_of(earlier.use) & uses && !earlier.moment.precedes(work->clock))
        end = min(end, next / 64 * 64 + lowest(common));
    });
  return end - at;
}

[[gnu::noinline]] void StreamRaces::tell(const Buffer& buffer, u64 at, i32 offset, const char* now,
                                         const Actor& earlier, const char* then, bool is_escape) const {
  const km_race race = {
      buffer.address + at, offset, earlier.offset, earlier.moment.tag, now, then, is_escape};
  work->raced(&race);
}
