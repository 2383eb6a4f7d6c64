// What happens before what, as vector clocks. The device compares accesses by them (observe/stream_races.h).
//
// A clock has a time for each timeline. A task joins any timeline that wholly precedes it, so there are only
// about as many as there are tasks side by side, whether those are of streams or of a graph's branches.
#pragma once

#include "runtime.h"

using Clock = std::vector<u64>;

void join(Clock& into, const Clock& other);
bool precedes(const Clock&, const Clock& later);

// What the host has waited for. Its threads order each other in ways that cannot be seen, so they share it.
const Clock& host_clock();
void host_has_waited(const Clock&);

// What a report says of a task. The device keeps it as a tag.
struct Origin {
  static constexpr u64 kNullStream = 0, kThreadsStream = 1, kFirstStream = 2, kStreams = 1 << 19;

  u64 stream : 19 = 0, in_graph : 1 = false, type : 4 = 0, site : 20 = 0, kernel : 20 = 0;
};

// A task's place in the order.
struct Place {
  Clock clock;
  Origin origin;
  u64 capture, open_capture;  // as in km_work
  bool is_atomic;
  i32 timeline = -1;  // while it runs
};

// While this lasts, the device checks all that it does as the work of that place, and reports name its
// origin.
class Working {
 public:
  explicit Working(Place&);
  ~Working();

 private:
  km_work work_;
};
void leave_timeline(Place&);

// The host touches these bytes at that site. Returns whether that is a race, which has been reported.
bool check_host_access(u64 address, u64 size, bool writes, i64 site);
// As km_free_for_host.
u64 count_free_for_host(u64 address, u64 size, bool writes);

// The id of the latest capture that is still open, or 0.
u64 open_capture();
bool has_streams();
