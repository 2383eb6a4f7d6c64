// Some atomic loads are the same instruction as a plain one. The code that follows tells them apart.
#pragma once

#include "observe/state.h"

struct Role {
  enum Kind : u8 {
    Unknown,
    Plain,
    Poll,     // it waits for a flag
    Guess,    // it gives a compare-and-swap its first try, so any value will do
    Peek,     // in LDS, it decides whether an atomic is needed, as before an insert into a hash table
    Awaited,  // a store
  };
  Kind kind = Unknown;
  const Meaning* atomic = nullptr;  // that a peek comes before
};

class Roles : public Observer {
 public:
  // Of a load.
  Role of(const Launch& launch, const Inst& load) {
    Role& role = known_[load.number];
    if (role.kind == Role::Unknown) [[unlikely]]
      role = find(launch, load);
    return role;
  }

  // Of a store. The compiler waits straight after one that is volatile.
  bool is_waited_for(const Launch& launch, const Inst& store) {
    Role& role = known_[store.number];
    if (Inst next; role.kind == Role::Unknown)
      role.kind = look_at(launch, store.offset + store.size, next) && next.has(kWaitCounts) ? Role::Awaited
                                                                                            : Role::Plain;
    return role.kind == Role::Awaited;
  }

  u32 interests(const Launch& launch) const override { return launch.has(KM_SANITIZE) << kLaunchEvents; }
  void start_launch(Launch& launch) override { known_.start_launch(launch); }
  void unloaded(const Module& module) override { known_.forget(module); }

 private:
  static Role find(const Launch&, const Inst& load);

  PerNumber<Role> known_;
};
