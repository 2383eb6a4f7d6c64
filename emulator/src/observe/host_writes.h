// Finds the bytes that the host has initialised with its own stores, which tell the device nothing.
//
// Pinned and managed memory starts with a pattern, and a word that no longer holds it has been written.
// Device memory starts as zeros for kernels, so only a small allocation has the pattern, and only until the
// device first uses it. Of a larger one, the pages that the host has touched by then count as written. Later,
// only bytes that are not zero do.
#pragma once

#include "machine/memory.h"
#include "observe/initialised_bytes.h"

class HostWrites {
 public:
  // For a new allocation.
  void expect(const Buffer&);
  // The device has stored undefined bytes, which may be anything.
  void note_junk() { sign_ = sign_ == Sign::Pattern ? sign_ : Sign::None; }

  // Call before the device's every access, and `find` before it reads.
  void begin_use(const Buffer& buffer, InitialisedBytes& bytes) {
    if (sign_ > Sign::Pattern) [[unlikely]]
      settle(buffer, bytes);
  }
  void find(Stretch, InitialisedBytes&);

 private:
  enum class Sign : u8 { None, NotZero, Pattern, PatternAtFirst, PagesAtFirst };

  void settle(const Buffer&, InitialisedBytes&);

  Sign sign_ = Sign::None;
};
