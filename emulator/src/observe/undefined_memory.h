// The `uninitialised` sanitizer in memory, and `output-unwritten`. LDS and scratch keep the undefined bits
// that are stored in them. Global memory only knows which bytes are initialised. Storing undefined bits there
// is a fault, unless they are a plain copy, such as a struct's padding, into memory that is not about to be
// checked.
#pragma once

#include "machine/transfer.h"
#include "machine/undefined_uses.h"
#include "observe/host_writes.h"
#include "observe/state.h"

// It joins every launch, so that a later one with sanitizers knows what this one wrote.
class UndefinedGlobal : public Observer {
 public:
  u64 count_uninitialised(Stretch stretch) {
    return about_to_read(stretch).count_missing(stretch.at, stretch.size);
  }
  void fill_missing(Stretch, u8 filler);
  void expect_host_writes(const Buffer& buffer) { states_[buffer].host.expect(buffer); }

 private:
  struct State {
    InitialisedBytes bytes;
    // As in km_region.
    u64* callers_known = nullptr;
    const u64* optional = nullptr;
    bool is_workspace = true;
    HostWrites host = {};
  };

  void allocated(const Buffer&, const km_region&) override;
  void freed(const Buffer&) override;
  void host_read(Stretch from) override { about_to_read(from); }
  void host_wrote(Stretch) override;
  void copied(Stretch to, Stretch from) override;
  u32 interests(const Launch&) const override { return 1 << kGlobalAccesses | 1 << kLaunchEvents; }
  void access(const Access&) override;
  void finish_launch(Launch&) override;

  InitialisedBytes& about_to_read(Stretch);
  bool reaches_missing(const Access&);
  void load_undefined(const Access&);
  void check_stored(const Access&);
  void copy_undefined(const Access&, int row, const Row& undefined, u64 lanes);
  void update(const Access&);

  PerBuffer<State> states_;
  std::vector<const Buffer*> outputs_;
};

// For LDS and scratch.
std::unique_ptr<Observer> new_undefined_local();

// What the two have in common.

[[gnu::always_inline]] inline void define_result(const Access& access) {
  if (!access.wave.undefined.registers().meets(access.inst.fills) && access.result < kSpare) return;
  for (int row = 0; access.result && row < access.rows(); ++row)
    access.wave.undefined.define(access.result + row, access.lanes, access.keep());
}

inline void give_undefined_bits(const Access& access, const Row* undefined, u64 lanes) {
  access.wave.pass_origin(access.inst.dst);
  for (int row = 0; row < access.rows(); ++row)
    access.wave.undefined.set(access.result + row, undefined[row], lanes, access.keep());
}

inline bool sends_undefined(const Access& access) {
  u64 lanes = 0;
  for (int row = 0; row < access.rows(); ++row) {
    lanes |= access.wave.undefined.lanes(access.data + row);
    if (access.data2) lanes |= access.wave.undefined.lanes(access.data2 + row);
  }
  return lanes & access.lanes;
}

// A wave that has branched on a value with a report held back does harm once it stores.
inline void check_branches(const Access& store) {
  if (store.wave.branched_on) report_held_back(*store.wave.launch, store.wave.branched_on);
}

// Whether a lane of an atomic sends undefined bits. One from an inactive lane is a warning, and goes no
// further.
bool lane_sends_undefined(const Access&, int lane);
// Gives a lane of an atomic its result, which is the value that memory had.
void return_old_value(const Access&, int lane, bool undefined);
