// One decoded instruction. It keeps none of its bits: a decoder turns every field into a named value.
#pragma once

#include "isa/meaning.h"

struct Opcode;

// Registers share one numbering: CDNA's 9-bit source codes, then the accumulation registers.
enum Register : u16 {
  kVcc = 106,
  kTrapTemporary = 108,
  kM0 = 124,
  kExec = 126,
  kFirstConstant = 128,
  kDiscard = 210,  // RDNA's null as a destination, with room for the longest load. No source reads it
  kNull = 230,     // and as a source
  kSharedBase = 235,
  kScc = 253,
  kLiteral = 255,
  kVgpr = 256,
  kAgpr = 512,
  kSpare = 768,  // four rows that no instruction can name, for values on their way
  kRegisters = kSpare + 4,
};

// Flat addresses with these upper halves reach LDS and scratch.
constexpr u64 kLdsAperture = u64{1} << 48;
constexpr u64 kScratchAperture = u64{2} << 48;

enum class Unit : u8 { Scalar, ScalarMemory, Vector, Lds, VectorMemory };

// How a VOP1, VOP2 or VOPC opcode was written.
enum class Form : u8 { Plain, E64, Sdwa };

// What a wave waits for. Each comes back in order, except for scalar loads. CDNA counts stores with loads.
enum Counter : u8 { kVmem, kLdsCounter, kSmem, kStores, kCounters };

// The part of a register that an operand uses, and what is done to it on the way.
struct Part {
  u16 row : 1 = 0, shift : 5 = 0, width : 6 = 32;
  u16 sign : 1 = false, abs : 1 = false, neg : 1 = false;
  u16 widen : 1 = false;  // from f16 to f32

  u32 mask() const { return ones(width) << shift; }
  bool changes() const { return shift || width < 32 || abs || neg; }
};

struct Operand {
  u16 reg = kFirstConstant;
  u8 count = 0;  // of dwords; 0 if there is no such operand
  Type type = Type::None;
  Part part[2] = {};  // the second is for the upper half of a packed operation
  u64 constant = 0;

  bool is_vector() const { return reg >= kVgpr; }
  bool is_constant() const { return reg >= kFirstConstant && reg < kVgpr && reg != kScc; }
};

// Where memory and matrix instructions keep their operands.
enum MemorySource { kAddress, kData, kBase, kOffset, kData2 };
enum MatrixSource { kMatrixA, kMatrixB, kMatrixC, kScaleA, kScaleB, kSparseIndices = kMatrixC };

enum FloatKind : u8 { kSingle = 1, kHalfOrDouble = 2 };

// Which lane each lane takes source 0 from.
struct LanePattern {
  enum Kind : u8 {
    kNone,
    kQuads,  // `amount` has two bits for each lane of a quad
    kRowLeft,
    kRowRight,
    kRowRotate,
    kRowShare,
    kWaveLeft,
    kWaveRotateLeft,
    kWaveRight,
    kWaveRotateRight,
    kRowMirror,
    kHalfRowMirror,
    kBroadcast15,
    kBroadcast31,
    kRowXor,
    kEights,  // `amount` has three bits for each of eight lanes
  };
  Kind kind = kNone;
  u8 rows : 4 = 0, banks : 4 = 0;  // masks of those that are written
  bool reads_zero = false;         // from a lane that is missing, where otherwise nothing would be written
  bool reads_inactive = false;     // a lane that EXEC has off does not count as missing
  u32 amount = 0;
};

struct MemoryFields {
  u8 first = 0, second = 0;  // the offsets of a DS pair, in items
  bool indexed = false, offset_in_register = false;
  bool coherent = false;     // it passes or acts on the nearest cache, as volatile and atomic loads do
  bool device_wide = false;  // and the last that workgroups do not share
};

// What a load is for; see observe/roles.h.
enum class Role : u8 {
  Unknown,
  Plain,
  Poll,   // it waits for a flag
  Guess,  // it gives a compare-and-swap its first try, so any value will do
};

struct HardwareField {
  enum Id : u8 { kMode, kStatus, kPlace, kRdnaPlace, kDie, kCycles, kCyclesHigh };
  Id id;
  u8 first, width;
};

// How many may stay outstanding on each counter.
struct WaitCounts {
  static constexpr u8 kAny = 255;
  u8 left[kCounters] = {kAny, kAny, kAny, kAny};
};

// A dual instruction keeps its second operation's result in `sdst`, and its sources from 3 on.
struct DualFields {
  const Opcode* second;
  const Inst* operations[2];  // made when it is first reached
};

// The operands of a plain ALU instruction, in the form that its handler reads fastest.
struct QuickOperands {
  u16 result, mask_result;
  u16 low[3], high[3];  // the sources' registers
  u64 constants[3];     // a scalar source is its registers ORed with this, and one of the two is zero
};

// What every step of the interpreter needs comes first.
struct alignas(64) Inst {
  Handler run;
  mutable const Inst* next;  // linked when first followed
  u64 watched;               // see Watch
  LaneKernel lanes;
  u32 needs;  // how many VGPRs must be allocated, and in the upper half how many AGPRs
  QuickOperands quick;

  u64 flags;  // the meaning's
  u64 fills;  // the Watch bits of the destination
  const Meaning* meaning;
  const Opcode* opcode;
  mutable const Inst* target;
  mutable u64 warned;  // the number of the last launch that warned about it
  // Of a store to an output: the launch and workgroup that last made it, and where that one's first went.
  mutable u64 writer, share;
  // In a launch with a profile: how often it has run, and with how many lanes. Counting in its km_step would
  // touch more cache lines.
  mutable u64 runs, lanes_run;
  mutable u32 step;  // its place in the launch's profile, unless that has another offset there
  u32 offset;        // in the loaded image
  i32 imm;           // also a comparison's relations, or a truth table
  u32 keep;          // the destination's bits that stay
  u8 size, sources;
  u8 floats;  // the FloatKinds whose modes matter
  u8 omod;
  Unit unit;
  Form form;
  mutable Role role;
  bool modified;  // some operand or result has a modifier
  bool clamp;
  bool computes;  // it does arithmetic, where others only move, select or pack bits
  bool decides;   // it is a branch of the source, for a wave or for each lane
  LanePattern dpp;
  union {
    DualFields dual = {};
    MemoryFields memory;
    MatrixFields matrix;
    HardwareField hardware;
    WaitCounts wait;
  };
  Operand dst, sdst, src[6];

  bool has(u64 wanted) const { return flags & wanted; }
  bool is_memory() const { return unit != Unit::Scalar && unit != Unit::Vector; }

  u64 branch_target() const { return offset + 4 + 4 * i64{imm}; }
  // One of a dual instruction's two operations, as an instruction of its own.
  Inst operation(int which) const;

  // The bits of a source's dword that a vector ALU instruction looks at.
  u32 used_bits(const Operand& source, int row) const {
    if (!has(kPacked) && source.count > 1) return ~0u;
    u32 used = 0;
    for (int half = 0; half <= (has(kPacked) || (has(kPairsHalves) && is_two_halves(source.type))); ++half) {
      const Part& part = source.part[half];
      if (part.row == row) used |= part.width == 32 && is_short(source.type) ? 0xffff : part.mask();
    }
    return used;
  }

  void set_quick_operands() {
    quick.result = dst.reg;
    quick.mask_result = sdst.reg;
    for (int i = 0; i < 3; ++i) {
      const Operand& source = src[i];
      const bool in_registers = source.count && !source.is_constant();
      quick.low[i] = in_registers ? source.reg : u16{kFirstConstant};
      quick.high[i] = in_registers && source.count > 1 ? source.reg + 1
                      : source.is_vector()             ? source.reg
                                                       : u16{kFirstConstant};
      quick.constants[i] = source.constant;
    }
  }

  void each_operand(auto visit) const {
    for (const Operand& source : src) visit(source);
    visit(dst);
    visit(sdst);
  }
};

// The bits that the source codes 240 to 248 stand for.
u64 inline_float(int code, Type);
