#include "machine/undefined_uses.h"

void Wave::pass_origin(const Operand& to, int from) {
  const Origin given = undefined.origin(from);
  const Origin origin = {given.offset ?: current->offset, given.inactive, given.computed || current->computes,
                         given.beyond};
  for (int reg = to.reg; reg < to.reg + to.count; ++reg) {
    // A register has one origin. While other lanes keep bits that only deserve a warning, it stays theirs.
    const bool stays = reg >= kVgpr && undefined.origin(reg).inactive && undefined.lanes(reg) & ~exec();
    if (!stays) undefined.set_origin(reg, origin);
  }
}

void undefined_use(Wave& wave, int reg, const char* use, Where where) {
  const Origin origin = wave.undefined.origin(reg);
  if (report_held_back(*wave.launch, origin.offset)) return;
  if (origin.offset) where.related = origin.offset;
  if (origin.beyond)
    return warn(*wave.launch, "wave-size", where,
                "%s depends on a value from a lane between 32 and 63, but this wave has 32 lanes", use);
  if (origin.inactive)
    return warn(*wave.launch, "inactive-lane", where,
                "%s depends on a value that was shuffled from an inactive lane", use);
  report(*wave.launch, "uninitialised", where, "%s depends on a value that was never initialised", use);
}

void undefined_decision(Wave& wave, int reg, const char* use, Where where) {
  undefined_use(wave, reg, use, where);
  wave.launch->follows_undefined |= !wave.undefined.origin(reg).inactive;
}

// A wave that branches on a spare read does no harm until it stores.
void undefined_branch(Wave& wave, int reg, Where where) {
  for (const km_report& held : wave.launch->held_back) {
    if (held.offset != wave.undefined.origin(reg).offset) continue;
    wave.branched_on = held.offset;
    return;
  }
  undefined_decision(wave, reg, "a branch", where);
}

// EXEC is always defined, so instructions need not check it.
void undefined_exec(Wave& wave, int reg, u64 undefined_bits) {
  wave.undefined.set_word(kExec, 0);
  wave.undefined.set_word(kExec + 1, 0);
  undefined_branch(wave, reg, {lowest(undefined_bits) + 32 * (reg - kExec)});
}
