// The table of meanings. Each family of instructions adds its own, from the file of that name.
#pragma once

#include "base/containers.h"
#include "isa/meaning.h"

class Meanings {
 public:
  Meanings();
  void add(const char* name, const Meaning&, u64 flags = 0);
  const Meaning* find(const char* name) const;

 private:
  static constexpr u32 kMost = 2048, kSlots = 2 * kMost;
  u32 slot_for(const char* name) const;

  struct Entry {
    char name[40];
    Meaning meaning;
  } entries_[kMost];
  u16 slots_[kSlots];  // entries, counted from 1
  u16 count_;
};

void add_scalar(Meanings&);
void add_control(Meanings&);
void add_integer(Meanings&);
void add_float(Meanings&);
void add_dot_products(Meanings&);
void add_convert(Meanings&);
void add_compare(Meanings&);
void add_cross_lane(Meanings&);
void add_matrix(Meanings&);
void add_scalar_memory(Meanings&);
void add_vector_memory(Meanings&);
void add_lds(Meanings&);
