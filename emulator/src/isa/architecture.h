// What differs from one GPU target to the next.
#pragma once

#include "isa/instruction.h"

struct Architecture;

// Sets of targets, for the tables of opcodes.
enum Targets : u8 {
  kGfx90a = 1,
  kGfx942 = 2,
  kGfx950 = 4,
  kGfx1100 = 8,
  kGfx1201 = 16,
  kGfx94x = kGfx942 | kGfx950,
  kCdna = kGfx90a | kGfx94x,
  kRdna = kGfx1100 | kGfx1201,
  kEveryTarget = kCdna | kRdna,
};

// A generation's way of writing instructions.
struct InstructionSet {
  // Decodes the instruction at `code`. Returns why it cannot, or null; `size` is set either way.
  const char* (*decode)(Inst&, const Architecture&, const u8* code, u64 available);
  // Writes a decoded instruction in LLVM's syntax.
  void (*print)(const Inst&, const Architecture&, const u8* code, char* text, int capacity);
  // How many wait states must lie between two instructions, and the most that any could need after the first.
  int (*wait_states)(const Inst& first, const Inst& second, const Architecture&);
  int (*most_wait_states)(const Inst& first, const Architecture&);
  // How many of them an instruction between the two stands for.
  int (*states_passed)(const Inst& first, const Inst& between);
};

// How matrix instructions add up products of less than 32 bits. matrix_sums.cpp has the rules.
enum class MatrixRounding : u8 { PairwiseFlushed, Aligned, Rdna3, Rdna4 };

// The instructions that reports name as cures.
struct Cures {
  const char* waits[kCounters];  // with %d for the count
  const char *release, *acquire, *acquire_in_workgroup = nullptr;
};

// Which lanes LDS serves together in a read of 16 bytes each. observe/costs.cpp has the groups.
enum class WideReads : u8 { InOrder, Crossed, CrossedPairs };

struct Architecture {
  const char* name;
  u8 version[3];
  Targets target;
  const InstructionSet* instructions;
  const Cures* cures;
  u32 wave_lanes;  // a launch has its kernel's here

  // The size of the card that stands for the target. On RDNA a compute unit is a workgroup processor, as in
  // HIP.
  u32 dies, engines_per_die, compute_units;
  u32 simds, waves_per_simd;                 // of a compute unit
  u32 registers_per_simd, register_granule;  // for waves of that size
  u32 lds_bytes, lds_per_unit, lds_granule;  // the first is the most for a workgroup
  u32 l2_bytes, memory_gib;
  u32 banks_for_reads = 32;  // of LDS. Writes always have 32
  WideReads wide_reads = WideReads::Crossed;

  // The largest values of the counters.
  u32 max_vmem_loads, max_lds_loads;
  Counter store_counter = kVmem;
  u32 mode_bits = ~0u;     // those that the MODE register has
  u32 permute_lanes = 64;  // how far the DS permutes reach
  MatrixRounding matrix_rounding;
  bool ocp_floats = false;             // fp8 and bf8 are OCP's formats, not FNUZ
  bool flushes_dot_products = false;   // v_dot2 has no denormals
  bool flushes_float_atomics = false;  // nor has an f32 add in global memory
  bool architected_scratch = false;    // scratch needs no descriptor or offset in registers
  bool ids_in_trap_registers = false;  // of the workgroup and the wave
  bool scoped_stores = false;          // an atomic store differs from a plain one
  bool scoped_caches = false;          // and a plain one stays in a cache until that is written back
  bool wide_loads_to_lds = false;      // of 12 and 16 bytes a lane

  Architecture with_waves_of(u32 lanes) const {
    Architecture changed = *this;
    changed.wave_lanes = lanes;
    changed.registers_per_simd = registers_per_simd * wave_lanes / lanes;
    changed.register_granule = register_granule * wave_lanes / lanes;
    return changed;
  }
  bool is_rdna() const { return target & kRdna; }
  // Without it, minimum and maximum follow IEEE 754-2019, clamp gives 0 for NaN, and omod always applies.
  bool has_ieee_mode() const { return bit(mode_bits, 9); }
};

const Architecture* find_architecture(const char* name);
