// What the C++ library would give. A launch ends by longjmp, so nothing here has a destructor.
#pragma once

#include <stdarg.h>

#include "base/numbers.h"

inline void* operator new(size_t, void* place) noexcept { return place; }

// For small things, without which the process could not go on anyway.
void* reallocate(void* memory, u64 bytes);

template <class T>
T* create(const T& value = {}) {
  return new (reallocate(nullptr, sizeof(T))) T(value);
}

// Zeroed pages that take no memory until they are touched. Null if the host refuses.
void* map_pages(u64 bytes, u64 preferred_address = 0);
void unmap_pages(void* pages, u64 bytes);

// A growing array of plain values.
template <class T>
struct List {
  T* items = nullptr;
  u64 size = 0, capacity = 0;

  T* begin() const { return items; }
  T* end() const { return items + size; }
  T& operator[](u64 index) const { return items[index]; }

  // Makes room for `count` more at the end.
  T* extend(u64 count) {
    if (size + count > capacity || !items) {
      capacity = max(2 * capacity, size + count + 1);
      items = static_cast<T*>(reallocate(items, capacity * sizeof(T)));
    }
    size += count;
    return end() - count;
  }

  T& add(const T& item) { return *extend(1) = item; }
  T pop() { return items[--size]; }

  void insert(u64 index, const T& item) {
    extend(1);
    memmove(items + index + 1, items + index, (size - 1 - index) * sizeof(T));
    items[index] = item;
  }

  void remove(u64 index) { memmove(items + index, items + index + 1, (--size - index) * sizeof(T)); }

  void keep_if(auto wanted) {
    u64 kept = 0;
    for (const T& item : *this)
      if (wanted(item)) items[kept++] = item;
    size = kept;
  }

  void release() {
    free(items);
    *this = {};
  }
};

// A short formatted string.
struct Name {
  char text[64];
  [[gnu::format(printf, 2, 3)]] explicit Name(const char* format, ...);
  operator const char*() const { return text; }
};

// A limit on this process's memory, as the end of a sentence. Empty if there is none.
Name host_limit();

struct Hash {
  u64 value = 1;

  void add_word(u64 word) {
    const __uint128_t product = __uint128_t(value ^ word) * 0x9e3779b97f4a7c15;
    value = (u64(product) ^ u64(product >> 64)) + 1;
  }

  void add(const void* data, u64 size);
};
