// The questions that the rules for wait states ask about instructions.
#pragma once

#include "isa/opcodes.h"

inline bool writes(const Inst& inst, const Operand& operand) {
  return overlap(inst.dst, operand) || overlap(inst.sdst, operand);
}

inline bool reads_result(const Inst& reader, const Inst& writer, auto counts) {
  for (const Operand& source : reader.src)
    if (writes(writer, source) && counts(source)) return true;
  return false;
}

inline bool is_named(const Inst& inst, const char* start) {
  return !strncmp(inst.opcode->name, start, strlen(start));
}

inline bool is_transcendental(const Inst& inst) {
  for (const char* start :
       (const char*[]){"v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_", "v_tanh_"})
    if (is_named(inst, start)) return true;
  return false;
}
