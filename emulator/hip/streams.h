// Streams, and the order that HIP gives their work.
#pragma once

#include "graphs.h"
#include "tasks.h"

struct Capture;

struct Stream {
  u32 flags = 0;
  int priority = 0;
  u64 number = Origin::kNullStream;
  u64 id = 0;                   // unlike its number, this never comes again
  std::vector<u32> units = {};  // the mask of compute units that it was given, which changes nothing
  TaskRef last = {};
  bool is_busy = false;  // the host may not have waited for that

  Capture* capture = nullptr;
  std::vector<Node*> tail = {};  // what its next node depends on

  bool is_null() const { return number == Origin::kNullStream; }
  // It waits for the null stream, and that for it.
  bool is_blocking() const { return !flags; }
};

struct Event {
  u32 flags = 0;
  TaskRef record = {};
  bool is_of_null_stream = true;

  u64 capture = 0;  // the id of the capture that recorded it last, if one did
  std::vector<Node*> tail = {};
};

// Null unless the handle is live, or one of those that HIP predefines.
Stream* find_stream(Stream* handle);
// Meanwhile, the null stream stands for this thread's own, as in a program that was compiled that way.
struct PerThreadDefault {
  PerThreadDefault();
  ~PerThreadDefault();
};
bool is_null_stream_own();

Error on_stream(const char* function, Stream* handle, auto body) {
  return call(function, [&] {
    Stream* const stream = find_stream(handle);
    return stream ? body(*stream) : kContextIsDestroyed;
  });
}

// Queues the work, or adds it to the graph that the stream is capturing. With `waits`, the host waits for it.
Error submit(Stream* handle, Work, bool waits = false);
// The same for a graph's node, apart from its stream. Returns its last task.
TaskRef add_tasks(Work, Origin, Tasks after);

void wait_for_device();
// As the process ends.
void finish_all_streams();

Error record_event(Event*, Stream*);
bool is_event(const Event*);
