// A wave's counters, and the registers that its loads may still be filling. Data arrives at once, but counts
// as on its way until the wave has waited for it. Using such a register is the `missing-wait` sanitizer's
// fault.
#pragma once

#include "isa/instruction.h"

// The most that a counter can have outstanding.
constexpr u32 kMostOutstanding = 63;

// Each access takes the next ticket of its counter, from 1.
class Scoreboard {
 public:
  void reset() {
    filling_ = {};
    shared_ = false;
    for (int counter = 0; counter < kCounters; ++counter) issued_[counter] = arrived_[counter] = 0;
  }

  const RegisterSet& filling() const { return filling_; }
  u64 issued(Counter counter) const { return issued_[counter]; }
  u64 arrived(Counter counter) const { return arrived_[counter]; }

  // `load` fills its destination. It is null for an access that fills nothing.
  void issue(Counter counter, const Inst* load) {
    loads_[counter][++issued_[counter] % kTickets] = load;
    if (load) filling_.add(load->fills);
  }
  // Two loads are about to have a register in common.
  void note_sharing() { shared_ = true; }

  // Waits until at most `count` are outstanding.
  void leave(Counter counter, u64 count) {
    if (issued_[counter] - arrived_[counter] > count) retire(counter, issued_[counter] - count);
  }

  // Calls `visit(load, counter, how many were issued after it)`, from each counter's latest on.
  void each_load(auto visit) const {
    for (int counter = 0; counter < kCounters; ++counter)
      for (u64 ticket = issued_[counter]; ticket > arrived_[counter]; --ticket)
        if (const Inst* load = loads_[counter][ticket % kTickets])
          visit(*load, Counter(counter), issued_[counter] - ticket);
  }

 private:
  static constexpr u64 kTickets = kMostOutstanding + 1;

  void retire(Counter, u64 last);

  RegisterSet filling_;
  bool shared_;
  u64 issued_[kCounters], arrived_[kCounters];
  const Inst* loads_[kCounters][kTickets];
};

// Counts a memory instruction. With `fills`, its data comes back on this counter.
void issue(Wave&, const Inst&, Counter, bool fills = true);
// The counter of a vector memory instruction.
Counter counter_of(const Wave&, const Inst&);
// Reports each register of the instruction that a load may still be filling.
void check_arrived(Wave&, const Inst&);
