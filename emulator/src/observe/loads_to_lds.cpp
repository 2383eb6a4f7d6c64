// The `missing-wait` sanitizer, for loads that go straight to LDS, and stores that come straight from it.
// They are on other counters than LDS's own accesses, and so finish in any order with those.
#include "machine/transfer.h"
#include "observe/observers.h"

namespace {

class LoadsToLds : public Observer {
  static constexpr u32 kNoBarrier = ~0u;

  struct Load {
    Footprint footprint;
    u64 ticket;
    const Inst* inst;
    const Wave* wave;
    u32 barrier = kNoBarrier;  // in LDS, which hears when it has arrived

    bool has_arrived() const {
      return wave->state == State::Ended || ticket <= wave->scoreboard.arrived(inst->meaning->counter);
    }
  };

  u32 interests(const Launch& launch) const override {
    const bool possible =
        launch.has(KM_SANITIZE) && launch.lds_size && !launch.architecture.has(kRadeonOpcodes);
    return possible ? 1 << kLdsAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents : 0;
  }

  void start_workgroup(Workgroup& workgroup) override { loads_.take(workgroup).clear(); }
  void clean_up(Launch&) override { loads_.keep_first(); }

  void access(const Access& access) override {
    const Wave& wave = access.wave;
    std::vector<Load>& loads = loads_[*wave.workgroup];
    if (!access.inst.has(kDirect)) return check(access, loads);
    const Counter counter = access.inst.meaning->counter;
    if (access.touch() == Touch::Update) {
      for (Load& load : loads)
        if (load.wave == &wave && load.inst->meaning->counter == counter && load.barrier == kNoBarrier)
          load.barrier = access.begin;
      return;
    }
    if (access.inst.has(kStore)) check(access, loads);
    if (loads.size() == loads.capacity())
      std::erase_if(loads, [](const Load& load) { return load.has_arrived(); });
    loads.push_back({access.footprint, wave.scoreboard.issued(counter) + 1, &access.inst, &wave});
  }

  // Whoever reads a load's barrier may have waited for it. Whether each wave did is for the race detector.
  static void check(const Access& access, std::vector<Load>& loads) {
    for (Load& load : loads) {
      if (load.has_arrived()) continue;
      if (access.result && load.barrier - access.begin < access.end - access.begin) load.ticket = 0;
      const bool fills = load.inst->has(kLoad);
      if (!load.ticket || (!fills && !access.data)) continue;
      const u64 lanes = access.footprint.lanes_in_common(load.footprint);
      // The tensor instructions of a wave keep their order.
      if (!lanes || (load.wave == &access.wave && access.inst.meaning->counter == kTensors &&
                     load.inst->meaning->counter == kTensors))
        continue;
      const Counter counter = load.inst->meaning->counter;
      const int later = load.wave->scoreboard.issued(counter) - load.ticket;
      return report(*access.wave.launch, "missing-wait",
                    {lowest(lanes), kLdsAperture + access.at(lowest(lanes)), load.inst->offset},
                    "LDS is %s while a %s of wave %d may still be %s it; %s must come first",
                    access.data ? "written" : "read", fills ? "load" : "store", load.wave->index,
                    fills ? "filling" : "reading",
                    Name(access.wave.launch->architecture.cures->waits[counter], later).text);
    }
  }

  PerWorkgroup<std::vector<Load>> loads_;  // some of which have arrived
};

}  // namespace

std::unique_ptr<Observer> new_loads_to_lds() { return std::make_unique<LoadsToLds>(); }
