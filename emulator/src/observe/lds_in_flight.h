// The `lds-in-flight` warning. A barrier does not wait for LDS, so an access from before it may still be on
// its way.
#pragma once

#include "observe/lds_shadow.h"

class LdsInFlight {
 public:
  void start_workgroup() { accesses_.clear(); }
  void signal_barrier(const Wave& wave) { at_signal_[wave.index] = counter_now(wave); }
  void pass_barrier(const Workgroup&, const LdsShadow&);

  void signal_named_barrier(const Wave&, const LdsShadow&);

  void check(const Access& access, const LdsShadow& shadow, HappensBefore& order) const {
    if (!accesses_.empty()) check_each(access, shadow, order);
  }

 private:
  struct Tickets {
    u64 issued, arrived;
  };
  struct Unfinished {
    LoggedAccess access;
    bool after_signal;  // of a split barrier
  };

  static Tickets counter_now(const Wave& wave) {
    return {wave.scoreboard.issued(kLdsCounter), wave.scoreboard.arrived(kLdsCounter)};
  }
  void check_each(const Access&, const LdsShadow&, HappensBefore&) const;

  Tickets at_signal_[kMaxWaves];
  std::vector<Unfinished> accesses_;
};
