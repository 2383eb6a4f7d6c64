// The `missing-wait` sanitizer, for loads that go straight to LDS. They are on another counter than LDS's own
// accesses, and so finish in any order with those.
#include "machine/transfer.h"
#include "observe/observers.h"

namespace {

class LoadsToLds : public Observer {
  struct Load {
    Footprint footprint;
    u64 ticket;
    u32 offset;
    const Wave* wave;

    bool has_arrived() const {
      return wave->state == State::Ended || ticket <= wave->scoreboard.arrived(kVmem);
    }
  };

  u32 interests(const Launch& launch) const override {
    const bool possible = launch.has(KM_SANITIZE) && launch.lds_size && launch.architecture.has(kCdna);
    return possible ? 1 << kLdsAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents : 0;
  }

  void start_workgroup(Workgroup& workgroup) override { loads_.take(workgroup).clear(); }
  void clean_up(Launch&) override { loads_.keep_first(); }

  void access(const Access& access) override {
    const Wave& wave = access.wave;
    std::vector<Load>& loads = loads_[*wave.workgroup];
    if (access.inst.has(kToLds)) {
      if (loads.size() == loads.capacity())
        std::erase_if(loads, [](const Load& load) { return load.has_arrived(); });
      return loads.push_back(
          {access.footprint, wave.scoreboard.issued(kVmem) + 1, access.inst.offset, &wave});
    }
    for (const Load& load : loads) {
      if (load.has_arrived()) continue;
      if (const u64 lanes = access.footprint.lanes_in_common(load.footprint))
        return report(*wave.launch, "missing-wait",
                      {lowest(lanes), kLdsAperture + access.at(lowest(lanes)), load.offset},
                      "LDS is %s while a load of wave %d may still be filling it",
                      access.touch() == Touch::Write ? "written" : "read", load.wave->index);
    }
  }

  PerWorkgroup<std::vector<Load>> loads_;  // some of which have arrived
};

}  // namespace

std::unique_ptr<Observer> new_loads_to_lds() { return std::make_unique<LoadsToLds>(); }
