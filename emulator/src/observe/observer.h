// Sanitizers and counts watch a launch through this interface. None of them changes what it computes.
#pragma once

#include "base/containers.h"

struct Access;
struct Launch;
struct Workgroup;

enum Space : u8 { kGlobalSpace, kLdsSpace, kScratchSpace, kSpaces };

class Observer {
 public:
  // The spaces, a bit each, whose accesses it wants to see in this launch.
  virtual u32 spaces(const Launch&) const { return 0; }
  virtual void start_launch(Launch&) {}
  virtual void start_workgroup(Workgroup&) {}
  // Called once the bounds are checked, and before any data moves.
  virtual void access(const Access&) {}
  // Every wave that has not ended is at a barrier.
  virtual void pass_barrier(Workgroup&) {}
  virtual void end_workgroup(Workgroup&) {}
  // Only if the launch ran to its end.
  virtual void finish_launch(Launch&) {}
  // However the launch ended.
  virtual void clean_up(Launch&) {}
  // The device closes.
  virtual void release() {}
};

Observer* new_lds_waits();
Observer* new_lds_races();
Observer* new_global_races();
Observer* new_undefined_memory();
Observer* new_outputs();
Observer* new_barriers();
Observer* new_costs();

constexpr int kMaxObservers = 7;

struct Observers {
  Observer* all[kMaxObservers];
};

void attach_observers(Launch&);
void release_observers(Observers&);

// An observer's state for each resident workgroup. It begins as zeroed pages, and is used again by whichever
// workgroup takes the slot next.
template <class T>
class PerWorkgroup {
 public:
  // Returns false if the host has no memory.
  bool reserve(u32 slot) {
    if (slot < states_.size) return true;
    T* const state = static_cast<T*>(map_pages(sizeof(T)));
    if (state) states_.add(state);
    return state;
  }

  T& operator[](u32 slot) const { return *states_[slot]; }

  // Few launches need more than the first.
  void keep_first() {
    while (states_.size > 1) unmap_pages(states_.pop(), sizeof(T));
  }

  void release() {
    for (T* state : states_) unmap_pages(state, sizeof(T));
    states_.release();
  }

 private:
  List<T*> states_;
};
