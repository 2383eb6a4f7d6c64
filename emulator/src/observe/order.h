// What happened before what, in a launch. A wave's own accesses are in order, and a barrier orders those of a
// workgroup. Beyond that, a wave knows of another's accesses only if it has read, by an atomic or a poll, a
// signal that came after them. Signals form a graph, in which each points to what its wave knew.
#pragma once

#include "base/containers.h"

struct Wave;
struct Workgroup;

// When an access was made. Each workgroup's clock counts its accesses, from 1.
struct Moment {
  u64 time;
  u32 workgroup;
  u32 wave;
};

// A signal by its number, which stands for all that lies behind it too. 0 is nothing.
using SignalId = u32;

// A wave's place in the order.
struct WaveClock {
  SignalId observed, acquired;  // what it has heard of: so far, and when it last invalidated its cache
  SignalId last_read;
  u64 arrived;     // its accesses up to this time have reached memory
  u64 published;   // the time of its last signal or fence
  u64 last_store;  // its ticket
  SignalId
      invalidated[2];  // what it had heard of when it last invalidated its nearest cache, and its farthest
  // Its accesses up to these times came before the last barrier, and had reached memory by then.
  u64 before_barrier, arrived_before_barrier;
  u64 refreshed;  // the time of the last barrier after which it invalidated its nearest cache
};

class Order {
 public:
  void start_launch();
  void start_workgroup(Workgroup&);
  void end_workgroup(const Workgroup&);
  void pass_barrier(Workgroup&);
  void release();

  // `place` names a flag: the address of its dword, or any number that no address has.
  void observe(Wave&, u64 place);
  // An update carries on the signals that the flag had, where a store replaces them.
  void signal(Wave&, u64 place, bool carries_on);
  // The wave has read what another of its workgroup stored in LDS at `time`.
  void observe_in_lds(Wave&, const Wave& other, u64 time);
  void write_back(Wave&);

  // Whether the access comes before what the wave does now.
  bool precedes(const Moment&, const Wave&);
  // Whether a write is known to have reached memory. A `cached` one needs a write-back for that.
  bool is_released(const Moment&, bool cached, SignalId);
  // Whether its workgroup has ended without a signal, so that nothing will ever come after its accesses.
  bool is_cut_off(u32 workgroup) const { return workgroups_[workgroup].cut_off; }
  // The graph has reached its limit. From then on, order is not known.
  bool is_full() const { return signals_.size + write_backs_.size >= kMaxSignals; }

 private:
  static constexpr u64 kMaxSignals = 1 << 23;

  struct Signal {
    Moment at;  // in workgroup 0, it only joins its parents
    u64 barrier, arrived;
    SignalId parents[2];

    bool follows(const Moment& earlier, bool once_arrived) const {
      // A signal that has been read has arrived itself.
      return earlier.time <= barrier || earlier.time == at.time ||
             (earlier.wave == at.wave && earlier.time <= (once_arrived ? arrived : at.time));
    }
  };
  struct WriteBack {
    Moment at;
    u64 barrier;
    u32 earlier;  // of the same workgroup
  };
  struct WorkgroupRecord {
    u32 last_write_back;
    bool signalled, cut_off;
  };
  struct Flag {
    u64 place;
    SignalId signal;
  };

  // Walks the graph from one signal, nearest first, and only as far as the questions need.
  class Search {
   public:
    SignalId root() const { return root_; }
    void restart(SignalId root);
    bool finds(const Order&, const Moment&, bool once_arrived);
    void release();

   private:
    // The latest signal of each wave that has been found, in a list for each workgroup.
    struct Found {
      SignalId signal;
      u32 workgroup, next;
    };

    void enqueue(SignalId);
    void note(const Order&, SignalId);

    SignalId root_ = 0;
    List<SignalId> queue_;
    u64 visited_ = 0;
    List<bool> queued_;  // by signal
    List<Found> found_;
    List<u32> first_found_;  // by workgroup, counted from 1
  };

  bool knows(SignalId, const Moment&, bool once_arrived = false);
  SignalId add(const Signal&);
  SignalId join(SignalId, SignalId);
  Flag& find_flag(u64 place);
  void grow_flags();

  List<Signal> signals_;
  List<WriteBack> write_backs_;
  List<WorkgroupRecord> workgroups_;  // by number
  List<Flag> flags_;                  // a hash table
  u64 flag_count_ = 0;
  Search searches_[2];  // a wave asks about two: what it has observed, and what it has acquired
  int last_search_ = 0;
};
