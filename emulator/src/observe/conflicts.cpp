#include "observe/conflicts.h"

bool Conflicts::both_atomic(const Record& earlier) const {
  const Scope needed = is_in_cluster(earlier) ? Scope::Workgroup : Scope::Device;
  const auto is_atomic = [&](Manner one, Manner other) {
    if (one.scope() >= needed) return true;
    // An atomic store may be the same instruction as a plain one.
    return one.touch() == Touch::Write && (other.touch() == Touch::Read || other.swaps) &&
           !launch_.architecture.has(kScopedStores);
  };
  return is_atomic(earlier.manner, now_.manner) && is_atomic(now_.manner, earlier.manner);
}

u64 Conflicts::lanes_at(u64 line, u64 bytes) const {
  u64 lanes = 0;
  for (int lane : Each{access_.lanes})
    each_word(access_.at(lane), access_.bytes, [&](u64 word, u64 mask) {
      if (word == line && mask & bytes) lanes |= u64{1} << lane;
    });
  return lanes;
}

Where Conflicts::where(const Record& earlier, u64 line, u64 bytes) const {
  Where found = access_.where(lowest(lanes_at(line, bytes & -bytes)), line * kLine + lowest(bytes));
  found.related = launch_.module.instructions[earlier.stamp.instruction()].offset;
  return found;
}

// Whether this is a store that leaves those bytes as they are.
bool Conflicts::changes_nothing(u64 line, u64 bytes) {
  if (changing_lanes_ == 0) return true;
  u8 stored[kMaxPacked];
  access_.pack(stored, &wave_.v(access_.data));
  if (!changing_lanes_) {
    changing_lanes_ = by_size(access_.bytes, [&]<int Bytes>() {
      u64 lanes = 0;
      for (int lane : Each{access_.lanes})
        lanes |= u64{memcmp(stored + lane * Bytes, access_.buffer.data + access_.at(lane), Bytes) != 0}
                 << lane;
      return lanes;
    });
  }
  for (int lane : Each{*changing_lanes_}) {
    const u64 start = access_.at(lane);
    if (start / kLine > line || (start + access_.bytes - 1) / kLine < line) continue;
    for (u64 i = 0, at = start; i < u64(access_.bytes); ++i, ++at)
      if (at / kLine == line && bit(bytes, at % kLine) &&
          stored[lane * access_.bytes + i] != access_.buffer.data[at])
        return false;
  }
  return true;
}

// Whether another wave has stored, in those bytes, what this access stores again.
bool Conflicts::repeats_a_store(const Record& first, u64 line, u64 bytes) {
  if (touch() != Touch::Write) return false;
  u64 missing = bytes;
  const auto count = [&](const Record& write, u64 kept) {
    if (write.bytes & kept & missing && !order_.precedes(write.epoch(), wave_))
      missing &= ~(write.bytes & kept);
  };
  for (const Record* record = &first; record; record = record->next) {
    if (record->manner.touch() != Touch::Write) continue;
    if (!record->is_crowd()) count(*record, record->bytes);
    for (const Record* member = record->is_crowd() ? record->members : nullptr; member && missing;
         member = member->next)
      count(*member, record->bytes);
  }
  return !missing && changes_nothing(line, bytes);
}

[[gnu::noinline]] void Conflicts::require_order(const Record& earlier, const Record& first, u64 line,
                                                u64 bytes) {
  if (!order_.precedes(earlier.epoch(), wave_)) return report_race(earlier, first, line, bytes);
  if (earlier.manner.touch() == Touch::Read) return;
  if (earlier.workgroup != now_.workgroup)
    check_fences(earlier, line, bytes);
  else if (launch_.spans_two_caches())
    check_workgroup_fences(earlier, line, bytes);
}

[[gnu::noinline]] void Conflicts::report_race(const Record& earlier, const Record& first, u64 line,
                                              u64 bytes) {
  constexpr const char *now[] = {"reads", "writes", "updates"}, *then[] = {"read", "wrote", "updated"};
  const Touch before = earlier.manner.touch();
  const u32 other = earlier.stamp.wave();
  const bool is_foreign = earlier.workgroup != now_.workgroup;
  if (earlier.agreed && touch() == Touch::Read) return;
  // Shares of an output that overlap are a slip in the indices, whatever values they hold.
  const bool overlaps =
      is_foreign && earlier.stamp.instruction() == now_.stamp.instruction() && earlier.share != now_.share;
  if (before != Touch::Update && !overlaps && repeats_a_store(first, line, bytes)) {
    agreed_ = true;
    if (is_foreign && before == Touch::Write && !has_warned(launch_))
      warn(launch_, "same-value", where(earlier, line, bytes),
           "another workgroup stores the same value here");
    return;
  }
  if (is_foreign && access_.buffer.access == KM_WRITE && touch() != Touch::Read && before != Touch::Read)
    return report(launch_, "output-race", where(earlier, line, bytes),
                  "another workgroup has already written this byte");
  const bool is_spare = !is_foreign && launch_.has(KM_SPARE_READS);
  if (is_spare && min(touch(), before) == Touch::Read && max(touch(), before) == Touch::Update)
    return warn(
        launch_, "load-beside-atomic", where(earlier, line, bytes),
        "one wave loads what another of its workgroup changes atomically, so it may get either value");
  if (is_spare && touch() == Touch::Read && access_.result)
    return hold_back(launch_, lanes_at(line, bytes), "global-race", where(earlier, line, bytes),
                     "this wave reads and uses a byte that wave %d %s, and nothing orders the two", other,
                     then[int(before)]);
  report(launch_, "global-race", where(earlier, line, bytes),
         "this wave %s a byte that %s %s, and nothing orders the two%s", now[int(touch())],
         is_foreign ? "another workgroup" : Name("wave %d", other).text, then[int(before)],
         is_foreign ? "" : wave_size_hint(wave_, other));
}

// Workgroups have caches of their own, so order alone does not bring a write from one to another.
[[gnu::noinline]] void Conflicts::check_fences(const Record& write, u64 line, u64 bytes) const {
  const Cures& cures = *launch_.architecture.cures;
  const WaveClock& own = clock_.waves[wave_.index];
  // Those of a cluster share all but the nearest.
  const bool is_near = is_in_cluster(write);
  const bool cached =
      launch_.architecture.has(kScopedCaches) && write.manner.scope() != Scope::Device && !is_near;
  const bool needs_acquire =
      touch() == Touch::Read && now_.manner.scope() < (is_near ? Scope::Workgroup : Scope::Device);
  const auto is_known = [&](SignalId signal) { return order_.is_released(write.epoch(), cached, signal); };
  // Another wave's acquire does not reach this one's nearest cache, if the two may be on different units.
  const bool needs_own = needs_acquire && launch_.spans_two_caches() && now_.manner.scope() == Scope::None;
  const bool acquired = is_known(!needs_acquire ? own.observed : is_near ? own.invalidated[0] : own.acquired);
  if (acquired && (!needs_own || is_known(own.invalidated[0]))) return;
  if (!is_known(own.observed))
    return report(launch_, "missing-fence", where(write, line, bytes),
                  "another workgroup wrote this byte and then signalled, with no release between: it needs "
                  "__threadfence() or a releasing atomic (%s)",
                  cached ? cures.write_back : cures.release);
  report(launch_, "missing-fence", where(write, line, bytes),
         "this wave reads what another workgroup wrote, with no acquire since its signal: it needs "
         "__threadfence() or an acquiring atomic (%s)",
         acquired || is_near ? cures.acquire_in_workgroup : cures.acquire);
}

// Where a workgroup's waves have two caches between them, neither does a barrier.
[[gnu::noinline]] void Conflicts::check_barrier_fences(const Record& write, u64 line, u64 bytes) const {
  const Cures& cures = *launch_.architecture.cures;
  const u64 time = write.stamp.time();
  const bool released = time <= clock_.waves[write.stamp.wave()].arrived_before_barrier;
  const bool acquired = touch() != Touch::Read || now_.manner.scope() != Scope::None ||
                        time <= clock_.waves[wave_.index].refreshed;
  if (!released || !acquired)
    report(launch_, "missing-fence", where(write, line, bytes),
           "wave %d wrote this byte before a barrier that has no fence for global memory: it needs "
           "__syncthreads() (%s %s the barrier)",
           write.stamp.wave(), released ? cures.acquire_in_workgroup : cures.release,
           released ? "after" : "before");
}

// Nor does a flag or a lock between them.
[[gnu::noinline]] void Conflicts::check_workgroup_fences(const Record& write, u64 line, u64 bytes) const {
  const Cures& cures = *launch_.architecture.cures;
  const WaveClock& own = clock_.waves[wave_.index];
  const bool needs_acquire = touch() == Touch::Read && now_.manner.scope() == Scope::None;
  if (order_.is_released(write.epoch(), false, needs_acquire ? own.invalidated[0] : own.observed)) return;
  const bool released = order_.is_released(write.epoch(), false, own.observed);
  report(launch_, "missing-fence", where(write, line, bytes),
         "wave %d wrote this byte and then signalled, with no %s: it needs __threadfence_block() (%s)",
         write.stamp.wave(), released ? "acquire since" : "release between",
         released ? cures.acquire_in_workgroup : cures.release);
}
