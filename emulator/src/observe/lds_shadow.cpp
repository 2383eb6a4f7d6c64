#include "observe/lds_shadow.h"

#include <utility>

LoggedAccess::LoggedAccess(const Access& access, Stamp stamp)
    : footprint(access.footprint),
      stamp(stamp),
      ticket(access.inst.has(kDirect) ? 0 : access.wave.scoreboard.issued(kLdsCounter) + 1),
      touch(access.touch()) {}

void LdsShadow::start_workgroup(const Workgroup& workgroup) {
  constexpr u64 kLateTime = u64{1} << (63 - Stamp::kTimeShift);
  if (latest_ > kLateTime) *this = {};
  time_base_ = latest_;
  size_ = workgroup.lds.size;
  wave_count_ = workgroup.wave_count;
  region_shift_ = max(highest((size_ - 1) | 1) - 5, 0);
  if (workgroup.number == 1) cell_shift_ = 2;
  pass_barrier();
}

void LdsShadow::pass_barrier() {
  first_recent_ = Stamp::of(latest_ + 1, 0, 0).word;
  for (int touch = 0; touch < kTouches; ++touch) {
    regions_[touch] = {};
    unstamped_[touch] = 0;
  }
  for (WaveShadow& wave : std::span(waves_, wave_count_)) {
    wave.log.clear();
    for (int touch = 0; touch < kTouches; ++touch) wave.stamped[touch] = wave.regions[touch] = 0;
  }
}

[[gnu::always_inline]] void LdsShadow::add(const Access& access, Stamp stamp) {
  WaveShadow& wave = waves_[access.wave.index];
  if (wave.log.size() == kLongestLog) [[unlikely]] {
    stamp_all(access.footprint);
    wave.log.erase(wave.log.begin(), wave.log.begin() + kLongestLog / 2);
    for (u64& stamped : wave.stamped) stamped = wave.log.size();
  }
  wave.log.emplace_back(access, stamp);
  const int touch = int(access.touch());
  const u64 fresh = regions_of(access.footprint) & ~wave.regions[touch];
  regions_[touch].by_several |= regions_[touch].by_any & fresh;
  regions_[touch].by_any |= fresh;
  wave.regions[touch] |= fresh;
  unstamped_[touch] |= 1u << access.wave.index;
}

void LdsShadow::fit_cells_to(const Footprint& footprint) {
  u32 low_bits = 4 | footprint.bytes | footprint.least;
  if (!footprint.dense)
    each_half(footprint.width,
              [&](int first) { low_bits |= __builtin_reduce_or(half_of(footprint.offsets, first)); });
  if (const int finer = int(cell_shift_) - lowest(low_bits); finer > 0) {
    const auto split = [&](std::vector<Stamp>& cells) {
      cells.resize(min<u64>(cells.size(), (size_ >> cell_shift_) + 1) << finer);
      for (u64 i = cells.size(); i--;) cells[i] = cells[i >> finer];
    };
    for (int touch = 0; touch < kTouches; ++touch) {
      split(cells_[touch]);
      for (WaveShadow& wave : std::span(waves_, wave_count_)) split(wave.shared[touch]);
    }
    cell_shift_ -= finer;
  }
  const u64 count = (size_ >> cell_shift_) + 1;
  for (std::vector<Stamp>& cells : cells_)
    if (cells.size() < count) cells.resize(count);
}

// Calls `visit(index)`.
[[gnu::always_inline]] inline void LdsShadow::each_cell(const Footprint& footprint, auto visit) const {
  const u32 shift = cell_shift_, count = footprint.bytes >> shift;
  const u32* const offsets = lanes_of(footprint.offsets);
  const auto in_lanes = [&](u32 cells) __attribute__((always_inline)) {
  // A lane that takes no part repeats one that does.
#pragma clang loop vectorize(disable) unroll_count(2)
    for (int lane = 0; lane < (footprint.width & -32); ++lane)
      for (u64 i = 0, first = offsets[lane] >> shift; i < cells; ++i) visit(first + i);
  };
  if (footprint.dense) {
    for (u64 i = footprint.least >> shift, end = i + (footprint.size() >> shift); i < end; ++i) visit(i);
  } else if (count == 1) {
    in_lanes(1);
  } else if (count == 4) {
    in_lanes(4);
  } else {
    in_lanes(count);
  }
}

[[gnu::noinline]] void LdsShadow::share(Touch touch, u32 index, Stamp stamp) {
  Stamp& cell = cells_[int(touch)][index];
  for (const Stamp one : {cell, stamp}) {
    if (one.wave() == kSeveralWaves) continue;
    std::vector<Stamp>& own = waves_[one.wave()].shared[int(touch)];
    if (index >= own.size()) own.resize((size_ >> cell_shift_) + 1);
    own[index] = one;
  }
  cell = Stamp::of(stamp.time(), 0, kSeveralWaves);
}

void LdsShadow::stamp(const LoggedAccess& access) {
  fit_cells_to(access.footprint);
  Stamp* const cells = cells_[int(access.touch)].data();
  const Stamp stamp = access.stamp;
  const u32 wave = stamp.wave();
  Regions& regions = regions_[int(access.touch)];
  regions.stamped |= regions_of(access.footprint);
  if (access.touch == Touch::Write || !(regions.by_several & regions_of(access.footprint)))
    return each_cell(access.footprint, [&](u64 index) { cells[index] = stamp; });
  std::vector<Stamp>& shared = waves_[wave].shared[int(access.touch)];
  shared.resize(max<u64>(shared.size(), (size_ >> cell_shift_) + 1));
  Stamp* const own = shared.data();
  const u64 first_recent = first_recent_;
  each_cell(access.footprint, [&](u64 index) {
    const Stamp cell = cells[index];
    if (cell.word < first_recent || cell.wave() == wave)
      cells[index] = stamp;
    else if (cell.wave() == kSeveralWaves)
      own[index] = stamp;
    else
      share(access.touch, index, stamp);
  });
}

// Logged accesses have met no other wave's that they conflict with, so the order of the waves does not
// matter.
void LdsShadow::stamp_logged(Touch touch) {
  for (int index : Each{std::exchange(unstamped_[int(touch)], 0)}) {
    WaveShadow& wave = waves_[index];
    for (u64& next = wave.stamped[int(touch)]; next < wave.log.size(); ++next)
      if (wave.log[next].touch == touch) stamp(wave.log[next]);
  }
}

void LdsShadow::stamp_all(const Footprint& to_look_at) {
  for (int touch = 0; touch < kTouches; ++touch) stamp_logged(Touch(touch));
  fit_cells_to(to_look_at);
}

// Two arrays may meet within a region.
bool LdsShadow::is_near_logged(const Access& access, Touch touch) const {
  for (int index : Each{unstamped_[int(touch)] & ~(1u << access.wave.index)}) {
    const WaveShadow& wave = waves_[index];
    for (const LoggedAccess& logged : std::span(wave.log).subspan(wave.stamped[int(touch)]))
      if (logged.touch == touch && logged.footprint.is_near(access.footprint)) return true;
  }
  return false;
}

[[gnu::noinline]] bool LdsShadow::has_foreign_cell(const Access& access, Touch touch) {
  if (!(regions_[int(touch)].stamped & regions_of(access.footprint)) && !is_near_logged(access, touch))
    return false;
  stamp_logged(touch);
  fit_cells_to(access.footprint);
  const Stamp* const cells = cells_[int(touch)].data();
  const u64 wave = access.wave.index, first_recent = first_recent_;
  // The difference has its top bit set for a stamp that is not recent.
  u64 foreign = 0;
  each_cell(access.footprint, [&](u64 index) {
    const u64 word = cells[index].word;
    foreign |= (word ^ wave) & ~u64(i64(word - first_recent) >> 63);
  });
  return foreign & ones(Stamp::kWaveBits);
}
