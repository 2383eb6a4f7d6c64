#include "semantics/meanings.h"

Meanings::Meanings() {
  void (*const families[])(Meanings&) = {
      add_scalar,  add_control,    add_integer, add_float,         add_dot_products,  add_convert,
      add_compare, add_cross_lane, add_matrix,  add_scalar_memory, add_vector_memory, add_lds};
  for (auto add_family : families) add_family(*this);
}

// The slot that holds the name, or the empty one where it belongs.
u32 Meanings::slot_for(const char* name) const {
  Hash hash;
  hash.add(name, strlen(name));
  u32 slot = hash.value % kSlots;
  while (slots_[slot] && strcmp(entries_[slots_[slot] - 1].name, name)) slot = (slot + 1) % kSlots;
  return slot;
}

[[gnu::noinline]] void Meanings::add(const char* name, const Meaning& meaning, u64 flags) {
  Entry& entry = entries_[count_++];
  strcpy(entry.name, name);
  entry.meaning = meaning;
  entry.meaning.flags |= flags;
  slots_[slot_for(name)] = count_;
}

const Meaning* Meanings::find(const char* name) const {
  const u16 number = slots_[slot_for(name)];
  return number ? &entries_[number - 1].meaning : nullptr;
}

static Meanings all_meanings;

const Meaning* find_meaning(const char* name) { return all_meanings.find(name); }
