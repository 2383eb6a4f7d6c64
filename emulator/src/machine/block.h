// A block is a run of instructions whose checks are made once, as it starts: a wait, then ALU instructions,
// then at most one of any other kind, which is its tail.
//
// Mostly no register of a block is undefined or still being loaded. Then its ALU instructions run as ops,
// which check nothing and each jump straight to the next. Otherwise its halves are tried, down to the single
// instructions that need their own handlers and every check.
#pragma once

#include "machine/wave.h"

struct Op;
// `count` lanes are to be computed: 32 or 64.
using OpHandler = void (*)(Wave&, const Op*, int count);

// An instruction, or one step of one, in the form that its handler reads fastest.
struct Op {
  OpHandler run;
  u16 result = kDiscard, mask_result = kDiscard;
  // The sources' registers. A scalar source is those ORed with its constant, and one of the two is zero.
  u16 low[3] = {kFirstConstant, kFirstConstant, kFirstConstant};
  u16 high[3] = {kFirstConstant, kFirstConstant, kFirstConstant};
  u64 constants[3] = {};
  LaneKernel kernel = nullptr;  // unless the handler has it compiled in
  u8 imm = 0;
  bool clamp = false;

  void set_source(int i, const Operand& source) {
    const bool in_registers = source.count && !source.is_constant();
    low[i] = in_registers ? source.reg : u16{kFirstConstant};
    high[i] = in_registers && source.count > 1 ? source.reg + 1 : u16{kFirstConstant};
    constants[i] = source.constant;
  }

  u32 word(const Wave& wave, int i) const { return wave.s[low[i]] | u32(constants[i]); }
  u64 scalar(const Wave& wave, int i) const {
    return wave.s[low[i]] | u64{wave.s[high[i]]} << 32 | constants[i];
  }
};

// Every handler of an op ends with this.
#define RUN_NEXT_OP(wave, op, count) [[clang::musttail]] return op[1].run(wave, op + 1, count)

// What a meaning gets to turn an instruction into ops.
struct Lowering {
  std::vector<Op>& ops;
  Mode mode;  // they will run only in this
};

// What every run of it reads comes first.
struct Block {
  RegisterSet uses;     // all that it names, except for the destination of a load
  std::vector<Op> ops;  // empty, or ended by one that returns
  const Inst* last = nullptr;
  Handler tail = nullptr;                    // that of `last`, unless it is among the ops
  Block *next = nullptr, *target = nullptr;  // linked when first followed
  u32 offset = 0, end = 0;                   // in the module
  u32 count = 0;                             // of instructions
  u32 needs = 0;                             // VGPRs, and in the upper half AGPRs
  u32 mode = 0, mode_bits = 0;               // those bits of MODE must be as in this
  WaitCounts wait;
  u8 waits = 0;  // a bit for each counter that it waits on
  bool has_vector_ops = false;
  bool uses_high_files = false;  // beyond RegisterSet::kUsualFiles
  bool steers = false;           // it branches or changes EXEC
  bool watched = false;          // by some observer
  u32 number = 0;                // among those of its module, from 0

  // Of its ops: what they read before they write it, what they write, and the vector registers among the
  // latter.
  RegisterSet reads, writes;
  std::vector<u16> rows_written;

  std::vector<const Inst*> instructions;
  std::vector<Block*> parts;  // its two halves as blocks of their own, made when first needed
};

constexpr int kMaxRowsWritten = 32;

// The block that starts at an offset in the module of the wave's kernel.
Block& block_at(Wave&, u64 offset);
// Gives a block of several instructions its parts.
void split(Wave&, Block&);
