// Judges an access to global memory against an earlier one that shares bytes with it: a race, a missing fence
// or neither.
#pragma once

#include <optional>

#include "observe/global_shadow.h"

class Conflicts {
 public:
  // `now` is the access's own record.
  Conflicts(const Access& access, HappensBefore& order, const Record& now)
      : access_(access), order_(order), now_(now) {}

  // Whether the access has been found to store what an unordered one stored too, since the last call.
  bool take_agreement() { return std::exchange(agreed_, false); }

  // Whether the two may share a byte in any order.
  bool is_compatible(const Record& earlier) const {
    return (earlier.manner.touch() == Touch::Read && touch() == Touch::Read) || both_atomic(earlier);
  }

  // Whether this access stands for an earlier one that happens before it by a barrier or in its own wave.
  bool replaces(const Record& earlier) const {
    return earlier.manner == now_.manner || now_.manner.overwrites();
  }

  // `bytes` are those of the `line` that both have, and `first` starts its list. Returns whether this access
  // stands for the earlier one from now on.
  [[gnu::always_inline]] bool compare(const Record& earlier, const Record& first, u64 line, u64 bytes) {
    if (earlier.workgroup == now_.workgroup) {
      const u32 wave = earlier.stamp.wave();
      if (wave == now_.stamp.wave()) return replaces(earlier);
      if (earlier.stamp.time() <= clock_.waves[wave].before_barrier) {
        if (earlier.manner.touch() != Touch::Read && launch_.spans_two_caches() && !both_atomic(earlier))
          check_barrier_fences(earlier, line, bytes);
        return replaces(earlier);
      }
    }
    if (is_compatible(earlier)) return false;
    require_order(earlier, first, line, bytes);
    return now_.manner.overwrites();
  }

 private:
  Touch touch() const { return now_.manner.touch(); }
  bool is_in_cluster(const Record& earlier) const {
    return earlier.workgroup == now_.workgroup ||
           (launch_.architecture.has(kClusters) &&
            launch_.cluster_of(earlier.workgroup) == launch_.cluster_of(now_.workgroup));
  }
  bool both_atomic(const Record& earlier) const;
  Where where(const Record& earlier, u64 line, u64 bytes) const;
  u64 lanes_at(u64 line, u64 bytes) const;
  bool changes_nothing(u64 line, u64 bytes);
  bool repeats_a_store(const Record& first, u64 line, u64 bytes);
  void require_order(const Record& earlier, const Record& first, u64 line, u64 bytes);
  void report_race(const Record& earlier, const Record& first, u64 line, u64 bytes);
  void check_fences(const Record& write, u64 line, u64 bytes) const;
  void check_barrier_fences(const Record& write, u64 line, u64 bytes) const;
  void check_workgroup_fences(const Record& write, u64 line, u64 bytes) const;

  const Access& access_;
  HappensBefore& order_;
  const Record& now_;
  Wave& wave_ = access_.wave;
  Launch& launch_ = *wave_.launch;
  const WorkgroupClock& clock_ = order_.clock_of(*wave_.workgroup);
  bool agreed_ = false;
  std::optional<u64> changing_lanes_;  // of a store
};
