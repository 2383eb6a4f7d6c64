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

constexpr u32 kMaxDecoded = 1 << 21;

const Inst* fetch(Wave& wave, u64 offset) {
  Code& code = *wave.machine->code;
  if (offset < code.text_begin || offset >= code.text_end || offset % 4)
    fault(*wave.machine, "out-of-bounds", {.address = kImageAddress + offset}, "execution leaves the code");
  Inst*& inst = code.decoded[(offset - code.text_begin) / 4];
  if (inst) return inst;
  if (++code.decoded_count > kMaxDecoded)
    fault(*wave.machine, "host-memory", {}, "the code object runs more than %u different instructions",
          kMaxDecoded);
  inst = static_cast<Inst*>(aligned_alloc(alignof(Inst), sizeof(Inst)));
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

static void run_slice(Machine& machine, Wave& wave) {
  machine.running = &wave;
  const u16 vgprs = machine.vgprs, agprs = machine.agprs;
  for (int step = 0; step < kTimeSlice && wave.state == State::Running; ++step) {
    if (!wave.next) [[unlikely]]
      wave.next = wave.current->next = fetch(wave, wave.current->offset + wave.current->size);
    const Inst& inst = *(wave.current = wave.next);
    if ((inst.vgprs > vgprs) | (inst.agprs > agprs)) too_many_registers(machine);
    if (wave.loading) check_arrived(wave, inst);
    wave.next = inst.next;
    for (u64 line = 0; line < sizeof inst; line += 64) __builtin_prefetch((const u8*)inst.next + line);
    ++machine.counts.instructions;
    inst.run(wave, inst);
  }
}

Wave* find_wave(Machine& machine, State state) {
  for (Wave* wave = machine.waves; wave != machine.waves + machine.wave_count; ++wave)
    if (wave->state == state) return wave;
  return nullptr;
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
  machine.next_sample = machine.counts.instructions + 16 * kTimeSlice;
  machine.loop = {.lifetime = 2};
  machine.loads_to_lds = false;
  Mismatch mismatch{};
  do {
    next_interval(machine);
    while (find_wave(machine, State::Running)) {
      for (Wave* wave = machine.waves; wave != machine.waves + machine.wave_count; ++wave) {
        if (wave->state != State::Running) continue;
        run_slice(machine, *wave);
        check_time(machine);
        check_for_endless_loop(machine);
      }
    }
  } while (release_barrier(machine, mismatch));
}

// A wave that runs ahead of a missing barrier reads LDS that is not filled yet, and is stopped for that.
// Letting the other waves catch up shows the race, which is the better report.
void prefer_race(Machine& machine) {
  const Report first = *machine.report;
  if (strcmp(first.kind, "uninitialised") || !machine.lds.size) return;
  if (setjmp(machine.escape) && !strcmp(machine.report->kind, "lds-race")) return;
  while (true) {
    machine.running->state = State::Ended;  // each gets one slice
    Wave* const wave = find_wave(machine, State::Running);
    if (!wave) break;
    run_slice(machine, *wave);
  }
  *machine.report = first;
}
