// The `output-unwritten` sanitizer: a launch writes every byte of an output.
#include "machine/launch.h"

namespace {

class Outputs : public Observer {
  void finish_launch(Launch& launch) override {
    for (const Buffer* output : launch.device.memory.outputs()) {
      if (!output->known.missing || launch.derailed) continue;
      u64 first = 0;
      while (output->known.has(first)) ++first;
      report(launch, "output-unwritten", {.address = output->address + first},
             "%llu of %llu bytes were never written", (unsigned long long)output->known.missing,
             (unsigned long long)output->size);
    }
  }
};

}  // namespace

Observer* new_outputs() { return create<Outputs>(); }
