// How much of a kernel a compute unit can hold at once.
#include "machine/launch.h"

static u32 waves_by_registers(const Architecture& architecture, const KernelDescriptor& kernel) {
  return architecture.card.registers_per_simd /
         round_up(kernel.registers(architecture), architecture.card.register_granule);
}

static u32 workgroups_in(u32 simds, u32 lds_bytes, const Architecture& device, const KernelDescriptor& kernel,
                         u32 threads, u64 dynamic_lds) {
  const Architecture architecture = device.with_waves_of(kernel.wave_lanes(device));
  const km_card& card = architecture.card;
  const u32 waves_per_simd = min(card.waves_per_simd, waves_by_registers(architecture, kernel));
  const u32 by_waves = simds * waves_per_simd / divide_up(max(threads, 1u), card.wave_lanes);
  const u64 lds = round_up(kernel.lds_size + dynamic_lds, card.lds_granule);
  if (dynamic_lds > card.lds_bytes || lds > card.lds_bytes) return 0;
  return lds ? min<u64>(by_waves, lds_bytes / lds) : by_waves;
}

u32 occupancy(const Architecture& device, const KernelDescriptor& kernel, u32 threads, u64 dynamic_lds) {
  return workgroups_in(device.card.simds, device.card.lds_per_unit, device, kernel, threads, dynamic_lds);
}

// On RDNA it counts only half of a workgroup processor's LDS, and with -mcumode half of its SIMDs too
// (ihipOccupancyMaxActiveBlocksPerMultiprocessor in ROCm's clr).
u32 occupancy_by_hip(const Architecture& device, const KernelDescriptor& kernel, u32 threads,
                     u64 dynamic_lds) {
  const u32 parts = device.has(kWorkgroupProcessors) && !kernel.spans_two_units ? 2 : 1;
  return workgroups_in(device.card.simds / parts, device.card.lds_bytes, device, kernel, threads,
                       dynamic_lds);
}

// These are the rules by which LLVM works out the "Occupancy" in its assembly.
km_wave_limits wave_limits(const Launch& launch) {
  const u32 threads = launch.threads_in_block(), scalar_registers = launch.described.scalar_registers;
  const Architecture& architecture = launch.architecture;
  const km_card& card = architecture.card;
  // With -mcumode, a workgroup of RDNA has half of a workgroup processor.
  const u32 parts = architecture.has(kWorkgroupProcessors) && !launch.spans_two_caches() ? 2 : 1,
            simds = card.simds / parts;
  const u32 slots = card.waves_per_simd, waves = divide_up(threads, card.wave_lanes);
  const auto held_by = [&](u32 workgroups) { return min<u32>(slots, divide_up(workgroups * waves, simds)); };
  // A workgroup of several waves takes one of the unit's barriers.
  const u32 barriers = waves == 1 ? slots * simds : architecture.has(kRdna) && parts == 1 ? 32 : 16;
  constexpr u32 kScalarRegistersOfCdna = 800;
  return {
      .slots = slots,
      .registers = min(slots, waves_by_registers(architecture, launch.kernel)),
      .scalar_registers =
          architecture.has(kRdna) ? slots : min(slots, kScalarRegistersOfCdna / max(scalar_registers, 1u)),
      .lds = held_by(card.lds_per_unit / parts / max(launch.lds_size, 1u)),
      .workgroups = held_by(min(barriers, slots * simds / waves)),
  };
}
