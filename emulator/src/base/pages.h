// Memory that costs nothing until it is touched. Where the host refuses, these throw std::bad_alloc.
#pragma once

#include <memory>

#include "base/numbers.h"

constexpr u64 kHugePage = 2 << 20;

struct Unmap {
  u64 bytes;
  void operator()(u8*) const;
};
using Pages = std::unique_ptr<u8, Unmap>;

// They are zeroed.
Pages map_pages(u64 bytes, u64 preferred_address = 0);
// For memory that is about to be filled. A fault for each small page would take longer than the filling.
void prefer_huge_pages(void* start, u64 bytes);

// An array that starts as zeros. A std::vector would write them all.
template <class T>
class Zeros {
 public:
  Zeros() = default;
  explicit Zeros(u64 count) : items_(static_cast<T*>(calloc(count + 1, sizeof(T)))), size_(count) {
    if (!items_) throw std::bad_alloc();
  }

  T* data() const { return items_.get(); }
  u64 size() const { return size_; }
  T& operator[](u64 index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* items) const { free(items); }
  };

  std::unique_ptr<T, Free> items_;
  u64 size_ = 0;
};
