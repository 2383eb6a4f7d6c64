// Runs a grid. Workgroups start in order or in reverse, cluster by cluster, and each runs to its end unless
// it waits for another. Then it is parked, and keeps its place among those that the target could hold at
// once.
#pragma once

#include "machine/launch.h"

struct Scheduler {
  Launch& launch;
  u64 capacity = 0;  // of resident workgroups

  // Returns KM_OK once all have ended. With KM_MAY_PAUSE it may return KM_WAITING or KM_STUCK before.
  km_status run();
  [[noreturn]] void give_up();

  std::vector<Workgroup*> parked = {};
  std::vector<u32> free_slots = {};
  u32 next[3] = {}, next_in_cluster = 0;  // the first workgroup of a cluster, and how far into that

 private:
  bool all_started() const { return next[2] == launch.grid[2]; }
  bool can_start() const { return !all_started() && parked.size() < capacity; }
  bool run(Workgroup&);
  u32 take_slot();
  void start_next();
  bool resume_parked();
};
