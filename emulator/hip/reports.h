// Reports, and the places in the program that they name.
#pragma once

#include "runtime.h"

enum class MemoryKind : u8 { None, Device, Pinned, Registered, Managed };

// A call of a HIP function. Its number is the device's tag for the memory that it made or freed.
struct Site {
  static constexpr int kFrames = 8;

  const char* function;
  void* frames[kFrames];  // outside this library
  MemoryKind kind;
  u32 flags;  // of the allocation
};

// The current call. Each distinct one is kept once.
i64 note_site(MemoryKind = MemoryKind::None, u32 flags = 0);
// The same without its frames, which take time to find.
i64 name_site(MemoryKind = MemoryKind::None, u32 flags = 0);
// The same for the host's instruction that has raised the signal being handled.
i64 note_fault_site(bool writes, u64 instruction);
// Reports name this site in place of the current call, until it is KM_NO_TAG again.
void speak_for(i64 site);
const Site& site_of(i64 tag);

constexpr i32 kNoKernel = -1;

// Hands over the reports of the device's last call. The program waits until they are printed.
void send_reports();
void send_report(const km_report&, i32 kernel = kNoKernel);
// The same for a topic that gets a km_subject as its answer.
km_subject ask_about(km_topic, const km_told&, i64 other_site = KM_NO_TAG);
km_report blank_report(const char* kind);
// A report of the runtime's own.
[[gnu::format(printf, 2, 3)]] void report_call(const char* kind, const char* format, ...);
