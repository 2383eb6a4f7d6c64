#include "machine/scheduler.h"

#include "machine/progress.h"

// Returns whether the workgroup has ended.
bool Scheduler::run(Workgroup& workgroup) {
  const bool ended = run_workgroup(launch, workgroup);
  if (ended) free_slots.push_back(workgroup.slot);
  workgroup.progress.parked_at = launch.changes;
  return ended;
}

u32 Scheduler::take_slot() {
  if (free_slots.empty()) return parked.size();
  const u32 slot = free_slots.back();
  free_slots.pop_back();
  return slot;
}

void Scheduler::start_next() {
  u32 id[3];
  for (u32 axis = 0, within = next_in_cluster; axis < 3; within /= launch.cluster[axis++]) {
    const u32 place = next[axis] + within % launch.cluster[axis];
    id[axis] = launch.has(KM_REVERSED) ? launch.grid[axis] - 1 - place : place;
  }
  Workgroup& workgroup = start_workgroup(launch, take_slot(), id);
  if (++next_in_cluster == launch.cluster_size()) {
    next_in_cluster = 0;
    for (int axis = 0; (next[axis] += launch.cluster[axis]) == launch.grid[axis] && axis < 2; ++axis)
      next[axis] = 0;
  }
  if (!run(workgroup)) parked.push_back(&workgroup);
}

// Gives each parked workgroup another try. Returns false if none of them could do anything.
bool Scheduler::resume_parked() {
  bool any = false;
  std::erase_if(parked, [&](Workgroup* workgroup) {
    Progress& progress = workgroup->progress;
    if (progress.parked_at != launch.changes) progress.forget();
    any |= !progress.stuck;
    return !progress.stuck && run(*workgroup);
  });
  return any;
}

// A launch that only waits for its own workgroups ends without a pause, however long they take.
km_status Scheduler::run() {
  constexpr u64 kIdleRounds = 1 << 10;
  for (u64 idle_rounds = 0; !all_started() || parked.size();) {
    const auto progress = [&] { return launch.changes + 2 * launch.started - parked.size(); };
    const u64 before = progress();
    // As many start as are parked, so the tries cost no more than the starts.
    for (u64 count = max<u64>(parked.size(), 1); count && can_start(); --count) start_next();
    const bool any_ran = resume_parked();
    if (parked.empty()) continue;
    if (!any_ran && !can_start()) {
      if (launch.has(KM_MAY_PAUSE)) return KM_STUCK;
      give_up();
    }
    idle_rounds = progress() == before ? idle_rounds + parked.size() : 0;
    const bool only_waits = idle_rounds > max(kIdleRounds, 4 * parked.size());
    if (launch.has(KM_MAY_PAUSE) && (only_waits || launch.is_overdue())) return KM_WAITING;
  }
  return KM_OK;
}

void Scheduler::give_up() { report_deadlock(launch, *parked[0], parked.size(), all_started()); }
