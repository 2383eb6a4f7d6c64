// The `output-unwritten` sanitizer: a launch writes every byte of an output.
#include "machine/launch.h"

namespace {

class Outputs : public Observer {
  void finish_launch(Launch& launch) override {
    if (launch.follows_undefined || launch.has(KM_MORE_FOLLOW)) return;
    for (const Buffer* output : launch.device.memory.outputs()) {
      if (!output->known.missing) continue;
      u64 first = 0, count = 0;
      each_word(0, output->size, [&](u64 word, u64 mask) {
        mask &= ~output->known.bits[word] & ~(output->optional ? output->optional[word] : 0);
        if (mask && !count) first = 64 * word + lowest(mask);
        count += __builtin_popcountll(mask);
      });
      if (count)
        report(launch, "output-unwritten", {.address = output->address + first},
               "%llu of %llu bytes were never written", (unsigned long long)count,
               (unsigned long long)output->size);
    }
  }
};

}  // namespace

Observer* new_outputs() { return create<Outputs>(); }
