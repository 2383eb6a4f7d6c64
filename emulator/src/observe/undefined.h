// The `uninitialised` sanitizer, in registers. Each bit of a register is either defined or not.
#pragma once

#include "machine/launch.h"

// Reports that `use` depends on undefined bits of a register.
[[gnu::cold]] void undefined_use(Wave&, int reg, const char* use, Where = {});
// The same where they decide what the wave does next, as an address or a condition.
[[gnu::cold]] void undefined_decision(Wave&, int reg, const char* use, Where = {});
[[gnu::cold]] void undefined_branch(Wave&, int reg, Where = {});

inline void require_defined(Wave& wave, const Operand& operand, u64 lanes, const char* use) {
  for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
    if (operand.is_vector()) {
      if (const u64 bad = wave.shadow(reg).lanes & lanes) undefined_decision(wave, reg, use, {lowest(bad)});
    } else if (lanes && wave.s_undefined[reg]) {
      undefined_decision(wave, reg, use);
    }
  }
}

// An operation on undefined bits is run again with each of these in their place, one column an operand.
// The bits of the result that change are undefined, so masks, shifts and selects need no rules of their own.
// 0x7b.. and 0xfb.. are large numbers of either sign in every float format.
constexpr u32 kProbes[][3] = {
    {0, 0, 0},
    {~0u, ~0u, ~0u},
    {0x7b7b7b7b, 0, 0xfbfbfbfb},
    {0xfbfbfbfb, 0x7b7b7b7b, 0},
    {0x55555555, 0xfbfbfbfb, 0x7b7b7b7b},
    {0x84848484, 0x55555555, 0xaaaaaaaa},
};
