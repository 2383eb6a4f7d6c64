// The `barrier` sanitizer and the `skipped-barrier` warning. The hardware lets any s_barrier stand for any
// other, and some kernels stagger their waves on purpose. So waves that met at different barriers are
// reported only once their counts of barriers differ too.
#include "observe/observers.h"

namespace {

// Makes a report on a wave that is not running.
void point_at(Wave& wave, const Inst* inst) {
  wave.launch->running = &wave;
  wave.current = inst;
}

class Barriers : public Observer {
  struct Mismatch {
    Wave *wave, *other;
    const Inst *at, *other_at;
  };

  u32 interests(const Launch& launch) const override {
    return launch.has(KM_SANITIZE) ? 1 << kLaunchEvents | 1 << kWorkgroupEvents | 1 << kBarrierEvents : 0;
  }

  void clean_up(Launch&) override { mismatches_.keep_first(); }
  void start_workgroup(Workgroup& workgroup) override { mismatches_.take(workgroup) = {}; }

  void pass_barrier(Workgroup& workgroup) override {
    Mismatch& mismatch = mismatches_[workgroup];
    Wave* const first = workgroup.find(State::AtBarrier);
    if (mismatch.wave && (mismatch.wave->state == State::Ended) != (mismatch.other->state == State::Ended)) {
      const Inst* const current = mismatch.wave->current;
      point_at(*mismatch.wave, mismatch.at);
      report(*workgroup.launch, "barrier", {.related = mismatch.other_at->offset},
             "this wave and wave %d wait at different barriers, and one of them passes more barriers than "
             "the other",
             mismatch.other->index);
      mismatch.wave->current = current;
      return;
    }
    for (const auto& wave : workgroup) {
      if (wave->state == State::AtBarrier && wave->current != first->current && !mismatch.wave)
        mismatch = {first, wave.get(), first->current, wave->current};
      if (wave->state != State::AtBarrier || wave->first_lanes & ~wave->exec()) check_skipped(*wave, *first);
    }
  }

  // The hardware counts only the waves that have not ended, and no lanes. HIP asks that every thread come.
  static void check_skipped(Wave& wave, Wave& waiting) {
    Launch& launch = *wave.launch;
    if (wave.state == State::Ended && wave.split_barrier == SplitBarrier::None) {
      point_at(waiting, waiting.current);
      warn(launch, "skipped-barrier", {}, "wave %d has returned without coming to this barrier", wave.index);
    } else if (wave.state == State::AtBarrier) {
      point_at(wave, wave.current);
      warn(launch, "skipped-barrier", {lowest(wave.first_lanes & ~wave.exec())},
           "this lane does not come to the barrier with the rest of its wave");
    }
  }

  PerWorkgroup<Mismatch> mismatches_;
};

}  // namespace

std::unique_ptr<Observer> new_barriers() { return std::make_unique<Barriers>(); }
