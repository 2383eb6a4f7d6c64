// A hash table from addresses to plain values. Key 0 marks a free slot.
#pragma once

#include "base/containers.h"

template <class Value>
class Table {
 public:
  Value* find(const void* key) const {
    Slot* const slot = key && capacity_ ? place(key) : nullptr;
    return slot && slot->key ? &slot->value : nullptr;
  }

  void put(const void* key, const Value& value) {
    if (2 * (count_ + 1) > capacity_) grow();
    Slot* const slot = place(key);
    count_ += !slot->key;
    *slot = {key, value};
  }

  void remove(const void* key) {
    if (!find(key)) return;
    Slot* slot = place(key);
    slot->key = nullptr;
    --count_;
    // Those behind it may have been pushed there by this one.
    while ((slot = after(slot))->key) {
      const Slot moved = *slot;
      slot->key = nullptr;
      *place(moved.key) = moved;
    }
  }

  // The caller releases the list.
  List<const void*> keys() const {
    List<const void*> found;
    for (u64 i = 0; i < capacity_; ++i)
      if (slots_[i].key) found.add(slots_[i].key);
    return found;
  }

  void release() {
    free(slots_);
    *this = {};
  }

 private:
  struct Slot {
    const void* key;
    Value value;
  };

  Slot* after(Slot* slot) const { return slots_ + ((slot - slots_ + 1) & (capacity_ - 1)); }

  Slot* place(const void* key) const {
    Hash hash;
    hash.add_word(u64(key));
    Slot* slot = slots_ + (hash.value & (capacity_ - 1));
    while (slot->key && slot->key != key) slot = after(slot);
    return slot;
  }

  void grow() {
    const Table old = *this;
    capacity_ = max<u64>(2 * capacity_, 16);
    slots_ = static_cast<Slot*>(reallocate(nullptr, capacity_ * sizeof(Slot)));
    for (u64 i = 0; i < capacity_; ++i) slots_[i].key = nullptr;
    for (u64 i = 0; i < old.capacity_; ++i)
      if (old.slots_[i].key) *place(old.slots_[i].key) = old.slots_[i];
    free(old.slots_);
  }

  Slot* slots_ = nullptr;
  u64 capacity_ = 0, count_ = 0;
};

// The objects of one kind that a program holds handles to. A handle is the object's address.
template <class T>
class Handles {
 public:
  T* add(const T& value) {
    T* const object = create(value);
    live_.put(object, true);
    return object;
  }

  bool has(const T* handle) const { return live_.find(handle); }

  void destroy(T* handle) {
    live_.remove(handle);
    free(handle);
  }

 private:
  Table<bool> live_;
};
