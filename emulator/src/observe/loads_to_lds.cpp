// The `missing-wait` sanitizer, for loads that go straight to LDS, and stores that come straight from it.
// They are on other counters than LDS's own accesses, and so finish in any order with those.
#include "machine/transfer.h"
#include "observe/observers.h"

namespace {

// An access to LDS that may still be on its way.
struct Pending {
  static constexpr u32 kNoBarrier = ~0u;

  Footprint footprint;
  const Inst* inst;
  const Wave* wave;
  Counter counter;
  bool writes;
  u64 ticket = wave->scoreboard.issued(counter) + 1;
  u32 barrier = kNoBarrier;  // in LDS, which hears when it has arrived

  bool has_arrived() const {
    return wave->state == State::Ended || ticket <= wave->scoreboard.arrived(counter);
  }
};

class LoadsToLds : public Observer {
  // Some of each have arrived.
  struct Lists {
    std::vector<Pending> direct;
    std::vector<Pending> writes;  // LDS's own, where a direct store could read them
  };

  u32 interests(const Launch& launch) const override {
    const bool possible =
        launch.has(KM_SANITIZE) && launch.lds_size && !launch.architecture.has(kRadeonOpcodes);
    return possible ? 1 << kLdsAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents : 0;
  }

  void start_workgroup(Workgroup& workgroup) override {
    Lists& state = states_.take(workgroup);
    state.direct.clear();
    state.writes.clear();
  }

  void clean_up(Launch&) override { states_.keep_first(); }

  void access(const Access& access) override {
    auto& [direct, writes] = states_[*access.wave.workgroup];
    const Counter counter = access.inst.meaning->counter;
    if (!access.inst.has(kDirect)) {
      check(access, direct);
      if (access.data && access.wave.launch->architecture.has(kCdna5Opcodes))
        add(writes, access, kLdsCounter);
    } else if (access.touch() == Touch::Update) {
      for (Pending& earlier : direct)
        if (earlier.wave == &access.wave && earlier.counter == counter &&
            earlier.barrier == Pending::kNoBarrier)
          earlier.barrier = access.begin;
    } else {
      if (!access.data) check(access, writes);
      if (!access.data) check(access, direct);
      add(direct, access, counter);
    }
  }

  static void add(std::vector<Pending>& list, const Access& access, Counter counter) {
    if (list.size() == list.capacity())
      std::erase_if(list, [](const Pending& earlier) { return earlier.has_arrived(); });
    list.push_back({access.footprint, &access.inst, &access.wave, counter, access.data != 0});
  }

  static void check(const Access& access, std::vector<Pending>& list) {
    for (Pending& earlier : list) {
      // Whoever reads its barrier may have waited for it. Whether each wave did is for the race detector.
      if (access.result && earlier.barrier - access.begin < access.end - access.begin) earlier.ticket = 0;
      if (earlier.has_arrived() || (!earlier.writes && !access.data)) continue;
      // The tensor instructions of a wave keep their order.
      if (earlier.wave == &access.wave && earlier.counter == kTensors &&
          access.inst.meaning->counter == kTensors)
        continue;
      if (const u64 lanes = access.footprint.lanes_in_common(earlier.footprint))
        return report_use(access, earlier, lowest(lanes));
    }
  }

  static void report_use(const Access& access, const Pending& earlier, int lane) {
    Launch& launch = *access.wave.launch;
    const int later = earlier.wave->scoreboard.issued(earlier.counter) - earlier.ticket;
    report(launch, "missing-wait", {lane, kLdsAperture + access.at(lane), earlier.inst->offset},
           "LDS is %s while a %s of wave %d may still be %s it; %s must come first",
           access.data ? "written" : "read", earlier.inst->has(kStore) ? "store" : "load",
           earlier.wave->index, earlier.writes ? "filling" : "reading",
           Name(launch.architecture.cures->waits[earlier.counter], later).text);
  }

  PerWorkgroup<Lists> states_;
};

}  // namespace

std::unique_ptr<Observer> new_loads_to_lds() { return std::make_unique<LoadsToLds>(); }
