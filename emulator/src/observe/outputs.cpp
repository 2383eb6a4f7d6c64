// The `output-race` and `output-unwritten` sanitizers: one workgroup, and only one, writes each byte of an
// output.
#include "machine/transfer.h"

// Some of the 64 bytes of a line, and the workgroup that wrote them.
struct Share {
  u64 bytes;
  u32 workgroup;
  u32 next;  // in the list of displaced shares, from 1
};

struct Line {
  u64 written;
  Share latest;
};

namespace {

class Outputs : public Observer {
  u32 spaces(const Launch& launch) const override {
    return launch.device.memory.outputs().size ? 1 << kGlobalSpace : 0;
  }

  void start_launch(Launch& launch) override {
    for (Buffer* output : launch.device.memory.outputs()) {
      output->lines = static_cast<Line*>(calloc(output->size / 64 + 1, sizeof(Line)));
      if (!output->lines) out_of_host_memory(launch);
    }
  }

  // A workgroup that was parked may come back to its own bytes, so its share is kept.
  [[gnu::noinline]] void displace(Share& latest, u32 workgroup) {
    for (u32 at = latest.next; at; at = displaced_[at - 1].next) {
      Share& own = displaced_[at - 1];
      if (own.workgroup != workgroup) continue;
      const Share other = latest;
      latest = {own.bytes, workgroup, other.next};
      own = {other.bytes, other.workgroup, own.next};
      return;
    }
    displaced_.add(latest);
    latest = {0, workgroup, u32(displaced_.size)};
  }

  void access(const Access& access) override {
    if (!access.data || !access.buffer.lines) return;
    Launch& launch = *access.wave.launch;
    const u32 workgroup = access.wave.workgroup->number;
    access.each_run([&](int lane, u64 at, u64 size) {
      each_word(at, size, [&](u64 index, u64 wanted) {
        Line& line = access.buffer.lines[index];
        if (line.latest.workgroup != workgroup) {
          if (launch.interleaved && line.written)
            displace(line.latest, workgroup);
          else
            line.latest = {0, workgroup, 0};
        }
        if (const u64 taken = wanted & line.written & ~line.latest.bytes) {
          const u64 first = 64 * index + lowest(taken);
          report(launch, "output-race", access.where(lane + (first - at) / access.bytes, first),
                 "another workgroup has already written this byte");
        }
        line.written |= wanted;
        line.latest.bytes |= wanted;
      });
    });
  }

  void finish_launch(Launch& launch) override {
    for (const Buffer* output : launch.device.memory.outputs()) {
      u64 missing = 0, first = 0;
      each_word(0, output->size, [&](u64 index, u64 wanted) {
        const u64 unwritten = wanted & ~output->lines[index].written;
        if (unwritten && !missing) first = 64 * index + lowest(unwritten);
        missing += __builtin_popcountll(unwritten);
      });
      if (missing && !launch.derailed)
        report(launch, "output-unwritten", {.address = output->address + first},
               "%llu of %llu bytes were never written", (unsigned long long)missing,
               (unsigned long long)output->size);
    }
  }

  void clean_up(Launch& launch) override {
    for (Buffer* output : launch.device.memory.outputs()) {
      free(output->lines);
      output->lines = nullptr;
    }
    displaced_.release();
  }

  List<Share> displaced_;
};

}  // namespace

Observer* new_outputs() { return create<Outputs>(); }
