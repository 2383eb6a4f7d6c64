// The AccessLog of each buffer that a launch touches. It has two uses.
//
// Most buffers are only read in a launch, and reads do not race with each other. So plain reads are at first
// only logged. They go into the shadow if their buffer is accessed in any other way, or the log is full.
//
// A launch in a stream logs its other accesses too, and hands all over to the check between streams.
#pragma once

#include "observe/global_shadow.h"
#include "observe/stream_races.h"

class LaunchLog {
 public:
  LaunchLog(GlobalShadow& shadow, StreamRaces& streams) : shadow_(shadow), streams_(streams) {}

  void reset(const Buffer& buffer) { logs_.reset(buffer); }

  // For a plain read. Returns false if the buffer's reads are no longer deferred.
  bool defer(const Access&, Stamp);
  // From now on the shadow holds all of the buffer's accesses.
  void settle(const Buffer& buffer) {
    if (Log& log = log_of(buffer); log.settled_in != launch_) replay(buffer, log);
  }
  // For an access that is not deferred, once its buffer is settled.
  void add(const Access&, Use, bool is_for_host);

  // The launch will go on.
  void hand_over();
  void end_launch();

 private:
  static constexpr u64 kMostBytes = 64 << 20;

  struct Log {
    std::unique_ptr<AccessLog> accesses;  // null unless the buffer is among `touched_`
    u64 settled_in = 0;                   // a launch
  };
  struct Recent {
    u64 round = 0;
    AccessLog::Cursor cursor;
  };

  Log& log_of(const Buffer& buffer) {
    Log& log = logs_[buffer];
    if (!log.accesses) [[unlikely]]
      open(buffer, log);
    return log;
  }

  void open(const Buffer&, Log&);
  void append(Log&, const Access&, Stamp, Use, bool is_for_host);
  void replay(const Buffer&, Log&);
  void close_all();

  GlobalShadow& shadow_;
  StreamRaces& streams_;
  u64 launch_ = 1, round_ = 1, bytes_ = 0;  // a round ends as the logs are closed
  PerBuffer<Log> logs_;
  std::vector<const Buffer*> touched_;
  std::array<Recent, 512> recent_;
};
