#include "observe/order.h"

#include "machine/launch.h"

namespace {

// The item at `index`, of a list that is as long as it needs to be and starts as zeros.
template <class T>
T& reach(List<T>& list, u64 index) {
  if (const u64 missing = index < list.size ? 0 : index + 1 - list.size)
    memset(list.extend(missing), 0, missing * sizeof(T));
  return list[index];
}

}  // namespace

void Order::start_launch() {
  for (Search& search : searches_) search.restart(0);
  if (flags_.size) flags_.release();
  flag_count_ = signals_.size = write_backs_.size = workgroups_.size = 0;
  signals_.add({});
  write_backs_.add({});
  workgroups_.add({});
}

void Order::release() {
  for (Search& search : searches_) search.release();
  signals_.release();
  write_backs_.release();
  workgroups_.release();
  flags_.release();
}

void Order::start_workgroup(Workgroup& workgroup) {
  workgroups_.add({});
  workgroup.clock = workgroup.barrier_time = 0;
  workgroup.heard_in_lds = false;
  for (Wave* wave : workgroup) {
    wave->order_clock = {};
    wave->at_barrier = {};
  }
}

void Order::end_workgroup(const Workgroup& workgroup) {
  WorkgroupRecord& record = workgroups_[workgroup.number];
  record.cut_off = !record.signalled;
}

void Order::pass_barrier(Workgroup& workgroup) {
  workgroup.barrier_time = workgroup.clock;
  workgroup.heard_in_lds = false;
  for (Wave* wave : workgroup) {
    const bool ended = wave->state == State::Ended;
    wave->order_clock.before_barrier = ended ? workgroup.clock : wave->at_barrier.time;
    wave->order_clock.arrived_before_barrier = ended ? workgroup.clock : wave->at_barrier.arrived;
  }
  const auto pool = [&](SignalId WaveClock::* kind) {
    // Most waves still know what the last barrier left them, and that is the oldest.
    SignalId oldest = workgroup.waves[0]->order_clock.*kind;
    for (const Wave* wave : workgroup) oldest = min(oldest, wave->order_clock.*kind);
    SignalId all = oldest;
    for (const Wave* wave : workgroup)
      if (wave->order_clock.*kind != oldest) all = join(all, wave->order_clock.*kind);
    for (Wave* wave : workgroup) wave->order_clock.*kind = all;
  };
  pool(&WaveClock::observed);
  pool(&WaveClock::acquired);
}

SignalId Order::add(const Signal& signal) {
  if (is_full()) return 0;
  signals_.add(signal);
  return signals_.size - 1;
}

SignalId Order::join(SignalId a, SignalId b) {
  const SignalId older = min(a, b), newer = max(a, b);
  const SignalId* const parents = signals_[newer].parents;
  if (!older || older == newer || parents[0] == older || parents[1] == older) return newer;
  return add({{}, 0, 0, {newer, older}});
}

Order::Flag& Order::find_flag(u64 place) {
  Hash hash;
  hash.add_word(place);
  for (u64 at = hash.value;; ++at)
    if (Flag& flag = flags_[at & (flags_.size - 1)]; flag.place == place || !flag.place) return flag;
}

void Order::grow_flags() {
  List<Flag> old = flags_;
  flags_ = {};
  reach(flags_, max<u64>(2 * old.size, 64) - 1);
  for (const Flag& flag : old)
    if (flag.place) find_flag(flag.place) = flag;
  old.release();
}

void Order::observe(Wave& wave, u64 place) {
  WaveClock& order_clock = wave.order_clock;
  const SignalId signal = flag_count_ ? find_flag(place).signal : 0;
  if (!signal || signal == order_clock.last_read) return;
  order_clock.last_read = signal;
  order_clock.observed = join(order_clock.observed, signal);
}

void Order::signal(Wave& wave, u64 place, bool carries_on) {
  if (2 * flag_count_ >= flags_.size) grow_flags();
  Flag& flag = find_flag(place);
  flag_count_ += !flag.place;
  const Workgroup& workgroup = *wave.workgroup;
  WaveClock& order_clock = wave.order_clock;
  const Signal signal = {wave.now(),
                         workgroup.barrier_time,
                         order_clock.arrived,
                         {order_clock.observed, carries_on ? flag.signal : 0}};
  // The lanes of one instruction share a signal where they can.
  const bool is_shared = !memcmp(&signal, &signals_.end()[-1], sizeof signal);
  flag = {place, is_shared ? SignalId(signals_.size - 1) : add(signal)};
  order_clock.published = workgroup.clock;
  workgroups_[workgroup.number].signalled = true;
}

// A store to LDS is not known to be a signal until it is read. What its wave has learned since then is passed
// on too, which can hide a race but not invent one.
void Order::observe_in_lds(Wave& wave, const Wave& other, u64 time) {
  Workgroup& workgroup = *wave.workgroup;
  if (!workgroup.heard_in_lds) memset(workgroup.heard, 0, sizeof workgroup.heard);
  workgroup.heard_in_lds = true;
  u64* const heard = workgroup.heard[wave.index];
  if (heard[other.index] >= time) return;
  for (int i = 0; i < workgroup.wave_count; ++i) heard[i] = max(heard[i], workgroup.heard[other.index][i]);
  heard[other.index] = time;
  WaveClock& order_clock = wave.order_clock;
  order_clock.observed = add({{time, u32(workgroup.number), u32(other.index)},
                              workgroup.barrier_time,
                              time,
                              {other.order_clock.observed, order_clock.observed}});
  order_clock.acquired = join(order_clock.acquired, other.order_clock.acquired);
}

void Order::write_back(Wave& wave) {
  Workgroup& workgroup = *wave.workgroup;
  if (is_full()) return;
  wave.order_clock.published = ++workgroup.clock;
  u32& last = workgroups_[workgroup.number].last_write_back;
  // It also covers the writes of waves that have signalled to this one through LDS.
  u64 covered = workgroup.barrier_time;
  for (int i = 0; workgroup.heard_in_lds && i < workgroup.wave_count; ++i)
    covered = max(covered, workgroup.heard[wave.index][i]);
  write_backs_.add({wave.now(), covered, last});
  last = write_backs_.size - 1;
}

bool Order::precedes(const Moment& earlier, const Wave& wave) {
  const Workgroup& workgroup = *wave.workgroup;
  if (earlier.workgroup == workgroup.number) {
    if (int(earlier.wave) == wave.index ||
        earlier.time <= workgroup.waves[earlier.wave]->order_clock.before_barrier)
      return true;
    if (workgroup.heard_in_lds && earlier.time <= workgroup.heard[wave.index][earlier.wave]) return true;
  }
  return is_full() || knows(wave.order_clock.observed, earlier);
}

bool Order::is_released(const Moment& write, bool cached, SignalId signal_id) {
  if (is_full()) return true;
  if (!cached) return knows(signal_id, write, true);
  for (u32 at = workgroups_[write.workgroup].last_write_back; write_backs_[at].at.time > write.time;) {
    const WriteBack& fence = write_backs_[at];
    if ((fence.at.wave == write.wave || write.time <= fence.barrier) && knows(signal_id, fence.at))
      return true;
    at = fence.earlier;
  }
  return false;
}

bool Order::knows(SignalId signal_id, const Moment& earlier, bool once_arrived) {
  if (!signal_id || is_cut_off(earlier.workgroup)) return false;
  if (searches_[last_search_].root() != signal_id) last_search_ ^= 1;
  Search& search = searches_[last_search_];
  if (search.root() != signal_id) search.restart(signal_id);
  return search.finds(*this, earlier, once_arrived);
}

void Order::Search::restart(SignalId root) {
  for (SignalId signal : queue_) queued_[signal] = false;
  for (const Found& found : found_) first_found_[found.workgroup] = 0;
  queue_.size = found_.size = visited_ = 0;
  enqueue(root_ = root);
}

void Order::Search::release() {
  queue_.release();
  queued_.release();
  found_.release();
  first_found_.release();
}

void Order::Search::enqueue(SignalId signal) {
  if (!signal || reach(queued_, signal)) return;
  queued_[signal] = true;
  queue_.add(signal);
}

void Order::Search::note(const Order& order, SignalId number) {
  const Moment& at = order.signals_[number].at;
  u32& first = reach(first_found_, at.workgroup);
  for (u32 next = first; next; next = found_[next - 1].next) {
    SignalId& kept = found_[next - 1].signal;
    if (order.signals_[kept].at.wave != at.wave) continue;
    if (order.signals_[kept].at.time < at.time) kept = number;
    return;
  }
  found_.add({number, at.workgroup, first});
  first = found_.size;
}

bool Order::Search::finds(const Order& order, const Moment& earlier, bool once_arrived) {
  for (u32 next = reach(first_found_, earlier.workgroup); next; next = found_[next - 1].next)
    if (order.signals_[found_[next - 1].signal].follows(earlier, once_arrived)) return true;
  while (visited_ < queue_.size) {
    const SignalId number = queue_[visited_++];
    const Signal& signal = order.signals_[number];
    for (SignalId parent : signal.parents) enqueue(parent);
    if (signal.at.workgroup) note(order, number);
    if (signal.at.workgroup == earlier.workgroup && signal.follows(earlier, once_arrived)) return true;
  }
  return false;
}
