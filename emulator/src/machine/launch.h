// A launch under way.
#pragma once

#include "machine/device.h"

// The scalar registers that every wave of a launch starts with.
struct UserRegisters {
  u32 values[kFirstConstant];
  u32 count;

  void push(u64 value, int dwords) {
    memcpy(values + count, &value, 4 * dwords);
    count += dwords;
  }
};

constexpr int kRecentBuffers = 64;

struct Launch {
  Device& device;
  Module& module;
  const km_kernel& described;
  const km_launch& request;
  const KernelDescriptor kernel;
  const Architecture architecture;  // with the kernel's wave size
  const u32 vgprs = kernel.vgprs(architecture), agprs = kernel.agprs(architecture);
  // A kernel with preloaded arguments starts with 256 bytes that load them, for firmware that cannot.
  const u64 entry;

  Launch(Device& device, const km_kernel& what, const km_launch& request)
      : device(device),
        module(*what.module),
        described(what),
        request(request),
        kernel(peek<KernelDescriptor>(module.image.data() + what.descriptor)),
        architecture(device.architecture.with_waves_of(kernel.wave_lanes(device.architecture))),
        entry(what.descriptor + kernel.entry +
              (kernel.preloaded && !architecture.has(kPreloadsArguments) ? 256 : 0)) {}

  u32 grid[3] = {}, cluster[3] = {1, 1, 1};  // in workgroups
  u32 lds_size = 0, scratch_size = 0;
  UserRegisters user_registers = {};
  RegisterSet unset_registers;  // as a wave starts, under the sanitizers
  Row thread_ids[kMaxWaves];    // of each wave, in a workgroup of the size `numbered`
  u32 numbered[3] = {};

  u64 instructions = 0;
  Block* entry_block = nullptr;
  const Buffer* recent[kRecentBuffers] = {};  // the allocations that instructions last used
  std::vector<const Buffer*> mapped;          // for this launch alone

  Wave* running = nullptr;
  u64 started = 0;  // workgroups
  bool any_stuck = false;
  bool has_polled_again = false;  // some wave has loaded one place twice, as if it waited
  u64 pause_at = ~u64{0};         // in instructions, if it has
  f64 deadline = 0, next_question = 0;
  u64 next_time_check = 0;

  // Once some wave seems to wait, stores keep a hash of global memory, and count its changes.
  bool tracks_memory = false;
  u64 memory_hash = 0, changes = 0;
  Barrier grid_barrier = {};
  std::unordered_map<u64, Barrier> cluster_barriers;  // of the clusters under way

  // An undefined value has decided an address or a branch, so what goes wrong next says nothing new.
  bool follows_undefined = false;
  u64 held_back_lanes = 0;  // of the load under way
  std::vector<km_report> held_back;
  std::vector<bool> warned;  // by instruction

  bool has(u32 flag) const { return request.flags & flag; }
  // In RDNA's usual mode a workgroup's waves lie on two units, each with a cache of its own.
  bool spans_two_caches() const { return architecture.has(kWorkgroupProcessors) && kernel.spans_two_units; }
  u64 arguments_address() const { return kArgumentsAddress + device.number * kQueueSpacing; }
  u64 packet_address() const { return kPacketAddress + device.number * kQueueSpacing; }
  bool is_overdue() const { return has_polled_again && instructions > pause_at; }
  u32 cluster_size() const { return cluster[0] * cluster[1] * cluster[2]; }
  // The workgroups of a cluster have numbers that follow one another.
  u64 cluster_of(u64 workgroup) const { return (workgroup - 1) / cluster_size(); }
  u32 threads_in_block() const { return request.block[0] * request.block[1] * request.block[2]; }
  const Buffer*& recent_buffer(const Inst& inst) { return recent[inst.number % kRecentBuffers]; }
  const ObserverList& listeners(int events) const { return device.listeners[events]; }
  void note_change() {
    ++changes;
    ++memory_hash;
  }
};

// Maps memory until the launch ends.
void map_for_launch(Launch&, km_region);
// Works out the grid, unless HIP would refuse it.
km_status check_shape(Launch&);
km_status run_launch(Device&, const km_kernel&, const km_launch&);
km_status resume_launch(Device&, u64 nanoseconds, bool gives_up);
// How many workgroups a compute unit can hold, and how many HIP takes it to.
u32 occupancy(const Architecture&, const KernelDescriptor&, u32 threads, u64 dynamic_lds);
u32 occupancy_by_hip(const Architecture&, const KernelDescriptor&, u32 threads, u64 dynamic_lds);
km_wave_limits wave_limits(const Launch&);
void set_user_registers(Launch&);
Workgroup& start_workgroup(Launch&, u32 slot, const u32 (&id)[3]);
// Gives each lane's scratch its first contents, up to `end`.
void poison_scratch(Wave&, u32 end);

// Runs a workgroup until it ends, or returns false once it only waits for another.
bool run_workgroup(Launch&, Workgroup&);
void run_turn(Wave&);
