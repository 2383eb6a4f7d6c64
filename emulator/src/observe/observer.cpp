#include "observe/observer.h"

#include "machine/launch.h"

void attach_observers(Launch& launch) {
  // Where two would report one access, the earlier has the better explanation.
  constexpr struct {
    Observer* (*create)();
    u32 needs;
  } kinds[kMaxObservers] = {
      {new_lds_waits, KM_SANITIZE}, {new_lds_races, KM_SANITIZE}, {new_global_races, KM_SANITIZE},
      {new_undefined_memory, 0},    {new_outputs, KM_SANITIZE},   {new_barriers, KM_SANITIZE},
      {new_costs, KM_PROFILE},
  };
  int count = 0, watchers[kSpaces] = {};
  for (int i = 0; i < kMaxObservers; ++i) {
    if (kinds[i].needs && !launch.has(kinds[i].needs)) continue;
    Observer*& observer = launch.device.observers.all[i];
    if (!observer) observer = kinds[i].create();
    launch.observers[count++] = observer;
    for (int space : Each{observer->spaces(launch)}) launch.watching[space][watchers[space]++] = observer;
  }
  notify(launch, &Observer::start_launch, launch);
}

void release_observers(Observers& observers) {
  for (Observer* observer : observers.all) {
    if (observer) observer->release();
    free(observer);
  }
}
