// The state of a wave, and of the workgroup that it belongs to.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "machine/definedness.h"
#include "machine/memory.h"
#include "machine/scoreboard.h"

constexpr int kMaxThreads = 1024, kMaxWaves = kMaxThreads / 32;

// The MODE register.
struct Mode {
  u32 single_rounding : 2, other_rounding : 2;
  // A bit each for keeping denormal inputs, and denormal outputs.
  u32 single_denormals : 2, other_denormals : 2;
  u32 dx10_clamp : 1, ieee : 1, traps : 13, fp16_overflow : 1, pops : 3;
  u32 indexing : 1, skips_vectors : 1, branch_stack : 3;

  // The FloatKinds that do not round to nearest even and keep their denormals.
  u8 unusual_floats() const {
    return (single_rounding || single_denormals != 3 ? kSingle : 0) |
           (other_rounding || other_denormals != 3 || fp16_overflow ? kHalfOrDouble : 0);
  }
};

enum class State : u8 { Running, AtBarrier, Ended };

// Where a wave goes after a block.
enum class Flow : u8 {
  Next,
  Jump,         // to its `target`
  PauseAtNext,  // its turn ends
  PauseAtTarget,
};

// Where a wave stands between the two halves of a split barrier.
enum class SplitBarrier : u8 { None, Signalled, Passed };

// A named barrier, a cluster's or the grid's. It is passed each time that all its members have signalled.
struct Barrier {
  u32 members, signals;
  u64 passed;

  // Returns whether it has just been passed.
  bool settle() {
    if (!signals || signals < members) return false;
    signals = 0;
    return ++passed;
  }
};
constexpr int kNamedBarriers = 16;  // numbered from 1

struct Block;
struct Launch;
struct Workgroup;

// Waves are used again by later workgroups and launches. Most of one is never touched, so it starts unset.
struct Wave {
  const Inst* current;
  Block* resume_at;  // its next turn starts here, or if this is null, at `target`
  u64 target;        // an offset in the module
  u64 all_lanes;
  int width;              // in lanes
  u64 steps, step_limit;  // of this turn
  Launch* launch;
  Workgroup* workgroup;
  Flow flow;
  bool waiting;  // for another wave to change memory
  bool sanitize;
  bool tail_may_be_undefined;  // some register of the current block has undefined bits
  State state;
  SplitBarrier split_barrier;
  int index;
  Mode mode;
  u64 first_lanes;  // that it started with

  // Constants have places too, which stay zero. A 64-bit read of the last needs one more.
  alignas(64) u32 s[kVgpr + 1] = {};

  // Where the wave last polled, by instruction, and the launch's count of changes then.
  struct Poll {
    u64 address, changes;
  } polls[4];
  // Where it last read the clock, its workgroup's counts then, and how often it has done so in a short loop.
  struct ClockLoop {
    const Inst* read;
    u64 steps, stores, rounds, skipped;
  } clock_loop;
  bool has_fenced;                 // it has written a cache back, or invalidated one
  u64 grid_barrier;                // the one it waits at, counted from 1
  u32 joined;                      // the named barrier that it waits for; 0 if none
  u64 named_waits, cluster_waits;  // how often each had been passed when it last waited, or joined
  u32 branched_on;                 // a load with a report held back, on whose value the wave has branched

  Buffer scratch;  // `size` bytes for each lane, one lane after another
  Zeros<u8> scratch_bytes;
  u32 scratch_poisoned;  // for each lane

  Scoreboard scoreboard;
  Row rows[kRegisters - kVgpr];
  Definedness undefined;

  Row& v(int reg) { return rows[reg - kVgpr]; }
  u64 exec() const { return peek<u64>(s + kExec) & all_lanes; }
  // EXEC or VCC. In a wave of 32 the second register of each is free for other uses.
  Operand mask(u16 reg) const { return {reg, u8(width / 32)}; }
  u64 scalar(const Operand& from) const {
    return from.is_constant() ? from.constant : from.count > 1 ? peek<u64>(s + from.reg) : s[from.reg];
  }
  void set_scalar(const Operand& to, u64 value, u64 undefined_bits = 0);

  void go(Flow how, u64 offset) {
    flow = how;
    target = offset;
  }

  // Copies a vector register with all that is known of it.
  void copy_row(int to, int from) {
    v(to) = v(from);
    undefined.copy(to, from);
  }
  // Notes that the current instruction passes undefined bits from a register, or from memory, to `to`.
  void pass_origin(const Operand& to, int from = kFirstConstant);
};

// Brent's search for a cycle: each sample of a workgroup's state is compared with one that is kept for ever
// longer.
struct LoopSearch {
  u64 state = 0;                // a hash of the kept sample; 0 if there is none
  u64 memory = 0, changes = 0;  // the launch's hash of global memory then, and its count of changes
  u64 age = 0, lifetime = 0;    // in samples
  bool tracked = false;         // the launch kept those two up to date
  bool reads_others = false;    // since then it has read what another workgroup could change
};

// What the scheduler knows of a workgroup. Times are in its own instructions.
struct Progress {
  u64 steps, sampled_at, patient_since;
  u64 stores, stores_before;  // plain ones to global memory: so far, and until `patient_since`
  u64 parked_at;              // the launch's count of changes
  bool polls;
  bool stuck;  // until global memory changes
  LoopSearch loop;

  void forget() {
    loop = {};
    stuck = false;
  }
};

// Like waves, workgroups are used again.
struct Workgroup {
  Launch* launch;
  std::unique_ptr<Wave> waves[kMaxWaves];
  int wave_count;
  u32 slot;    // no other resident workgroup has the same
  u64 number;  // in the order of dispatch, from 1
  u32 id[3];
  Buffer lds;
  std::vector<u8> lds_bytes;
  Progress progress;
  u32 named_in_use;  // a bit for each of the next that has been set up
  Barrier named[kNamedBarriers + 1];

  // Its place in its cluster, along an axis.
  u32 in_cluster(int axis) const;

  auto begin() const { return waves; }
  auto end() const { return waves + wave_count; }

  Wave* find(State state) const {
    for (const auto& wave : *this)
      if (wave->state == state) return wave.get();
    return nullptr;
  }
};

inline void nothing(Wave&, const Inst&) {}

[[gnu::cold]] void undefined_exec(Wave&, int reg, u64 undefined_bits);

inline void Wave::set_scalar(const Operand& to, u64 value, u64 undefined_bits) {
  undefined.set_word(to.reg, undefined_bits);
  if (to.count > 1) {
    poke(s + to.reg, value);
    undefined.set_word(to.reg + 1, undefined_bits >> 32);
  } else {
    s[to.reg] = value;
  }
  if (undefined_bits && to.reg >= kExec && to.reg < kExec + width / 32)
    undefined_exec(*this, to.reg, undefined_bits);
}
