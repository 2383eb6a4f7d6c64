// The shadow of a workgroup's LDS, between two barriers.
//
// Between most barriers the waves only read, or keep to parts of their own. So an access is at first only
// logged, with the regions of LDS that it spans. It is stamped on its bytes once another wave's comes near
// it.
//
// A cell has the stamp of its last access of each Touch. If several waves have read or updated it, it says
// only that, and each wave has its own stamp there, as in FastTrack (Flanagan and Freund, 2009).
#pragma once

#include "observe/happens_before.h"

constexpr int kTouches = 3;

struct LoggedAccess {
  Footprint footprint;
  Stamp stamp;
  u64 ticket;  // on its wave's LDS counter; 0 for a kDirect access, which is on another
  Touch touch;

  LoggedAccess(const Access&, Stamp);
};

class LdsShadow {
 public:
  void start_workgroup(const Workgroup&);
  // Forgets all accesses so far.
  void pass_barrier();

  Stamp stamp_for(const Access& access, u64 time) {
    return Stamp::of(latest_ = time_base_ + time, access.inst.number, access.wave.index);
  }
  u64 time_of(Stamp stamp) const { return stamp.time() - time_base_; }

  void add(const Access&, Stamp);
  // At least those of the wave's accesses that its counter can have outstanding.
  const std::vector<LoggedAccess>& log_of(int wave) const { return waves_[wave].log; }

  // Whether another wave has touched some byte of the access in that way.
  bool meets_another_wave(const Access& access, Touch touch) {
    const Regions& all = regions_[int(touch)];
    const u64 others = all.by_several | (all.by_any & ~waves_[access.wave.index].regions[int(touch)]);
    return others & regions_of(access.footprint) && has_foreign_cell(access, touch);
  }

  // The rest is for a look at single cells, and needs this first.
  void stamp_all(const Footprint& to_look_at);
  u32 cell_bytes() const { return 1 << cell_shift_; }
  bool is_touched(Touch touch, u32 at) const { return is_recent(cell(touch, at)); }
  bool is_foreign(Touch touch, u32 at, u32 wave) const { return is_foreign(cell(touch, at), wave); }
  bool is_shared(Touch touch, u32 at) const { return cell(touch, at).wave() == kSeveralWaves; }
  void forget(Touch touch, u32 at) { cells_[int(touch)][at >> cell_shift_] = {}; }

  // Calls `visit(stamp)` for the last such access of each other wave.
  void each_foreign(Touch touch, u32 at, u32 wave, auto visit) const {
    if (!is_foreign(touch, at, wave)) return;
    if (!is_shared(touch, at)) return visit(cell(touch, at));
    for (u32 other = 0; other < wave_count_; ++other) {
      const std::vector<Stamp>& own = waves_[other].shared[int(touch)];
      if (other != wave && at >> cell_shift_ < own.size() && is_recent(own[at >> cell_shift_]))
        visit(own[at >> cell_shift_]);
    }
  }

 private:
  static constexpr u32 kSeveralWaves = kMaxWaves;
  static constexpr u64 kLongestLog = 256;

  // A bit for each 64th of LDS.
  struct Regions {
    u64 by_any, by_several, stamped;
  };
  struct WaveShadow {
    std::vector<LoggedAccess> log;
    u64 stamped[kTouches];  // how far the log has been stamped, for each Touch
    u64 regions[kTouches];
    std::vector<Stamp> shared[kTouches];
  };

  u64 regions_of(const Footprint& footprint) const {
    const u32 first = footprint.least >> region_shift_,
              last = (footprint.most + footprint.bytes - 1) >> region_shift_;
    return (~u64{0} << first) & (~u64{0} >> (63 - last));
  }
  Stamp cell(Touch touch, u32 at) const { return cells_[int(touch)][at >> cell_shift_]; }
  bool is_recent(Stamp stamp) const { return stamp.word >= first_recent_; }
  bool is_foreign(Stamp stamp, u32 wave) const { return is_recent(stamp) && stamp.wave() != wave; }

  bool has_foreign_cell(const Access&, Touch);
  bool is_near_logged(const Access&, Touch) const;
  void stamp_logged(Touch);
  void stamp(const LoggedAccess&);
  void share(Touch, u32 index, Stamp);
  void fit_cells_to(const Footprint&);
  void each_cell(const Footprint&, auto visit) const;

  // Times go on from one workgroup to the next, so no cell has to be cleared.
  u64 time_base_ = 0, latest_ = 0, first_recent_ = 1;
  u32 size_ = 0, wave_count_ = 0, region_shift_ = 0;
  u32 cell_shift_ = 2;       // cells are dwords, until an access needs finer ones
  u32 unstamped_[kTouches];  // the waves whose logs have such accesses
  Regions regions_[kTouches];
  std::vector<Stamp> cells_[kTouches];
  WaveShadow waves_[kMaxWaves];
};
