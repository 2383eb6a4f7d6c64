// Most buffers are only read in a launch, and reads do not race with each other. So plain reads are at first
// only logged. They go into the shadow if their buffer is accessed in any other way, or the log is full.
#pragma once

#include "observe/global_shadow.h"

class DeferredReads {
 public:
  explicit DeferredReads(GlobalShadow& shadow) : shadow_(shadow) {}

  void reset(const Buffer& buffer) { logs_.reset(buffer); }
  void start_launch();

  // Returns false if the buffer's reads are no longer deferred.
  bool defer(const Access&, Stamp);
  // From now on the shadow holds all of the buffer's accesses.
  void settle(const Buffer& buffer) {
    if (Log& log = log_of(buffer); !log.is_settled) replay(buffer, log);
  }

 private:
  static constexpr u64 kMostBytes = 64 << 20;

  // The offsets of an access's lanes from its first byte. An instruction mostly has the same each time.
  struct Pattern {
    Row offsets;
    u64 lanes;
    int bytes;
  };
  // One instruction of a wave, `count` times, each `stride` bytes beyond the last. The same wave of
  // the next workgroup mostly does the same, `step` bytes further on, so one entry stands for `groups` of
  // them.
  struct Read {
    u64 begin;
    const Read* earlier;
    const Pattern* pattern;  // null if it is dense
    Stamp stamp;
    u32 workgroup, size;
    i32 stride, step;
    u32 count, groups;
  };
  // What some instruction of some wave last did.
  struct Recent {
    u64 launch = 0;
    Read *read, *before;
    const Buffer* buffer;
    const Pattern* pattern;
  };
  struct Log {
    u64 launch = 0;  // that the rest is of
    const Read* latest = nullptr;
    bool is_settled = false;
  };

  Log& log_of(const Buffer& buffer) {
    Log& log = logs_[buffer];
    if (log.launch != launch_) log = {launch_};
    return log;
  }

  const Pattern* pattern_of(const Footprint&, const Pattern*& recent);
  static bool fold(const Read& last, Read& before);
  void add_to_shadow(const Buffer&, const Read&, u32 workgroup, u64 begin);
  void replay(const Buffer&, Log&);

  GlobalShadow& shadow_;
  u64 launch_ = 0, bytes_ = 0;
  PerBuffer<Log> logs_;
  std::array<Recent, 512> recent_;
};
