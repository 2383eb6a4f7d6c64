// What differs from one GPU target to the next.
#pragma once

#include "base/numbers.h"

struct Architecture;
struct Inst;

// Sets of targets, for the tables of opcodes.
enum Targets : u8 { kGfx90a = 1, kGfx942 = 2, kGfx950 = 4, kGfx94x = kGfx942 | kGfx950, kCdna = 7 };

// A generation's way of writing instructions.
struct InstructionSet {
  // Decodes the instruction at `code`. Returns why it cannot, or null; `size` is set either way.
  const char* (*decode)(Inst&, const Architecture&, const u8* code, u64 available);
  // Writes a decoded instruction in LLVM's syntax.
  void (*print)(const Inst&, const Architecture&, const u8* code, char* text, int capacity);
  // How many wait states must lie between two instructions, and the most that any could need after the first.
  int (*wait_states)(const Inst& first, const Inst& second, const Architecture&);
  int (*most_wait_states)(const Inst& first, const Architecture&);
};

// How matrix instructions add up products of less than 32 bits. matrix_sums.cpp has the rules.
enum class MatrixRounding : u8 { PairwiseFlushed, Aligned };

struct Architecture {
  const char* name;
  u8 version[3];
  Targets target;
  const InstructionSet* instructions;
  u32 wave_lanes;

  // The size of the card that stands for the target.
  u32 dies, engines_per_die, compute_units;
  u32 simds, waves_per_simd, registers_per_simd;  // of a compute unit
  u32 lds_bytes, lds_granule;
  u32 l2_bytes, memory_gib;

  // The largest values of the vmcnt and lgkmcnt counters.
  u32 max_vmem_loads, max_lds_loads;
  MatrixRounding matrix_rounding;
  bool ocp_floats = false;             // fp8 and bf8 are OCP's formats, not FNUZ
  bool flushes_dot_products = false;   // v_dot2 has no denormals
  bool flushes_float_atomics = false;  // nor has an f32 add in global memory
  bool architected_scratch = false;    // scratch needs no descriptor or offset in registers
  bool scoped_caches = false;          // memory instructions have sc0, sc1 and nt, not glc, scc and slc
  bool wide_loads_to_lds = false;      // of 12 and 16 bytes a lane
};

const Architecture* find_architecture(const char* name);
