// The `barrier` sanitizer. The hardware lets any s_barrier stand for any other, and some kernels stagger
// their waves on purpose. So waves that met at different barriers are reported only once their counts of
// barriers differ too.
#include "machine/launch.h"

namespace {

class Barriers : public Observer {
  struct Mismatch {
    Wave *wave, *other;
    const Inst *at, *other_at;
  };

  void start_workgroup(Workgroup& workgroup) override {
    if (workgroup.slot == mismatches_.size) mismatches_.extend(1);
    mismatches_[workgroup.slot] = {};
  }

  void pass_barrier(Workgroup& workgroup) override {
    Mismatch& mismatch = mismatches_[workgroup.slot];
    if (!mismatch.wave) {
      Wave* const first = workgroup.find(State::AtBarrier);
      for (Wave* wave : workgroup)
        if (wave->state == State::AtBarrier && wave->current != first->current && !mismatch.wave)
          mismatch = {first, wave, first->current, wave->current};
    } else if ((mismatch.wave->state == State::Ended) != (mismatch.other->state == State::Ended)) {
      Launch& launch = *mismatch.wave->launch;
      launch.running = mismatch.wave;
      mismatch.wave->current = mismatch.at;
      report(launch, "barrier", {.related = mismatch.other_at->offset},
             "this wave and wave %d wait at different barriers, and one of them passes more barriers than "
             "the other",
             mismatch.other->index);
    }
  }

  void release() override { mismatches_.release(); }

  List<Mismatch> mismatches_;  // by slot
};

}  // namespace

Observer* new_barriers() { return create<Barriers>(); }
