// One decoded instruction. It keeps none of its bits: a decoder turns every field into a named value.
#pragma once

#include "isa/meaning.h"
#include "isa/registers.h"

struct Opcode;

// Flat addresses with these upper halves reach LDS and scratch.
constexpr u64 kLdsAperture = u64{1} << 48;
constexpr u64 kScratchAperture = u64{2} << 48;
// CDNA5's flat addresses of scratch start here instead, and have the lane's number from this bit on.
constexpr u64 kScratchOfLanes = u64{1} << 58;
constexpr int kScratchLaneBit = 52;

enum class Unit : u8 { Scalar, ScalarMemory, Vector, Lds, VectorMemory };

// How a VOP1, VOP2 or VOPC opcode was written.
enum class Form : u8 { Plain, E64, Sdwa };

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
  RegisterRun registers() const { return {reg, is_constant() ? 0 : count}; }
};

inline bool overlap(const Operand& a, const Operand& b) {
  return a.count && b.count && !a.is_constant() && !b.is_constant() && a.reg < b.reg + b.count &&
         b.reg < a.reg + a.count;
}

// Where memory and matrix instructions keep their operands.
enum MemorySource { kAddress, kData, kBase, kOffset, kData2, kLdsAddress };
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
  bool scaled = false;       // the offset in a register counts items, not bytes
  bool coherent = false;     // it passes or acts on the nearest cache, as volatile and atomic loads do
  bool device_wide = false;  // and the last that workgroups do not share
};

struct HardwareField {
  enum Id : u8 {
    kMode,
    kStatus,
    kPrivateState,
    kPlace,
    kRdnaPlace,
    kDie,
    kCycles,
    kCyclesHigh,
    kQueuePlace,
    kCluster,
    kScheduling
  };
  Id id;
  u8 first, width;
};

// How many may stay outstanding on each counter.
struct WaitCounts {
  static constexpr u8 kAny = 255;
  u8 left[kCounters] = {kAny, kAny, kAny, kAny, kAny, kAny};
};

// A dual instruction keeps its second operation's result in `sdst`, and its sources from 3 on.
struct DualFields {
  const Opcode* second;
  const Inst* operations[2];  // made when it is first reached
};

// What memory instructions read as they run comes first.
struct Inst {
  RegisterRun fills;  // the destination's
  Handler run;
  u64 flags;  // the meaning's
  const Meaning* meaning;
  const Opcode* opcode;
  u32 offset;  // in the loaded image
  u32 number;  // among those of its module that have been reached, from 0
  i32 imm;     // also a comparison's relations, or a truth table
  u32 keep;    // the destination's bits that stay
  u8 bytes;    // the meaning's
  u8 size, sources;
  u8 floats;  // the FloatKinds whose modes matter
  u8 omod;
  Unit unit;
  Form form;
  bool clamp;
  bool computes;  // it does arithmetic, where others only move, select or pack bits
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
  bool is_vector_unit() const { return unit != Unit::Scalar && unit != Unit::ScalarMemory; }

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

  bool writes_exec() const {
    const auto reaches = [](const Operand& to) { return to.reg < kExec + 2 && to.reg + to.count > kExec; };
    return has(kWritesExec) || reaches(dst) || reaches(sdst);
  }

  void each_operand(auto visit) const {
    for (const Operand& source : src) visit(source);
    visit(dst);
    visit(sdst);
  }
};

// The same as Inst::operation, where the second reads a copy of the pair of registers that the first writes
// in.
inline Inst dual_operation(const Inst& dual, int which) {
  Inst one = dual.operation(which);
  for (Operand& source : one.src)
    if (which && overlap(source, dual.dst)) source.reg = kDualCopy + source.reg % 2;
  return one;
}

// The bits that the source codes 240 to 248 stand for.
u64 inline_float(int code, Type);
