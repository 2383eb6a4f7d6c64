#include "machine/scoreboard.h"

#include "machine/reports.h"

void Scoreboard::retire(Counter counter, u64 last) {
  for (u64 ticket = arrived_[counter] + 1; ticket <= last; ++ticket)
    if (const Inst* load = loads_[counter][ticket % kTickets]) filling_.remove(load->fills);
  arrived_[counter] = last;
  if (!shared_) [[likely]]
    return;
  shared_ = false;
  filling_ = {};
  each_load([&](const Inst& load, Counter, u64) {
    shared_ |= filling_.meets(load.fills);
    filling_.add(load.fills);
  });
}

namespace {

// A bit for each half of a register that a load fills. Without SRAM ECC a D16 load leaves the other alone.
u32 halves_filled(const Wave& wave, const Inst& load) {
  return load.has(kD16) && !wave.launch->module.sram_ecc ? 1 + load.has(kHigh) : 3;
}

// The same for what an instruction reads or writes through this operand.
u32 halves_used(const Inst& inst, const Operand& operand) {
  u32 used = ~0u;
  if (inst.is_memory()) {
    if (&operand == &inst.src[kData] && inst.bytes <= 2) used = inst.has(kHigh) ? 0xffff0000 : 0xffff;
  } else if (inst.meaning && inst.meaning->lanes && !inst.has(kDual) && operand.count == 1) {
    used = &operand == &inst.dst ? ~inst.keep : inst.used_bits(operand, 0);
  }
  return (u16(used) != 0) | (used >> 16 != 0) << 1;
}

// Reports the latest load on each counter that fills those halves of the operand, if it `counts`.
void report_loads_into(Wave& wave, const Operand& operand, u32 halves, auto counts) {
  u32 reported = 0;
  wave.scoreboard.each_load([&](const Inst& load, Counter counter, u64 later) {
    const int reg = max(operand.reg, load.dst.reg);
    const bool overlaps = reg < min(operand.reg + operand.count, load.dst.reg + load.dst.count);
    if (!overlaps || !(halves & halves_filled(wave, load)) || bit(reported, counter) ||
        !counts(load, counter))
      return;
    reported |= 1 << counter;
    const bool is_agpr = reg >= kAgpr && wave.launch->architecture.has(kCdna);
    const char file = is_agpr ? 'a' : reg >= kVgpr ? 'v' : 's';
    report(*wave.launch, "missing-wait", {.related = load.offset},
           "%c%d is used while a load may still be filling it; %s must come first", file,
           reg - (is_agpr        ? kAgpr
                  : reg >= kVgpr ? kVgpr
                                 : 0),
           Name(wave.launch->architecture.cures->waits[counter], counter == kSmem ? 0 : int(later)).text);
  });
}

// A load may follow another into one register only if the two come back in order.
[[gnu::noinline]] void check_refill(Wave& wave, const Inst& inst, Counter counter) {
  wave.scoreboard.note_sharing();
  report_loads_into(wave, inst.dst, halves_filled(wave, inst), [&](const Inst& earlier, Counter other) {
    // A flat load that reaches both memories is on both counters.
    return counter == kSmem || (other != counter && &earlier != &inst);
  });
}

}  // namespace

void check_arrived(Wave& wave, const Inst& inst) {
  inst.each_operand([&](const Operand& operand) {
    // `issue` judges the destination of a load.
    if ((inst.is_memory() && &operand == &inst.dst) || !wave.scoreboard.filling().meets(operand.registers()))
      return;
    report_loads_into(wave, operand, halves_used(inst, operand), [](const Inst&, Counter) { return true; });
  });
}

Counter counter_of(const Wave& wave, const Inst& inst) {
  if (inst.has(kDirect)) return inst.meaning->counter;
  return inst.has(kStore) && !inst.dst.count ? wave.launch->architecture.store_counter() : kVmem;
}

[[gnu::always_inline]] void issue(Wave& wave, const Inst& inst, Counter counter, bool fills) {
  if (!wave.sanitize) return;
  Scoreboard& scoreboard = wave.scoreboard;
  const Architecture& architecture = wave.launch->architecture;
  // A wave stalls rather than overflow a counter. Where scalar loads share one with LDS, a wide one counts
  // twice.
  scoreboard.leave(counter, (counter == kLdsCounter ? architecture.max_lds_loads : kMostOutstanding) - 1);
  if (counter == kSmem && !architecture.has(kScalarCounter))
    scoreboard.leave(kLdsCounter, architecture.max_lds_loads - (inst.bytes > 4 ? 2 : 1));
  if (fills && scoreboard.filling().meets(inst.fills)) [[unlikely]]
    check_refill(wave, inst, counter);
  scoreboard.issue(counter, fills ? &inst : nullptr);
}
