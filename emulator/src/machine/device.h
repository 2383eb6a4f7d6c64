// What lasts from one launch to the next.
#pragma once

#include "isa/architecture.h"
#include "machine/hostcall.h"
#include "machine/module.h"

// What the queues of one card share.
struct Board {
  ObserverList observers = {};  // of all queues. Whoever makes the device owns them
  Memory memory{observers};
  std::vector<std::unique_ptr<Module>> modules = {};  // by place; null where there is none
  HostCalls host_calls = {};
  u64 clock = 0;  // it counts instructions, so that a run repeats exactly
  u64 slept = 0;  // the part of that which sleeping waves have skipped
  u32 queues = 0;
};

struct Flight;
struct EndFlight {
  void operator()(Flight*) const;
};

// One queue of a card. It runs one launch at a time.
struct Device {
  const Architecture architecture;
  Board& board;
  const u32 number = board.queues++;
  Memory& memory = board.memory;
  ObserverList observers = {};  // of its launches
  std::vector<km_report> reports = {};
  std::unique_ptr<Flight, EndFlight> flight = {};  // the launch that is under way

  // These belong to the launch under way, and are kept here so that the next need not allocate them.
  ObserverList listeners[kEventGroups] = {};
  std::vector<std::unique_ptr<Workgroup>> workgroups = {};  // by slot. Only the first outlasts a launch
  std::vector<u8> arguments = {};
  const Buffer* printf_buffer = nullptr;
};
