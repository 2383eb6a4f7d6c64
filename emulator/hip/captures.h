// The capture of a stream's work as a graph. The rules are those of hip_internal.hpp and hip_stream.cpp in
// ROCm's clr.
#pragma once

#include <pthread.h>

#include "streams.h"

enum CaptureMode : u32 { kGlobalMode, kThreadLocalMode, kRelaxedMode };

struct Capture {
  Graph* graph;
  Stream* origin;
  u64 id;
  CaptureMode mode;
  pthread_t thread = pthread_self();
  bool invalidated = false;
  std::vector<Stream*> streams = {};
};

Error add_to_capture(Stream&, Work);
// Null unless it is still open.
Capture* capture_of(const Event&);
Error wait_in_capture(Stream&, Capture&, const Event&);
// The stream is about to be destroyed.
void leave_capture(Stream&);

// Each gives the error for a kind of call that a capture forbids, and spoils those that do.
Error refuse_allocation();
Error refuse_wait_for(Stream&);
Error refuse_wait_for_event(const Event&);
Error refuse_in_any_capture(Error);
