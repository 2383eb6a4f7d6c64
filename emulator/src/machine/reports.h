// How a launch reports.
#pragma once

#include "base/text.h"
#include "machine/launch.h"

// What a fault throws, once it has made its report.
struct LaunchStopped {};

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
  const u32 number = launch.running->current->number;
  return number < launch.warned.size() && launch.warned[number];
}
// Of a race and the uninitialised read that it led to, keeps only the race.
void prefer_races(Launch&);

// Adds a report that no wave takes part in.
[[gnu::cold, gnu::format(printf, 4, 5)]] void report_call(Device&, const char* kind, u64 address,
                                                          const char* format, ...);
