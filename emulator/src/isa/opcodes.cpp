#include "isa/opcodes.h"

namespace {

constexpr Opcode kOpcodes[] = {
#include "isa/cdna/compare_opcodes.inc"
#include "isa/cdna/matrix_opcodes.inc"
#include "isa/cdna/memory_opcodes.inc"
#include "isa/cdna/scalar_opcodes.inc"
#include "isa/cdna/vector_opcodes.inc"
#include "isa/rdna/compare_opcodes.inc"
#include "isa/rdna/lds_opcodes.inc"
#include "isa/rdna/matrix_opcodes.inc"
#include "isa/rdna/memory_opcodes.inc"
#include "isa/rdna/scalar_opcodes.inc"
#include "isa/rdna/vector_opcodes.inc"
};

struct OpcodeIndex {
  static constexpr int kTargets = highest(kEveryTarget) + 1, kNumbers = 1024;
  u16 rows[kTargets][kEncodings][kNumbers];  // counted from 1

  OpcodeIndex() {
    for (const Opcode& opcode : kOpcodes)
      for (int target : Each{opcode.targets})
        rows[target][opcode.encoding][opcode.number] = &opcode - kOpcodes + 1;
  }
} opcode_index;

}  // namespace

const Opcode* find_opcode(const Architecture& architecture, Encoding encoding, u32 number) {
  const int row = opcode_index.rows[lowest(architecture.target)][encoding][number];
  return row ? &kOpcodes[row - 1] : nullptr;
}

const Opcode* opcode_at(const Architecture& architecture, u32 index) {
  for (const Opcode& opcode : kOpcodes)
    if (opcode.targets & architecture.target && index-- == 0) return &opcode;
  return nullptr;
}
