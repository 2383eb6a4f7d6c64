#include "observe/waits.h"

static bool outstanding(const Wave& wave, const Pending& load) {
  return load.ticket > wave.arrived[load.counter];
}

[[gnu::cold]] static void missing_wait(Wave& wave, int reg) {
  const Pending& load = wave.pending[reg];
  const char file = reg >= kAgpr ? 'a' : reg >= kVgpr ? 'v' : 's';
  const u64 later = load.counter == kSmem ? 0 : wave.issued[load.counter] - load.ticket;
  report(*wave.launch, "missing-wait", {.related = load.offset},
         "%c%d is used while a load may still be filling it; s_waitcnt %s(%d) must come first", file,
         reg % kVgpr, load.counter == kVmem ? "vmcnt" : "lgkmcnt", int(later));
}

void check_arrived(Wave& wave, const Inst& inst) {
  inst.each_operand([&](const Operand& operand) {
    // A load may follow another into one register; `issue` judges that.
    if (operand.is_constant() || (inst.is_memory() && &operand == &inst.dst)) return;
    for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg)
      if (outstanding(wave, wave.pending[reg])) missing_wait(wave, reg);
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
  for (int reg = filled.reg; reg < filled.reg + filled.count; ++reg) {
    Pending& earlier = wave.pending[reg];
    if (outstanding(wave, earlier) && earlier.counter != counter && !inst.has(kAnySpace))
      missing_wait(wave, reg);
    earlier = {ticket, inst.offset, counter};
  }
  wave.loading[counter] |= wave.fills[counter][ticket % kTickets] = filled.count ? inst.fills : 0;
  wave.watched |= wave.loading[counter];
  // A wave stalls rather than overflow a counter.
  const Architecture& architecture = wave.launch->architecture;
  if (counter != kSmem)
    leave_outstanding(wave, counter,
                      counter == kVmem ? architecture.max_vmem_loads : architecture.max_lds_loads);
}

void wait_for(Wave& wave, WaitCounts counts) {
  wait_until(wave, kVmem, counts.vmem);
  wait_until(wave, kLdsCounter, counts.lds_and_scalar);
  if (counts.lds_and_scalar == 0) wait_until(wave, kSmem, 0);
  wave.watched &= ~kWatchLoads;
  if (wave.arrived[kVmem] == wave.issued[kVmem]) wave.standing.arrived = wave.workgroup->clock;
  for (u64 registers : wave.loading) wave.watched |= registers;
}
