// The state of a launch: its memory, the workgroup that is running, and that workgroup's waves.
#pragma once

#include <setjmp.h>

#include "isa.h"

constexpr int kMaxWaves = 16;
// In instructions: short enough for a wave that polls memory to let the others in soon.
constexpr int kTimeSlice = 1 << 13;
constexpr u32 kMaxLds = 160 << 10;
constexpr u64 kImageAddress = 0x1000'0000'0000;
constexpr u64 kScratchBase = 0x3000'0000'0000;  // in gfx90a's scratch descriptor
constexpr u64 kNoAddress = ~u64{0};

// The structs down to Launch mirror those of native.py.
enum Access : u64 { kRead, kWrite, kReadWrite };

struct Region {
  u64 address, size;
  u8* data;
  Access access;
};

struct Counts {
  u64 instructions, loads, stores, load_transactions, store_transactions, lds_accesses;
};

struct Report {
  Counts counts;
  const char* kind;  // null if the launch ended well
  u64 address;
  i64 offset, related;  // of the instruction, and of another that took part; -1 if none
  i32 workgroup[3], wave, lane;
  char message[256];
};

struct Launch {
  u64 descriptor;  // offset in the image
  u64 kernarg_address, packet_address;
  f64 time_limit;  // in seconds
  u32 grid[3], block[3];
  u32 lds_size, scratch_size;
  u32 sanitize, region_count;
  Region regions[];  // the kernel arguments first
};

// A loaded code object. Instructions are decoded when first reached.
struct Code {
  const u8* image;
  u64 text_begin, text_end;
  Target target;
  bool sram_ecc;
  Inst** decoded;  // by dword of the text
  u32 decoded_count;
};

// Which bytes of 64 in an output are written, and which of those by the last workgroup to come by.
struct Line {
  u64 written, own, workgroup;
};

struct Buffer : Region {
  u8* shadow;   // LDS and scratch: the undefined bits of each byte
  Line* lines;  // outputs
};

// A register's undefined bits. A lane in `lanes` is wholly undefined unless it is in `partly` too.
struct Shadow {
  u64 lanes, partly;
};

// Loads on one counter return in order, except for scalar loads.
enum Counter : u8 { kVmem, kLdsCounter, kSmem, kCounters };

struct Pending {
  u64 ticket;
  u32 offset;  // of the load
  Counter counter;
};

enum class State : u8 { Running, AtBarrier, Ended };

// Bits of the MODE register.
enum ModeBit { kDx10Clamp = 8, kIeee = 9, kFp16Overflow = 23, kIndexing = 27 };

struct Machine;

struct Wave {
  Machine* machine;
  const Inst *current, *next;
  State state;
  bool sanitize;
  bool loading;       // some load may be outstanding
  u8 unusual_floats;  // the FloatKinds that are not in the default mode
  int index;
  u32 mode;
  u32 s[kVgpr], s_undefined[kVgpr + 1];  // constants have places too, so a 64-bit literal needs one more
  u64 issued[kCounters], arrived[kCounters];
  Buffer scratch;  // `size` bytes for each lane, one lane after another
  Shadow shadows[kRegisters - kVgpr];
  u32 origins[kRegisters];  // the instruction that first read a register's undefined bits; 0 if none has
  Pending pending[kRegisters];
  Row rows[kRegisters - kVgpr], undefined_rows[kRegisters - kVgpr];

  Row& v(int reg) { return rows[reg - kVgpr]; }
  Shadow& shadow(int reg) { return shadows[reg - kVgpr]; }
  u64 exec() const { return peek<u64>(s + kExec); }

  u64 scalar(const Operand& from) const { return from.is_constant() ? from.constant : pick(s, from); }
  u64 scalar_undefined(const Operand& from) const { return pick(s_undefined, from); }
  void set_scalar(const Operand& to, u64 value, u64 undefined = 0);
  void set_mode(u32 value);

  // The undefined bits of a vector register.
  void undefined(int reg, Row& bits);
  u32 undefined(int reg, int lane);
  void set_undefined(int reg, const Row& bits, u64 lanes, u32 keep = 0);
  // Notes that the current instruction passes undefined bits from a register, or from memory, to `to`.
  void pass_origin(const Operand& to, int from = kFirstConstant);
  void define(int reg, u64 lanes) { shadow(reg).lanes &= ~lanes; }

 private:
  static u64 pick(const u32* file, const Operand& from) {
    return from.count > 1 ? peek<u64>(file + from.reg) : from.count ? file[from.reg] : 0;
  }
};

// Who last touched a byte of LDS: the barrier interval, and the wave or kSeveralWaves.
struct LdsStamps {
  u32 read[kMaxLds], written[kMaxLds], updated[kMaxLds];
  u32 offset[kMaxLds];  // of the instruction
};

// A load that goes straight to a dword of LDS.
struct LdsLoad {
  u64 ticket;
  u32 offset;
  int wave;
};

// Brent's search for a cycle: each sample of a workgroup's state is compared with one that is kept for ever
// longer.
struct LoopSearch {
  u64 registers, memory;  // hashes of the kept state; 0 if there is none
  u64 age, lifetime;      // in samples

  void forget() { registers = memory = 0; }
};

struct Machine {
  Wave waves[kMaxWaves];
  Code* code;
  const Launch* launch;
  Report* report;
  Counts counts;
  Wave* running;
  u32 workgroup[3];
  u64 workgroup_number;  // from 1
  int wave_count;
  u16 vgprs, agprs;
  Buffer* buffers;
  Buffer lds;
  u8* scratch;

  u32 interval;  // between barriers; it counts on across launches, so stamps need no clearing
  LdsStamps stamps;
  bool loads_to_lds;
  LdsLoad lds_loads[kMaxLds / 4];
  u8 lds_bytes[kMaxLds], lds_shadow[kMaxLds];

  f64 deadline;
  u64 next_time_check, next_sample;  // in instructions
  LoopSearch loop;

  jmp_buf escape;
};

struct Where {
  int lane = -1;
  u64 address = kNoAddress;
  i64 related = -1;
};

// Ends the launch with a report on the running wave's current instruction.
[[noreturn, gnu::cold, gnu::format(printf, 4, 5)]] void fault(Machine&, const char* kind, Where,
                                                              const char* format, ...);

inline void nothing(Wave&, const Inst&) {}

void run_launch(Machine&);
void run_workgroup(Machine&);
void check_time(Machine&);
void check_for_endless_loop(Machine&);
Wave* find_wave(Machine&, State);
f64 seconds_now();
void prefer_race(Machine&);
const Inst* fetch(Wave&, u64 offset);

// Sanitizers.
[[noreturn, gnu::cold]] void undefined_use(Wave&, int reg, const char* use, Where = {});
void require_defined(Wave&, const Operand&, u64 lanes, const char* use);
void check_arrived(Wave&, const Inst&);
void issue(Wave&, const Inst&, Counter, const Operand& filled);
void wait_for(Wave&, u32 vmcnt, u32 lgkmcnt);
void next_interval(Machine&);

inline void Wave::set_scalar(const Operand& to, u64 value, u64 undefined) {
  if (to.count > 1) {
    poke(s + to.reg, value);
    poke(s_undefined + to.reg, undefined);
  } else {
    s[to.reg] = value;
    s_undefined[to.reg] = undefined;
  }
  if (undefined && to.reg >= kExec && to.reg != kScc)
    undefined_use(*this, to.reg, "a branch", {lowest(undefined)});
}

// An operation on undefined bits is run again with each of these in their place, one column an operand.
// The bits of the result that change are undefined, so masks, shifts and selects need no rules of their own.
// 0x7b.. and 0xfb.. are large numbers of either sign in every float format.
constexpr u32 kProbes[][3] = {
    {0, 0, 0},
    {~0u, ~0u, ~0u},
    {0x7b7b7b7b, 0, 0xfbfbfbfb},
    {0xfbfbfbfb, 0x7b7b7b7b, 0},
    {0x55555555, 0xfbfbfbfb, 0x7b7b7b7b},
    {0x84848484, 0x55555555, 0xaaaaaaaa},
};
