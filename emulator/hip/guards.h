// Sees the host's own loads and stores, in pinned, managed and registered memory that it has yet to wait for.
//
// Those pages are protected, so an access raises SIGSEGV. If it is no race, the pages that have nothing in
// flight are opened. On one that has, the instruction runs as a single step, and the page is protected again.
// A system call would fail on a protected page, so guarded_calls.cpp stands in front of those that read and
// write files.
//
// It does not see an access:
// - to the partial pages at the ends of registered memory, or on a processor other than x86-64;
// - that comes before the work has run, as its stream is held up by a kernel, a value or a host function;
// - on a page with other bytes in flight, after 2,048 such accesses to the buffer. After 100,000 in a
//   process, that limit is 16.
#pragma once

#include "order.h"

// Work with this clock has touched these bytes.
void guard(u64 address, u64 size, bool writes, const Clock&);
void drop_guards_before(const Clock&);
// These two take the start of an allocation. The first lasts until the runtime is unlocked.
void lift_guard(u64 address);
void drop_guard(u64 address);
// Call before the runtime is unlocked.
void raise_guards();

// Keeps some memory open while a system call uses it.
class Unguarded {
 public:
  explicit Unguarded(u64 address);
  // Checks what the call did, and protects the memory again.
  void finish(const char* function, u64 size, bool writes) const;

 private:
  u64 address_, allocation_ = 0;
};
