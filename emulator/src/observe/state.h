// Where observers keep what they know of the machine's things.
#pragma once

#include <unordered_map>

#include "machine/launch.h"

// For each resident workgroup. Whichever takes its slot next finds it as it was left.
template <class T>
class PerWorkgroup {
 public:
  // Call as the workgroup starts.
  T& take(const Workgroup& workgroup) {
    while (states_.size() <= workgroup.slot) states_.push_back(std::make_unique_for_overwrite<T>());
    return (*this)[workgroup];
  }

  T& operator[](const Workgroup& workgroup) const { return *states_[workgroup.slot]; }

  // Few launches need more than the first.
  void keep_first() { states_.resize(min<u64>(states_.size(), 1)); }

 private:
  std::vector<std::unique_ptr<T>> states_;
};

// For each live allocation.
template <class T>
class PerBuffer {
 public:
  // Call as it is allocated, or freed.
  T& reset(const Buffer& buffer) {
    if (buffer.slot >= states_.size()) states_.resize(buffer.slot + 1);
    return states_[buffer.slot] = T();
  }

  T& operator[](const Buffer& buffer) { return states_[buffer.slot]; }
  const T& operator[](const Buffer& buffer) const { return states_[buffer.slot]; }

 private:
  std::vector<T> states_;
};

// For each numbered instruction or block of the launch's module. It lasts for as long as the module.
template <class T>
class PerNumber {
 public:
  void start_launch(const Launch& launch) { current_ = &by_module_[&launch.module]; }
  void forget(const Module& module) { by_module_.erase(&module); }

  T& operator[](u32 number) {
    if (number >= current_->size()) [[unlikely]]
      current_->resize(2 * number + 1);
    return (*current_)[number];
  }

 private:
  std::unordered_map<const Module*, std::vector<T>> by_module_;
  std::vector<T>* current_ = nullptr;
};
