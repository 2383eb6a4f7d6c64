// Runs one turn of a wave, block by block.
#include "machine/reports.h"

namespace {

// In instructions. A turn ends at the first branch back after these, so a loop's state is always seen at the
// same few places.
constexpr u64 kTurn = 1 << 12;

// Ops compute every lane, so those that are disabled get their values back afterwards.
[[gnu::noinline]] void run_ops_in_some_lanes(Wave& wave, const Block& block, u64 lanes) {
  const int count = lanes >> kHalfLanes ? kLanes : kHalfLanes;
  const u64 disabled = ~lanes & ones(count);
  const std::vector<u16>& rows = block.rows_written;
  HalfRow saved[2][kMaxRowsWritten];
  each_half(count, [&](int first) {
    for (u64 i = 0; u32(disabled >> first) && i < rows.size(); ++i)
      saved[first / kHalfLanes][i] = half_of(wave.v(rows[i]), first);
  });
  block.ops[0].run(wave, block.ops.data(), count);
  each_half(count, [&](int first) {
    if (!u32(disabled >> first)) return;
    const auto restored = expand_half(disabled >> first) != 0;
    for (u64 i = 0; i < rows.size(); ++i) {
      HalfRow& half = half_of(wave.v(rows[i]), first);
      half = restored ? saved[first / kHalfLanes][i] : half;
    }
  });
}

class Turn {
 public:
  explicit Turn(Wave& wave) : wave_(wave) {}

  void run() {
    launch_.running = &wave_;
    wave_.waiting = false;
    wave_.steps = 0;
    wave_.step_limit = kTurn;
    Block* block = wave_.resume_at ? wave_.resume_at : &block_at(wave_, wave_.target);
    while (block) {
      wave_.flow = Flow::Next;
      for (int counter : Each{block->waits})
        wave_.scoreboard.leave(Counter(counter), block->wait.left[counter]);
      if (is_ordinary(*block)) [[likely]]
        run_ordinary(*block);
      else
        run_in_parts(*block);
      block = follow(*block);
    }
    launch_.instructions += wave_.steps;
    wave_.workgroup->progress.steps += wave_.steps;
  }

 private:
  // Both counts of registers are checked by one subtraction: a borrow clears the top bit of a half.
  static constexpr u32 kTops = 0x8000'8000;
  bool has_registers(const Block& block) const { return !(~(allocated_ - block.needs) & kTops); }

  // Whether the block's ops can run. If so, what they will write counts as defined from now on.
  [[gnu::always_inline]] bool is_ordinary(const Block& block) {
    if (!has_registers(block) | ((bits_of(wave_.mode) ^ block.mode) & block.mode_bits)) return false;
    wave_.tail_may_be_undefined = false;
    const bool meets =
        block.uses.meets<RegisterSet::kUsualFiles>(wave_.scoreboard.filling(), wave_.undefined.registers());
    return !(meets | block.uses_high_files) || look_closer(block);
  }

  [[gnu::noinline]] bool look_closer(const Block& block) {
    Definedness& undefined = wave_.undefined;
    if (block.uses.meets(wave_.scoreboard.filling())) return false;
    if (block.reads.meets(undefined.registers()) && !undefined.are_defined(block.reads, wave_.exec()))
      return false;
    undefined.define(block.writes, wave_.exec());
    wave_.tail_may_be_undefined = block.uses.meets(undefined.registers());
    return true;
  }

  [[gnu::always_inline]] void observed(const Block& block, auto body) {
    const u64 lanes = wave_.exec();
    if (block.watched) [[unlikely]]
      notify(launch_.listeners(kWatchedBlocks), &Observer::start_block, wave_, block);
    wave_.current = block.last;
    wave_.steps += block.count;
    if (observes_all_) notify(launch_.listeners(kAllBlocks), &Observer::start_block, wave_, block);
    [[clang::always_inline]] body(lanes);
    if (observes_all_ && block.steers)
      notify(launch_.listeners(kAllBlocks), &Observer::end_block, wave_, block, lanes);
  }

  [[gnu::always_inline]] void run_ordinary(const Block& block) {
    observed(block, [&](u64 lanes) {
      if (!block.ops.empty()) {
        if (lanes == wave_.all_lanes || !block.has_vector_ops) [[likely]]
          block.ops[0].run(wave_, block.ops.data(), wave_.width);
        else
          run_ops_in_some_lanes(wave_, block, lanes);
      }
      if (block.tail) block.tail(wave_, *block.last);
    });
  }

  [[gnu::noinline]] void run_in_parts(Block& block) {
    if (block.count == 1) return run_with_every_check(block);
    if (block.parts.empty()) split(wave_, block);
    for (Block* part : block.parts) is_ordinary(*part) ? run_ordinary(*part) : run_in_parts(*part);
  }

  [[gnu::noinline]] void run_with_every_check(const Block& single) {
    const Inst& inst = *single.last;
    wave_.tail_may_be_undefined = true;
    observed(single, [&](u64) {
      if ((bits_of(wave_.mode) ^ single.mode) & single.mode_bits & kBankBits && inst.is_vector_unit())
        fault(launch_, "unsupported-mode", {},
              "the wave comes here with other banks of registers than the code before this sets");
      if (!has_registers(single) && launch_.architecture.has(kRdna))
        fault(launch_, "out-of-bounds", {}, "a register beyond the %u VGPRs that the kernel asked for",
              launch_.vgprs + launch_.agprs);
      if (!has_registers(single))
        fault(launch_, "out-of-bounds", {},
              "a register beyond the %u VGPRs and %u AGPRs that the kernel asked for", launch_.vgprs,
              launch_.agprs);
      if (wave_.mode.skips_vectors && inst.is_vector_unit()) return;
      if (single.uses.meets(wave_.scoreboard.filling())) check_arrived(wave_, inst);
      inst.run(wave_, inst);
    });
  }

  // The block that comes next, or null if the turn is over.
  [[gnu::always_inline]] Block* follow(Block& block) {
    if (wave_.flow == Flow::Next) return block.next ? block.next : block.next = &block_at(wave_, block.end);
    if (wave_.flow == Flow::PauseAtNext) {
      if (!block.next && wave_.state != State::Ended) block.next = &block_at(wave_, block.end);
      wave_.resume_at = block.next;
      wave_.target = block.end;
      return nullptr;
    }
    if (!block.target || block.target->offset != wave_.target) block.target = &block_at(wave_, wave_.target);
    if (wave_.flow == Flow::Jump && (wave_.steps < wave_.step_limit || wave_.target >= block.end))
      return block.target;
    wave_.resume_at = block.target;
    return nullptr;
  }

  Wave& wave_;
  Launch& launch_ = *wave_.launch;
  const u32 allocated_ = launch_.vgprs | launch_.agprs << 16 | kTops;
  const bool observes_all_ = !launch_.listeners(kAllBlocks).empty();
};

}  // namespace

void run_turn(Wave& wave) { Turn(wave).run(); }
