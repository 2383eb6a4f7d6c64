// Each bit of a register is either defined or not, and instructions pass that on with the value. This is the
// `uninitialised` sanitizer in registers; observers follow the bits through memory.
#pragma once

#include "isa/instruction.h"

// Where a register's undefined bits come from.
struct Origin {
  u32 offset : 29;   // of the instruction that first read them; 0 if none has
  u32 inactive : 1;  // a shuffle took them from an inactive lane, so they are zeros by chance
  u32 computed : 1;  // arithmetic has been done on them since
  u32 beyond : 1;    // that lane is not inactive, but one that only a wave of 64 has
};

class Definedness {
 public:
  // For a new wave, whose `unset` registers are wholly undefined.
  void reset(const RegisterSet& unset, u64 all_lanes);

  // The registers that have some undefined bit.
  const RegisterSet& registers() const { return any_; }

  // Of a vector register: the lanes that have undefined bits, and those bits.
  u64 lanes(int reg) const { return any_.has(reg) ? state_of(reg).lanes : 0; }
  void read(int reg, Row& bits) const;
  u32 bits(int reg, int lane) const;
  // Those of `lanes` take these bits, except for the bits of `keep`.
  void set(int reg, const Row& bits, u64 lanes, u32 keep = 0);
  // These lanes are wholly undefined, and the others are defined.
  void set_lanes(int reg, u64 lanes) { assign(reg, {lanes, 0}); }
  void define(int reg, u64 lanes) {
    if (any_.has(reg)) define_some(reg, lanes);
  }
  void define(int reg, u64 lanes, u32 keep) {
    keep&& this->lanes(reg) & lanes ? set(reg, Row(0), lanes, keep) : define(reg, lanes);
  }
  void copy(int to, int from);

  // Of a scalar register, or of a scalar operand.
  u32 word(int reg) const { return !any_.has(reg) ? 0 : unset_.has(reg) ? ~0u : scalars_[reg]; }
  u64 scalar(const Operand& from) const {
    return word(from.reg) | (from.count > 1 ? u64{word(from.reg + 1)} << 32 : 0);
  }
  void set_word(int reg, u32 bits) {
    if (bits) {
      scalars_[reg] = bits;
      any_.add(reg);
      unset_.remove(reg);
    } else if (any_.has(reg)) {
      any_.remove(reg);
    }
  }

  // Whether the scalar registers of a set, and these lanes of its vector ones, are defined.
  bool are_defined(const RegisterSet&, u64 lanes) const;
  void define(const RegisterSet&, u64 lanes);
  // In every lane.
  void define(const RegisterRun& run) { any_.remove(run); }

  Origin origin(int reg) const { return origins_[reg]; }
  void set_origin(int reg, Origin origin) {
    origins_[reg] = origin;
    has_origins_ = true;
  }

 private:
  // A lane in `lanes` is wholly undefined, unless it is in `partly` too and has its bits in `rows_`.
  struct Lanes {
    u64 lanes, partly;
  };

  Lanes state_of(int reg) const { return unset_.has(reg) ? Lanes{all_lanes_, 0} : vectors_[reg - kVgpr]; }
  void assign(int reg, Lanes);
  void define_some(int reg, u64 lanes);

  // The arrays hold only the registers that are in the first and not in the second, which are wholly
  // undefined.
  RegisterSet any_, unset_;
  u64 all_lanes_;
  bool has_origins_ = true;
  u32 scalars_[kVgpr];
  Lanes vectors_[kRegisters - kVgpr];
  Origin origins_[kRegisters];
  Row rows_[kRegisters - kVgpr];
};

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
