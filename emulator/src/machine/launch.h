// A launch under way, and how it reports.
#pragma once

#include <setjmp.h>

#include "machine/device.h"

// The scalar registers that every wave of a launch starts with.
struct UserRegisters {
  u32 values[kVcc];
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
  const km_launch& request;
  const KernelDescriptor kernel;
  const Architecture architecture;  // with the kernel's wave size
  const u32 vgprs = kernel.vgprs(architecture), agprs = kernel.agprs(architecture);
  // A kernel with preloaded arguments starts with 256 bytes that load them, for firmware that cannot.
  const u64 entry;

  Launch(Device& device, const km_kernel& what, const km_launch& request)
      : device(device),
        module(*what.module),
        request(request),
        kernel(peek<KernelDescriptor>(module.image + what.descriptor)),
        architecture(device.architecture.with_waves_of(kernel.wave_lanes(device.architecture))),
        entry(what.descriptor + kernel.entry + (kernel.preloaded ? 256 : 0)) {}

  u32 grid[3] = {};  // in workgroups
  u32 lds_size = 0, scratch_size = 0;
  UserRegisters user_registers = {};
  Row thread_ids[kMaxWaves];  // of each wave, in a workgroup of the size `numbered`
  u32 numbered[3] = {};

  Observer* observers[kMaxObservers + 1] = {};  // ended by null
  Observer* watching[kSpaces][kMaxObservers + 1] = {};
  u64 instructions = 0;
  Buffer* recent[kRecentBuffers] = {};  // the allocations that instructions last used

  List<Buffer*> mapped = {};  // for this launch alone

  Wave* running = nullptr;
  u64 started = 0;  // workgroups
  bool any_stuck = false;
  f64 deadline = 0, next_question = 0;
  u64 next_time_check = 0;

  // Once some wave seems to wait, stores keep a hash of global memory, and count its changes.
  bool tracks_memory = false;
  u64 memory_hash = 0, changes = 0;
  u64 grid_barriers_passed = 0, at_grid_barrier = 0;

  // An undefined value has decided an address or a branch, so what goes wrong next says nothing new.
  bool follows_undefined = false;
  u64 held_back_lanes = 0;  // of the load under way
  jmp_buf escape;

  bool has(u32 flag) const { return request.flags & flag; }
  // In RDNA's usual mode a workgroup's waves lie on two units, each with a cache of its own.
  bool spans_two_caches() const { return architecture.is_rdna() && kernel.spans_two_units; }
  Buffer*& recent_buffer(const Inst& inst) { return recent[inst.offset / 8 % kRecentBuffers]; }
  void note_change() {
    ++changes;
    ++memory_hash;
  }
};

// Tells every observer of the launch about an event.
inline void notify(Launch& launch, auto event, auto& subject) {
  for (Observer** observer = launch.observers; *observer; ++observer) ((*observer)->*event)(subject);
}

struct Where {
  int lane = -1;
  u64 address = KM_NO_ADDRESS;
  i64 related = -1;
};

// Ends the launch with a report on the running wave's current instruction.
[[noreturn, gnu::cold, gnu::format(printf, 4, 5)]] void fault(Launch&, const char* kind, Where,
                                                              const char* format, ...);
// The same, except that it returns if the caller of the launch accepts the report.
[[gnu::cold, gnu::format(printf, 4, 5)]] void fault_unless_accepted(Launch&, const char* kind, Where,
                                                                    const char* format, ...);
// A sanitizer's report, after which the launch goes on.
[[gnu::cold, gnu::format(printf, 4, 5)]] void report(Launch&, const char* kind, Where, const char* format,
                                                     ...);
// A report on a load that counts only if its value is used. The load gives undefined bits in these lanes.
[[gnu::cold, gnu::format(printf, 5, 6)]] void hold_back(Launch&, u64 lanes, const char* kind, Where,
                                                        const char* format, ...);
// Makes the report that was held back on the load at `origin`. Returns whether there is one.
[[gnu::cold]] bool report_held_back(Launch&, u32 origin);
// For what is often a fault, and sometimes meant. An instruction warns once in a launch.
[[gnu::cold, gnu::format(printf, 4, 5)]] void warn(Launch&, const char* kind, Where, const char* format, ...);
// For a report on two waves that would be one on a target with 64 lanes.
const char* wave_size_hint(const Wave&, u32 other_wave);
inline bool has_warned(const Launch& launch) {
  return launch.running->current->warned == launch.device.launches;
}
[[noreturn, gnu::cold]] void out_of_host_memory(Launch&);
// Of a race and the uninitialised read that it led to, keeps only the race.
void prefer_races(Launch&);

// Maps memory until the launch ends.
void map_for_launch(Launch&, km_region);
// Works out the grid, unless HIP would refuse it.
km_status check_shape(Launch&, const km_kernel&);
km_status run_launch(Device&, const km_kernel&, const km_launch&);
// How many workgroups a compute unit can hold, as HIP reckons it.
u32 occupancy(const Architecture&, const KernelDescriptor&, u32 threads, u64 dynamic_lds);
km_wave_limits wave_limits(const Launch&, u32 threads, u32 scalar_registers);
void set_user_registers(Launch&);
Workgroup& start_workgroup(Launch&, u32 slot, const u32 (&id)[3]);
// Gives each lane's scratch its first contents, up to `end`.
void poison_scratch(Wave&, u32 end);

// Runs every workgroup, with at most `capacity` resident.
void schedule(Launch&, u64 capacity);
// Runs a workgroup until it ends, or returns false once it only waits for another.
bool run_workgroup(Launch&, Workgroup&);
void run_turn(Wave&);
