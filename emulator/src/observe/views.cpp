// Holds a kernel to the elements of its arguments: elsewhere in their buffers a store is `out-of-bounds`, and
// a load warns as `outside-view`.
#include "machine/transfer.h"
#include "observe/observers.h"

namespace {

// As in km_region.
struct View {
  u64 begin = 0, end = 0;
  const u64* covered = nullptr;
  bool whole_words = false;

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

// An atomic on 16 bits is a compare-and-swap of 32, so one may reach past its element and change nothing
// there. So may the load before it, and a scalar load, which the compiler widens to whole dwords.
[[gnu::cold]] void check_lane(const Access& access, const View& view, int lane) {
  const bool is_scalar = access.inst.unit == Unit::ScalarMemory && !access.data;
  const u64 at =
      is_scalar ? access.at(lane) - (access.buffer.address + access.at(lane)) % 4 : access.at(lane);
  const u64 bytes = is_scalar ? 4 : access.bytes, outside = view.count_outside(at, bytes);
  const bool may_overlap = is_scalar || access.touch() == Touch::Update ||
                           (access.touch() == Touch::Read && view.whole_words && bytes == 4);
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
    views_.reset(buffer) = {region.views_begin, region.views_end, region.in_views, region.whole_words};
    live_ += region.views_end != 0;
  }

  void freed(const Buffer& buffer) override { live_ -= views_[buffer].end != 0; }

  u32 interests(const Launch& launch) const override {
    return live_ || launch.request.find_region ? 1 << kGlobalAccesses : 0;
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
