// Starts each workgroup in the state that its kernel descriptor asks for.
#include "machine/reports.h"

// What registers hold before they are written: a NaN in f16, bf16, f32 and f64.
constexpr u32 kPoison = 0x7ffb7ffb;
constexpr u16 kClusterRegister = kTrapTemporary + 6, kFirstIdRegister = kTrapTemporary + 7;

static bool gets_scratch_offset(const Launch& launch) {
  return launch.kernel.has_scratch && !launch.architecture.has(kArchitectedScratch);
}

// Those that start_scalars puts after the user's.
static int count_system_registers(const Launch& launch) {
  const int ids = __builtin_popcount(launch.kernel.workgroup_ids) + launch.kernel.workgroup_info;
  return (launch.architecture.has(kIdsInTrapRegisters) ? 0 : ids) + gets_scratch_offset(launch);
}

void set_user_registers(Launch& launch) {
  const KernelDescriptor& kernel = launch.kernel;
  UserRegisters& registers = launch.user_registers;
  for (u32& value : registers.values) value = kPoison;
  if (kernel.scratch_buffer) {  // a swizzled descriptor that adds the lane number
    registers.push(kScratchBase | u64{1} << 63, 2);
    registers.push(0x00e00000'ffffffff, 2);
  }
  if (kernel.packet) registers.push(launch.packet_address(), 2);
  if (kernel.queue) registers.push(queue_address(launch), 2);
  if (kernel.arguments) registers.push(launch.arguments_address(), 2);
  if (kernel.dispatch_id) registers.push(0, 2);
  if (kernel.flat_scratch) registers.push(kScratchBase, 2);
  if (kernel.scratch_bytes) registers.push(launch.scratch_size, 1);
  const std::vector<u8>& arguments = launch.device.arguments;
  const u32 first = kernel.first_preloaded, count = kernel.preloaded;
  if (registers.count + count > kernel.user_registers || 4 * (first + count) > arguments.size())
    fault(launch, "bad-launch", {},
          "the kernel descriptor asks for more user registers or arguments than it has");
  for (u32 i = 0; i < count; ++i) registers.push(peek<u32>(&arguments[4 * (first + i)]), 1);
  while (registers.count < kernel.user_registers) registers.push(0, 1);
  if (!launch.has(KM_SANITIZE)) return;
  RegisterSet& unset = launch.unset_registers;
  const int given = registers.count + count_system_registers(launch);
  unset.add(RegisterRun(given, kExec - given));
  unset.add(RegisterRun(kVgpr + 1, launch.vgprs - 1));
  for (u32 first = 0; first < launch.agprs; first += kFileSize)
    unset.add(RegisterRun(kAgpr + first, min<u32>(launch.agprs - first, kFileSize)));
  if (launch.architecture.has(kClusters)) unset.remove(kClusterRegister);
  if (launch.architecture.has(kIdsInTrapRegisters)) unset.remove(RegisterRun(kFirstIdRegister, 3));
}

void poison_scratch(Wave& wave, u32 end) {
  const Buffer& scratch = wave.scratch;
  const u32 first = wave.scratch_poisoned;
  wave.scratch_poisoned = min(round_up(end, 256), scratch.size);
  for (int lane = 0; lane < wave.width; ++lane)
    memset(scratch.data + lane * scratch.size + first, 255, wave.scratch_poisoned - first);
}

namespace {

// Four bits each: the workgroup's place in its cluster, the last place along each axis, and the last of all.
u32 cluster_word(const Launch& launch, const Workgroup& workgroup) {
  u32 word = (launch.cluster_size() - 1) << 24;
  for (int axis = 0; axis < 3; ++axis)
    word |= (workgroup.in_cluster(axis) | (launch.cluster[axis] - 1) << 12) << 4 * axis;
  return word;
}

void start_scalars(Wave& wave) {
  const Launch& launch = *wave.launch;
  const KernelDescriptor& kernel = launch.kernel;
  const Workgroup& workgroup = *wave.workgroup;
  int count = launch.user_registers.count;
  memcpy(wave.s, launch.user_registers.values, sizeof launch.user_registers.values);
  const auto push = [&](u32 value) { wave.s[count++] = value; };
  if (launch.architecture.has(kIdsInTrapRegisters)) {
    const auto id = [&](int axis) { return workgroup.id[axis] / launch.cluster[axis]; };
    wave.s[kFirstIdRegister] = u16(id(1)) | id(2) << 16;
    wave.s[kFirstIdRegister + 1] = wave.index << 25;
    wave.s[kFirstIdRegister + 2] = id(0);
    if (launch.architecture.has(kClusters)) wave.s[kClusterRegister] = cluster_word(launch, workgroup);
  } else {
    for (int axis : Each{kernel.workgroup_ids}) push(workgroup.id[axis]);
    const u32 number = launch.architecture.has(kRdna) ? wave.index << 20 : 0;
    if (kernel.workgroup_info) push(u32{wave.index == 0} << 31 | number | workgroup.wave_count);
  }
  if (gets_scratch_offset(launch)) push(0);  // this wave's place in scratch
  wave.s[kScc] = 0;

  Mode mode = from_bits<Mode>(kernel.float_mode);
  mode.dx10_clamp = kernel.dx10_clamp || !launch.architecture.has(kIeeeMode);
  mode.ieee = kernel.ieee && launch.architecture.has(kIeeeMode);
  mode.fp16_overflow = kernel.fp16_overflow;
  wave.mode = mode;
}

void start_vectors(Wave& wave, u64 lanes) {
  const Launch& launch = *wave.launch;
  const auto poison = [&](int first, int count) {
    for (int reg = first; reg < first + count; ++reg)
      each_half(wave.width, [&](int half) { half_of(wave.v(reg), half) = kPoison; });
  };
  poison(kVgpr + 1, launch.vgprs - 1);
  poison(kAgpr, launch.agprs);
  wave.v(kVgpr) = launch.thread_ids[wave.index];
  poke(wave.s + kExec, wave.first_lanes = lanes);
}

void start_scratch(Wave& wave) {
  const u64 size = wave.launch->scratch_size;
  if (size * wave.width > wave.scratch_bytes.size()) wave.scratch_bytes = Zeros<u8>(size * wave.width);
  wave.scratch = {kScratchAperture, size, wave.scratch_bytes.data()};
  wave.scratch_poisoned = 0;
}

void start_wave(Launch& launch, Workgroup& workgroup, int index, u64 lanes) {
  if (!workgroup.waves[index]) workgroup.waves[index] = std::make_unique_for_overwrite<Wave>();
  Wave& wave = *workgroup.waves[index];
  wave.launch = &launch;
  wave.workgroup = &workgroup;
  wave.index = index;
  wave.width = launch.architecture.card.wave_lanes;
  wave.all_lanes = ones(wave.width);
  wave.split_barrier = SplitBarrier::None;
  wave.sanitize = launch.has(KM_SANITIZE);
  wave.state = State::Running;
  wave.current = nullptr;
  wave.resume_at = launch.entry_block;
  wave.target = launch.entry;
  wave.grid_barrier = wave.joined = wave.cluster_waits = 0;
  memset(wave.polls, 0, sizeof wave.polls);
  wave.branched_on = 0;
  wave.has_fenced = false;
  wave.clock_loop = {};
  wave.scoreboard.reset();
  wave.undefined.reset(launch.unset_registers, wave.all_lanes);
  start_scalars(wave);
  start_vectors(wave, lanes);
  start_scratch(wave);
}

// v0 packs a thread's x, y and z into ten bits each.
void number_threads(Launch& launch, const u32 (&block)[3]) {
  if (!memcmp(launch.numbered, block, sizeof block)) return;
  memcpy(launch.numbered, block, sizeof block);
  const u32 width = launch.architecture.card.wave_lanes;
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
  auto& workgroups = launch.device.workgroups;
  if (slot == workgroups.size()) workgroups.push_back(std::make_unique<Workgroup>());
  Workgroup& workgroup = *workgroups[slot];
  workgroup.launch = &launch;
  workgroup.slot = slot;
  workgroup.number = ++launch.started;
  workgroup.progress = {};
  workgroup.named_in_use = 0;
  if (launch.cluster_size() > 1)
    launch.cluster_barriers.try_emplace(launch.cluster_of(workgroup.number),
                                        Barrier{launch.cluster_size(), 0, 0});
  u32 block[3];
  for (int axis = 0; axis < 3; ++axis) {
    const u64 full = launch.request.block[axis];
    workgroup.id[axis] = id[axis];
    block[axis] = min(full, launch.request.threads[axis] - id[axis] * full);
  }
  number_threads(launch, block);
  if (launch.started == 2) launch.entry_block = &block_at(*workgroups[0]->waves[0], launch.entry);

  workgroup.lds_bytes.assign(launch.lds_size, 255);
  workgroup.lds = {kLdsAperture, launch.lds_size, workgroup.lds_bytes.data()};
  const u32 threads = block[0] * block[1] * block[2], width = launch.architecture.card.wave_lanes;
  workgroup.wave_count = (threads + width - 1) >> lowest(width);
  for (int i = 0; i < workgroup.wave_count; ++i)
    start_wave(launch, workgroup, i, ones(min(threads - width * i, width)));
  notify(launch.listeners(kWorkgroupEvents), &Observer::start_workgroup, workgroup);
  return workgroup;
}
