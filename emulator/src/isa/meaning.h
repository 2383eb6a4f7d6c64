// What an instruction does, whatever its number and encoding. The files in semantics/ define these.
#pragma once

#include "isa/matrix.h"

// An operand's type decides its registers, the value of its inline constants and its modifiers.
enum class Type : u8 { None, I16, I32, I64, Mask, F16, BF16, F32, F64, F16x2, BF16x2, F32x2 };

constexpr bool is_float(Type type) { return type >= Type::F16; }
constexpr bool is_two_halves(Type type) { return type == Type::F16x2 || type == Type::BF16x2; }
constexpr bool is_short(Type type) { return type == Type::I16 || type == Type::F16 || type == Type::BF16; }

// How many rows hold a value of the type. In scalar registers a mask takes a dword for each 32 lanes.
constexpr int dwords(Type type) {
  if (type == Type::None) return 0;
  return type == Type::I64 || type == Type::F64 || type == Type::F32x2 ? 2 : 1;
}

// What a wave waits for. Each comes back in order, except for scalar loads. CDNA counts stores with loads.
enum Counter : u8 { kVmem, kLdsCounter, kSmem, kStores, kAsync, kTensors, kCounters };

enum Flag : u64 {
  // Operands.
  kAccumulates = 1 << 0,   // the destination is also the last source
  kLiteral1 = 1 << 1,      // source 1 is the literal that follows
  kLiteral2 = 1 << 2,      // source 2 is
  kCarries = 1 << 3,       // also writes a lane mask
  kScalarResult = 1 << 4,  // a vector opcode that writes an SGPR
  kAccSource = 1 << 5,
  kAccResult = 1 << 6,
  kWritesExec = 1 << 7,
  kGivesNewExec = 1 << 8,  // the destination gets the new EXEC, not the old one
  kSetsScc = 1 << 9,       // SCC becomes result != 0
  kOneForm = 1 << 10,      // has no E64, SDWA or DPP form

  // Parts of registers.
  kOpSel = 1 << 11,         // op_sel picks halves of the operands
  kKeepsHalf = 1 << 12,     // a 16-bit result leaves the register's other half alone
  kPacked = 1 << 13,        // runs once for each half
  kMixed = 1 << 14,         // v_fma_mix: each source is f32 or one f16 half
  kHigh = 1 << 15,          // uses the upper half of its data register
  kByteSource = 1 << 16,    // op_sel picks a byte of source 0
  kByteResult = 1 << 17,    // op_sel picks a byte of the destination
  kSourceSelect = 1 << 18,  // SDWA selects from the source only

  // Arithmetic.
  kSaturates = 1 << 19,       // an integer opcode that honours clamp
  kRawFloat = 1 << 20,        // treats floats as bits, whatever the float mode
  kDenormalInputs = 1 << 21,  // never flushes its sources
  kOwnRounding = 1 << 22,     // ignores the rounding mode

  // Immediates.
  kSigned = 1 << 23,
  kTruthTable = 1 << 24,
  kHardwareRegister = 1 << 25,
  kWaitCounts = 1 << 26,
  kIndexMode = 1 << 27,

  // Memory.
  kLoad = 1 << 28,
  kStore = 1 << 29,
  kD16 = 1 << 30,
  kTwoData = u64{1} << 31,  // the atomic takes a second value
  kPair = u64{1} << 32,     // DS: two addresses
  kStride64 = u64{1} << 33,
  kDirect = u64{1} << 34,      // between global memory and LDS, past the registers
  kBuffer = u64{1} << 35,      // SMEM through a buffer descriptor
  kGlobalSync = u64{1} << 36,  // DS: a barrier of the whole launch
  kAnySpace = u64{1} << 37,    // each address says whether it is global, in LDS or in scratch
  kSwaps = u64{1} << 38,       // the atomic's new value does not depend on the old
  kAddsFloats = u64{1} << 39,  // an f32 add, which may flush denormals

  // Matrices.
  kMatrix = u64{1} << 40,
  kSparse = u64{1} << 41,
  kAnyFormat = u64{1} << 42,  // the instruction says which formats A and B have
  kScaled = u64{1} << 43,

  // For the checks of order.
  kCompares = u64{1} << 44,  // a compare-and-swap
  kFloatAtomic = u64{1} << 45,
  kBarrier = u64{1} << 46,
  kBranches = u64{1} << 47,  // by its immediate
  kLeaves = u64{1} << 48,    // the next instruction never comes straight after it
  kIdles = u64{1} << 49,     // for as many wait states as its immediate says, and one

  kUniform = u64{1} << 50,      // a vector meaning that runs once, on scalar registers
  kLaneChoices = u64{1} << 51,  // op_sel says what an inactive lane gives
  kSignChoices = u64{1} << 52,  // neg says which of the first two sources are signed
  kAddsLane = u64{1} << 53,     // the lane's number stands for the address register
  kMessage = u64{1} << 54,      // the first source is the number of a message
  kPrefetch = u64{1} << 55,
  kDual = u64{1} << 56,            // two operations in one instruction
  kPairsHalves = u64{1} << 57,     // a source of two halves is put together from its two parts
  kModelessOnRdna = u64{1} << 58,  // no float mode acts on it there
  kAddsIntegers = u64{1} << 59,    // of an atomic
  kAddsWide = u64{1} << 60,        // a product of two 32-bit sources, plus a third of 64 bits
  kTransposes = u64{1} << 61,      // a load after which the lanes exchange items
  kMixedBf16 = u64{1} << 62,       // with kMixed: a half is bf16
  kConvertsMany = u64{1}
      << 63,  // `shape.k` items, from `shape.a` to `shape.b`. They come in `shape.blocks` sources
};

struct Wave;
struct Inst;
struct Lowering;
using Handler = void (*)(Wave&, const Inst&);

struct LaneOptions {
  u8 count;  // of lanes: 32 or 64
  u8 imm;    // a comparison's relations, or a truth table
  bool clamp;
};

// Computes every lane. A 64-bit value takes two rows, one after the other. Returns the lane mask, if any.
using LaneKernel = u64 (*)(const Row* a, const Row* b, const Row* c, Row* out, const Wave&, LaneOptions);
using ScalarKernel = u64 (*)(u64 a, u64 b, u32& scc);
using AtomicKernel = u64 (*)(u64 old, u64 data, u64 second);

struct Meaning {
  Handler run = nullptr;
  Type dst = Type::None;
  Type src[3] = {};
  u64 flags = 0;
  u8 bytes = 0;      // of one lane's memory access, or of its scales for a matrix
  u8 relations = 0;  // that make a comparison true
  // Adds the instruction to a block as ops; see machine/block.h. False if only `run` can do it.
  bool (*lower)(const Inst&, Lowering&) = nullptr;
  LaneKernel lanes = nullptr;
  ScalarKernel scalar = nullptr;
  AtomicKernel atomic = nullptr;
  Shape shape = {};
  Counter counter = kVmem;  // of a kDirect access
};

const Meaning* find_meaning(const char* name);
