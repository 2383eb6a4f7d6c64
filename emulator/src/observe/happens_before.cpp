#include "observe/happens_before.h"

namespace {

// The item at `index`, of a list that is as long as it needs to be and starts as zeros.
template <class T>
T& reach(std::vector<T>& list, u64 index) {
  if (index >= list.size()) list.resize(2 * index + 1);
  return list[index];
}

}  // namespace

u32 HappensBefore::interests(const Launch& launch) const {
  constexpr u32 kAll = 1 << kLaunchEvents | 1 << kWorkgroupEvents | 1 << kBarrierEvents | 1 << kOrderEvents;
  return launch.has(KM_SANITIZE) ? kAll : 0;
}

void HappensBefore::start_launch(Launch&) {
  for (Search& search : searches_) search.restart(0);
  signals_.assign(1, {});
  write_backs_.assign(1, {});
  workgroups_.assign(1, {});
  lags_.resize(1);
  first_open_ = 1;
  if (!meetings_.empty()) meetings_ = {};
}

void HappensBefore::clean_up(Launch&) { clocks_.keep_first(); }

void HappensBefore::start_workgroup(Workgroup& workgroup) {
  workgroups_.emplace_back();
  WorkgroupClock& clock = clocks_.take(workgroup);
  clock.time = clock.barrier_time = clock.lag = 0;
  clock.lags = clock.heard_in_lds = false;
  for (int i = 0; i < workgroup.wave_count; ++i) clock.waves[i] = {};
}

void HappensBefore::end_workgroup(Workgroup& workgroup) {
  WorkgroupRecord& record = workgroups_[workgroup.number];
  record.cut_off = !record.signalled;
  while (first_open_ < workgroups_.size() && workgroups_[first_open_].cut_off) ++first_open_;
}

[[gnu::always_inline]] inline void HappensBefore::note_arrivals(const Wave& wave) {
  WaveClock& own = clock_of(wave);
  for (Counter counter : {kStores, kVmem, kAsync, kTensors})
    if (wave.scoreboard.arrived(counter) < own.write_tickets[counter]) return;
  own.arrived = clock_of(*wave.workgroup).time;
}

// Before the instruction takes its ticket.
void HappensBefore::note_write(const Wave& wave, Counter counter) {
  WaveClock& own = clock_of(wave);
  own.written = clock_of(*wave.workgroup).time;
  own.write_tickets[counter] = wave.scoreboard.issued(counter) + 1;
}

[[gnu::always_inline]] u64 HappensBefore::tick_global(const Access& access) {
  note_arrivals(access.wave);
  const u64 time = ++clock_of(*access.wave.workgroup).time;
  if (access.data && access.inst.unit == Unit::VectorMemory)
    note_write(access.wave, counter_of(access.wave, access.inst));
  return time;
}

// What a barrier orders is what the wave has done by now.
void HappensBefore::signal_barrier(Wave& wave) {
  note_arrivals(wave);
  WaveClock& own = clock_of(wave);
  own.published = own.before_split = clock_of(*wave.workgroup).time;
  own.arrived_before_split = own.arrived;
}

void HappensBefore::pass_barrier(Workgroup& workgroup) {
  WorkgroupClock& clock = clock_of(workgroup);
  clock.barrier_time = clock.time;
  clock.lags = clock.heard_in_lds = false;
  clock.lag = 0;
  // On CDNA, and on one unit of RDNA, waves release each other's writes with their own.
  const bool each_releases =
      workgroup.launch->spans_two_caches() || workgroup.launch->architecture.has(kClusters);
  SignalId any = 0;
  for (const auto& wave : workgroup) {
    WaveClock& own = clock.waves[wave->index];
    const bool ended = wave->state == State::Ended;
    if (wave->split_barrier == SplitBarrier::None) signal_barrier(*wave);
    own.before_barrier = ended ? clock.time : own.before_split;
    own.arrived_before_barrier = ended ? clock.time : own.arrived_before_split;
    own.published = clock.time;
    own.read_ticket = 0;
    clock.lags |= own.written > own.arrived_before_barrier && each_releases;
    any |= own.observed;
  }
  const std::span waves(clock.waves, any ? workgroup.wave_count : 0);
  const auto pool = [&](SignalId WaveClock::* kind) {
    // Most waves still know what the last barrier left them, and that is the oldest.
    SignalId oldest = ~0u;
    for (const WaveClock& own : waves) oldest = min(oldest, own.*kind);
    SignalId all = oldest;
    for (const WaveClock& own : waves)
      if (own.*kind != oldest) all = join(all, own.*kind);
    for (WaveClock& own : waves) own.*kind = all;
  };
  pool(&WaveClock::observed);
  pool(&WaveClock::acquired);
}

SignalId HappensBefore::add(const Signal& signal) {
  if (is_full()) return 0;
  signals_.push_back(signal);
  return signals_.size() - 1;
}

SignalId HappensBefore::join(SignalId a, SignalId b) {
  const SignalId older = min(a, b), newer = max(a, b);
  const SignalId* const parents = signals_[newer].parents;
  if (!older || older == newer || parents[0] == older || parents[1] == older) return newer;
  return add({{}, 0, 0, {newer, older}});
}

void HappensBefore::read_signal(const Access& access, SignalId signal) {
  const Wave& wave = access.wave;
  WaveClock& own = clock_of(wave);
  if (!signal || signal == own.last_read) return;
  if (wave.scoreboard.arrived(own.read_counter) >= own.read_ticket) own.before_last_read = own.observed;
  own.read_counter = access.inst.unit == Unit::ScalarMemory ? kSmem : kVmem;
  own.read_ticket = wave.scoreboard.issued(own.read_counter) + 1;
  own.last_read = signal;
  own.observed = join(own.observed, signal);
}

SignalId HappensBefore::send_signal(const Wave& wave, SignalId carried) {
  const Workgroup& workgroup = *wave.workgroup;
  WorkgroupClock& clock = clock_of(workgroup);
  WaveClock& own = clock.waves[wave.index];
  if (clock.lags && !clock.lag && !is_full()) {
    clock.lag = lags_.size();
    lags_.emplace_back();
    for (int i = 0; i < workgroup.wave_count; ++i) lags_.back()[i] = clock.waves[i].arrived_before_barrier;
  }
  own.published = clock.time;
  workgroups_[workgroup.number].signalled = true;
  const Signal signal = {{clock.time, u32(workgroup.number), u32(wave.index)},
                         clock.barrier_time,
                         own.arrived,
                         {own.observed, carried},
                         clock.lag};
  // The lanes of one instruction share a signal where they can.
  return signal == signals_.back() ? signals_.size() - 1 : add(signal);
}

// A store to LDS is not known to be a signal until it is read. What its wave has learned since then is passed
// on too, which can hide a race but not invent one.
void HappensBefore::read_lds_signal(const Wave& wave, u32 other_wave, u64 time) {
  const Workgroup& workgroup = *wave.workgroup;
  WorkgroupClock& clock = clock_of(workgroup);
  if (!clock.heard_in_lds) memset(clock.heard, 0, workgroup.wave_count * sizeof *clock.heard);
  clock.heard_in_lds = true;
  u64* const heard = clock.heard[wave.index];
  if (heard[other_wave] >= time) return;
  for (int i = 0; i < workgroup.wave_count; ++i) heard[i] = max(heard[i], clock.heard[other_wave][i]);
  heard[other_wave] = time;
  WaveClock &own = clock.waves[wave.index], &other = clock.waves[other_wave];
  own.observed = add(
      {{time, u32(workgroup.number), other_wave}, clock.barrier_time, time, {other.observed, own.observed}});
  own.acquired = join(own.acquired, other.acquired);
  own.read_ticket = 0;
}

// It is a write itself: a signal must wait for it.
void HappensBefore::write_back(Wave& wave, const Inst& inst) {
  if (!inst.memory.device_wide || is_full()) return;
  const Workgroup& workgroup = *wave.workgroup;
  WorkgroupClock& clock = clock_of(workgroup);
  note_arrivals(wave);
  clock_of(wave).published = ++clock.time;
  note_write(wave, wave.launch->architecture.store_counter());
  u32& last = workgroups_[workgroup.number].last_write_back;
  // It also covers the writes of waves that have signalled to this one through LDS.
  u64 covered = clock.barrier_time;
  for (int i = 0; clock.heard_in_lds && i < workgroup.wave_count; ++i)
    covered = max(covered, clock.heard[wave.index][i]);
  write_backs_.push_back({{clock.time, u32(workgroup.number), u32(wave.index)}, covered, last});
  last = write_backs_.size() - 1;
}

void HappensBefore::invalidate(Wave& wave, const Inst& inst) {
  WaveClock& own = clock_of(wave);
  const bool has_read = wave.scoreboard.arrived(own.read_counter) >= own.read_ticket;
  const SignalId known = has_read ? own.observed : own.before_last_read;
  if (inst.memory.coherent) {
    own.invalidated[0] = known;
    own.refreshed = clock_of(*wave.workgroup).barrier_time;
  }
  if (inst.memory.device_wide) own.invalidated[1] = known;
  // RDNA3 has an instruction for each cache, and an acquire takes both.
  if (own.invalidated[0] == known && own.invalidated[1] == known) own.acquired = known;
}

SignalId& HappensBefore::signal_at(MeetingPlace place) {
  return reach(meetings_[place.which << 2 | place.kind], place.round);
}

void HappensBefore::reach_meeting(Wave& wave, MeetingPlace place) {
  note_arrivals(wave);
  ++clock_of(*wave.workgroup).time;  // or the wave's last access would be taken for the signal
  signal_at(place) = send_signal(wave, signal_at(place));
}

void HappensBefore::pass_meeting(Wave& wave, MeetingPlace place) {
  WaveClock& own = clock_of(wave);
  own.observed = join(own.observed, signal_at(place));
  // The grid's counts as an acquire, like the device library's barrier in memory.
  if (place.kind == MeetingPlace::kGrid) own.acquired = own.invalidated[0] = own.observed;
}

bool HappensBefore::precedes(const Epoch& earlier, const Wave& wave) {
  const WorkgroupClock& clock = clock_of(*wave.workgroup);
  if (earlier.workgroup == wave.workgroup->number) {
    if (int(earlier.wave) == wave.index || earlier.time <= clock.waves[earlier.wave].before_barrier)
      return true;
    if (clock.heard_in_lds && earlier.time <= clock.heard[wave.index][earlier.wave]) return true;
  }
  return is_full() || reaches(clock.waves[wave.index].observed, earlier);
}

bool HappensBefore::is_released(const Epoch& write, bool cached, SignalId known) {
  if (is_full()) return true;
  if (!cached) return reaches(known, write, true);
  for (u32 at = workgroups_[write.workgroup].last_write_back; write_backs_[at].at.time > write.time;) {
    const WriteBack& fence = write_backs_[at];
    if ((fence.at.wave == write.wave || write.time <= fence.barrier) && reaches(known, fence.at, true))
      return true;
    at = fence.earlier;
  }
  return false;
}

// Of an access of the signal's workgroup. A signal that has been read has arrived itself.
bool HappensBefore::follows(const Signal& signal, const Epoch& earlier, bool once_arrived) const {
  const u64 barrier = once_arrived && signal.lag ? lags_[signal.lag][earlier.wave] : signal.barrier;
  if (earlier.time <= barrier) return true;
  if (earlier.wave != signal.at.wave) return false;
  return earlier.time == signal.at.time || earlier.time <= (once_arrived ? signal.arrived : signal.at.time);
}

bool HappensBefore::reaches(SignalId from, const Epoch& earlier, bool once_arrived) {
  if (!from || is_cut_off(earlier.workgroup)) return false;
  for (Search& search : searches_)
    if (search.root() == from) return search.finds(*this, earlier, once_arrived);
  Search& search = searches_[next_search_ = (next_search_ + 1) % std::size(searches_)];
  search.restart(from);
  return search.finds(*this, earlier, once_arrived);
}

void HappensBefore::Search::restart(SignalId root) {
  for (SignalId signal : queue_) queued_[signal] = false;
  for (const Found& found : found_) first_found_[found.workgroup] = 0;
  queue_.clear();
  found_.clear();
  visited_ = 0;
  enqueue(root_ = root);
}

void HappensBefore::Search::enqueue(SignalId signal) {
  if (!signal || reach(queued_, signal)) return;
  queue_.push_back(signal);
  queued_[signal] = true;
}

void HappensBefore::Search::note(const HappensBefore& order, SignalId number) {
  const Epoch& at = order.signals_[number].at;
  u32& first = reach(first_found_, at.workgroup);
  for (u32 next = first; next; next = found_[next - 1].next) {
    SignalId& kept = found_[next - 1].signal;
    if (order.signals_[kept].at.wave != at.wave) continue;
    if (order.signals_[kept].at.time < at.time) kept = number;
    return;
  }
  found_.push_back({number, at.workgroup, first});
  first = found_.size();
}

bool HappensBefore::Search::finds(const HappensBefore& order, const Epoch& earlier, bool once_arrived) {
  for (u32 next = reach(first_found_, earlier.workgroup); next; next = found_[next - 1].next)
    if (order.follows(order.signals_[found_[next - 1].signal], earlier, once_arrived)) return true;
  while (visited_ < queue_.size()) {
    const SignalId number = queue_[visited_++];
    const Signal& signal = order.signals_[number];
    for (SignalId parent : signal.parents) enqueue(parent);
    if (signal.at.workgroup) note(order, number);
    if (signal.at.workgroup == earlier.workgroup && order.follows(signal, earlier, once_arrived)) return true;
  }
  return false;
}
