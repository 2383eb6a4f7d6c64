// A queue of a machine, and the observers that watch it.
#pragma once

#include "observe/profile.h"
#include "observe/stream_races.h"
#include "observe/undefined_memory.h"

// What all queues have in common.
struct Commons {
  Commons();

  UndefinedGlobal initialised;
  StreamRaces streams;
  Board board;
  std::vector<std::unique_ptr<km_device>> further_queues;
};

struct km_device : Device {
  km_device(const Architecture&, Commons&);

  Commons& commons;
  std::unique_ptr<Commons> owned_commons;  // of the first queue
  Profile* profile;

 private:
  template <class T>
  T* add(std::unique_ptr<T> observer) {
    T* const added = observer.get();
    owned_.push_back(std::move(observer));
    observers.push_back(added);
    return added;
  }

  std::vector<std::unique_ptr<Observer>> owned_;
};

// No exception may leave the C interface. Returns what `body` does, or else KM_STOPPED with a report.
inline km_status with_reports(km_device& device, auto body) try {
  device.reports.clear();
  return body();
} catch (const std::bad_alloc&) {
  device.reports.clear();
  report_call(device, "host-memory", KM_NO_ADDRESS, "the host has no memory for this call%s",
              host_limit().text);
  return KM_STOPPED;
}
