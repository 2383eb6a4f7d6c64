// Runs one workgroup: its waves take turns, and meet at barriers.
#include "machine/progress.h"

// A wave that has signalled a split barrier may run on without holding the others up.
static bool release_barrier(Launch& launch, Workgroup& workgroup) {
  if (!workgroup.find(State::AtBarrier)) return false;
  for (const auto& wave : workgroup)
    if (wave->state == State::Running && wave->split_barrier != SplitBarrier::Signalled) return false;
  notify(launch.listeners(kBarrierEvents), &Observer::pass_barrier, workgroup);
  for (const auto& wave : workgroup) {
    wave->split_barrier = wave->state == State::Running ? SplitBarrier::Passed : SplitBarrier::None;
    if (wave->state == State::AtBarrier) wave->state = State::Running;
  }
  return true;
}

u32 Workgroup::in_cluster(int axis) const { return id[axis] % launch->cluster[axis]; }

// The others no longer wait for one that has ended.
static void leave_cluster(Launch& launch, const Workgroup& workgroup) {
  const auto place = launch.cluster_barriers.find(launch.cluster_of(workgroup.number));
  if (!--place->second.members)
    launch.cluster_barriers.erase(place);
  else if (place->second.settle())
    launch.note_change();
}

bool run_workgroup(Launch& launch, Workgroup& workgroup) {
  while (true) {
    bool running = false, all_wait = true;
    for (const auto& wave : workgroup) {
      if (wave->state != State::Running) continue;
      run_turn(*wave);
      running |= wave->state == State::Running;
      all_wait &= wave->waiting || wave->state != State::Running;
    }
    check_time(launch);
    const bool waits = running ? all_wait : any_waited(workgroup);
    if (!release_barrier(launch, workgroup) && !running) {
      if (launch.cluster_size() > 1) leave_cluster(launch, workgroup);
      notify(launch.listeners(kWorkgroupEvents), &Observer::end_workgroup, workgroup);
      return true;
    }
    if (should_park(launch, workgroup, waits)) return false;
  }
}
