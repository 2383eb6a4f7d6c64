// The observers that every device has.
#pragma once

#include "machine/reports.h"
#include "observe/state.h"

std::unique_ptr<Observer> new_views();
std::unique_ptr<Observer> new_loads_to_lds();
std::unique_ptr<Observer> new_barriers();
std::unique_ptr<Observer> new_wait_states();
