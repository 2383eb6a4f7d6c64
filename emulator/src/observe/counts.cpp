// Counts the vector memory accesses of a launch.
#include "machine/transfer.h"

namespace {

// How many 64-byte lines an access touches.
u64 count_lines(const Access& access) {
  const Row starts = access.offsets + u32((access.buffer.address + access.base) % 64);
  const Row first = starts / 64, last = (starts + u32(access.bytes - 1)) / 64;
  // Mostly each lane starts in or above the line where the one before it ended.
  Row before;
  from_lane_below(before, last);
  const u64 lanes = access.lanes, later = lanes & (lanes - 1);
  if (later == (lanes & lanes << 1) && !(lanes_where((first < before) | (last < first)) & later))
    return 1 + __builtin_popcountll(lanes_where(first != before) & later) +
           __builtin_popcountll(lanes_where(last != first) & lanes);

  u32 lines[2 * kLanes], top = 0;
  int count = 0;
  const auto add = [&](u32 line) {
    int seen = line > top ? -1 : count - 1;
    while (seen >= 0 && lines[seen] != line) --seen;
    if (seen < 0) lines[count++] = line;
    top = max(top, line);
  };
  for (int lane : Each{lanes & (lanes_where((first != before) | (last != before)) | ~(lanes << 1))}) {
    add(lanes_of(first)[lane]);
    add(lanes_of(last)[lane]);
  }
  return count;
}

class Counts : public Observer {
  u32 spaces(const Launch&) const override { return 1 << kGlobalSpace | 1 << kLdsSpace; }

  void access(const Access& access) override {
    km_counts& counts = access.wave.launch->counts;
    if (access.space == kLdsSpace) {
      counts.lds_accesses += !access.inst.has(kToLds);
    } else if (access.inst.unit == Unit::VectorMemory) {
      ++(access.data ? counts.stores : counts.loads);
      (access.data ? counts.store_transactions : counts.load_transactions) += count_lines(access);
    }
  }
};

}  // namespace

Observer* new_counts() { return create<Counts>(); }
