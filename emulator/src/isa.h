// What an opcode is (Op), and what one decoded instruction is (Inst).
#pragma once

#include "base.h"

enum Target : u8 { kGfx90a = 1, kGfx942 = 2, kGfx950 = 4, kGfx94x = kGfx942 | kGfx950, kAnyTarget = 7 };

enum Encoding : u8 {
  SOP2,
  SOPK,
  SOP1,
  SOPC,
  SOPP,
  SMEM,
  VOP2,
  VOP1,
  VOPC,
  VOP3,
  VOP3P,
  DS,
  FLAT,
  GLOBAL,
  SCRATCH,
  MUBUF,
  kEncodings
};

// How a VOP1, VOP2 or VOPC opcode was written.
enum class Form : u8 { Plain, E64, Sdwa, Dpp };

// An operand's type decides its registers, the value of its inline constants and its modifiers.
enum class Type : u8 { None, I16, I32, I64, Mask, F16, BF16, F32, F64, F16x2, BF16x2, F32x2 };

constexpr bool is_float(Type type) { return type >= Type::F16; }
constexpr bool is_short(Type type) { return type == Type::I16 || type == Type::F16 || type == Type::BF16; }
constexpr int dwords(Type type) {
  if (type == Type::None) return 0;
  return type == Type::I64 || type == Type::F64 || type == Type::Mask || type == Type::F32x2 ? 2 : 1;
}

// Registers share one numbering: the ISA's 9-bit source codes, then the accumulation registers.
enum Register : u16 {
  kVcc = 106,
  kM0 = 124,
  kExec = 126,
  kFirstConstant = 128,
  kSharedBase = 235,
  kScc = 253,
  kLiteral = 255,
  kVgpr = 256,
  kAgpr = 512,
  kRegisters = 768,
};

// Flat addresses with these upper halves reach LDS and scratch.
constexpr u64 kLdsAperture = u64{1} << 48;
constexpr u64 kScratchAperture = u64{2} << 48;

enum Flag : u64 {
  kAccumulates = 1 << 0,    // the destination is also the last source
  kLiteral1 = 1 << 1,       // source 1 is the literal that follows
  kLiteral2 = 1 << 2,       // source 2 is
  kCarries = 1 << 3,        // also writes a lane mask
  kSaturates = 1 << 4,      // an integer opcode that honours clamp
  kOpSel = 1 << 5,          // op_sel picks halves of the operands
  kKeepsHalf = 1 << 6,      // a 16-bit result leaves the register's other half alone
  kPacked = 1 << 7,         // runs once for each half
  kMixed = 1 << 8,          // v_fma_mix: each source is f32 or one f16 half
  kHigh = 1 << 9,           // uses the upper half of its data register
  kRawFloat = 1 << 10,      // treats floats as bits, whatever the float mode
  kOneForm = 1 << 11,       // has no E64, SDWA or DPP form
  kScalarResult = 1 << 12,  // a vector opcode that writes an SGPR
  kAccSource = 1 << 13,
  kAccResult = 1 << 14,
  kWritesExec = 1 << 15,
  kSetsScc = 1 << 16,  // SCC becomes result != 0
  kTruthTable = 1 << 17,
  kByteSource = 1 << 18,  // op_sel picks a byte of source 0
  kByteResult = 1 << 19,  // op_sel picks a byte of the destination
  kLoad = 1 << 20,
  kStore = 1 << 21,
  kSigned = 1 << 22,
  kD16 = 1 << 23,
  kTwoData = 1 << 24,  // the atomic takes a second value
  kPair = 1 << 25,     // DS: two addresses
  kStride64 = 1 << 26,
  kToLds = 1 << 27,
  kBuffer = 1 << 28,  // SMEM through a buffer descriptor
  kMatrix = 1 << 29,
  kSparse = 1 << 30,
  kSourceSelect = u64{1} << 31,    // SDWA selects from the source only
  kDenormalInputs = u64{1} << 32,  // never flushes its sources
  kGivesNewExec = u64{1} << 33,    // the destination gets the new EXEC, not the old one
};

struct Wave;
struct Inst;
struct Frame;
using Handler = void (*)(Wave&, const Inst&);
using LaneKernel = void (*)(const Frame&);
using ScalarKernel = u64 (*)(u64 a, u64 b, u32& scc);
using AtomicKernel = u64 (*)(u64 old, u64 data, u64 second);

enum class Element : u8 { F32, XF32, F64, F16, BF16, I8, Fp8, Bf8 };

// `blocks` independent products, each of an m x k by a k x m matrix.
struct Shape {
  u8 m, k, blocks;
  Element a, b;
};

struct Op {
  Handler run;  // null for the vector ALU
  Type dst;
  Type src[3];
  u64 flags;
  u8 bytes;  // of one lane's memory access
  union {
    LaneKernel lanes;
    ScalarKernel scalar;
    AtomicKernel atomic;
    Shape shape;
  };
  Encoding encoding;
  u8 targets;
  u16 code;
  char name[48];
};

struct Table {
  static constexpr int kCodes = 1024;
  Op ops[2048];
  int count;
  u16 index[3][kEncodings][kCodes];

  void add(Encoding, int code, const char* name, const Op&, u64 flags = 0, u8 targets = kAnyTarget);
  const Op* find(Target, Encoding, u32 code) const;
};

// The opcodes of every instruction family.
const Table& table();
void add_scalar(Table&);
void add_control(Table&);
void add_integer(Table&);
void add_float(Table&);
void add_convert(Table&);
void add_compare(Table&);
void add_cross_lane(Table&);
void add_matrix(Table&);
void add_scalar_memory(Table&);
void add_vector_memory(Table&);
void add_lds(Table&);

// A short formatted string, for the names of opcodes that come in families.
struct Name {
  char text[48];
  [[gnu::format(printf, 2, 3)]] explicit Name(const char* format, ...);
  operator const char*() const { return text; }
};

// The part of a register that an operand uses, and what is done to it on the way.
struct Field {
  u16 row : 1 = 0, shift : 5 = 0, width : 6 = 32;
  u16 sign : 1 = false, abs : 1 = false, neg : 1 = false;
  u16 widen : 1 = false;  // from f16 to f32

  u32 mask() const { return ones(width) << shift; }
  bool changes() const { return shift || width < 32 || abs || neg; }
};

struct Operand {
  u16 reg = 0;
  u8 count = 0;  // of dwords; 0 if there is no such operand
  Type type = Type::None;
  Field field[2];  // the second is for the upper half of a packed operation
  u64 constant = 0;

  bool is_vector() const { return reg >= kVgpr; }
  bool is_constant() const { return reg >= kFirstConstant && reg < kVgpr && reg != kScc; }
};

enum FloatKind : u8 { kSingle = 1, kHalfOrDouble = 2 };

// Memory instructions keep their operands in these places.
enum Source { kAddress, kData, kBase, kOffset, kData2 = kBase };

// What every step of the interpreter needs comes first, in one cache line.
struct alignas(64) Inst {
  Handler run;
  mutable const Inst* next;  // linked when first followed
  u64 flags;                 // copies of the opcode's
  union {
    LaneKernel lanes;
    ScalarKernel scalar;
  };
  u16 vgprs, agprs;  // how many of each must be allocated
  u8 floats;         // the FloatKinds whose modes matter
  u8 touched_count;
  struct {
    u16 reg, count;
  } touched[6];  // the registers that no load may still be filling

  Operand dst, sdst, src[4];
  i32 imm;  // also a comparison's predicate, or a truth table
  u8 size;
  u8 sources;
  Form form;
  bool modified : 1;  // some operand or result has a modifier
  bool clamp : 1;
  u8 omod : 2;
  u32 keep;    // the destination's bits that stay
  u32 offset;  // in the loaded image
  u64 word;
  const Op* op;
  mutable const Inst* target;

  bool has(u64 wanted) const { return flags & wanted; }
};

// The quickest handler that is right for a decoded vector ALU instruction.
Handler choose_valu(const Inst&);

// Decodes the instruction at `code`. Returns why it cannot, or null; `size` is set either way.
const char* decode(Inst&, Target, const u8* code, u64 available);

// The bits that the source codes 240 to 248 stand for.
u64 inline_float(int code, Type);

// Writes the instruction in LLVM's syntax.
void print(const Inst&, Target, char* text, int capacity);
