// With kRegisterBanks an instruction names a VGPR by its lowest eight bits, and MODE has two more for each of
// four operands. Compilers set those on every path alike, so they can be read off the code.
#pragma once

#include <vector>

#include "isa/architecture.h"

// In MODE: two bits for the destination, and then for each source.
constexpr int kFirstBankBit = 12;
constexpr u32 kBankBits = 0xff << kFirstBankBit;

// MODE's bits after `s_set_vgpr_msb`, which has the destination's last.
constexpr u32 banks_from(u32 immediate) {
  return (bits(immediate, 0, 6) << 2 | bits(immediate, 6, 2)) << kFirstBankBit;
}

// The banks at each place in some code.
class Banks {
 public:
  void read(const Architecture&, const u8* image, u64 begin, u64 end);
  // As bits of MODE.
  u32 at(u64 offset) const;
  // Gives the operands of an instruction their whole numbers.
  void apply(Inst&) const;

 private:
  struct Change {
    u32 offset, banks;
  };
  std::vector<Change> changes_;
};
