#include "api/device.h"

#include "observe/observers.h"
#include "observe/races.h"

// The check of streams comes first, as it lifts the guards from the memory that is about to be touched.
Commons::Commons() { board.observers = {&streams, &initialised}; }

// Where two would report one access, the earlier has the better explanation.
km_device::km_device(const Architecture& architecture, Commons& commons)
    : Device{architecture, commons.board}, commons(commons) {
  reports.reserve(1);  // for when the host has no memory left
  add(new_views());
  add(new_loads_to_lds());
  HappensBefore& order = *add(std::make_unique<HappensBefore>());
  Roles& roles = *add(std::make_unique<Roles>());
  add(new_lds_races(order, roles));
  add(new_global_races(order, roles, commons.streams));
  observers.push_back(&commons.initialised);
  add(new_undefined_local());
  add(new_barriers());
  add(new_wait_states());
  profile = add(std::make_unique<Profile>());
  for (const std::unique_ptr<Observer>& observer : owned_) {
    for (const auto& [address, buffer] : memory.live())
      observer->allocated(buffer,
                          plain_region(address, buffer.size, buffer.data, buffer.tag, buffer.access, true));
    board.observers.push_back(observer.get());
  }
}
