// The runtime's tables. A program's constructors may call HIP before ours have run, and its destructors
// after.
#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

// It is made when first used, and never destroyed.
template <class T>
class Lasting {
 public:
  T* operator->() const { return made_ ? made_ : made_ = new T; }
  T& operator*() const { return *operator->(); }

 private:
  mutable T* made_ = nullptr;
};

// Null if the map has no such key.
template <class Key, class T>
T* find_in(const std::unordered_map<Key, T*>& map, const void* key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

// The objects of one kind that a program holds handles to. A handle is the object's address.
template <class T>
class Handles {
 public:
  T* add(T value) {
    T* const handle = new T(std::move(value));
    live_->insert(handle);
    return handle;
  }

  bool is_empty() const { return live_->empty(); }
  bool has(const T* handle) const { return live_->contains(handle); }

  // The object leaves the table first, as it may own others of its kind.
  void destroy(const T* handle) {
    if (live_->erase(handle)) delete handle;
  }

 private:
  Lasting<std::unordered_set<const void*>> live_;  // one type for all, as each takes its time to compile
};
