// Runs one workgroup: its waves take turns until each has ended.
#include <stdarg.h>

#include "machine.h"

void fault(Machine& machine, const char* kind, Where where, const char* format, ...) {
  Report& report = *machine.report;
  const Wave* wave = machine.running;
  report.kind = kind;
  report.address = where.address;
  report.offset = wave && wave->current ? i64{wave->current->offset} : -1;
  report.related = where.related;
  report.wave = wave ? wave->index : -1;
  report.lane = where.lane;
  memcpy(report.workgroup, machine.workgroup, sizeof report.workgroup);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(report.message, sizeof report.message, format, arguments);
  va_end(arguments);
  longjmp(machine.escape, 1);
}

static void refuse(Wave& wave, const Inst& inst) {
  const Code& code = *wave.machine->code;
  Inst again;
  const char* reason = decode(again, code.target, code.image + inst.offset, code.text_end - inst.offset);
  fault(*wave.machine, "unknown-instruction", {.address = kImageAddress + inst.offset}, "%s", reason);
}

const Inst* fetch(Wave& wave, u64 offset) {
  const Code& code = *wave.machine->code;
  if (offset < code.text_begin || offset >= code.text_end || offset % 4)
    fault(*wave.machine, "out-of-bounds", {.address = kImageAddress + offset}, "execution leaves the code");
  Inst*& inst = code.decoded[(offset - code.text_begin) / 4];
  if (inst) return inst;
  inst = allocate<Inst>();
  if (!inst) fault(*wave.machine, "host-memory", {}, "the host has no memory for the decoded code");
  if (decode(*inst, code.target, code.image + offset, code.text_end - offset))
    *inst = {.run = refuse, .size = 4};
  inst->offset = offset;
  return inst;
}

[[noreturn]] static void too_many_registers(Machine& machine) {
  fault(machine, "out-of-bounds", {}, "a register beyond the %d VGPRs and %d AGPRs that the kernel asked for",
        machine.vgprs, machine.agprs);
}

// Short enough for a wave that polls memory to let the others in soon.
constexpr i64 kTimeSlice = 1 << 16;

static void run_slice(Machine& machine, Wave& wave) {
  machine.running = &wave;
  wave.fuel = kTimeSlice;
  while (wave.fuel > 0 && wave.state == State::Running) {
    if (!wave.next) [[unlikely]]
      wave.next = wave.current->next = fetch(wave, wave.current->offset + wave.current->size);
    const Inst& inst = *(wave.current = wave.next);
    if ((inst.vgprs > machine.vgprs) | (inst.agprs > machine.agprs)) too_many_registers(machine);
    if (wave.loading) check_arrived(wave, inst);
    wave.next = inst.next;
    wave.fuel -= inst.cost;
    ++machine.counts.instructions;
    inst.run(wave, inst);
  }
  machine.idle += kTimeSlice - wave.fuel;
}

static Wave* find_wave(Machine& machine, State state) {
  for (Wave* wave = machine.waves; wave != machine.waves + machine.wave_count; ++wave)
    if (wave->state == state) return wave;
  return nullptr;
}

// A workgroup that keeps reaching new memory is making progress, and buffers are finite.
static void check_progress(Machine& machine) {
  if (!machine.watching && machine.idle > machine.launch->patience / 8) {
    memset(machine.seen, 0, sizeof machine.seen);
    machine.watching = true;
  }
  if (machine.idle <= machine.launch->patience || machine.running->state == State::Ended) return;
  const Wave* waiting = find_wave(machine, State::AtBarrier);
  // A wave that has just used up a whole slice while another waits is what holds the barrier up.
  if (waiting && machine.running->state == State::Running)
    fault(machine, "barrier", {.related = waiting->current->offset},
          "wave %d waits at a barrier that this wave never reaches", waiting->index);
  fault(machine, "endless-loop", {.address = kImageAddress + machine.running->current->offset},
        "the workgroup keeps running without touching any new memory");
}

// The hardware lets any s_barrier stand for any other, and some kernels stagger their waves on purpose.
// So waves that met at different barriers are reported only once their counts of barriers differ too.
struct Mismatch {
  Wave *wave, *other;
  const Inst *at, *other_at;
};

static bool release_barrier(Machine& machine, Mismatch& mismatch) {
  Wave* const first = find_wave(machine, State::AtBarrier);
  if (!first) return false;
  if (mismatch.wave && (mismatch.wave->state == State::Ended) != (mismatch.other->state == State::Ended)) {
    machine.running = mismatch.wave;
    mismatch.wave->current = mismatch.at;
    fault(machine, "barrier", {.related = mismatch.other_at->offset},
          "this wave and wave %d wait at different barriers, and one of them passes more barriers than the "
          "other",
          mismatch.other->index);
  }
  for (Wave* wave = first; wave != machine.waves + machine.wave_count; ++wave) {
    if (wave->state != State::AtBarrier) continue;
    if (wave->sanitize && wave->current != first->current && !mismatch.wave)
      mismatch = {first, wave, first->current, wave->current};
    wave->state = State::Running;
  }
  return true;
}

void run_workgroup(Machine& machine) {
  machine.idle = 0;
  machine.watching = false;
  Mismatch mismatch{};
  do {
    next_interval(machine);
    while (find_wave(machine, State::Running)) {
      for (Wave* wave = machine.waves; wave != machine.waves + machine.wave_count; ++wave) {
        if (wave->state != State::Running) continue;
        run_slice(machine, *wave);
        check_progress(machine);
      }
    }
  } while (release_barrier(machine, mismatch));
}
