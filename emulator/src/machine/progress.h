// Tells a workgroup that works from one that waits, and from one that is certain never to end.
#pragma once

#include "machine/reports.h"

// The least time from the start of a launch, or from one call of its `should_stop`, to the next.
constexpr f64 kSecondsBetweenQuestions = 0.05;

f64 seconds_now();
// The device's clock, which counts instructions. A loop that reads it never repeats itself.
// The caller keeps `width` bits.
u64 read_clock(Wave&, int width = 64);
void check_budget(Launch&);
void check_time(Launch&);

// The wave has read memory in a way that sees other workgroups' stores.
void note_poll(Wave&, u64 address);
// Time passes at no cost, unless the wave may be polling.
void note_sleep(Wave&, u64 time);
// The wave has said that it waits. Its turn ends at the next branch back.
void note_waiting(Wave&);
// Call before and after `size` bytes of global memory are written, while the launch tracks memory.
u64 hash_bytes(u64 address, const u8* data, u64 size);

bool any_waited(const Workgroup&);
// Called after each round of turns. `waits` says that every wave that ran seems to wait.
bool should_park(Launch&, Workgroup&, bool waits);
// Every resident workgroup is stuck, and no other can start.
[[noreturn]] void report_deadlock(Launch&, Workgroup& first, u64 resident, bool all_started);
