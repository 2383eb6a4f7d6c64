// What happened before what, in a launch. races.h has the algorithm.
#pragma once

#include <array>

#include "machine/transfer.h"
#include "observe/state.h"

// When an access was made, and by whom. Times and workgroups are counted from 1.
struct Epoch {
  u64 time;
  u32 workgroup;
  u32 wave;

  bool operator==(const Epoch&) const = default;
};

// An access in one word of shadow memory. A later one of the same workgroup has a larger word.
struct Stamp {
  static constexpr int kWaveBits = 6, kTimeShift = kWaveBits + kInstructionBits;
  u64 word;

  static Stamp of(u64 time, u32 instruction, u32 wave) {
    return {time << kTimeShift | instruction << kWaveBits | wave};
  }
  u64 time() const { return word >> kTimeShift; }
  u32 instruction() const { return bits(word, kWaveBits, kInstructionBits); }
  u32 wave() const { return bits(word, 0, kWaveBits); }
};

// A signal by its number. It stands for all that it can reach, and so for a vector clock. 0 is nothing.
using SignalId = u32;

struct WaveClock {
  SignalId observed;        // all that it has read
  SignalId acquired;        // and what it had when its unit last invalidated all its caches
  SignalId invalidated[2];  // or when it last invalidated its nearest one, and its farthest
  SignalId last_read;
  // Its last read of a signal counts for an acquire only once that load has arrived.
  SignalId before_last_read;
  Counter read_counter;
  u64 read_ticket;

  u64 written, write_tickets[kCounters];  // the time of its last write, and its last on each counter
  u64 arrived;                            // its writes up to this time have reached memory
  u64 published;                          // the last time at which it may have passed its accesses on
  // Its accesses up to these times came before the last barrier, and had reached memory by then.
  u64 before_barrier, arrived_before_barrier;
  u64 before_split, arrived_before_split;  // the same for the split barrier that it has signalled
  u64 refreshed;  // the time of the last barrier after which it invalidated its nearest cache
};

struct WorkgroupClock {
  u64 time, barrier_time;
  bool lags;          // some wave passed the last barrier with writes on their way, and that matters
  u32 lag;            // where the waves' arrived_before_barrier is kept, once a signal needs it
  bool heard_in_lds;  // since the last barrier. Without it `heard` means nothing
  WaveClock waves[kMaxWaves];
  u64 heard[kMaxWaves][kMaxWaves];  // the time up to which each wave happens after each other
};

class HappensBefore : public Observer {
 public:
  WorkgroupClock& clock_of(const Workgroup& workgroup) const { return clocks_[workgroup]; }
  WaveClock& clock_of(const Wave& wave) const { return clocks_[*wave.workgroup].waves[wave.index]; }

  // Each gives an access its time.
  u64 tick_global(const Access&);
  u64 tick_lds(const Access& access) {
    WorkgroupClock& clock = clock_of(*access.wave.workgroup);
    if (access.data) clock.waves[access.wave.index].published = clock.time + 1;
    return ++clock.time;
  }

  // The access reads what was signalled at its place.
  void read_signal(const Access&, SignalId);
  // An update carries on the signal that its place had, where a store replaces it.
  SignalId send_signal(const Wave&, SignalId carried);
  // The wave has read what another of its workgroup put in LDS at `time`.
  void read_lds_signal(const Wave&, u32 other_wave, u64 time);

  // Whether the access happens before what the wave does now.
  bool precedes(const Epoch&, const Wave&);
  // Whether a write is known to have reached memory. A `cached` one needs a write-back for that.
  bool is_released(const Epoch& write, bool cached, SignalId known);
  // Whether it has ended without a signal, so that nothing will ever happen after its accesses.
  bool is_cut_off(u32 workgroup) const { return workgroup < first_open_ || workgroups_[workgroup].cut_off; }
  // The graph has reached its limit. From then on, order is not known.
  bool is_full() const { return signals_.size() + write_backs_.size() >= kMaxSignals; }

  u32 interests(const Launch&) const override;
  void start_launch(Launch&) override;
  void clean_up(Launch&) override;
  void start_workgroup(Workgroup&) override;
  void end_workgroup(Workgroup&) override;
  void signal_barrier(Wave&) override;
  void pass_barrier(Workgroup&) override;
  void write_back(Wave&, const Inst&) override;
  void invalidate(Wave&, const Inst&) override;
  void reach_meeting(Wave&, MeetingPlace) override;
  void pass_meeting(Wave&, MeetingPlace) override;

 private:
  static constexpr u64 kMaxSignals = 1 << 23;

  struct Signal {
    Epoch at;  // in workgroup 0, it only joins its parents
    u64 barrier, arrived;
    SignalId parents[2];
    u32 lag = 0;

    bool operator==(const Signal&) const = default;
  };
  struct WriteBack {
    Epoch at;
    u64 barrier;
    u32 earlier;  // of the same workgroup
  };
  struct WorkgroupRecord {
    u32 last_write_back;
    bool signalled, cut_off;
  };

  // Walks the graph from one signal, nearest first, and only as far as the questions need.
  class Search {
   public:
    SignalId root() const { return root_; }
    void restart(SignalId root);
    bool finds(const HappensBefore&, const Epoch&, bool once_arrived);

   private:
    // The latest signal of each wave that has been found, in a list for each workgroup.
    struct Found {
      SignalId signal;
      u32 workgroup, next;
    };

    void enqueue(SignalId);
    void note(const HappensBefore&, SignalId);

    SignalId root_ = 0;
    std::vector<SignalId> queue_;
    u64 visited_ = 0;
    std::vector<u8> queued_;  // by signal
    std::vector<Found> found_;
    std::vector<u32> first_found_;  // by workgroup, counted from 1
  };

  SignalId& signal_at(MeetingPlace);
  void note_arrivals(const Wave&);
  void note_write(const Wave&, Counter);
  bool follows(const Signal&, const Epoch& earlier, bool once_arrived) const;
  bool reaches(SignalId, const Epoch&, bool once_arrived = false);
  SignalId add(const Signal&);
  SignalId join(SignalId, SignalId);

  PerWorkgroup<WorkgroupClock> clocks_;
  // In each of these the first stands for none.
  std::vector<Signal> signals_;
  std::vector<WriteBack> write_backs_;
  std::vector<WorkgroupRecord> workgroups_;  // by number
  std::vector<std::array<u64, kMaxWaves>> lags_;
  u32 first_open_ = 1;                                       // all workgroups before it are cut off
  std::unordered_map<u64, std::vector<SignalId>> meetings_;  // for each barrier, by round
  Search searches_[3];  // a wave asks about what it has observed, and what it has acquired for each cache
  int next_search_ = 0;
};
