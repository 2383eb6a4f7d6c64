// Device, pinned and managed memory.
#pragma once

#include "reports.h"

// A flag of our own, for an allocation that hipDeviceReset leaves alone.
constexpr u32 kLastingVariable = 1 << 16;

Error allocate(void** result, u64 size, MemoryKind, u32 flags = 0);
// `site` is of the call that frees it.
Error release(const void* address, i64 site);
// MemoryKind::None for the host's own memory, and for what is no longer allocated.
MemoryKind kind_at(const void* address);
bool lies_in_allocation(const void* address, u64 size);
void free_everything();
