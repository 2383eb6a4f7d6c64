// The barriers: a workgroup's, whole or in two halves, its named ones, a cluster's and the whole grid's.
#include <utility>

#include "machine/progress.h"
#include "machine/undefined_uses.h"
#include "semantics/meanings.h"

namespace {

// Named barriers have the numbers above these.
enum BarrierNumber { kOfCluster = -3, kOfWorkgroup = -1, kNoBarrier = 0 };

void stop_at_barrier(Wave& wave, const Inst&) {
  wave.state = State::AtBarrier;
  wave.flow = Flow::PauseAtNext;
}

// The wave comes back to this instruction in its next turn.
void try_again(Wave& wave, const Inst& inst) {
  note_waiting(wave);
  wave.go(Flow::PauseAtTarget, inst.offset);
}

// M0 holds a named barrier's number, and from bit 16 on a count of members.
int barrier_number(Wave& wave, const Operand& source) {
  require_defined(wave, source, kAllLanes, "a barrier's number");
  return source.is_constant() ? i32(source.constant) : bits(wave.scalar(source), 0, 5);
}

u32 members_in_m0(const Wave& wave) { return bits(wave.s[kM0], 16, 7); }

Barrier& named_barrier(Wave& wave, int number) {
  if (number < 1 || number > kNamedBarriers)
    fault(*wave.launch, "unknown-instruction", {}, "barrier %d, which the emulator does not have", number);
  Workgroup& workgroup = *wave.workgroup;
  if (!bit(workgroup.named_in_use, number)) workgroup.named[number] = {};
  workgroup.named_in_use |= 1 << number;
  return workgroup.named[number];
}

Barrier& cluster_barrier(const Wave& wave) {
  return wave.launch->cluster_barriers[wave.launch->cluster_of(wave.workgroup->number)];
}

bool is_of_cluster(const Wave& wave, int number) {
  return number == kOfCluster && wave.launch->architecture.has(kClusters);
}

MeetingPlace meeting_place(const Wave& wave, int number, u64 round) {
  if (number == kOfCluster)
    return {MeetingPlace::kCluster, wave.launch->cluster_of(wave.workgroup->number), round};
  return {MeetingPlace::kNamed, wave.workgroup->number * kNamedBarriers + number - 1, round};
}

// These return whether the wave is the first to signal.
bool signal_workgroup(Wave& wave) {
  if (wave.split_barrier != SplitBarrier::None)
    fault(*wave.launch, "barrier", {}, "the wave signals a barrier again, without having waited for it");
  bool first = true;
  for (const auto& other : *wave.workgroup) first &= other->split_barrier != SplitBarrier::Signalled;
  wave.split_barrier = SplitBarrier::Signalled;
  notify(wave.launch->listeners(kBarrierEvents), &Observer::signal_barrier, wave);
  return first;
}

bool signal_other(Wave& wave, const Inst& inst, int number) {
  const bool of_cluster = is_of_cluster(wave, number);
  if (number == kNoBarrier || (of_cluster && wave.launch->cluster_size() == 1)) return true;
  Barrier& barrier = of_cluster ? cluster_barrier(wave) : named_barrier(wave, number);
  if (inst.src[0].reg == kM0 && members_in_m0(wave)) barrier.members = members_in_m0(wave);
  if (!barrier.members)
    fault(*wave.launch, "barrier", {}, "barrier %d is signalled before it has been given its members",
          number);
  notify(wave.launch->listeners(kOrderEvents), &Observer::reach_meeting, wave,
         meeting_place(wave, number, barrier.passed + 1));
  const bool first = !barrier.signals++;
  barrier.settle();
  if (of_cluster) wave.launch->note_change();
  return first;
}

template <bool TellsIfFirst>
void signal_barrier(Wave& wave, const Inst& inst) {
  const int number = barrier_number(wave, inst.src[0]);
  const bool first = number == kOfWorkgroup ? signal_workgroup(wave) : signal_other(wave, inst, number);
  if (TellsIfFirst) wave.set_scalar({kScc, 1}, first);
}

void await_workgroup(Wave& wave, const Inst& inst) {
  if (wave.split_barrier == SplitBarrier::None && wave.workgroup->wave_count > 1)
    fault(*wave.launch, "barrier", {}, "the wave waits for a barrier that it has not signalled");
  if (wave.split_barrier == SplitBarrier::Signalled) return stop_at_barrier(wave, inst);
  wave.split_barrier = SplitBarrier::None;
}

// Any number from 0 on stands for the named barrier that the wave has joined.
void await_barrier(Wave& wave, const Inst& inst) {
  if (inst.imm == kOfWorkgroup) return await_workgroup(wave, inst);
  const int number = inst.imm < 0 ? inst.imm : wave.joined;
  const bool of_cluster = is_of_cluster(wave, number);
  if (number == kNoBarrier || (of_cluster && wave.launch->cluster_size() == 1)) return;
  const Barrier& barrier = of_cluster ? cluster_barrier(wave) : named_barrier(wave, number);
  u64& waits = of_cluster ? wave.cluster_waits : wave.named_waits;
  wave.workgroup->progress.loop.reads_others |= of_cluster;
  if (waits == barrier.passed) return try_again(wave, inst);
  // A wave has one bit for this, so it may go on as soon as the first round that it has not waited for is
  // over.
  notify(wave.launch->listeners(kOrderEvents), &Observer::pass_meeting, wave,
         meeting_place(wave, number, waits + 1));
  waits = barrier.passed;
}

void set_up_barrier(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, kAllLanes, "a barrier's count");
  const int number = barrier_number(wave, inst.src[0]);
  if (number == kNoBarrier) return;
  Barrier& barrier = named_barrier(wave, number);
  barrier = {members_in_m0(wave), 0, barrier.passed};
}

void join_barrier(Wave& wave, const Inst& inst) {
  const int number = barrier_number(wave, inst.src[0]);
  if (number != kNoBarrier) wave.named_waits = named_barrier(wave, number).passed;
  wave.joined = number;
}

// It may end a round, as a signal does. SCC says whether no member is left.
void leave_barrier(Wave& wave, const Inst&) {
  if (!wave.joined) return;
  const int number = std::exchange(wave.joined, 0);
  Barrier& barrier = named_barrier(wave, number);
  notify(wave.launch->listeners(kOrderEvents), &Observer::reach_meeting, wave,
         meeting_place(wave, number, barrier.passed + 1));
  barrier.members -= barrier.members != 0;
  barrier.settle();
  wave.set_scalar({kScc, 1}, !barrier.members);
}

void tell_barrier_state(Wave& wave, const Inst& inst) {
  const int number = barrier_number(wave, inst.src[0]);
  Barrier state = {};
  if (number == kOfWorkgroup) {
    for (const auto& other : *wave.workgroup) {
      state.members += other->state != State::Ended;
      state.signals += other->split_barrier == SplitBarrier::Signalled;
    }
  } else if (!is_of_cluster(wave, number)) {
    state = named_barrier(wave, number);
  } else if (wave.launch->cluster_size() > 1) {
    state = cluster_barrier(wave);
  }
  wave.set_scalar(inst.dst, (state.members != 0) | state.members << 4 | state.signals << 16);
  issue(wave, inst, kSmem);
}

// The wave arrives once, and then comes back until the barrier has been passed. The operand is one less than
// the number of waves that meet.
void grid_barrier(Wave& wave, const Inst& inst) {
  Launch& launch = *wave.launch;
  const auto tell = [&](auto event) {
    notify(launch.listeners(kOrderEvents), event, wave,
           MeetingPlace{MeetingPlace::kGrid, 0, wave.grid_barrier});
  };
  if (!wave.exec()) return;
  if (!wave.grid_barrier) {
    require_defined(wave, inst.src[kAddress], wave.exec() & -wave.exec(), "a barrier's count");
    wave.grid_barrier = launch.grid_barrier.passed + 1;
    tell(&Observer::reach_meeting);
    launch.grid_barrier.members = lanes_of(wave.v(inst.src[kAddress].reg))[lowest(wave.exec())] + 1;
    ++launch.grid_barrier.signals;
    launch.grid_barrier.settle();
    launch.note_change();
  }
  wave.workgroup->progress.loop.reads_others = true;
  if (wave.grid_barrier > launch.grid_barrier.passed) return try_again(wave, inst);
  tell(&Observer::pass_meeting);
  wave.grid_barrier = 0;
  issue(wave, inst, kLdsCounter, false);
}

}  // namespace

void add_barriers(Meanings& table) {
  using enum Type;
  table.add("s_barrier", {stop_at_barrier}, kBarrier);
  table.add("s_barrier_signal", {signal_barrier<false>, None, {I32}}, kBarrier);
  table.add("s_barrier_signal_isfirst", {signal_barrier<true>, None, {I32}}, kBarrier);
  table.add("s_barrier_wait", {await_barrier}, kBarrier);
  table.add("s_barrier_init", {set_up_barrier, None, {I32}}, kBarrier);
  table.add("s_barrier_join", {join_barrier, None, {I32}}, kBarrier);
  table.add("s_barrier_leave", {leave_barrier}, kBarrier);
  table.add("s_get_barrier_state", {tell_barrier_state, I32, {I32}}, kBarrier);
  table.add("s_wakeup_barrier", {nothing, None, {I32}}, kBarrier);
  table.add("ds_gws_init", {[](Wave& wave, const Inst& inst) { issue(wave, inst, kLdsCounter, false); }},
            kGlobalSync);
  table.add("ds_gws_barrier", {grid_barrier}, kGlobalSync);
}
