// The `missing-wait` sanitizer, for loads that go straight to LDS.
#include "machine/transfer.h"

namespace {

class LdsWaits : public Observer {
  struct Load {
    u64 ticket, workgroup;
    u32 offset;
    int wave;
  };
  struct Loads {
    u64 workgroup;           // the last that made any, counted across launches
    u64 tickets[kMaxWaves];  // of each wave's last
    Load by_dword[kMaxLds / 4];
  };

  u32 spaces(const Launch&) const override { return 1 << kLdsSpace; }

  void start_workgroup(Workgroup& workgroup) override {
    if (workgroup.lds.size && !loads_.reserve(workgroup.slot))
      out_of_host_memory(*workgroup.waves[0]->launch);
  }

  void access(const Access& access) override {
    const Wave& wave = access.wave;
    const Workgroup& workgroup = *wave.workgroup;
    Loads& loads = loads_[workgroup.slot];
    const u64 number = earlier_workgroups_ + workgroup.number;
    if (access.inst.has(kToLds)) {
      if (loads.workgroup != number) memset(loads.tickets, 0, sizeof loads.tickets);
      loads.workgroup = number;
      const Load load = {wave.issued[kVmem] + 1, number, access.inst.offset, wave.index};
      loads.tickets[wave.index] = load.ticket;
      access.each_run([&](int, u64 at, u64 size) {
        for (u64 dword = at / 4; dword < (at + size) / 4; ++dword) loads.by_dword[dword] = load;
      });
    } else if (loads.workgroup == number && access.touch() != Touch::Write) {
      check_read(access, loads);
    }
  }

  static bool is_on_its_way(const Wave& loader, u64 ticket) {
    return loader.state != State::Ended && ticket > loader.arrived[kVmem];
  }

  static void check_read(const Access& access, const Loads& loads) {
    const Workgroup& workgroup = *access.wave.workgroup;
    bool any = false;
    for (const Wave* wave : workgroup) any |= is_on_its_way(*wave, loads.tickets[wave->index]);
    for (int lane : Each{any ? access.lanes : 0}) {
      for (u64 at = access.at(lane); at < access.at(lane) + access.bytes; at += 4) {
        const Load& load = loads.by_dword[at / 4];
        if (load.workgroup == loads.workgroup && is_on_its_way(*workgroup.waves[load.wave], load.ticket))
          return report(*access.wave.launch, "missing-wait", {lane, kLdsAperture + at, load.offset},
                        "LDS is read while a load of wave %d may still be filling it", load.wave);
      }
    }
  }

  void clean_up(Launch& launch) override {
    earlier_workgroups_ += launch.started;
    loads_.keep_first();
  }

  void release() override { loads_.release(); }

  PerWorkgroup<Loads> loads_;
  u64 earlier_workgroups_ = 0;
};

}  // namespace

Observer* new_lds_waits() { return create<LdsWaits>(); }
