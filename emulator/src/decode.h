// The state of decoding one instruction, shared by decode.cpp and decode_vector.cpp.
#pragma once

#include "isa.h"

struct Decoder {
  Inst& inst;
  Target target;
  const char* error = nullptr;

  u32 field(int first, int count) const { return bits(inst.word, first, count); }
  bool flag(int index) const { return bit(inst.word, index); }
  void refuse_if(bool condition, const char* why = "a modifier that the emulator does not know") {
    if (condition && !error) error = why;
  }

  bool find(Encoding, u32 code);
  Operand registers(int reg, int count, Type = Type::I32);
  Operand source(int code, Type);
  Operand destination(int code, Type);

  void scalar(Encoding, u32 code);
  void scalar_memory();
  void lds();
  void flat();
  void buffer();

  void vector32(Encoding, u32 code);
  void vector64();
  void packed();
  void matrix();
  void sdwa();
  void dpp();
  void op_sel();
  void finish_vector();
};

constexpr const char* kBadOperand = "an operand that this instruction cannot take";

// The registers that hold each of a matrix instruction's operands.
struct MatrixRegisters {
  int a, b, d;
};
MatrixRegisters matrix_registers(const Op&);
