// Instructions as LLVM's disassembler writes them: the parts that CDNA and RDNA share.
#pragma once

#include "isa/decoder.h"

struct BasePrinter : Words {
  const Inst& inst;
  const Architecture& architecture;
  char* text;
  int room;
  const Encoding encoding = inst.opcode->encoding;
  const char* separator = " ";

  BasePrinter(const Inst& inst, const Architecture& architecture, const u8* code, char* text, int room)
      : Words(code, inst.size), inst(inst), architecture(architecture), text(text), room(room) {}

  [[gnu::format(printf, 2, 3)]] void put(const char* format, ...);
  void put_if(bool condition, const char* word);
  void put_nonzero(const char* name, int value);
  void next();
  bool named(const char* prefix) const { return !strncmp(inst.opcode->name, prefix, strlen(prefix)); }
  u32 literal() const { return words[inst.size / 4 - 1]; }

  void bare(const Operand&);
  void operand(const Operand&, const char* if_absent = nullptr);
  void list(const char* name, u32 values, int count, u32 usual = 0);

  void wait_counts(u32 vm, u32 exp, u32 lgkm, u32 most_lgkm);
  void program_control();
  void scalar_immediate();
  void scalar();
  void scalar_offset(bool has_immediate);

  void source(int index, bool extends_sign = false);
  void vector_operands();
  void truth_table();
  void op_sel();
  void packed_modifiers();
  void output_modifiers();
  void dpp();

  void lds_offsets();
  void flat_operands();
  void buffer_operands();

 private:
  Type literal_type(const Operand&) const;
  int inline_code(const Operand&) const;
  void long_literal(const Operand&);
  void constant(const Operand&);
  void hardware_register();
  void index_mode(u32 mode);
  void message();
  void quad(const char* before, u32 lanes, const char* after);
  void swizzle();
};
