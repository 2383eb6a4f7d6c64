// Runs a grid. Workgroups start in order or in reverse, and each runs to its end unless it waits for another.
// Then it is parked, and keeps its place among those that the target could hold at once.
#include "machine/progress.h"

namespace {

struct Scheduler {
  Launch& launch;
  const u64 capacity;
  std::vector<Workgroup*> parked = {};
  std::vector<u32> free_slots = {};
  u32 next[3] = {};

  bool all_started() const { return next[2] == launch.grid[2]; }
  bool can_start() const { return !all_started() && parked.size() < capacity; }

  // Returns whether the workgroup has ended.
  bool run(Workgroup& workgroup) {
    const bool ended = run_workgroup(launch, workgroup);
    if (ended) free_slots.push_back(workgroup.slot);
    workgroup.progress.parked_at = launch.changes;
    return ended;
  }

  u32 take_slot() {
    if (free_slots.empty()) return parked.size();
    const u32 slot = free_slots.back();
    free_slots.pop_back();
    return slot;
  }

  void start_next() {
    u32 id[3];
    for (int axis = 0; axis < 3; ++axis)
      id[axis] = launch.has(KM_REVERSED) ? launch.grid[axis] - 1 - next[axis] : next[axis];
    Workgroup& workgroup = start_workgroup(launch, take_slot(), id);
    for (int axis = 0; ++next[axis] == launch.grid[axis] && axis < 2; ++axis) next[axis] = 0;
    if (!run(workgroup)) parked.push_back(&workgroup);
  }

  // Gives each parked workgroup another try. Returns false if none of them could do anything.
  bool resume_parked() {
    bool any = false;
    std::erase_if(parked, [&](Workgroup* workgroup) {
      Progress& progress = workgroup->progress;
      if (progress.parked_at != launch.changes) progress.forget();
      any |= !progress.stuck;
      return !progress.stuck && run(*workgroup);
    });
    return any;
  }
};

}  // namespace

void schedule(Launch& launch, u64 capacity) {
  Scheduler scheduler{launch, capacity};
  while (!scheduler.all_started() || scheduler.parked.size()) {
    // As many start as are parked, so the tries cost no more than the starts.
    for (u64 count = max<u64>(scheduler.parked.size(), 1); count && scheduler.can_start(); --count)
      scheduler.start_next();
    if (!scheduler.resume_parked() && scheduler.parked.size() && !scheduler.can_start())
      report_deadlock(launch, *scheduler.parked[0], scheduler.parked.size(), scheduler.all_started());
  }
}
