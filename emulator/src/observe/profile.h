// Counts what each instruction does in the launches with KM_PROFILE, for coverage.
#pragma once

#include <optional>

#include "observe/state.h"

class Profile : public Observer {
 public:
  // As km_take_profile.
  const km_profile& take();

 private:
  // Counting by blocks touches far fewer cache lines than counting in each km_step would.
  struct Lanes {
    u64 runs = 0, busy_runs = 0, lanes = 0;

    void count(u64 mask) {
      ++runs;
      busy_runs += mask != 0;
      lanes += __builtin_popcountll(mask);
    }
  };
  struct Decision {
    u64 went_on = 0, left = 0;
  };
  struct BlockCounts {
    Lanes at_start, at_end;  // the second only if the block steers
    Decision by_mask, by_branch;
  };

  u32 interests(const Launch&) const override;
  void unloaded(const Module&) override;
  void start_launch(Launch&) override;
  void clean_up(Launch&) override;
  void start_block(Wave&, const Block&) override;
  void end_block(Wave&, const Block&, u64 lanes) override;
  void access(const Access&) override;

  km_step& step_of(const Inst&);
  void add_to_steps(const Block&, const BlockCounts&);

  struct Place {
    u32 step = 0;                 // in `steps_`, unless that has another offset there
    std::optional<bool> decides;  // it is a branch of the source, for a wave or for each lane
  };

  PerNumber<BlockCounts> blocks_;
  PerNumber<Place> places_;
  std::vector<const Block*> counted_;  // in this launch
  std::vector<km_step> steps_, taken_;
  km_profile profile_ = {};
};
