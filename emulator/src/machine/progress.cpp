#include "machine/progress.h"

#include <time.h>

#include "base/hash.h"

f64 seconds_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

void check_budget(Launch& launch) {
  if (launch.instructions > launch.request.budget)
    fault(launch, "too-large", {}, "the budget of instructions is spent");
}

void check_time(Launch& launch) {
  if (launch.instructions < launch.next_time_check) return;
  launch.next_time_check = launch.instructions + (1 << 13);
  check_budget(launch);
  const f64 now = seconds_now();
  if (now > launch.deadline) fault(launch, "timeout", {}, "the kernel was still running");
  if (now < launch.next_question || !launch.request.should_stop) return;
  launch.next_question = now + kSecondsBetweenQuestions;
  if (launch.request.should_stop())
    fault(launch, "unfinished", {}, "the kernel was still running when it was stopped");
}

// A short loop that only reads the clock is a sleep, so the clock runs ever faster in it. One that also reads
// memory is a wait with a time limit, which must not run out before the others have had their chance.
u64 read_clock(Wave& wave, int width) {
  constexpr u64 kLongestLoop = 1024, kPlainRounds = 16;
  const Launch& launch = *wave.launch;
  Progress& progress = wave.workgroup->progress;
  Wave::ClockLoop& loop = wave.clock_loop;
  const u64 steps = progress.steps + wave.steps;
  if (loop.read != wave.current || loop.stores != progress.stores || steps - loop.steps > kLongestLoop)
    loop = {wave.current, 0, progress.stores, 0, 0};
  loop.steps = steps;
  const bool is_loop = ++loop.rounds > kPlainRounds, polls = progress.loop.reads_others;
  progress.forget();
  if (is_loop && polls) {
    progress.loop.reads_others = true;
    note_waiting(wave);
  } else if (is_loop) {
    const u64 skip = min(loop.skipped / 16 + 16, ones(min(width - 3, 24)));
    loop.skipped += skip;
    note_sleep(wave, skip);
  }
  return launch.device.board.clock + launch.instructions + wave.steps;
}

void note_sleep(Wave& wave, u64 time) {
  if (wave.workgroup->progress.loop.reads_others) return;
  Board& board = wave.launch->device.board;
  board.slept += time;
  board.clock += time;
}

void note_waiting(Wave& wave) {
  wave.launch->tracks_memory = true;
  wave.waiting = true;
  wave.step_limit = 0;
}

// A wave waits if it polls one place again while memory stays as it was.
void note_poll(Wave& wave, u64 address) {
  Launch& launch = *wave.launch;
  Wave::Poll& last = wave.polls[wave.current->offset / 8 % 4];
  wave.workgroup->progress.polls = true;
  if (last.address == address) {
    if (launch.tracks_memory && last.changes == launch.changes) note_waiting(wave);
    launch.tracks_memory = true;
    launch.has_polled_again |= address != KM_NO_ADDRESS && !wave.current->meaning->atomic;
  }
  last = {address, launch.changes};
}

u64 hash_bytes(u64 address, const u8* data, u64 size) {
  u64 sum = 0;
  for (u64 i = 0; i < size; ++i) {
    Hash hash;
    hash.add_word((address + i) << 8 | data[i]);
    hash.add_word(0);
    sum += hash.value;
  }
  return sum;
}

bool any_waited(const Workgroup& workgroup) {
  for (const auto& wave : workgroup)
    if (wave->waiting) return true;
  return false;
}

namespace {

// In instructions of one workgroup: between samples of its state, and for which it may poll in vain.
constexpr u64 kSampleInterval = 1 << 17, kPatience = 1 << 18;

// Each word of a hash waits for the one before it, so a row takes four chains side by side.
void hash_row(Hash& hash, const Row& row, int width) {
  Hash parts[4];
  for (int lane = 0; lane < width; lane += 8)
    for (int i = 0; i < 4; ++i) parts[i].add_word(peek<u64>(lanes_of(row) + lane + 2 * i));
  for (const Hash& part : parts) hash.add_word(part.value);
}

u64 hash_state(const Launch& launch, const Workgroup& workgroup) {
  Hash hash;
  for (const auto& wave : workgroup) {
    hash.add_word(u64(wave->state) << 8 | u64(wave->split_barrier));
    if (wave->state == State::Ended) continue;
    hash.add_word(wave->target);
    hash.add_word(wave->joined && workgroup.named[wave->joined].passed > wave->named_waits);
    hash.add_word(bits_of(wave->mode));
    hash.add(wave->s, kFirstConstant * sizeof *wave->s);
    hash.add_word(wave->s[kScc]);
    for (u32 i = 0; i < launch.vgprs; ++i) hash_row(hash, wave->v(kVgpr + i), wave->width);
    for (u32 i = 0; i < launch.agprs; ++i) hash_row(hash, wave->v(kAgpr + i), wave->width);
    for (int lane = 0; wave->scratch_poisoned && lane < wave->width; ++lane)
      hash.add(wave->scratch.data + lane * wave->scratch.size, wave->scratch_poisoned);
  }
  hash.add(workgroup.lds.data, workgroup.lds.size);
  return hash.value;
}

// Whether the workgroup and global memory have both come back to the kept sample. Tracking memory slows
// stores down, so it begins only once the workgroup alone has come back.
bool state_repeats(Launch& launch, Workgroup& workgroup) {
  LoopSearch& loop = workgroup.progress.loop;
  const u64 state = hash_state(launch, workgroup);
  if (state == loop.state) {
    if (loop.tracked && launch.memory_hash == loop.memory) return true;
    launch.tracks_memory = true;
  }
  if (++loop.age >= loop.lifetime) {
    loop = {.state = state,
            .memory = launch.memory_hash,
            .changes = launch.changes,
            .lifetime = 2 * loop.lifetime + 1,
            .tracked = launch.tracks_memory};
  }
  return false;
}

// Makes the wave that loops the subject of a report.
void point_at_loop(Launch& launch, const Workgroup& workgroup) {
  for (const auto& wave : workgroup)
    if (wave->state == State::Running &&
        (wave->waiting || !launch.running || launch.running->workgroup != &workgroup ||
         launch.running->state != State::Running)) {
      launch.running = wave.get();
      if (wave->waiting) return;
    }
}

[[noreturn]] void report_loop(Launch& launch, const Workgroup& workgroup, const char* why) {
  point_at_loop(launch, workgroup);
  if (const Wave* held = workgroup.find(State::AtBarrier); held && !why)
    fault(launch, "barrier", {.related = held->current->offset},
          "wave %d waits at a barrier that this wave never reaches", held->index);
  fault(launch, "endless-loop", {.address = launch.module.address + launch.running->current->offset}, "%s",
        why ? why
            : "the workgroup has come back to an earlier state of its registers and memory, so it will never "
              "end");
}

bool is_alone(const Launch& launch) {
  return launch.grid[0] == 1 && launch.grid[1] == 1 && launch.grid[2] == 1;
}

}  // namespace

// The machine is deterministic, so a state that comes back will come back for ever, unless another workgroup
// changes what this one reads.
bool should_park(Launch& launch, Workgroup& workgroup, bool waits) {
  Progress& progress = workgroup.progress;
  if (launch.is_overdue()) return true;
  waits &= progress.loop.reads_others;  // else no other workgroup can be what it waits for
  if (!waits && progress.steps < progress.sampled_at + (launch.any_stuck ? 1 : kSampleInterval)) return false;
  progress.sampled_at = progress.steps;
  if (state_repeats(launch, workgroup)) {
    if (!progress.loop.reads_others || (is_alone(launch) && !launch.has(KM_MAY_PAUSE)))
      report_loop(launch, workgroup, nullptr);
    progress.stuck = progress.loop.changes == launch.changes;
    launch.any_stuck = true;
    return true;
  }
  // Some loops poll many places in turn.
  const bool impatient = progress.polls && progress.steps > progress.patient_since + kPatience;
  if (!waits && !impatient) return false;
  const bool in_vain = progress.stores == progress.stores_before;
  progress.polls = false;
  progress.patient_since = progress.steps;
  progress.stores_before = progress.stores;
  return waits || in_vain;
}

void report_deadlock(Launch& launch, Workgroup& first, u64 resident, bool all_started) {
  if (is_alone(launch)) report_loop(launch, first, nullptr);
  char why[256];
  if (!all_started && launch.has(KM_FEW_RESIDENT)) {
    snprintf(why, sizeof why,
             "all %llu resident workgroups wait for memory to change, so the rest can never start",
             (unsigned long long)resident);
  } else if (!all_started) {
    snprintf(why, sizeof why,
             "all %llu workgroups that %s can keep resident wait for memory to change, so the rest can never "
             "start",
             (unsigned long long)resident, launch.architecture.card.name);
  } else {
    snprintf(why, sizeof why,
             "every workgroup that is left (%llu) waits for memory that nothing can change any more",
             (unsigned long long)resident);
  }
  report_loop(launch, first, all_started && first.find(State::AtBarrier) ? nullptr : why);
}
