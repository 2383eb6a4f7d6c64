#include "isa/banks.h"

#include <algorithm>

#include "isa/hazards.h"

// A constant that is written to any field of MODE sets the banks too.
static u32 banks_after(const Inst& inst, u32 before) {
  if (is_named(inst, "s_set_vgpr_msb")) return banks_from(inst.imm);
  if (is_named(inst, "s_setreg_imm32") && inst.hardware.id == HardwareField::kMode)
    return inst.src[0].constant & kBankBits;
  return inst.has(kLeaves) ? 0 : before;
}

void Banks::read(const Architecture& architecture, const u8* image, u64 begin, u64 end) {
  constexpr u32 kSetBanks = 0xbf86;
  bool any = false;
  for (u64 at = begin; at + 4 <= end; at += 4) any |= peek<u32>(image + at) >> 16 == kSetBanks;
  u32 banks = 0;
  for (u64 at = begin; any && at + 4 <= end;) {
    Inst inst;
    const bool known = !architecture.encodings->decode(inst, architecture, image + at, end - at);
    at += round_up(inst.size, 4);
    if (known && banks_after(inst, banks) != banks)
      changes_.push_back({u32(at), banks = banks_after(inst, banks)});
  }
}

u32 Banks::at(u64 offset) const {
  const auto next = std::ranges::upper_bound(changes_, offset, {}, &Change::offset);
  return next == changes_.begin() ? 0 : next[-1].banks;
}

// Which operand takes which bank is as in LLVM's getVGPRLoweringOperandTables.
void Banks::apply(Inst& inst) const {
  enum { kResult, kFirst, kSecond, kThird };
  const u32 banks = at(inst.offset);
  if (!banks) return;
  const auto move = [&](Operand& operand, int slot) {
    if (operand.is_vector()) operand.reg += kFileSize * bits(banks, kFirstBankBit + 2 * slot, 2);
  };
  move(inst.dst, kResult);
  move(inst.sdst, kResult);
  if (inst.unit == Unit::Vector) {
    for (int which = 0; which <= inst.has(kDual); ++which) {
      const bool tied = (which ? inst.dual.second : inst.opcode)->meaning()->flags & kAccumulates;
      for (int i = 0; i < 3; ++i) move(inst.src[3 * which + i], i == 2 && tied ? kResult : kFirst + i);
    }
    return;
  }
  move(inst.src[kAddress], kFirst);
  move(inst.src[kLdsAddress], inst.has(kStore) ? kSecond : kResult);
  const bool is_lds = inst.unit == Unit::Lds, swapped = is_lds && inst.has(kCompares);
  const int data = inst.opcode->encoding == MUBUF ? kResult : kSecond;
  move(inst.src[swapped ? kData2 : kData], data);
  move(inst.src[swapped ? kData : kData2], is_lds ? kThird : data);
}
