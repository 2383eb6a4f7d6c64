// Which bytes of an allocation are initialised.
#pragma once

#include "base/pages.h"

class InitialisedBytes {
 public:
  InitialisedBytes() = default;
  // All or none of them are, unless `given` has a bit for each.
  InitialisedBytes(u64 size, bool initialised, const u64* given);

  u64 missing() const { return missing_; }
  // A bit for each of up to 64 bytes.
  u64 read(u64 first, u64 count) const;
  u64 count_missing(u64 first, u64 count) const;

  void learn(u64 first, u64 count);
  void write(u64 first, u64 count, u64 initialised);
  // It may be this one, and overlap.
  void copy(u64 to, const InitialisedBytes& source, u64 from, u64 count);
  void copy_to(u64* bits) const;

 private:
  void make_bits();

  u64 size_ = 0, missing_ = 0;
  Zeros<u64> bits_;  // there are none until some byte is missing
};
