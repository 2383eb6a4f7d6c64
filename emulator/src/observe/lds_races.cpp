// The `lds-race` sanitizer. Each byte of LDS has a stamp for the last read, write and atomic update, which
// says who made it and between which barriers.
#include "machine/transfer.h"

namespace {

// A stamp is the number of the interval between barriers, above six bits for the wave.
constexpr u16 kWaveBits = 6, kSeveralWaves = kMaxWaves, kIntervals = 1 << (16 - kWaveBits);
constexpr int kTouches = 3;

struct LdsHistory {
  u16 interval;            // it counts on from one workgroup to the next, so stamps are seldom cleared
  u32 extent;              // no stamp lies beyond this
  u64 touchers[kTouches];  // the waves that have made each kind of access in this interval
  u16 stamps[kTouches][kMaxLds];
  u32 instructions[kTouches][kMaxLds];

  void next_interval(u32 lds_size) {
    memset(touchers, 0, sizeof touchers);
    if (++interval == kIntervals) {
      for (u16* kind : stamps) memset(kind, 0, extent * sizeof *kind);
      interval = 1;
      extent = 0;
    }
    extent = max(extent, lds_size);
  }
};

struct RaceCheck {
  const Access& access;
  LdsHistory& history;
  const Touch touch = access.touch();
  const u16 interval = history.interval, own = interval << kWaveBits | access.wave.index;
  const u16 several = interval << kWaveBits | kSeveralWaves;

  u16* stamps(Touch kind) const { return history.stamps[int(kind)]; }
  bool by_others(Touch kind) const { return history.touchers[int(kind)] & ~(u64{1} << access.wave.index); }
  bool is_foreign(Touch kind, u32 at) const {
    return stamps(kind)[at] != own && stamps(kind)[at] >> kWaveBits == interval;
  }

  [[gnu::cold]] void race(int lane, u32 at, Touch earlier) const {
    constexpr const char *now[] = {"reads", "writes", "updates"}, *then[] = {"read", "wrote", "updated"};
    const u32 other = bits(stamps(earlier)[at], 0, kWaveBits);
    report(*access.wave.launch, "lds-race", {lane, kLdsAperture + at, history.instructions[int(earlier)][at]},
           "this wave %s a byte of LDS that %s %s, with no barrier between", now[int(touch)],
           other == kSeveralWaves ? "other waves" : Name("wave %u", other).text, then[int(earlier)]);
  }

  // Waves that store the same value in one place agree, whichever comes first, and may read it back.
  bool agrees(u32 at, u8 stored) const {
    return stored == access.buffer.data[at] && stamps(Touch::Write)[at] >> kWaveBits == interval &&
           !is_foreign(Touch::Update, at) && (!is_foreign(Touch::Read, at) || is_foreign(Touch::Write, at));
  }

  [[gnu::noinline]] void check_bytes(u64 lanes) const {
    u8 stored[kMaxPacked];
    if (touch == Touch::Write) access.pack(stored, &access.wave.v(access.data));
    for (int lane : Each{lanes}) {
      for (int i = 0; i < access.bytes; ++i) {
        const u32 at = access.at(lane) + i;
        if (touch == Touch::Write && agrees(at, stored[lane * access.bytes + i])) {
          stamps(touch)[at] = own;
          continue;
        }
        for (Touch earlier : (Touch[]){Touch::Write, Touch::Read, Touch::Update})
          if ((earlier != touch || touch == Touch::Write) && is_foreign(earlier, at)) race(lane, at, earlier);
        const bool shared = is_foreign(touch, at);
        if (!shared) history.instructions[int(touch)][at] = access.inst.offset;
        stamps(touch)[at] = shared ? several : own;
      }
    }
  }

  // Stamps the lanes that no other wave's access comes near, and returns the rest.
  template <int Bytes>
  u64 stamp_quiet_lanes() const {
    using Stamps = Vector<u16, Bytes>;
    const auto foreign = [own = own, interval = interval](const u16* from) {
      const auto stamp = peek<Stamps>(from);
      return (stamp != own) & (stamp >> kWaveBits == interval);
    };
    const bool writes = touch == Touch::Write, others_wrote = by_others(Touch::Write),
               others_read = by_others(Touch::Read);
    u16 *const read = stamps(Touch::Read), *const written = stamps(Touch::Write);
    u32* const instructions = history.instructions[int(touch)];
    const Stamps mine = own, shared = several;
    const Vector<u32, Bytes> instruction = access.inst.offset;
    u64 rest = 0;
    for (int lane : Each{access.lanes}) {
      const u32 at = lanes_of(access.offsets)[lane];
      if ((others_wrote && __builtin_reduce_or(foreign(written + at))) ||
          (writes && others_read && __builtin_reduce_or(foreign(read + at)))) {
        rest |= u64{1} << lane;
        continue;
      }
      if (writes)
        poke(written + at, mine);
      else
        poke(read + at, foreign(read + at) ? shared : mine);
      memcpy(instructions + at, &instruction, sizeof instruction);
    }
    return rest;
  }

  void run() const {
    u64 lanes = access.lanes;
    if (touch != Touch::Update && !by_others(Touch::Update))
      lanes = by_size(access.bytes, [&]<int Bytes>() {
        if constexpr (Bytes == 12)
          return lanes;
        else
          return stamp_quiet_lanes<Bytes>();
      });
    history.touchers[int(touch)] |= u64{1} << access.wave.index;
    if (lanes) check_bytes(lanes);
  }
};

class LdsRaces : public Observer {
  u32 spaces(const Launch&) const override { return 1 << kLdsSpace; }

  void start_workgroup(Workgroup& workgroup) override {
    if (workgroup.lds.size && !histories_.reserve(workgroup.slot))
      out_of_host_memory(*workgroup.waves[0]->launch);
    pass_barrier(workgroup);
  }

  void pass_barrier(Workgroup& workgroup) override {
    if (workgroup.lds.size) histories_[workgroup.slot].next_interval(workgroup.lds.size);
  }

  void access(const Access& access) override {
    const Workgroup& workgroup = *access.wave.workgroup;
    if (workgroup.wave_count > 1) RaceCheck{access, histories_[workgroup.slot]}.run();
  }

  void clean_up(Launch&) override { histories_.keep_first(); }
  void release() override { histories_.release(); }

  PerWorkgroup<LdsHistory> histories_;
};

}  // namespace

Observer* new_lds_races() { return create<LdsRaces>(); }
