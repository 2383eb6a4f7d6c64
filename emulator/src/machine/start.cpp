// Starts each workgroup in the state that its kernel descriptor asks for.
#include "machine/launch.h"

void set_user_registers(Launch& launch) {
  const KernelDescriptor& kernel = launch.kernel;
  UserRegisters& registers = launch.user_registers;
  if (kernel.scratch_buffer) {  // a swizzled descriptor that adds the lane number
    registers.push(kScratchBase | u64{1} << 63, 2);
    registers.push(0x00e00000'ffffffff, 2);
  }
  if (kernel.packet) registers.push(kPacketAddress, 2);
  if (kernel.queue) registers.push(queue_address(launch), 2);
  if (kernel.arguments) registers.push(kArgumentsAddress, 2);
  if (kernel.dispatch_id) registers.push(0, 2);
  if (kernel.flat_scratch) registers.push(kScratchBase, 2);
  if (kernel.scratch_bytes) registers.push(launch.scratch_size, 1);
  const List<u8>& arguments = launch.device.arguments;
  const u32 first = kernel.first_preloaded, count = kernel.preloaded;
  if (registers.count + count > kernel.user_registers || 4 * (first + count) > arguments.size)
    fault(launch, "bad-launch", {},
          "the kernel descriptor asks for more user registers or arguments than it has");
  for (u32 i = 0; i < count; ++i) registers.push(peek<u32>(&arguments[4 * (first + i)]), 1);
  while (registers.count < kernel.user_registers) registers.push(0, 1);
}

void poison_scratch(Wave& wave, u32 end) {
  const Buffer& scratch = wave.scratch;
  const u32 first = wave.scratch_poisoned;
  wave.scratch_poisoned = min(round_up(end, 256), scratch.size);
  for (u8* bytes : (u8*[]){scratch.data, scratch.undefined})
    for (int lane = 0; bytes && lane < kLanes; ++lane)
      memset(bytes + lane * scratch.size + first, 255, wave.scratch_poisoned - first);
}

void release_workgroups(Device& device, u32 first) {
  while (device.workgroups.size > first) {
    Workgroup* const workgroup = device.workgroups.pop();
    for (Wave* wave : workgroup->waves) {
      if (wave) unmap_pages(wave->scratch.data, wave->scratch_mapped);
      unmap_pages(wave, sizeof *wave);
    }
    unmap_pages(workgroup, sizeof *workgroup);
  }
}

namespace {

// What registers hold before they are written: a NaN in f16, bf16, f32 and f64.
constexpr u32 kPoison = 0x7ffb7ffb;

template <class T>
T* reserve(Launch& launch, u64 bytes = sizeof(T)) {
  void* const pages = map_pages(bytes);
  if (!pages) out_of_host_memory(launch);
  return static_cast<T*>(pages);
}

void start_scalars(Wave& wave) {
  const Launch& launch = *wave.launch;
  const KernelDescriptor& kernel = launch.kernel;
  const Workgroup& workgroup = *wave.workgroup;
  for (int reg = 0; reg < kFirstConstant; ++reg) {
    wave.s[reg] = kPoison;
    wave.s_undefined[reg] = wave.sanitize ? ~0u : 0;
  }
  u16 count = 0;
  const auto push = [&](u32 value) { wave.set_scalar({count++, 1}, value); };
  for (u32 i = 0; i < launch.user_registers.count; ++i) push(launch.user_registers.values[i]);
  if (launch.architecture.ids_in_trap_registers) {
    wave.set_scalar({kTrapTemporary + 7, 1}, u16(workgroup.id[1]) | workgroup.id[2] << 16);
    wave.set_scalar({kTrapTemporary + 8, 1}, wave.index << 25);
    wave.set_scalar({kTrapTemporary + 9, 1}, workgroup.id[0]);
  } else {
    for (int axis : Each{kernel.workgroup_ids}) push(workgroup.id[axis]);
    const u32 number = launch.architecture.is_rdna() ? wave.index << 20 : 0;
    if (kernel.workgroup_info) push(u32{wave.index == 0} << 31 | number | workgroup.wave_count);
  }
  if (kernel.has_scratch && !launch.architecture.architected_scratch)
    push(0);  // this wave's place in scratch
  wave.set_scalar({kScc, 1}, 0);

  Mode mode = from_bits<Mode>(kernel.float_mode);
  mode.dx10_clamp = kernel.dx10_clamp || !launch.architecture.has_ieee_mode();
  mode.ieee = kernel.ieee && launch.architecture.has_ieee_mode();
  mode.fp16_overflow = kernel.fp16_overflow;
  wave.watched = wave.sanitize ? u64{kWatchHazard} : 0;
  wave.set_mode(mode);
  memset(wave.origins, 0, sizeof *wave.origins * kVgpr);
}

void start_vectors(Wave& wave, u64 lanes) {
  const Launch& launch = *wave.launch;
  const Shadow unset = {wave.sanitize ? wave.all_lanes : 0, 0};
  const auto poison = [&](int first, int count) {
    for (int reg = first; reg < first + count; ++reg) {
      wave.v(reg) = kPoison;
      wave.shadow(reg) = unset;
      wave.origins[reg] = {};
    }
  };
  poison(kVgpr, launch.vgprs);
  poison(kAgpr, launch.agprs);
  wave.v(kVgpr) = launch.thread_ids[wave.index];
  wave.define(kVgpr, kAllLanes);
  wave.set_scalar({kExec, 2}, lanes);
}

void start_scratch(Wave& wave) {
  Launch& launch = *wave.launch;
  Buffer& scratch = wave.scratch;
  const u64 bytes = u64{launch.scratch_size} * kLanes;
  if (2 * bytes > wave.scratch_mapped) {
    u8* const larger = reserve<u8>(launch, 2 * bytes);
    unmap_pages(scratch.data, wave.scratch_mapped);
    scratch.data = larger;
    wave.scratch_mapped = 2 * bytes;
  }
  scratch = {kScratchAperture, launch.scratch_size, scratch.data};
  if (wave.sanitize && bytes) scratch.undefined = scratch.data + bytes;
  wave.scratch_poisoned = 0;
}

void start_wave(Launch& launch, Workgroup& workgroup, int index, u64 lanes) {
  if (!workgroup.waves[index]) workgroup.waves[index] = reserve<Wave>(launch);
  Wave& wave = *workgroup.waves[index];
  wave.launch = &launch;
  wave.workgroup = &workgroup;
  wave.index = index;
  wave.width = launch.architecture.wave_lanes;
  wave.all_lanes = ones(wave.width);
  wave.signal = Signal::None;
  wave.sanitize = launch.has(KM_SANITIZE);
  wave.state = State::Running;
  wave.current = nullptr;
  wave.resume_at = launch.entry;
  wave.grid_barrier = 0;
  memset(wave.polls, 0, sizeof wave.polls);
  wave.branched_on = 0;
  memset(wave.loading, 0, sizeof wave.loading);
  memcpy(wave.arrived, wave.issued, sizeof wave.issued);
  start_scalars(wave);
  start_vectors(wave, lanes);
  start_scratch(wave);
}

// v0 packs a thread's x, y and z into ten bits each.
void number_threads(Launch& launch, const u32 (&block)[3]) {
  if (!memcmp(launch.numbered, block, sizeof block)) return;
  memcpy(launch.numbered, block, sizeof block);
  const u32 width = launch.architecture.wave_lanes;
  u32 thread = 0;
  for (u32 z = 0; z < block[2]; ++z) {
    for (u32 y = 0; y < block[1]; ++y) {
      for (u32 x = 0; x < block[0]; ++x, ++thread) {
        Row& ids = launch.thread_ids[thread >> lowest(width)];
        if (thread % width == 0) ids = 0;
        lanes_of(ids)[thread & (width - 1)] = x | y << 10 | z << 20;
      }
    }
  }
}

}  // namespace

Workgroup& start_workgroup(Launch& launch, u32 slot, const u32 (&id)[3]) {
  launch.running = nullptr;
  List<Workgroup*>& workgroups = launch.device.workgroups;
  if (slot == workgroups.size) workgroups.add(reserve<Workgroup>(launch));
  Workgroup& workgroup = *workgroups[slot];
  workgroup.slot = slot;
  workgroup.number = ++launch.started;
  workgroup.progress = {};
  u32 block[3];
  for (int axis = 0; axis < 3; ++axis) {
    const u64 full = launch.request.block[axis];
    workgroup.id[axis] = id[axis];
    block[axis] = min(full, launch.request.threads[axis] - id[axis] * full);
  }
  number_threads(launch, block);

  workgroup.lds = {kLdsAperture, launch.lds_size, workgroup.lds_bytes};
  memset(workgroup.lds_bytes, 255, launch.lds_size);
  const u32 threads = block[0] * block[1] * block[2], width = launch.architecture.wave_lanes;
  workgroup.wave_count = divide_up(threads, width);
  for (int i = 0; i < workgroup.wave_count; ++i)
    start_wave(launch, workgroup, i, ones(min(threads - width * i, width)));
  notify(launch, &Observer::start_workgroup, workgroup);
  return workgroup;
}
