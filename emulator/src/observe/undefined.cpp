#include "observe/undefined.h"

[[gnu::noinline]] void Wave::undefined(int reg, Row& bits) {
  const Shadow state = shadow(reg);
  expand(bits, state.lanes);
  if (const u64 partly = state.lanes & state.partly) blend(bits, undefined_rows[reg - kVgpr], partly);
}

u32 Wave::undefined(int reg, int lane) {
  const Shadow state = shadow(reg);
  if (!bit(state.lanes, lane)) return 0;
  return bit(state.partly, lane) ? lanes_of(undefined_rows[reg - kVgpr])[lane] : ~0u;
}

[[gnu::noinline]] void Wave::set_undefined(int reg, const Row& bits, u64 lanes, u32 keep) {
  Row merged;
  undefined(reg, merged);
  blend(merged, bits, lanes, keep);
  undefined_rows[reg - kVgpr] = merged;
  shadow(reg) = {nonzero(merged), kAllLanes};
}

void Wave::copy_row(int to, int from) {
  v(to) = v(from);
  shadow(to) = shadow(from);
  undefined_rows[to - kVgpr] = undefined_rows[from - kVgpr];
  origins[to] = origins[from];
}

void Wave::pass_origin(const Operand& to, int from) {
  const Origin origin = {origins[from].offset ?: current->offset, origins[from].inactive,
                         origins[from].computed || current->computes, origins[from].beyond};
  for (int reg = to.reg; reg < to.reg + to.count; ++reg) {
    // A register has one origin. While other lanes keep bits that only deserve a warning, it stays theirs.
    const bool stays = reg >= kVgpr && origins[reg].inactive && shadow(reg).lanes & ~exec();
    if (!stays) origins[reg] = origin;
  }
}

void undefined_use(Wave& wave, int reg, const char* use, Where where) {
  if (report_held_back(*wave.launch, wave.origins[reg].offset)) return;
  if (wave.origins[reg].offset) where.related = wave.origins[reg].offset;
  if (wave.origins[reg].beyond)
    return warn(*wave.launch, "wave-size", where,
                "%s depends on a value from a lane between 32 and 63, but this wave has 32 lanes", use);
  if (wave.origins[reg].inactive)
    return warn(*wave.launch, "inactive-lane", where,
                "%s depends on a value that was shuffled from an inactive lane", use);
  report(*wave.launch, "uninitialised", where, "%s depends on a value that was never initialised", use);
}

void undefined_decision(Wave& wave, int reg, const char* use, Where where) {
  undefined_use(wave, reg, use, where);
  wave.launch->follows_undefined |= !wave.origins[reg].inactive;
}

// A wave that branches on a spare read does no harm until it stores.
void undefined_branch(Wave& wave, int reg, Where where) {
  for (const km_report& held : wave.launch->device.held_back) {
    if (held.offset != wave.origins[reg].offset) continue;
    wave.branched_on = held.offset;
    return;
  }
  undefined_decision(wave, reg, "a branch", where);
}

// EXEC is always defined, so instructions need not check it.
void undefined_exec(Wave& wave, int reg, u64 undefined) {
  poke<u64>(wave.s_undefined + kExec, 0);
  undefined_branch(wave, reg, {lowest(undefined) + 32 * (reg - kExec)});
}
