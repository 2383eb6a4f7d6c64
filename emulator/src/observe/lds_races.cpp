// The `lds-race` sanitizer and the `lds-in-flight` warning. Each byte of LDS has a stamp for the last read,
// write and atomic update, which says who made it and between which barriers.
#include "machine/transfer.h"
#include "observe/roles.h"

namespace {

// A stamp is the number of the interval between barriers, above six bits for the wave.
constexpr u16 kWaveBits = 6, kSeveralWaves = kMaxWaves, kIntervals = 1 << (16 - kWaveBits);
constexpr int kTouches = 3;
constexpr u32 kRemembered = 1 << 16;
constexpr Touch kEachTouch[] = {Touch::Write, Touch::Read, Touch::Update};

struct LdsAccess {
  const Inst* inst;
  u64 ticket;  // on the wave's LDS counter
  int wave;
};

struct LdsHistory {
  u16 interval;            // it counts on from one workgroup to the next, so stamps are seldom cleared
  u32 extent;              // no stamp lies beyond this
  u64 touchers[kTouches];  // the waves that have made each kind of access in this interval
  u64 in_flight;           // the waves that came to the last barrier with accesses under way
  u64 arrived[kMaxWaves];  // their last tickets that were not
  u64 issued[kMaxWaves];   // and their last before they signalled it
  u64 last_update[kMaxWaves];
  u16 stamps[kTouches][kMaxLds];
  u32 times[kTouches][kMaxLds];   // the lower half of the workgroup's clock. Of several reads, the first
  LdsAccess recent[kRemembered];  // by time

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
  Wave& wave = access.wave;
  Launch& launch = *wave.launch;
  Workgroup& workgroup = *wave.workgroup;
  const Touch touch = access.touch();
  const u16 interval = history.interval, own = interval << kWaveBits | wave.index;
  const u16 several = interval << kWaveBits | kSeveralWaves;

  u16* stamps(Touch kind) const { return history.stamps[int(kind)]; }
  u64 others(Touch kind) const { return history.touchers[int(kind)] & ~(u64{1} << wave.index); }
  bool is_recent(Touch kind, u32 at) const { return stamps(kind)[at] >> kWaveBits == interval; }
  bool is_foreign(Touch kind, u32 at) const { return stamps(kind)[at] != own && is_recent(kind, at); }
  u32 wave_of(Touch kind, u32 at) const { return bits(stamps(kind)[at], 0, kWaveBits); }
  u32 age_of(Touch kind, u32 at) const { return u32(workgroup.clock) - history.times[int(kind)][at]; }

  // Null if it is too long ago.
  const LdsAccess* recall(Touch kind, u32 at) const {
    return age_of(kind, at) < kRemembered ? &history.recent[history.times[int(kind)][at] % kRemembered]
                                          : nullptr;
  }

  Where where(int lane, u32 at, Touch earlier) const {
    const LdsAccess* const other = recall(earlier, at);
    return {lane, kLdsAperture + at, other ? i64{other->inst->offset} : -1};
  }

  // An atomic through a flat address says what it is. Of any other access, the code around it must.
  bool is_atomic(const Inst& inst) const {
    if (inst.meaning->atomic || (inst.has(kAnySpace) && inst.memory.coherent && !inst.memory.device_wide))
      return true;
    return !inst.has(kStore | kToLds) && role_of(launch, inst) != Role::Plain;
  }

  // Whether the two are a flag's, a counter's or a lock's own accesses.
  bool is_signalling(u32 at, Touch earlier) const {
    const LdsAccess* const other = recall(earlier, at);
    if (touch == Touch::Read) return is_atomic(access.inst);
    if (earlier == Touch::Read) return !other || is_atomic(*other->inst);
    // A store opens a lock if its wave has taken that lock. The stamp then has that wave, or several.
    const bool was_taken = is_recent(Touch::Update, at);
    if (touch == Touch::Update) return was_taken && access.inst.has(kSwaps | kCompares);
    return earlier == Touch::Update && wave_of(earlier, at) == kSeveralWaves && other &&
           other->inst->has(kSwaps | kCompares);
  }

  bool precedes(u32 at, Touch earlier) const {
    if (!wave.order_clock.observed) return false;
    const u32 other = wave_of(earlier, at);
    for (u32 index : Each{other == kSeveralWaves ? others(earlier) : u64{1} << other})
      if (launch.device.order.precedes({workgroup.clock - age_of(earlier, at), u32(workgroup.number), index},
                                       wave))
        return true;
    return false;
  }

  void observe(u32 at, Touch earlier) const {
    Order& order = launch.device.order;
    const u32 other = wave_of(earlier, at);
    if (other != kSeveralWaves)
      return order.observe_in_lds(wave, *workgroup.waves[other], workgroup.clock - age_of(earlier, at));
    for (int index : Each{earlier == Touch::Update ? others(earlier) : 0})
      order.observe_in_lds(wave, *workgroup.waves[index], history.last_update[index]);
  }

  void meet(int lane, u32 at, Touch earlier) const {
    constexpr const char *now[] = {"reads", "writes", "updates"}, *then[] = {"read", "wrote", "updated"};
    if ((earlier == Touch::Update && touch == Touch::Update) || is_signalling(at, earlier)) {
      const bool is_guess = touch == Touch::Read && role_of(launch, access.inst) == Role::Guess;
      if (access.result && earlier != Touch::Read && !is_guess && !access.inst.has(kFloatAtomic))
        observe(at, earlier);
    } else if (!precedes(at, earlier)) {
      const u32 other = wave_of(earlier, at);
      report(launch, "lds-race", where(lane, at, earlier),
             "this wave %s a byte of LDS that %s %s, with no barrier between%s", now[int(touch)],
             other == kSeveralWaves ? "other waves" : Name("wave %u", other).text, then[int(earlier)],
             wave_size_hint(wave, other));
    } else if (touch == Touch::Write) {
      stamps(earlier)[at] = 0;  // whatever comes after this write comes after that too
    }
  }

  // Waves that store the same value in one place agree, whichever comes first, and may read it back.
  bool agrees(u32 at, u8 stored) const {
    return stored == access.buffer.data[at] && is_recent(Touch::Write, at) &&
           !is_foreign(Touch::Update, at) && (!is_foreign(Touch::Read, at) || is_foreign(Touch::Write, at));
  }

  [[gnu::noinline]] void check_bytes(u64 lanes) const {
    u8 stored[kMaxPacked];
    if (touch == Touch::Write) access.pack(stored, &wave.v(access.data));
    for (int lane : Each{lanes}) {
      for (int i = 0; i < access.bytes; ++i) {
        const u32 at = access.at(lane) + i;
        if (touch != Touch::Write || !agrees(at, stored[lane * access.bytes + i]))
          for (Touch earlier : kEachTouch)
            if ((earlier != Touch::Read || touch != Touch::Read) && is_foreign(earlier, at))
              meet(lane, at, earlier);
        const bool shared = touch != Touch::Write && is_foreign(touch, at);
        if (!shared) history.times[int(touch)][at] = workgroup.clock;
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
    const bool writes = touch == Touch::Write, others_wrote = others(Touch::Write),
               others_read = others(Touch::Read);
    u16 *const read = stamps(Touch::Read), *const written = stamps(Touch::Write);
    u32* const times = history.times[int(touch)];
    const Stamps mine = own, shared = several;
    const Vector<u32, Bytes> now = u32(workgroup.clock);
    u64 rest = 0;
    for (int lane : Each{access.lanes}) {
      const u32 at = lanes_of(access.offsets)[lane];
      if ((others_wrote && __builtin_reduce_or(foreign(written + at))) ||
          (writes && others_read && __builtin_reduce_or(foreign(read + at)))) {
        rest |= u64{1} << lane;
      } else if (!writes && others_read && __builtin_reduce_and(foreign(read + at))) {
        poke(read + at, shared);
      } else {
        poke((writes ? written : read) + at, writes ? mine : foreign(read + at) ? shared : mine);
        memcpy(times + at, &now, sizeof now);
      }
    }
    return rest;
  }

  // A barrier does not wait for LDS, so an access from before it may still be on its way.
  [[gnu::noinline]] void check_in_flight() const {
    for (int lane : Each{has_warned(launch) ? 0 : access.lanes}) {
      for (u32 at = access.at(lane); at < access.at(lane) + access.bytes; at += min(access.bytes, 4)) {
        for (Touch earlier : kEachTouch) {
          if ((earlier == touch && touch != Touch::Write) || stamps(earlier)[at] >> kWaveBits != interval - 1)
            continue;
          const LdsAccess* const other = stamps(earlier)[at] ? recall(earlier, at) : nullptr;
          if (!other || other->wave == wave.index || !bit(history.in_flight, other->wave)) continue;
          if (other->ticket > history.issued[other->wave])
            return report(launch, "lds-race", where(lane, at, earlier),
                          "wave %d touched this byte of LDS after it had signalled the barrier", other->wave);
          if (other->ticket > history.arrived[other->wave])
            return warn(launch, "lds-in-flight", where(lane, at, earlier),
                        "wave %d came to the barrier without waiting for its access to this byte of LDS; "
                        "%s must come first",
                        other->wave, Name(launch.architecture.cures->waits[kLdsCounter], 0).text);
        }
      }
    }
  }

  void run() const {
    const u64 ticket = access.inst.has(kToLds) ? 0 : wave.issued[kLdsCounter] + 1;
    history.recent[++workgroup.clock % kRemembered] = {&access.inst, ticket, wave.index};
    if (history.in_flight) check_in_flight();
    u64 lanes = access.lanes;
    if (touch != Touch::Update && !others(Touch::Update))
      lanes = by_size(access.bytes, [&]<int Bytes>() {
        if constexpr (Bytes == 12)
          return lanes;
        else
          return stamp_quiet_lanes<Bytes>();
      });
    history.touchers[int(touch)] |= u64{1} << wave.index;
    if (touch == Touch::Update) history.last_update[wave.index] = workgroup.clock;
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
    if (!workgroup.lds.size) return;
    LdsHistory& history = histories_[workgroup.slot];
    history.next_interval(workgroup.lds.size);
    history.in_flight = 0;
    for (const Wave* wave : workgroup) {
      history.arrived[wave->index] = wave->at_barrier.lds_arrived;
      history.issued[wave->index] = wave->at_barrier.lds_issued;
      if (wave->state == State::AtBarrier && wave->at_barrier.lds_arrived < wave->issued[kLdsCounter])
        history.in_flight |= u64{1} << wave->index;
    }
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
