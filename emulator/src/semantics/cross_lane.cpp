// Instructions that move data between lanes: DPP, lane reads and writes, swaps and the DS permutes.
#include "observe/undefined.h"
#include "observe/waits.h"
#include "semantics/valu.h"

void permute(Row& to, const Row& original, const i8* from) {
#ifdef __AVX512F__
  using Part = Vector<i32, 16>;
  Part parts[4], moved[4];
  memcpy(parts, &original, sizeof parts);
  for (int i = 0; i < 4; ++i) {
    const Part index = __builtin_convertvector(peek<Vector<i8, 16>>(from + 16 * i), Part);
    const Part low = __builtin_ia32_vpermi2vard512(parts[0], index, parts[1]);
    const Part high = __builtin_ia32_vpermi2vard512(parts[2], index, parts[3]);
    moved[i] = index < 0 ? 0 : index < 32 ? low : high;
  }
  memcpy(&to, moved, sizeof moved);
#else
  const Row zero_then_original[2] = {0, original};
  for (int lane = 0; lane < kLanes; ++lane)
    lanes_of(to)[lane] = lanes_of(*zero_then_original)[kLanes + from[lane]];
#endif
}

// The lane that `lane` reads under a pattern, or -1 if there is none.
static int dpp_source(const LanePattern& pattern, int lane) {
  const int row = lane & 48, place = lane & 15, amount = pattern.amount;
  switch (pattern.kind) {
    case LanePattern::kQuads:
      return (lane & 60) | bits(amount, 2 * (lane & 3), 2);
    case LanePattern::kRowLeft:
      return place + amount < 16 ? lane + amount : -1;
    case LanePattern::kRowRight:
      return place >= amount ? lane - amount : -1;
    case LanePattern::kRowRotate:
      return row | ((place - amount) & 15);
    case LanePattern::kRowShare:
      return row | amount;
    case LanePattern::kWaveLeft:
      return lane < 63 ? lane + 1 : -1;
    case LanePattern::kWaveRotateLeft:
      return (lane + 1) & 63;
    case LanePattern::kWaveRight:
      return lane - 1;
    case LanePattern::kWaveRotateRight:
      return (lane - 1) & 63;
    case LanePattern::kRowMirror:
      return lane ^ 15;
    case LanePattern::kHalfRowMirror:
      return lane ^ 7;
    case LanePattern::kBroadcast15:
      return row - 1;
    case LanePattern::kBroadcast31:
      return lane >= 32 ? 31 : -1;
  }
}

u64 dpp_sources(const LanePattern& pattern, u64 exec, i8* from) {
  u64 written = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int source = dpp_source(pattern, lane);
    const bool valid = source >= 0 && bit(exec, source);
    const bool enabled = bit(pattern.rows, lane / 16) && bit(pattern.banks, lane / 4 % 4);
    from[lane] = valid ? source : -1;
    written |= u64{enabled && (valid || pattern.reads_zero)} << lane;
  }
  return written & exec;
}

namespace {

// A copy of a register, so that an instruction can overwrite its own source.
struct Snapshot {
  Row value, undefined;

  Snapshot(Wave& wave, int reg) : value(wave.v(reg)) { wave.undefined(reg, undefined); }

  // Writes lane `source(lane)` of the copy, or zero if that is negative, to each of `lanes`.
  void deal(Wave& wave, int reg, u64 lanes, auto source) const {
    i8 from[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) from[lane] = source(lane);
    Row moved;
    permute(moved, value, from);
    blend(wave.v(reg), moved, lanes);
    if (!nonzero(undefined)) return wave.define(reg, lanes);
    permute(moved, undefined, from);
    wave.set_undefined(reg, moved, lanes);
  }
};

void copy_lane(Wave& wave, const Inst& inst, int lane, u32 undefined = 0) {
  const int reg = inst.src[0].reg;
  wave.pass_origin(inst.dst, reg);
  wave.set_scalar(inst.dst, lanes_of(wave.v(reg))[lane], wave.undefined(reg, lane) | undefined);
}

void read_first_lane(Wave& wave, const Inst& inst) {
  copy_lane(wave, inst, wave.exec() ? lowest(wave.exec()) : 0);
}

void read_lane(Wave& wave, const Inst& inst) {
  copy_lane(wave, inst, wave.scalar(inst.src[1]) & 63, wave.scalar_undefined(inst.src[1]) & 63 ? ~0u : 0);
}

void write_lane(Wave& wave, const Inst& inst) {
  if (wave.scalar_undefined(inst.src[1]) & 63) undefined_decision(wave, inst.src[1].reg, "a lane number");
  const int lane = wave.scalar(inst.src[1]) & 63;
  lanes_of(wave.v(inst.dst.reg))[lane] = wave.scalar(inst.src[0]);
  const u32 undefined = wave.scalar_undefined(inst.src[0]);
  if (!undefined) return wave.define(inst.dst.reg, u64{1} << lane);
  wave.set_undefined(inst.dst.reg, Row(undefined), u64{1} << lane);
  wave.pass_origin(inst.dst, inst.src[0].reg);
}

// Swaps the source's lanes in `Lower` with the destination's lanes `Distance` above them.
template <int Distance, u64 Lower>
void swap(Wave& wave, const Inst& inst) {
  const Snapshot source(wave, inst.src[0].reg), destination(wave, inst.dst.reg);
  source.deal(wave, inst.dst.reg, wave.exec() & Lower << Distance, [](int lane) { return lane - Distance; });
  destination.deal(wave, inst.src[0].reg, wave.exec() & Lower,
                   [](int lane) { return (lane + Distance) % kLanes; });
}

// The DS permutes read zero from a disabled lane, and return on the LDS counter like loads.
void pull(Wave& wave, const Inst& inst, const Operand& data, auto source) {
  const u64 exec = wave.exec();
  u64 from_inactive = 0;
  if (wave.shadow(data.reg).lanes & exec) wave.pass_origin(inst.dst, data.reg);
  Snapshot(wave, data.reg).deal(wave, inst.dst.reg, exec, [&](int lane) {
    const int from = source(lane);
    if (exec == kAllLanes || from < 0 || bit(exec, from)) return from;
    from_inactive |= u64{1} << lane;
    return -1;
  });
  if (from_inactive & exec && wave.sanitize) {
    wave.set_undefined(inst.dst.reg, Row(~0u), from_inactive & exec);
    wave.origins[inst.dst.reg] = {.offset = inst.offset, .inactive = true, .computed = false};
  }
  issue(wave, inst, kLdsCounter, inst.dst);
}

int swizzle_source(u32 pattern, int lane) {
  const u32 mask = bits(pattern, 0, 5), amount = bits(pattern, 5, 5), half = lane & 32;
  if (pattern >= 0xe000) {  // FFT
    const u32 reversed = __builtin_bitreverse32(lane) >> 27 >> __builtin_popcount(mask);
    return half | reversed | (lane & mask);
  }
  if (pattern >= 0xc000)
    return half | (lane & mask) | ((bit(pattern, 10) ? lane - amount : lane + amount) & ~mask & 31);
  if (pattern >= 0x8000) return (lane & 60) | bits(pattern, 2 * (lane & 3), 2);
  return half | (((lane & mask) | amount) ^ bits(pattern, 10, 5));
}

void swizzle(Wave& wave, const Inst& inst) {
  pull(wave, inst, inst.src[kAddress], [&](int lane) { return swizzle_source(inst.imm, lane); });
}

int addressed_lane(const Row& addresses, const Inst& inst, int lane) {
  return bits(lanes_of(addresses)[lane] + inst.imm, 2, 6);
}

void backward_permute(Wave& wave, const Inst& inst) {
  const Snapshot addresses(wave, inst.src[kAddress].reg);
  pull(wave, inst, inst.src[kData], [&](int lane) { return addressed_lane(addresses.value, inst, lane); });
  if (const u64 lost = nonzero(addresses.undefined & 255) & wave.exec()) {
    wave.pass_origin(inst.dst, inst.src[kAddress].reg);
    wave.set_undefined(inst.dst.reg, Row(~0u), lost);
  }
}

void forward_permute(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[kAddress], wave.exec(), "a lane number");
  i8 senders[kLanes];
  memset(senders, -1, sizeof senders);
  for (int lane : Each{wave.exec()})
    senders[addressed_lane(wave.v(inst.src[kAddress].reg), inst, lane)] = lane;
  pull(wave, inst, inst.src[kData], [&](int lane) { return senders[lane]; });
}

}  // namespace

void add_cross_lane(Meanings& table) {
  using enum Type;
  table.add("v_readfirstlane_b32", {read_first_lane, I32, {I32}}, kScalarResult | kOneForm);
  table.add("v_swap_b32", {swap<0, kAllLanes>, I32, {I32}}, kOneForm);
  table.add("v_permlane16_swap_b32", {swap<16, 0x0000ffff0000ffff>, I32, {I32}});
  table.add("v_permlane32_swap_b32", {swap<32, 0x00000000ffffffff>, I32, {I32}});
  table.add("v_readlane_b32", {read_lane, I32, {I32, I32}}, kScalarResult);
  table.add("v_writelane_b32", {write_lane, I32, {I32, I32}});
  table.add("ds_swizzle_b32", {.run = swizzle, .bytes = 4}, kLoad);
  table.add("ds_permute_b32", {.run = forward_permute, .bytes = 4}, kLoad | kStore);
  table.add("ds_bpermute_b32", {.run = backward_permute, .bytes = 4}, kLoad | kStore);
}
