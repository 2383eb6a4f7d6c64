// What the HIP runtime gives a kernel beside its arguments: printf, malloc, and the state of a grid barrier.
// The layouts are those of ROCm's device library (ockl), from version 5 to 7.
#pragma once

#include "machine/memory.h"

struct Launch;

struct HostCalls {
  const Buffer *buffer, *heap, *grid_sync, *queue;  // each is made when a kernel first asks for it
  std::vector<std::vector<u64>> messages;           // a printf arrives seven words at a time
  std::vector<u64> free_messages;
  char last_error[1000];  // what this launch last wrote to standard error, as a failed assert does
};

// The addresses that go into a kernel's hidden arguments and registers.
u64 host_call_buffer(Launch&);
u64 printf_buffer(Launch&);
u64 device_heap(Launch&);
u64 grid_sync_info(Launch&);
u64 queue_address(Launch&);

// A wave has rung the doorbell.
void serve_host_calls(Launch&);
// As a launch ends: what a kernel with -mprintf-kind=buffered has left.
void print_buffered(Launch&);
void end_host_calls(HostCalls&, bool launch_finished);

// Appends what printf would write. `words` hold the format and then each argument.
void format_message(std::vector<char>& text, const u64* words, u64 count);
