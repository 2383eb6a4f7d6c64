// Reports of the `uninitialised` sanitizer: undefined bits are harmless until something depends on them.
#pragma once

#include "machine/reports.h"

// Reports that `use` depends on undefined bits of a register.
[[gnu::cold]] void undefined_use(Wave&, int reg, const char* use, Where = {});
// The same where they decide what the wave does next, as an address or a condition.
[[gnu::cold]] void undefined_decision(Wave&, int reg, const char* use, Where = {});
[[gnu::cold]] void undefined_branch(Wave&, int reg, Where = {});

inline void require_defined(Wave& wave, const Operand& operand, u64 lanes, const char* use) {
  for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
    if (!wave.undefined.registers().has(reg)) [[likely]]
      continue;
    if (!operand.is_vector() && lanes) undefined_decision(wave, reg, use);
    if (const u64 bad = operand.is_vector() ? wave.undefined.lanes(reg) & lanes : 0)
      undefined_decision(wave, reg, use, {lowest(bad)});
  }
}
