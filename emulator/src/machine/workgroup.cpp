// Runs one workgroup: its waves take turns, and meet at barriers.
#include "machine/progress.h"
#include "observe/profile.h"
#include "observe/wait_states.h"
#include "observe/waits.h"
#include "semantics/valu.h"

// In instructions. A turn ends at the first branch back after these, so a loop's state is always seen at the
// same few places.
constexpr u64 kTurn = 1 << 12;

[[noreturn]] static void too_many_registers(Launch& launch) {
  fault(launch, "out-of-bounds", {}, "a register beyond the %u VGPRs and %u AGPRs that the kernel asked for",
        launch.vgprs, launch.agprs);
}

[[gnu::noinline]] static void run_watched(Wave& wave, const Inst& inst) {
  const u64 shared = inst.watched & wave.watched;
  if (shared & kWatchVectors && wave.mode.skips_vectors) return;
  if (shared & kWatchLoads) check_arrived(wave, inst);
  if (shared & kWatchHazard) warn_of_hazard(wave, inst);
  (shared & kWatchModes && inst.lanes ? run_in_mode : inst.run)(wave, inst);
}

template <bool Profiles>
static void take_turn(Wave& wave) {
  Launch& launch = *wave.launch;
  launch.running = &wave;
  wave.paused = wave.waiting = false;
  wave.steps = 0;
  wave.step_limit = kTurn;
  // Both counts of registers are checked by one subtraction: a borrow clears the top bit of a half.
  constexpr u32 kTops = 0x8000'8000;
  const u32 allocated = launch.vgprs | launch.agprs << 16 | kTops;
  const Inst* inst = fetch(wave, wave.resume_at);
  while (true) {
    wave.current = inst;
    wave.next = inst->next;
    ++wave.steps;
    if (~(allocated - inst->needs) & kTops) too_many_registers(launch);
    const u64 lanes = Profiles ? start_step(wave, *inst) : 0;
    if (inst->watched & wave.watched) [[unlikely]]
      run_watched(wave, *inst);
    else
      inst->run(wave, *inst);
    if (Profiles && inst->decides && lanes) note_decision(wave, *inst, lanes);
    if (wave.next) [[likely]]
      inst = wave.next;
    else if (wave.paused)
      break;
    else
      inst = inst->next = fetch(wave, inst->offset + inst->size);
  }
  launch.instructions += wave.steps;
  wave.workgroup->progress.steps += wave.steps;
}

void run_turn(Wave& wave) { wave.launch->has(KM_PROFILE) ? take_turn<true>(wave) : take_turn<false>(wave); }

// A wave that has signalled a split barrier may run on without holding the others up.
static bool release_barrier(Launch& launch, Workgroup& workgroup) {
  if (!workgroup.find(State::AtBarrier)) return false;
  for (const Wave* wave : workgroup)
    if (wave->state == State::Running && wave->signal != Signal::Sent) return false;
  notify(launch, &Observer::pass_barrier, workgroup);
  for (Wave* wave : workgroup) {
    wave->signal = wave->state == State::Running ? Signal::Answered : Signal::None;
    if (wave->state == State::AtBarrier) wave->state = State::Running;
  }
  return true;
}

bool run_workgroup(Launch& launch, Workgroup& workgroup) {
  while (true) {
    bool running = false, all_wait = true;
    for (Wave* wave : workgroup) {
      if (wave->state != State::Running) continue;
      run_turn(*wave);
      running |= wave->state == State::Running;
      all_wait &= wave->waiting || wave->state != State::Running;
    }
    check_time(launch);
    const bool waits = running ? all_wait : any_waited(workgroup);
    if (!release_barrier(launch, workgroup) && !running) {
      notify(launch, &Observer::end_workgroup, workgroup);
      return true;
    }
    if (should_park(launch, workgroup, waits)) return false;
  }
}
