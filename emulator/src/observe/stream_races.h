// The check between streams: `stream-race` and `capture-escape`.
//
// Two accesses race if they share a byte, one of them writes, they are not both atomic, and neither happens
// before the other. The unit is a piece of work: a launch, a copy, a fill, an allocation, a free, or an
// access of the host.
//
// - The caller knows the rules of streams, and gives each piece a vector clock (km_work). Pieces run in some
//   order that agrees with those clocks, so each need only be compared with those that ran before it.
// - Mostly a buffer's accesses are all in order. So each is kept as the log that its work wrote anyway. A log
//   is spread over the buffer's lines (stream_marks.h) only when unordered work comes near it.
// - What the host has waited for precedes all that can still come, and is dropped.
// - Work that polls a byte happens after the work that signalled through it, as a whole. So does the host, if
//   it touches a byte that a kernel wrote as it would write a flag for the host.
//
// What it can miss: a race between two pieces that such a signal orders in part. And in a program that has
// made no stream, what lies in device memory beyond 64 MiB of logs.
#pragma once

#include <list>

#include "observe/state.h"
#include "observe/stream_marks.h"

class StreamRaces : public Observer {
 public:
  // Null for what belongs to no stream, and goes unchecked.
  const km_work* work = nullptr;

  void will_touch(const Buffer&) const;
  bool must_remember(const Buffer& buffer) const { return work->has_streams || buffer.access == KM_SHARED; }
  void read_signals(const Buffer&, const AccessLog&);
  void add(const Buffer&, AccessLog&&);

  void begin_life(const Buffer& buffer) { states_[buffer].birth = now(); }
  void end_life(const Buffer&);

  // As km_check_host and km_free_for_host.
  bool check_host(Stretch, bool writes);
  u64 count_free_for_host(Stretch, bool writes);

 private:
  static constexpr u64 kMostPendingBytes = 64 << 20;

  struct Pending {
    Moment moment;
    AccessLog log;
    std::vector<u64> clock;
  };
  // What one timeline has done to a buffer since the host last waited for all of it.
  struct Party {
    Actor latest;
    u64 latest_at;
    u64 times[kUses] = {};  // of the latest access of each use
    u64 begin = ~u64{0}, end = 0;
    std::list<Pending> pending = {};
  };
  // A write that ran at once, while a capture was open.
  struct Escape {
    Actor actor;
    u64 capture, begin, end;
  };
  struct State {
    std::vector<Party> parties;
    std::unique_ptr<StreamMarks> marks;
    Moment birth;
    std::vector<Escape> escapes;
  };

  void allocated(const Buffer& buffer, const km_region&) override { states_.reset(buffer); }
  void freed(const Buffer&) override;
  void host_read(Stretch from) override { add_stretch(from, false); }
  void host_wrote(Stretch to) override { add_stretch(to, true); }
  void copied(Stretch to, Stretch from) override;
  u32 interests(const Launch&) const override { return 0; }

  Moment now() const { return {work->clock[work->timeline], work->tag, work->timeline}; }
  bool is_checked(const Buffer& buffer) const { return work && (buffer.tag >= 0 || buffer.tag == KM_CODE); }
  void add_stretch(Stretch, bool writes);
  void drop_first(Party&);
  void retire(State&);
  void spread(const Buffer&, Party&);
  // Spreads the logs of the parties with unordered `uses` among these bytes. Returns whether there are any.
  bool gather(const Buffer&, u64 begin, u64 end, u32 uses);
  void acquire(const State&, const Actor&) const;
  void check(const Buffer&, const AccessLog&);
  void check_escapes(const Buffer&, const AccessLog&);
  void remember(const Buffer&, AccessLog&&);
  void tell(const Buffer&, u64 at, i32 offset, const char* now, const Actor& earlier, const char* then,
            bool is_escape = false) const;

  PerBuffer<State> states_;
  u64 pending_bytes_ = 0;
};
