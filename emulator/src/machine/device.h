// What lasts from one launch to the next.
#pragma once

#include "isa/architecture.h"
#include "machine/hostcall.h"
#include "machine/module.h"

struct Device {
  const Architecture architecture;
  ObserverList observers = {};  // whoever makes the device owns them
  Memory memory{observers};
  std::vector<std::unique_ptr<Module>> modules = {};  // by place; null where there is none
  std::vector<km_report> reports = {};
  HostCalls host_calls = {};
  u64 clock = 0;  // it counts instructions, so that a run repeats exactly

  // These belong to the launch under way, and are kept here so that the next need not allocate them.
  ObserverList listeners[kEventGroups] = {};
  std::vector<std::unique_ptr<Workgroup>> workgroups = {};  // by slot. Only the first outlasts a launch
  std::vector<u8> arguments = {};
};
