#include "api/device.h"

#include "observe/observers.h"
#include "observe/races.h"

// Where two would report one access, the earlier has the better explanation.
km_device::km_device(const Architecture& architecture) : Device{architecture} {
  reports.reserve(1);  // for when the host has no memory left
  add(new_views());
  add(new_loads_to_lds());
  HappensBefore& order = *add(std::make_unique<HappensBefore>());
  Roles& roles = *add(std::make_unique<Roles>());
  add(new_lds_races(order, roles));
  add(new_global_races(order, roles));
  initialised = add(std::make_unique<UndefinedGlobal>());
  add(new_undefined_local());
  add(new_barriers());
  add(new_wait_states());
  profile = add(std::make_unique<Profile>());
}
