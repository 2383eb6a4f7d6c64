// Ends a launch that is out of time, or that is certain never to end.
#include <time.h>

#include "machine.h"

namespace {

struct Hash {
  u64 value = 1;

  void add_word(u64 word) {
    const __uint128_t product = __uint128_t(value ^ word) * 0x9e3779b97f4a7c15;
    value = (u64(product) ^ u64(product >> 64)) + 1;
  }

  void add(const void* data, u64 size) {
    const u8* bytes = static_cast<const u8*>(data);
    for (; size >= 8; size -= 8, bytes += 8) add_word(peek<u64>(bytes));
    for (; size; --size, ++bytes) add_word(*bytes);
  }
};

u64 hash_registers(Machine& machine) {
  Hash hash;
  hash.add_word(machine.running->index);
  for (Wave* wave = machine.waves; wave != machine.waves + machine.wave_count; ++wave) {
    hash.add_word(u64(wave->state));
    hash.add_word(wave->next ? wave->next->offset : wave->current->offset + wave->current->size);
    hash.add_word(wave->mode);
    hash.add(wave->s, sizeof wave->s);
    hash.add(&wave->v(kVgpr), sizeof(Row) * machine.vgprs);
    hash.add(&wave->v(kAgpr), sizeof(Row) * machine.agprs);
  }
  return hash.value;
}

u64 hash_memory(const Machine& machine) {
  Hash hash;
  hash.add(machine.lds.data, machine.lds.size);
  for (int i = 0; i < machine.wave_count; ++i)
    hash.add(machine.waves[i].scratch.data, machine.waves[i].scratch.size * kLanes);
  for (u32 i = 0; i < machine.launch->region_count; ++i)
    if (machine.buffers[i].access != kRead) hash.add(machine.buffers[i].data, machine.buffers[i].size);
  return hash.value;
}

// Memory can be large, so it is hashed only once the registers have come round, and only twice for each kept
// state.
bool state_repeats(Machine& machine) {
  LoopSearch& loop = machine.loop;
  const u64 registers = hash_registers(machine);
  if (registers == loop.registers) {
    const u64 memory = hash_memory(machine);
    if (memory == loop.memory) return true;
    if (loop.memory)
      loop.forget();
    else
      loop.memory = memory;
  }
  if (++loop.age == loop.lifetime) loop = {.registers = registers, .lifetime = 2 * loop.lifetime};
  return false;
}

}  // namespace

f64 seconds_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

void check_time(Machine& machine) {
  if (machine.counts.instructions < machine.next_time_check) return;
  machine.next_time_check = machine.counts.instructions + kTimeSlice;
  if (seconds_now() > machine.deadline) fault(machine, "timeout", {}, "the kernel was still running");
}

// The machine is deterministic, so a state that comes back will come back for ever.
void check_for_endless_loop(Machine& machine) {
  if (machine.counts.instructions < machine.next_sample || machine.running->state == State::Ended) return;
  machine.next_sample = machine.counts.instructions + 8 * kTimeSlice;
  if (!state_repeats(machine)) return;
  const Wave* waiting = find_wave(machine, State::AtBarrier);
  // A wave that has just used up a whole slice while another waits is what holds the barrier up.
  if (waiting && machine.running->state == State::Running)
    fault(machine, "barrier", {.related = waiting->current->offset},
          "wave %d waits at a barrier that this wave never reaches", waiting->index);
  fault(machine, "endless-loop", {.address = kImageAddress + machine.running->current->offset},
        "the workgroup has come back to an earlier state of its registers and memory, so it will never end");
}
