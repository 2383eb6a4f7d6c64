#include "semantics/meanings.h"

Meanings::Meanings() {
  void (*const families[])(Meanings&) = {
      add_scalar,        add_control,      add_barriers,   add_integer,
      add_float,         add_dot_products, add_convert,    add_block_conversions,
      add_compare,       add_cross_lane,   add_matrix,     add_scalar_memory,
      add_vector_memory, add_lds,          add_transposes, add_tensor_moves};
  for (auto add_family : families) add_family(*this);
}

[[gnu::noinline]] void Meanings::add(const char* name, const Meaning& meaning, u64 flags) {
  Entry& entry = entries_.emplace_back(Entry{Name("%s", name), meaning});
  entry.meaning.flags |= flags;
  by_name_[entry.name.text] = &entry.meaning;
}

const Meaning* Meanings::find(const char* name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

static const Meanings all_meanings;

const Meaning* find_meaning(const char* name) { return all_meanings.find(name); }
