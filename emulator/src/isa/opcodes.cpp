#include "isa/opcodes.h"

#include <atomic>

namespace {

constexpr Opcode kOpcodes[] = {
#include "isa/cdna/compare_opcodes.inc"
#include "isa/cdna/matrix_opcodes.inc"
#include "isa/cdna/memory_opcodes.inc"
#include "isa/cdna/scalar_opcodes.inc"
#include "isa/cdna/vector_opcodes.inc"
#include "isa/rdna/cdna5_opcodes.inc"
#include "isa/rdna/compare_opcodes.inc"
#include "isa/rdna/lds_opcodes.inc"
#include "isa/rdna/matrix_opcodes.inc"
#include "isa/rdna/memory_opcodes.inc"
#include "isa/rdna/scalar_opcodes.inc"
#include "isa/rdna/vector_opcodes.inc"
};

constexpr int kRows = sizeof kOpcodes / sizeof *kOpcodes;

// Instruction sets may give one number to different opcodes, so each number has a chain of rows.
struct OpcodeIndex {
  static constexpr int kNumbers = 1024;
  u16 first[kEncodings][kNumbers], next[kRows];  // counted from 1

  OpcodeIndex() {
    for (int row = 0; row < kRows; ++row) {
      u16& chain = first[kOpcodes[row].encoding][kOpcodes[row].number];
      next[row] = chain;
      chain = row + 1;
    }
  }
} opcode_index;

}  // namespace

const Meaning* Opcode::meaning() const {
  static std::atomic<const Meaning*> found[kRows];
  std::atomic<const Meaning*>& known = found[this - kOpcodes];
  if (!known) known = find_meaning(means ? means : name);
  return known;
}

const Opcode* find_opcode(const Architecture& architecture, Encoding encoding, u32 number) {
  for (int row = opcode_index.first[encoding][number]; row; row = opcode_index.next[row - 1])
    if (architecture.has(kOpcodes[row - 1].needs)) return &kOpcodes[row - 1];
  return nullptr;
}

const Opcode* opcode_at(const Architecture& architecture, u32 index) {
  for (const Opcode& opcode : kOpcodes)
    if (architecture.has(opcode.needs) && index-- == 0) return &opcode;
  return nullptr;
}
