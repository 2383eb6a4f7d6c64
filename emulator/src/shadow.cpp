// The register sanitizers: undefined bits, and loads that have not arrived.
#include "machine.h"

void Wave::undefined(int reg, Row& bits) {
  const Shadow state = shadow(reg);
  expand(bits, state.lanes);
  if (const u64 partly = state.lanes & state.partly) blend(bits, undefined_rows[reg - kVgpr], partly);
}

u32 Wave::undefined(int reg, int lane) {
  const Shadow state = shadow(reg);
  if (!bit(state.lanes, lane)) return 0;
  return bit(state.partly, lane) ? lanes_of(undefined_rows[reg - kVgpr])[lane] : ~0u;
}

void Wave::set_undefined(int reg, const Row& bits, u64 lanes, u32 keep) {
  Row merged;
  undefined(reg, merged);
  blend(merged, bits, lanes, keep);
  undefined_rows[reg - kVgpr] = merged;
  shadow(reg) = {nonzero(merged), kAllLanes};
}

void Wave::pass_origin(const Operand& to, int from) {
  const u32 origin = origins[from] ? origins[from] : current->offset;
  for (int reg = to.reg; reg < to.reg + to.count; ++reg) origins[reg] = origin;
}

void undefined_use(Wave& wave, int reg, const char* use, Where where) {
  if (wave.origins[reg]) where.related = wave.origins[reg];
  fault(*wave.machine, "uninitialised", where, "%s depends on a value that was never initialised", use);
}

void require_defined(Wave& wave, const Operand& operand, u64 lanes, const char* use) {
  for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
    if (operand.is_vector()) {
      if (const u64 bad = wave.shadow(reg).lanes & lanes) undefined_use(wave, reg, use, {lowest(bad)});
    } else if (lanes && !operand.is_constant() && wave.s_undefined[reg]) {
      undefined_use(wave, reg, use);
    }
  }
}

static bool outstanding(const Wave& wave, const Pending& load) {
  return load.ticket > wave.arrived[load.counter];
}

[[noreturn]] static void missing_wait(Wave& wave, int reg) {
  const Pending& load = wave.pending[reg];
  const char file = reg >= kAgpr ? 'a' : reg >= kVgpr ? 'v' : 's';
  const u64 later = load.counter == kSmem ? 0 : wave.issued[load.counter] - load.ticket;
  fault(*wave.machine, "missing-wait", {.related = load.offset},
        "%c%d is used while a load may still be filling it; s_waitcnt %s(%d) must come first", file,
        reg % kVgpr, load.counter == kVmem ? "vmcnt" : "lgkmcnt", int(later));
}

void check_arrived(Wave& wave, const Inst& inst) {
  for (int i = 0; i < inst.touched_count; ++i) {
    const auto [first, count] = inst.touched[i];
    for (int reg = first; reg < first + count; ++reg)
      if (outstanding(wave, wave.pending[reg])) missing_wait(wave, reg);
  }
}

static void leave_outstanding(Wave& wave, Counter counter, u64 count) {
  if (wave.issued[counter] - wave.arrived[counter] > count)
    wave.arrived[counter] = wave.issued[counter] - count;
}

// The counters are 6 and 4 bits wide, and a wave stalls rather than overflow one.
constexpr u32 kMaxVmcnt = 63, kMaxLgkmcnt = 15;

void issue(Wave& wave, const Inst& inst, Counter counter, const Operand& filled) {
  if (!wave.sanitize) return;
  const u64 ticket = ++wave.issued[counter];
  for (int reg = filled.reg; reg < filled.reg + filled.count; ++reg) {
    Pending& earlier = wave.pending[reg];
    if (outstanding(wave, earlier) && earlier.counter != counter && inst.op->encoding != FLAT)
      missing_wait(wave, reg);
    earlier = {ticket, inst.offset, counter};
    wave.loading = true;
  }
  if (counter != kSmem) leave_outstanding(wave, counter, counter == kVmem ? kMaxVmcnt : kMaxLgkmcnt);
}

void wait_for(Wave& wave, u32 vmcnt, u32 lgkmcnt) {
  leave_outstanding(wave, kVmem, vmcnt);
  leave_outstanding(wave, kLdsCounter, lgkmcnt);
  if (lgkmcnt == 0) leave_outstanding(wave, kSmem, 0);
  if (!memcmp(wave.issued, wave.arrived, sizeof wave.issued)) wave.loading = false;
}
