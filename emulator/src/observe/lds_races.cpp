// Takes each access to LDS through the race detector. Where it meets another wave's, the two are a flag's, a
// counter's or a lock's own accesses, or are in order, or race.
#include "observe/lds_in_flight.h"
#include "observe/races.h"

namespace {

constexpr Touch kEachTouch[] = {Touch::Write, Touch::Read, Touch::Update};

bool reads_signals(const Access& access) { return access.result && !access.inst.has(kFloatAtomic); }

// Whether an earlier access of that kind can race with this one, or signal to it.
bool matters(Touch earlier, const Access& access) {
  const Touch touch = access.touch();
  return earlier != touch || touch == Touch::Write || (touch == Touch::Update && reads_signals(access));
}

// An access that shares some cell with another wave's.
class Meeting {
 public:
  Meeting(const Access& access, LdsShadow& shadow, HappensBefore& order, Roles& roles)
      : access_(access), shadow_(shadow), order_(order), roles_(roles) {}

  void run() {
    shadow_.stamp_all(access_.footprint);
    u8 stored[kMaxPacked];
    if (touch_ == Touch::Write) access_.pack(stored, &wave_.v(access_.data));
    for (int lane : Each{access_.lanes})
      for (int i = 0; i < access_.bytes; i += shadow_.cell_bytes())
        if (touch_ != Touch::Write || !agrees(access_.at(lane) + i, stored + lane * access_.bytes + i))
          meet_cell(lane, access_.at(lane) + i);
    for (int other : Each{signallers_}) order_.read_lds_signal(wave_, other, signalled_at_[other]);
  }

 private:
  // Waves that store the same value in one place agree, whichever comes first, and may read it back.
  bool agrees(u32 at, const u8* stored) const {
    const auto is_foreign = [&](Touch touch) { return shadow_.is_foreign(touch, at, wave_.index); };
    return !memcmp(stored, access_.buffer.data + at, shadow_.cell_bytes()) &&
           shadow_.is_touched(Touch::Write, at) && !is_foreign(Touch::Update) &&
           (!is_foreign(Touch::Read) || is_foreign(Touch::Write));
  }

  // Of a load that meets a `writer`. One through a flat address says what it is. Of any other, the code must.
  bool is_atomic(const Inst& load, const Inst& writer) const {
    if (load.has(kAnySpace) && load.memory.coherent && !load.memory.device_wide) return true;
    const Role role = roles_.of(launch_, load);
    return role.kind == Role::Peek ? role.atomic == writer.meaning : role.kind != Role::Plain;
  }

  // Whether the two are a flag's, a counter's or a lock's own accesses.
  bool is_signalling(u32 at, Touch earlier, Stamp stamp) const {
    if (earlier == Touch::Update && touch_ == Touch::Update) return true;
    const Inst &own = access_.inst, &other = launch_.module.instructions[stamp.instruction()];
    if (touch_ == Touch::Read) return is_atomic(own, other);
    if (earlier == Touch::Read) return is_atomic(other, own);
    // A store opens a lock if its wave has taken that lock. The cell then has that wave's update, or several.
    if (touch_ == Touch::Update) return shadow_.is_touched(Touch::Update, at) && own.has(kSwaps | kCompares);
    return earlier == Touch::Update && shadow_.is_shared(earlier, at) && other.has(kSwaps | kCompares);
  }

  void meet_cell(int lane, u32 at) {
    for (Touch earlier : kEachTouch) {
      bool all_precede = true;
      if (matters(earlier, access_))
        shadow_.each_foreign(earlier, at, wave_.index,
                             [&](Stamp stamp) { all_precede &= meet(lane, at, earlier, stamp); });
      // Whatever happens after this write happens after those too.
      if (all_precede && touch_ == Touch::Write && shadow_.is_foreign(earlier, at, wave_.index))
        shadow_.forget(earlier, at);
    }
  }

  // Returns whether the earlier access is known to happen before this one.
  bool meet(int lane, u32 at, Touch earlier, Stamp stamp) {
    constexpr const char *now[] = {"reads", "writes", "updates"}, *then[] = {"read", "wrote", "updated"};
    const Epoch epoch = {shadow_.time_of(stamp), u32(wave_.workgroup->number), stamp.wave()};
    if (is_signalling(at, earlier, stamp)) {
      const bool is_guess = touch_ == Touch::Read && roles_.of(launch_, access_.inst).kind == Role::Guess;
      if (earlier != Touch::Read && reads_signals(access_) && !is_guess) note_signal(epoch);
      return false;
    }
    if (order_.precedes(epoch, wave_)) return true;
    report(launch_, "lds-race",
           {lane, kLdsAperture + at, launch_.module.instructions[stamp.instruction()].offset},
           "this wave %s a byte of LDS that wave %u %s, with no barrier between%s", now[int(touch_)],
           epoch.wave, then[int(earlier)], wave_size_hint(wave_, epoch.wave));
    return false;
  }

  void note_signal(const Epoch& epoch) {
    u64& time = signalled_at_[epoch.wave];
    time = bit(signallers_, epoch.wave) ? max(time, epoch.time) : epoch.time;
    signallers_ |= u64{1} << epoch.wave;
  }

  const Access& access_;
  LdsShadow& shadow_;
  HappensBefore& order_;
  Roles& roles_;
  Wave& wave_ = access_.wave;
  Launch& launch_ = *wave_.launch;
  const Touch touch_ = access_.touch();
  u64 signallers_ = 0, signalled_at_[kMaxWaves];
};

class LdsRaces : public Observer {
 public:
  LdsRaces(HappensBefore& order, Roles& roles) : order_(order), roles_(roles) {}

 private:
  struct State {
    LdsShadow shadow;
    LdsInFlight in_flight;
  };

  u32 interests(const Launch& launch) const override {
    const bool can_race = launch.lds_size && launch.threads_in_block() > launch.architecture.card.wave_lanes;
    constexpr u32 kAll = 1 << kLdsAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents |
                         1 << kBarrierEvents | 1 << kOrderEvents;
    return launch.has(KM_SANITIZE) && can_race ? kAll : 0;
  }

  void clean_up(Launch&) override { states_.keep_first(); }

  void start_workgroup(Workgroup& workgroup) override {
    State& state = states_.take(workgroup);
    state.shadow.start_workgroup(workgroup);
    state.in_flight.start_workgroup();
  }

  void signal_barrier(Wave& wave) override { states_[*wave.workgroup].in_flight.signal_barrier(wave); }

  void reach_meeting(Wave& wave, MeetingPlace place) override {
    State& state = states_[*wave.workgroup];
    if (place.kind == MeetingPlace::kNamed) state.in_flight.signal_named_barrier(wave, state.shadow);
  }

  void pass_barrier(Workgroup& workgroup) override {
    State& state = states_[workgroup];
    state.in_flight.pass_barrier(workgroup, state.shadow);
    state.shadow.pass_barrier();
  }

  void access(const Access& access) override {
    auto& [shadow, in_flight] = states_[*access.wave.workgroup];
    const Stamp stamp = shadow.stamp_for(access, order_.tick_lds(access));
    in_flight.check(access, shadow, order_);
    for (Touch earlier : kEachTouch) {
      if (!matters(earlier, access) || !shadow.meets_another_wave(access, earlier)) continue;
      meet(access, shadow);
      break;
    }
    shadow.add(access, stamp);
  }

  [[gnu::noinline]] void meet(const Access& access, LdsShadow& shadow) {
    Meeting(access, shadow, order_, roles_).run();
  }

  HappensBefore& order_;
  Roles& roles_;
  PerWorkgroup<State> states_;
};

}  // namespace

std::unique_ptr<Observer> new_lds_races(HappensBefore& order, Roles& roles) {
  return std::make_unique<LdsRaces>(order, roles);
}
