// Device, pinned and managed memory.
#pragma once

#include "reports.h"

// Flags of our own: for an allocation that hipDeviceReset leaves alone, and for one of PyTorch's.
constexpr u32 kLastingVariable = 1 << 16, kOfTensor = 1 << 17, kOwnFlags = kLastingVariable | kOfTensor;

Error allocate(void** result, u64 size, MemoryKind, u32 flags = 0);
// `site` is of the call that frees it.
Error release(const void* address, i64 site);
// MemoryKind::None for the host's own memory, and for what is no longer allocated.
MemoryKind kind_at(const void* address);
bool lies_in_allocation(const void* address, u64 size);
// Whether one starts here that the program has yet to free.
bool is_allocation(const void* address);
void free_everything();
// Counts it against the card's memory, if that has so much left.
bool take_device_memory(u64 size);
void return_device_memory(u64 size);

// Initialised memory that the host has at the same address.
km_region region_at(u64 address, u64 size, i64 tag, km_access);
// With XNACK: the host's own memory round an address that no allocation holds. Only its pages bound it.
bool find_pageable_memory(u64 address, km_region*);

// pools.cpp
void leave_pool(const void* address);

// virtual_memory.cpp
bool is_reserved(u64 address);
inline bool is_mapped(const void* address) {
  return is_reserved(u64(address)) && kind_at(address) != MemoryKind::None;
}
