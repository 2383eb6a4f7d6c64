#include "machine/definedness.h"

void Definedness::reset(const RegisterSet& unset, u64 all_lanes) {
  all_lanes_ = all_lanes;
  if (has_origins_) memset(origins_, 0, sizeof origins_);
  has_origins_ = false;
  any_ = unset_ = unset;
}

void Definedness::define_some(int reg, u64 lanes) {
  if (!(all_lanes_ & ~lanes)) return any_.remove(reg);
  const Lanes state = state_of(reg);
  if (state.lanes & lanes) assign(reg, {state.lanes & ~lanes, state.partly});
}

void Definedness::assign(int reg, Lanes state) {
  state.lanes &= all_lanes_;
  vectors_[reg - kVgpr] = state;
  unset_.remove(reg);
  state.lanes ? any_.add(reg) : any_.remove(reg);
}

[[gnu::noinline]] void Definedness::read(int reg, Row& bits) const {
  const u64 undefined = lanes(reg);
  expand(bits, undefined);
  if (undefined && undefined & state_of(reg).partly)
    blend(bits, rows_[reg - kVgpr], undefined & state_of(reg).partly);
}

u32 Definedness::bits(int reg, int lane) const {
  if (!bit(lanes(reg), lane)) return 0;
  return bit(state_of(reg).partly, lane) ? lanes_of(rows_[reg - kVgpr])[lane] : ~0u;
}

[[gnu::noinline]] void Definedness::set(int reg, const Row& bits, u64 lanes, u32 keep) {
  Row merged;
  read(reg, merged);
  blend(merged, bits, lanes, keep);
  rows_[reg - kVgpr] = merged;
  assign(reg, {nonzero(merged), kAllLanes});
}

void Definedness::copy(int to, int from) {
  origins_[to] = origins_[from];
  if (!any_.has(from)) return define(to, kAllLanes);
  assign(to, state_of(from));
  rows_[to - kVgpr] = rows_[from - kVgpr];
}

bool Definedness::are_defined(const RegisterSet& set, u64 lanes) const {
  u64 found = 0;
  any_.each_in_both(set, [&](int reg) { found |= reg < kVgpr ? 1 : state_of(reg).lanes & lanes; });
  return !found;
}

void Definedness::define(const RegisterSet& set, u64 lanes) {
  if (lanes == all_lanes_) return any_.remove(set);
  any_.each_in_both(set, [&](int reg) { reg < kVgpr ? any_.remove(reg) : define(reg, lanes); });
}
