// The table of meanings. Each family of instructions adds its own, from the file of that name.
#pragma once

#include <deque>
#include <string_view>
#include <unordered_map>

#include "base/text.h"
#include "isa/meaning.h"

class Meanings {
 public:
  Meanings();
  void add(const char* name, const Meaning&, u64 flags = 0);
  const Meaning* find(const char* name) const;

 private:
  struct Entry {
    Name name;
    Meaning meaning;
  };

  std::deque<Entry> entries_;
  std::unordered_map<std::string_view, const Meaning*> by_name_;
};

void add_scalar(Meanings&);
void add_control(Meanings&);
void add_barriers(Meanings&);
void add_integer(Meanings&);
void add_float(Meanings&);
void add_dot_products(Meanings&);
void add_convert(Meanings&);
void add_block_conversions(Meanings&);
void add_compare(Meanings&);
void add_cross_lane(Meanings&);
void add_matrix(Meanings&);
void add_scalar_memory(Meanings&);
void add_vector_memory(Meanings&);
void add_lds(Meanings&);
void add_transposes(Meanings&);
void add_tensor_moves(Meanings&);
