// The state of decoding one CDNA instruction, shared by the decode_*.cpp files.
#pragma once

#include "isa/cdna/fields.h"
#include "isa/instruction.h"
#include "isa/opcodes.h"

namespace cdna {

struct Decoder : Words {
  Inst& inst;
  const Architecture& architecture;
  const char* error = nullptr;

  void refuse_if(bool condition, const char* why = "a modifier that the emulator does not know") {
    if (condition && !error) error = why;
  }

  bool find(Encoding, u32 number, Unit);
  Operand registers(int reg, int count, Type = Type::I32);
  Operand source(int code, Type);
  Operand destination(int code, Type);

  void scalar(Encoding, u32 number);
  void scalar_immediate();
  void program_control();

  void scalar_memory();
  void lds();
  void flat();
  void buffer();
  void data_registers(int data, int result, bool returns);

  void vector32(Encoding, u32 number);
  void vector64();
  void packed();
  void sdwa();
  void dpp();
  void op_sel(u32 select);
  void finish_vector();

  void matrix(const Mai&);
  void scaled_matrix();
};

constexpr const char* kBadOperand = "an operand that this instruction cannot take";

struct HardwareRegister {
  u8 number, targets;
  HardwareField::Id id;
  const char* name;
};

constexpr HardwareRegister kHardwareRegisters[] = {
    {1, kCdna, HardwareField::kMode, "MODE"},
    {2, kCdna, HardwareField::kStatus, "STATUS"},
    {4, kCdna, HardwareField::kPlace, "HW_ID"},
    {20, kGfx94x, HardwareField::kDie, "XCC_ID"},
};

const char* decode(Inst&, const Architecture&, const u8* code, u64 available);
void print(const Inst&, const Architecture&, const u8* code, char* text, int capacity);

int wait_states(const Inst& first, const Inst& second, const Architecture&);
int most_wait_states(const Inst& first, const Architecture&);

}  // namespace cdna

inline constexpr InstructionSet kCdnaInstructions = {cdna::decode, cdna::print, cdna::wait_states,
                                                     cdna::most_wait_states};
