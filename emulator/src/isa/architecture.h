// An instruction set, and a card that runs it. configs/targets.json has the cards.
#pragma once

#include "api/kernelmatrix.h"
#include "isa/features.h"
#include "isa/instruction.h"

struct Architecture;

// A family's way of writing instructions.
struct Encodings {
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
enum class MatrixRounding : u8 { PairwiseFlushed, Aligned, Rdna3, Rdna4, Once };

// The instructions that reports name as cures.
struct Cures {
  const char* waits[kCounters];  // with %d for the count
  const char *release, *acquire, *acquire_in_workgroup = nullptr;
  const char* write_back = nullptr;  // the release, with kScopedCaches
};

// Which lanes LDS serves together in a read of 16 bytes each. observe/costs.cpp has the groups.
enum class WideReads : u8 { InOrder, Crossed, CrossedPairs };

struct InstructionSet {
  const char* name;
  const Encodings* encodings;
  Features features;
  MatrixRounding matrix_rounding;
  const Cures* cures;
  u32 scalar_registers;
  u32 max_lds_loads;    // the largest value of that counter
  u32 mode_bits = ~0u;  // those that the MODE register has
  WideReads wide_reads = WideReads::Crossed;

  bool has(Features all) const { return (features & all) == all; }
  Counter store_counter() const { return has(kStoreCounter) ? kStores : kVmem; }
};

// Null if there is none.
const InstructionSet* find_instruction_set(const char* name);

struct Architecture : InstructionSet {
  km_card card;

  // A launch has its kernel's size of wave, and the card's registers counted for that.
  Architecture with_waves_of(u32 lanes) const {
    Architecture changed = *this;
    changed.card.wave_lanes = lanes;
    changed.card.registers_per_simd = card.registers_per_simd * card.wave_lanes / lanes;
    changed.card.register_granule = card.register_granule * card.wave_lanes / lanes;
    return changed;
  }
};
