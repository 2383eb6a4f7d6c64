// For each byte of a buffer, the accesses of streams that a later one could still race with.
#pragma once

#include "base/pages.h"
#include "observe/access_log.h"

// When a piece of work ran.
struct Moment {
  u64 time = 0;
  i64 tag = 0;
  u32 timeline = 0;

  bool precedes(const u64* clock) const { return time <= clock[timeline]; }
};

// Who made an access, and how.
struct Actor {
  Moment moment;
  i32 offset;
  Use use;
  bool is_for_host;
  u32 clock;  // of its work, among the buffer's
};

class StreamMarks {
 public:
  explicit StreamMarks(u64 size) : firsts_(size / 64 + 1), marks_(1) {}

  // `clock` may be empty if the log has no signal. The work of each timeline must come in order.
  void add(const AccessLog&, Moment, std::vector<u64> clock, const u64* host_clock);

  // Calls `visit(actor, the bytes in common)`.
  void each(u64 line, u64 bytes, auto visit) const {
    for (u32 at = firsts_[line]; at; at = marks_[at].next)
      if (const u64 common = marks_[at].bytes & bytes) visit(actors_[marks_[at].actor], common);
  }

  const std::vector<u64>& clock_of(const Actor& actor) const { return clocks_[actor.clock]; }

 private:
  struct Mark {
    u64 bytes;
    u32 actor, next;
  };

  void mark(u64 line, u64 bytes, u32 actor, const u64* host_clock);

  Zeros<u32> firsts_;  // by line
  std::vector<Mark> marks_;
  u32 first_free_ = 0;
  std::vector<Actor> actors_;
  std::vector<std::vector<u64>> clocks_{1};
};
