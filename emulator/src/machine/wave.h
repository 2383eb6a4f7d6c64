// The state of a wave, and of the workgroup that it belongs to.
#pragma once

#include "isa/instruction.h"
#include "machine/memory.h"
#include "observe/order.h"

constexpr int kMaxThreads = 1024, kMaxWaves = kMaxThreads / 32;
constexpr u32 kMaxLds = 160 << 10;

// A register's undefined bits. A lane in `lanes` is wholly undefined unless it is in `partly` too.
struct Shadow {
  u64 lanes, partly;
};

// Where a register's undefined bits come from.
struct Origin {
  u32 offset : 29;   // of the instruction that first read them; 0 if none has
  u32 inactive : 1;  // a shuffle took them from an inactive lane, so they are zeros by chance
  u32 computed : 1;  // arithmetic has been done on them since
  u32 beyond : 1;    // that lane is not inactive, but one that only a wave of 64 has
};

// More than a counter can have outstanding.
constexpr u64 kTickets = 64;

// The last load into half of a register.
struct Pending {
  u64 ticket;
  u32 offset;
  Counter counter;
};

// The MODE register.
struct Mode {
  u32 single_rounding : 2, other_rounding : 2;
  // A bit each for keeping denormal inputs, and denormal outputs.
  u32 single_denormals : 2, other_denormals : 2;
  u32 dx10_clamp : 1, ieee : 1, traps : 13, fp16_overflow : 1, pops : 3;
  u32 indexing : 1, skips_vectors : 1, branch_stack : 3;
};

// An instruction needs more than its handler only if it shares one of these bits with its wave. The two
// lowest are FloatKinds in an unusual mode. Those not named stand for registers that a load may still be
// filling.
enum Watch : u64 { kWatchVectors = 4, kWatchModes = 7, kWatchHazard = 8, kWatchLoads = ~u64{15} };

inline u64 watch_registers(const Operand& operand) {
  constexpr int kFirstScalar = 4, kScalarBits = 12, kFirstVector = 16, kVectorBits = 48;
  u64 watched = 0;
  for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg)
    watched |=
        u64{1} << (reg < kVgpr ? kFirstScalar + reg / 2 % kScalarBits : kFirstVector + reg % kVectorBits);
  return watched;
}

enum class State : u8 { Running, AtBarrier, Ended };

// Where a wave stands between the two halves of a split barrier.
enum class Signal : u8 { None, Sent, Answered };

struct Launch;
struct Workgroup;

// Waves are used again by later workgroups and launches. They begin as zeroed pages.
struct Wave {
  const Inst *current, *next;  // `next` is null if the wave pauses, or if the link is still to be made
  u64 watched;
  u64 all_lanes;
  int width;              // in lanes
  u64 steps, step_limit;  // of this turn
  Launch* launch;
  Workgroup* workgroup;
  u64 resume_at;  // an offset
  bool paused;
  bool waiting;  // for another wave to change memory
  bool sanitize;
  State state;
  Signal signal;
  int index;
  Mode mode;

  // Constants have places too, which stay zero. A 64-bit read of the last needs one more.
  u32 s[kVgpr + 1], s_undefined[kVgpr + 1];
  Shadow shadows[kRegisters - kVgpr];
  u64 issued[kCounters], arrived[kCounters];
  u64 last_returning_write;        // the ticket of an atomic that counts as a load
  u64 loading[kCounters];          // the Watch bits of the loads that are outstanding
  u64 fills[kCounters][kTickets];  // and of each, by its ticket

  // Where the wave last polled, by instruction, and the launch's count of changes then.
  struct Poll {
    u64 address, changes;
  } polls[4];
  u64 grid_barrier;  // the one it waits at, counted from 1
  WaveClock order_clock;
  // How far it had got when it last came to a barrier, or signalled one.
  struct {
    u64 time, arrived, lds_issued, lds_arrived;
  } at_barrier;
  u32 branched_on;  // a load with a report held back, on whose value the wave has branched

  Buffer scratch;  // `size` bytes for each lane, one lane after another
  u64 scratch_mapped;
  u32 scratch_poisoned;  // for each lane

  Origin origins[kRegisters];
  Pending pending[kRegisters][2];
  Row rows[kRegisters - kVgpr], undefined_rows[kRegisters - kVgpr];

  Row& v(int reg) { return rows[reg - kVgpr]; }
  u64 exec() const { return peek<u64>(s + kExec) & all_lanes; }
  // EXEC or VCC. In a wave of 32 the second register of each is free for other uses.
  Operand mask(u16 reg) const { return {reg, u8(width / 32)}; }
  bool is_drained(Counter counter) const { return arrived[counter] == issued[counter]; }
  u64 scalar(const Operand& from) const { return from.is_constant() ? from.constant : pick(s, from); }
  void set_scalar(const Operand& to, u64 value, u64 undefined = 0);
  void set_mode(Mode);
  Moment now() const;

  // Ends the wave's turn. Its next one starts at `offset`.
  void pause(u64 offset) {
    resume_at = offset;
    paused = true;
    next = nullptr;
  }

  // Undefined bits; see observe/undefined.h.
  Shadow& shadow(int reg) { return shadows[reg - kVgpr]; }
  u64 scalar_undefined(const Operand& from) const { return pick(s_undefined, from); }
  void undefined(int reg, Row& bits);
  u32 undefined(int reg, int lane);
  void set_undefined(int reg, const Row& bits, u64 lanes, u32 keep = 0);
  void define(int reg, u64 lanes) { shadow(reg).lanes &= ~lanes; }
  void define(int reg, u64 lanes, u32 keep) {
    if (keep && shadow(reg).lanes & lanes)
      set_undefined(reg, Row(0), lanes, keep);
    else
      define(reg, lanes);
  }
  // Copies a vector register with all that is known of it.
  void copy_row(int to, int from);
  // Notes that the current instruction passes undefined bits from a register, or from memory, to `to`.
  void pass_origin(const Operand& to, int from = kFirstConstant);

 private:
  static u64 pick(const u32* file, const Operand& from) {
    return from.count > 1 ? peek<u64>(file + from.reg) : file[from.reg];
  }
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
  Wave* waves[kMaxWaves];
  int wave_count;
  u32 slot;    // no other resident workgroup has the same
  u64 number;  // in the order of dispatch, from 1
  u32 id[3];
  Buffer lds;
  Progress progress;

  // For the checks of order.
  u64 clock, barrier_time;
  bool heard_in_lds;                // since the last barrier. Without it `heard` means nothing
  u64 heard[kMaxWaves][kMaxWaves];  // the time up to which each wave knows of each other's accesses
  const Buffer* written;            // by its last store to global memory
  bool wrote_several;               // buffers

  u8 lds_bytes[kMaxLds], lds_undefined[kMaxLds];

  Wave* const* begin() const { return waves; }
  Wave* const* end() const { return waves + wave_count; }

  Wave* find(State state) const {
    for (Wave* wave : *this)
      if (wave->state == state) return wave;
    return nullptr;
  }
};

inline Moment Wave::now() const { return {workgroup->clock, u32(workgroup->number), u32(index)}; }

inline void nothing(Wave&, const Inst&) {}

[[gnu::cold]] void undefined_exec(Wave&, int reg, u64 undefined);

inline void Wave::set_scalar(const Operand& to, u64 value, u64 undefined) {
  if (to.count > 1) {
    poke(s + to.reg, value);
    poke(s_undefined + to.reg, undefined);
  } else {
    s[to.reg] = value;
    s_undefined[to.reg] = undefined;
  }
  if (undefined && to.reg >= kExec && to.reg < kExec + width / 32) undefined_exec(*this, to.reg, undefined);
}
