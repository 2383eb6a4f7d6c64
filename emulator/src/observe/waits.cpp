#include "observe/waits.h"

static bool outstanding(const Wave& wave, const Pending& load) {
  return load.ticket > wave.arrived[load.counter];
}

[[gnu::cold]] static void missing_wait(Wave& wave, int reg, const Pending& load) {
  const char file = reg >= kAgpr ? 'a' : reg >= kVgpr ? 'v' : 's';
  const u64 later = load.counter == kSmem ? 0 : wave.issued[load.counter] - load.ticket;
  report(*wave.launch, "missing-wait", {.related = load.offset},
         "%c%d is used while a load may still be filling it; %s must come first", file, reg % kVgpr,
         Name(wave.launch->architecture.cures->waits[load.counter], int(later)).text);
}

// A bit for each half of a register that an instruction reads or writes through this operand.
static u32 halves_used(const Inst& inst, const Operand& operand) {
  u32 used = ~0u;
  if (inst.is_memory()) {
    if (&operand == &inst.src[kData] && inst.meaning->bytes <= 2)
      used = inst.has(kHigh) ? 0xffff0000 : 0xffff;
  } else if (inst.lanes && operand.count == 1) {
    used = &operand == &inst.dst ? ~inst.keep : inst.used_bits(operand, 0);
  }
  return (u16(used) != 0) | (used >> 16 != 0) << 1;
}

void check_arrived(Wave& wave, const Inst& inst) {
  inst.each_operand([&](const Operand& operand) {
    // A load may follow another into one register; `issue` judges that.
    if (operand.is_constant() || (inst.is_memory() && &operand == &inst.dst)) return;
    for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg)
      for (int half = 0; half < 2; ++half)
        if (outstanding(wave, wave.pending[reg][half]) && bit(halves_used(inst, operand), half))
          missing_wait(wave, reg, wave.pending[reg][half]);
  });
}

static void leave_outstanding(Wave& wave, Counter counter, u64 count) {
  if (wave.issued[counter] - wave.arrived[counter] > count)
    wave.arrived[counter] = wave.issued[counter] - count;
}

static void wait_until(Wave& wave, Counter counter, u64 count) {
  if (wave.issued[counter] - wave.arrived[counter] <= count) return;
  leave_outstanding(wave, counter, count);
  u64 loading = 0;
  for (u64 ticket = wave.arrived[counter] + 1; ticket <= wave.issued[counter]; ++ticket)
    loading |= wave.fills[counter][ticket % kTickets];
  wave.loading[counter] = loading;
}

void issue(Wave& wave, const Inst& inst, Counter counter, const Operand& filled) {
  if (!wave.sanitize) return;
  const u64 ticket = ++wave.issued[counter];
  // Without SRAM ECC a D16 load leaves the other half alone.
  const u32 halves = inst.has(kD16) && !wave.launch->module.sram_ecc ? 1 + inst.has(kHigh) : 3;
  for (int reg = filled.reg; reg < filled.reg + filled.count; ++reg) {
    for (int half : Each{halves}) {
      Pending& earlier = wave.pending[reg][half];
      if (earlier.counter != counter && outstanding(wave, earlier) && !inst.has(kAnySpace))
        missing_wait(wave, reg, earlier);
      earlier = {ticket, inst.offset, counter};
    }
  }
  if (counter == kVmem && inst.has(kStore)) wave.last_returning_write = ticket;
  wave.loading[counter] |= wave.fills[counter][ticket % kTickets] = filled.count ? inst.fills : 0;
  wave.watched |= wave.loading[counter];
  // A wave stalls rather than overflow a counter.
  const Architecture& architecture = wave.launch->architecture;
  if (counter != kSmem)
    leave_outstanding(wave, counter,
                      counter == kLdsCounter ? architecture.max_lds_loads : architecture.max_vmem_loads);
}

void wait_for(Wave& wave, WaitCounts counts) {
  for (Counter counter : (Counter[]){kVmem, kLdsCounter, kStores})
    wait_until(wave, counter, counts.left[counter]);
  if (counts.left[kSmem] == 0) wait_until(wave, kSmem, 0);
  wave.watched &= ~kWatchLoads;
  if (writes_arrived(wave)) wave.order_clock.arrived = wave.workgroup->clock;
  for (u64 registers : wave.loading) wave.watched |= registers;
}
