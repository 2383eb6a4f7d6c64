// Holds a kernel to the elements of its arguments: elsewhere in their buffers a store is `out-of-bounds`, and
// a load warns as `outside-view`.
#include <utility>

#include "machine/transfer.h"
#include "observe/observers.h"

namespace {

// As in km_region.
struct View {
  u64 begin = 0, end = 0;
  const u64* covered = nullptr;

  // How many of these bytes belong to no argument.
  u64 count_outside(u64 at, u64 bytes) const {
    const u64 first = max(at, begin), last = min(at + bytes, end);
    if (first >= last) return bytes;
    if (!covered) return bytes - (last - first);
    each_word(first - begin, last - first,
              [&](u64 word, u64 mask) { bytes -= __builtin_popcountll(mask & covered[word]); });
    return bytes;
  }
};

// A whole word may reach past an element (see `may_take_whole_word`). So may a scalar load, which the
// compiler widens to whole dwords.
[[gnu::cold]] void check_lane(const Access& access, const View& view, int lane) {
  const bool is_scalar = access.inst.unit == Unit::ScalarMemory && !access.data;
  const u64 at =
      is_scalar ? access.at(lane) - (access.buffer.address + access.at(lane)) % 4 : access.at(lane);
  const u64 bytes = is_scalar ? 4 : access.bytes, outside = view.count_outside(at, bytes);
  const bool may_overlap = is_scalar || access.touch() == Touch::Update ||
                           (outside && outside < bytes && may_take_whole_word(access));
  if (may_overlap ? outside < bytes : !outside) return;
  Launch& launch = *access.wave.launch;
  const Where where = access.where(lane, access.at(lane));
  if (!access.data)
    return warn(launch, "outside-view", where, "a %d-byte load reaches memory that no argument covers",
                int(bytes));
  const bool in_gap = view.covered && at + bytes > view.begin && at + bytes <= view.end;
  fault_unless_accepted(
      launch, "out-of-bounds", where, "a %d-byte store reaches %s", access.bytes,
      in_gap ? "a gap between the elements of the arguments" : "memory that no argument covers");
}

class Views : public Observer {
  void allocated(const Buffer& buffer, const km_region& region) override {
    views_.reset(buffer) = {region.views_begin, region.views_end, region.in_views};
    live_ += region.views_end != 0;
  }

  void freed(const Buffer& buffer) override { live_ -= views_[buffer].end != 0; }

  u32 interests(const Launch& launch) const override {
    if (launch.request.view_words) return 1 << kGlobalAccesses | 1 << kLaunchEvents;
    return live_ ? 1 << kGlobalAccesses : 0;
  }

  void start_launch(Launch& launch) override {
    each_view(launch, [&](View& kept, View given) {
      live_ += !kept.end;
      kept = given;
    });
  }

  void clean_up(Launch& launch) override {
    each_view(launch, [&](View& kept, View) { live_ -= std::exchange(kept, {}).end != 0; });
  }

  void each_view(const Launch& launch, auto visit) {
    const u64* const end = launch.request.views + launch.request.view_words;
    for (const u64* at = launch.request.views; at < end; at += 4 + at[3])
      if (const Buffer* const buffer = launch.device.memory.starting_at(at[0]))
        visit(views_[*buffer], {at[1], at[2], at[3] ? at + 4 : nullptr});
  }

  void access(const Access& access) override {
    const View& view = views_[access.buffer];
    if (!view.end || (!view.covered && access.begin >= view.begin && access.end <= view.end)) return;
    if (!access.data && (!access.wave.sanitize || has_warned(*access.wave.launch))) return;
    access.each_run([&](int first, u64 at, u64 size) {
      if (!view.count_outside(at, size)) return;
      for (u64 lane = first; lane < first + size / access.bytes; ++lane) check_lane(access, view, lane);
    });
  }

  PerBuffer<View> views_;
  u64 live_ = 0;  // buffers that have one
};

}  // namespace

std::unique_ptr<Observer> new_views() { return std::make_unique<Views>(); }
