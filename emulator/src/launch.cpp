// Starts each workgroup in the state that its kernel descriptor asks for (LLVM's AMDGPU usage guide).
#include "memory.h"

namespace {

struct KernelDescriptor {
  u32 lds_size, scratch_size, kernarg_size, reserved0;
  i64 entry;
  u32 reserved1[5], rsrc3, rsrc1, rsrc2;
  u16 properties, preload;
  u32 reserved2;
};

// What registers and LDS hold before they are written: a NaN in f16, bf16, f32 and f64.
constexpr u32 kPoison = 0x7ffb7ffb;

// The scalar registers that every wave of the launch starts with.
struct UserRegisters {
  u32 values[kVcc];
  u32 count = 0;

  void push(u64 value, int dwords) {
    memcpy(values + count, &value, 4 * dwords);
    count += dwords;
  }
};

UserRegisters user_registers(Machine& machine, const KernelDescriptor& kernel) {
  const Launch& launch = *machine.launch;
  UserRegisters registers;
  if (bit(kernel.properties, 0)) {  // a swizzled descriptor of scratch that adds the lane number
    registers.push(kScratchBase | u64{1} << 63, 2);
    registers.push(0x00e00000'ffffffff, 2);
  }
  if (bit(kernel.properties, 1)) registers.push(launch.packet_address, 2);
  if (bit(kernel.properties, 2)) registers.push(0, 2);  // there is no queue
  if (bit(kernel.properties, 3)) registers.push(launch.kernarg_address, 2);
  if (bit(kernel.properties, 4)) registers.push(0, 2);  // dispatch id
  if (bit(kernel.properties, 5)) registers.push(kScratchBase, 2);
  if (bit(kernel.properties, 6)) registers.push(launch.scratch_size, 1);
  const u32 preloaded = bits(kernel.preload, 0, 7), first = bits(kernel.preload, 7, 9);
  const u32 declared = bits(kernel.rsrc2, 1, 5);
  const Region& kernarg = launch.regions[0];
  if (registers.count + preloaded > declared || 4 * (first + preloaded) > kernarg.size)
    fault(machine, "bad-launch", {},
          "the kernel descriptor asks for more user registers or arguments than it has");
  for (u32 i = 0; i < preloaded; ++i) registers.push(peek<u32>(kernarg.data + 4 * (first + i)), 1);
  while (registers.count < declared) registers.push(0, 1);
  return registers;
}

void start_scalars(Wave& wave, const KernelDescriptor& kernel, UserRegisters registers, int waves) {
  const Machine& machine = *wave.machine;
  for (int axis = 0; axis < 3; ++axis)
    if (bit(kernel.rsrc2, 7 + axis)) registers.push(machine.workgroup[axis], 1);
  if (bit(kernel.rsrc2, 10)) registers.push(u32{wave.index == 0} << 31 | waves, 1);
  if (bit(kernel.rsrc2, 0) && machine.code->target == kGfx90a)
    registers.push(0, 1);  // this wave's place in scratch
  for (int reg = 0; reg < kExec; ++reg) wave.s[reg] = kPoison;
  memset(wave.s_undefined, wave.sanitize ? 255 : 0, 4 * kExec);
  memcpy(wave.s, registers.values, 4 * registers.count);
  memset(wave.s_undefined, 0, 4 * registers.count);
  wave.set_scalar({kScc, 1}, 0);
  wave.set_mode(bits(kernel.rsrc1, 12, 8) | bit(kernel.rsrc1, 21) << kDx10Clamp |
                bit(kernel.rsrc1, 23) << kIeee | bit(kernel.rsrc1, 26) << kFp16Overflow);
}

void start_vectors(Wave& wave, const Row& ids, u64 lanes) {
  const Machine& machine = *wave.machine;
  const auto poison = [&](int first, int count) {
    for (int reg = first; reg < first + count; ++reg) {
      wave.v(reg) = kPoison;
      wave.shadow(reg) = {wave.sanitize ? kAllLanes : 0, 0};
    }
  };
  poison(kVgpr, machine.vgprs);
  poison(kAgpr, machine.agprs);
  wave.v(kVgpr) = ids;
  wave.define(kVgpr, kAllLanes);
  wave.set_scalar({kExec, 2}, lanes);
  memset(wave.origins, 0, sizeof wave.origins);
  memcpy(wave.arrived, wave.issued, sizeof wave.issued);
  wave.loading = false;
}

void poison(const Buffer& buffer, u64 size) {
  if (!size) return;
  memset(buffer.data, 255, size);
  if (buffer.shadow) memset(buffer.shadow, 255, size);
}

template <class T>
T* reserve(Machine& machine, u64 count) {
  T* memory = allocate<T>(count + 1);
  if (!memory) fault(machine, "host-memory", {}, "the host has no memory for this launch");
  return memory;
}

void map_memory(Machine& machine, int waves) {
  const Launch& launch = *machine.launch;
  machine.buffers = reserve<Buffer>(machine, launch.region_count);
  for (u32 i = 0; i < launch.region_count; ++i) {
    const Region& region = launch.regions[i];
    machine.buffers[i] = {region};
    if (launch.sanitize && region.access == kWrite)
      machine.buffers[i].lines = reserve<Line>(machine, region.size / 64);
  }
  machine.lds = {{kLdsAperture, launch.lds_size, machine.lds_bytes, kReadWrite},
                 launch.sanitize ? machine.lds_shadow : nullptr};
  const u64 wave_bytes = u64{launch.scratch_size} * kLanes;
  machine.scratch = reserve<u8>(machine, 2 * wave_bytes * waves);
  for (int i = 0; i < waves; ++i) {
    Wave& wave = machine.waves[i];
    u8* const data = machine.scratch + 2 * wave_bytes * i;
    wave.machine = &machine;
    wave.index = i;
    wave.sanitize = launch.sanitize;
    wave.scratch = {{kScratchAperture, launch.scratch_size, data, kReadWrite},
                    launch.sanitize ? data + wave_bytes : nullptr};
  }
}

// v0 packs a thread's x, y and z into ten bits each.
void number_threads(const u32* block, Row* ids) {
  u32* id = lanes_of(*ids);
  for (u32 z = 0; z < block[2]; ++z)
    for (u32 y = 0; y < block[1]; ++y)
      for (u32 x = 0; x < block[0]; ++x) *id++ = x | y << 10 | z << 20;
}

}  // namespace

void run_launch(Machine& machine) {
  const Launch& launch = *machine.launch;
  const auto kernel = peek<KernelDescriptor>(machine.code->image + launch.descriptor);
  const u32 threads = launch.block[0] * launch.block[1] * launch.block[2];
  const int waves = (threads + kLanes - 1) / kLanes, registers = 8 * (bits(kernel.rsrc1, 0, 6) + 1);
  machine.vgprs = min<int>(4 * (bits(kernel.rsrc3, 0, 6) + 1), registers);
  machine.agprs = min(registers - machine.vgprs, 256);
  machine.wave_count = waves;
  machine.deadline = seconds_now() + launch.time_limit;
  machine.next_time_check = kTimeSlice;
  map_memory(machine, waves);
  const UserRegisters user = user_registers(machine, kernel);
  Row ids[kMaxWaves];
  ids[waves - 1] = 0;
  number_threads(launch.block, ids);
  // A kernel with preloaded arguments starts with 256 bytes that load them, for firmware that cannot.
  const u64 entry = launch.descriptor + kernel.entry + (bits(kernel.preload, 0, 7) ? 256 : 0);

  auto& [x, y, z] = machine.workgroup;
  machine.workgroup_number = 0;
  for (z = 0; z < launch.grid[2]; ++z) {
    for (y = 0; y < launch.grid[1]; ++y) {
      for (x = 0; x < launch.grid[0]; ++x) {
        ++machine.workgroup_number;
        poison(machine.lds, launch.lds_size);
        for (int i = 0; i < waves; ++i) {
          Wave& wave = machine.waves[i];
          start_scalars(wave, kernel, user, waves);
          start_vectors(wave, ids[i], ones(threads - kLanes * i));
          poison(wave.scratch, wave.scratch.size * kLanes);
          wave.state = State::Running;
          wave.next = fetch(wave, entry);
        }
        run_workgroup(machine);
      }
    }
  }
  machine.running = nullptr;
  check_outputs_written(machine);
}
