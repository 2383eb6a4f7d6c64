// What lasts from one launch to the next.
#pragma once

#include "isa/architecture.h"
#include "machine/hostcall.h"
#include "machine/module.h"
#include "machine/wave.h"
#include "observe/observer.h"

struct km_device {
  const Architecture& architecture;
  Memory memory = {};
  List<Module*> modules = {};  // by place; null where there is none
  List<km_report> reports = {};
  List<km_report> held_back = {};  // see hold_back
  Observers observers = {};
  Order order = {};
  HostCalls host_calls = {};
  List<Workgroup*> workgroups = {};  // by slot. Only the first is kept between launches
  // For the launch under way, which can end at any point.
  List<Workgroup*> parked = {};
  List<u32> free_slots = {};
  List<u8> arguments = {};
  List<const Inst*> counted = {};

  List<km_step> steps = {};  // since the last km_take_profile
  km_profile profile = {};

  u64 launches = 0;
  u64 clock = 0;  // it counts instructions, so that a run repeats exactly
};
using Device = km_device;

// Adds a report that no wave takes part in.
[[gnu::cold, gnu::format(printf, 4, 5)]] void report_call(Device&, const char* kind, u64 address,
                                                          const char* format, ...);

// Frees the workgroups from a slot on.
void release_workgroups(Device&, u32 first);
