// Instructions that move data between lanes: DPP, lane reads and writes, swaps and the DS permutes.
#include "machine/undefined_uses.h"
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

using SignedRow = Vector<i32, kLanes>;

// The lane that each lane reads under a pattern, or -1 if there is none.
[[gnu::always_inline]] static inline SignedRow source_lanes(const LanePattern& pattern) {
  const SignedRow lane = SignedRow(kLaneNumbers), row = lane & 48, place = lane & 15,
                  amount = i32(pattern.amount);
  switch (pattern.kind) {
    case LanePattern::kNone:
      return lane;
    case LanePattern::kRowXor:
      return lane ^ amount;
    case LanePattern::kEights:
      return (lane & 56) | (amount >> 3 * (lane & 7) & 7);
    case LanePattern::kQuads:
      return (lane & 60) | (amount >> 2 * (lane & 3) & 3);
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
      return lane >= 32 ? SignedRow(31) : -1;
  }
}

u64 dpp_sources(const LanePattern& pattern, u64 exec, i8* from) {
  SignedRow source = source_lanes(pattern);
  if (!pattern.reads_inactive) {
    const SignedRow half = source < 32 ? SignedRow(i32(exec)) : i32(exec >> 32);
    source = (half >> (source & 31) & 1) != 0 ? source : -1;
  }
  const auto narrow = __builtin_convertvector(source, Vector<i8, kLanes>);
  memcpy(from, &narrow, kLanes);
  const Row rows = pattern.rows, banks = pattern.banks;
  const u64 enabled = nonzero(rows >> kLaneNumbers / 16 & banks >> kLaneNumbers / 4 % 4 & 1);
  return exec & enabled & (pattern.reads_zero ? kAllLanes : lanes_where(source >= 0));
}

namespace {

// A copy of a register, so that an instruction can overwrite its own source.
struct Snapshot {
  Row value, undefined;

  [[gnu::noinline]] Snapshot(Wave& wave, int reg) : value(wave.v(reg)) {
    wave.undefined.read(reg, undefined);
  }

  // Writes lane `source(lane)` of the copy, or zero if that is negative, to each of `lanes`.
  void deal(Wave& wave, int reg, u64 lanes, auto source) const {
    i8 from[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) from[lane] = source(lane);
    deal_from(wave, reg, lanes, from);
  }

  [[gnu::noinline]] void deal_from(Wave& wave, int reg, u64 lanes, const i8* from) const {
    Row moved;
    permute(moved, value, from);
    blend(wave.v(reg), moved, lanes);
    if (!nonzero(undefined)) return wave.undefined.define(reg, lanes);
    permute(moved, undefined, from);
    wave.undefined.set(reg, moved, lanes);
  }
};

// Whether a lane's number is one that only a wave of 64 has. Numbers wrap, and right code counts on that when
// it gives a thread's number for its lane's. So only a wave that holds the first half of 64 threads can tell.
bool is_beyond(const Wave& wave, u32 lane) {
  return wave.sanitize && wave.width == 32 && lane / 32 == 1 && wave.index % 2 == 0;
}

Origin stray_origin(const Inst& inst, bool beyond) {
  return {.offset = inst.offset, .inactive = true, .computed = false, .beyond = beyond};
}

void copy_lane(Wave& wave, const Inst& inst, int lane, u32 undefined = 0) {
  const int reg = inst.src[0].reg;
  if (wave.tail_may_be_undefined) undefined |= wave.undefined.bits(reg, lane);
  if (undefined) wave.pass_origin(inst.dst, reg);
  wave.set_scalar(inst.dst, lanes_of(wave.v(reg))[lane], undefined);
}

void read_first_lane(Wave& wave, const Inst& inst) {
  copy_lane(wave, inst, wave.exec() ? lowest(wave.exec()) : 0);
}

void read_lane(Wave& wave, const Inst& inst) {
  const u32 last = wave.width - 1, lane = wave.scalar(inst.src[1]);
  const bool beyond = is_beyond(wave, lane);
  copy_lane(wave, inst, lane & last, wave.undefined.scalar(inst.src[1]) & last || beyond ? ~0u : 0);
  if (beyond) wave.undefined.set_origin(inst.dst.reg, stray_origin(inst, true));
}

void write_lane(Wave& wave, const Inst& inst) {
  const u32 last = wave.width - 1;
  if (wave.undefined.scalar(inst.src[1]) & last) undefined_decision(wave, inst.src[1].reg, "a lane number");
  const int lane = wave.scalar(inst.src[1]) & last;
  lanes_of(wave.v(inst.dst.reg))[lane] = wave.scalar(inst.src[0]);
  const u32 undefined = wave.undefined.scalar(inst.src[0]);
  if (!undefined) return wave.undefined.define(inst.dst.reg, u64{1} << lane);
  wave.undefined.set(inst.dst.reg, Row(undefined), u64{1} << lane);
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

// M0 holds ten bits to add to each register's number.
void swap_indexed(Wave& wave, const Inst& given) {
  require_defined(wave, {kM0, 1}, kAllLanes, "a register index");
  Inst inst = given;
  index_register(wave, inst.src[0], bits(wave.s[kM0], 0, 10), true);
  index_register(wave, inst.dst, bits(wave.s[kM0], 16, 10), true);
  swap<0, kAllLanes>(wave, inst);
}

void swap_halves(Wave& wave, const Inst& inst) {
  const Operand operands[] = {inst.dst, inst.src[0]};
  const Snapshot before[] = {{wave, inst.dst.reg}, {wave, inst.src[0].reg}};
  for (int i = 0; i < 2; ++i) {
    const Operand &to = operands[i], &from = operands[1 - i];
    const u32 down = from.part[0].shift, up = to.part[0].shift, keep = ~(0xffffu << up);
    if (nonzero(before[1 - i].undefined)) wave.pass_origin(to, from.reg);
    blend(wave.v(to.reg), before[1 - i].value >> down << up, wave.exec(), keep);
    wave.undefined.set(to.reg, before[1 - i].undefined >> down << up, wave.exec(), keep);
  }
}

// In a wave of 32 it does nothing.
void swap_wave_halves(Wave& wave, const Inst& inst) {
  if (wave.width == 32) return;
  if (wave.undefined.lanes(inst.src[0].reg)) wave.pass_origin(inst.dst, inst.src[0].reg);
  Snapshot(wave, inst.src[0].reg).deal(wave, inst.dst.reg, wave.exec(), [](int lane) { return lane ^ 32; });
}

// Each lane picks one of its own row of 16, or of the row beside it. The choices are in a vector register, or
// are four bits each of two scalars.
template <int OtherRow>
void permute_rows(Wave& wave, const Inst& inst) {
  const u64 exec = wave.exec();
  for (int i = 1; i < 3; ++i) require_defined(wave, inst.src[i], exec, "a lane number");
  const bool by_lane = inst.src[1].is_vector();
  const u64 choices = by_lane ? 0 : wave.scalar(inst.src[1]) | wave.scalar(inst.src[2]) << 32;
  i8 from[kLanes];
  u64 written = exec;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 choice = by_lane ? lanes_of(wave.v(inst.src[1].reg))[lane] : choices >> 4 * (lane & 15);
    from[lane] = ((lane & 48) ^ OtherRow) | (choice & 15);
    if (inst.dpp.reads_inactive || bit(exec, from[lane])) continue;
    from[lane] = -1;
    if (!inst.dpp.reads_zero) written &= ~(u64{1} << lane);
  }
  if (wave.undefined.lanes(inst.src[0].reg)) wave.pass_origin(inst.dst, inst.src[0].reg);
  Snapshot(wave, inst.src[0].reg).deal(wave, inst.dst.reg, written, [&](int lane) { return from[lane]; });
}

// Source 1 selects, and source 2 is the size of the groups that lanes stay within. One that would leave its
// group keeps its own value.
template <i64 (*From)(i64 place, i64 selector)>
void permute_groups(Wave& wave, const Inst& inst) {
  for (int i = 1; i < 3; ++i) require_defined(wave, inst.src[i], kAllLanes, "a lane number");
  const u32 selector = wave.scalar(inst.src[1]), size = wave.scalar(inst.src[2]);
  if (__builtin_popcount(size) != 1 || size > u32(wave.width))
    fault(*wave.launch, "unsupported-mode", {}, "groups of %u lanes", size);
  if (wave.undefined.lanes(inst.src[0].reg)) wave.pass_origin(inst.dst, inst.src[0].reg);
  Snapshot(wave, inst.src[0].reg).deal(wave, inst.dst.reg, wave.exec(), [&](int lane) -> int {
    const i64 from = From(lane % size, selector);
    return from >= 0 && from < size ? lane / size * size + from : lane;
  });
}

// The DS permutes read zero from a disabled lane, and return on the LDS counter like loads.
void pull(Wave& wave, const Inst& inst, const Operand& data, auto source) {
  const u64 exec = wave.exec();
  u64 from_inactive = 0;
  if (wave.undefined.lanes(data.reg) & exec) wave.pass_origin(inst.dst, data.reg);
  Snapshot(wave, data.reg).deal(wave, inst.dst.reg, exec, [&](int lane) {
    const int from = source(lane);
    if (exec == wave.all_lanes || from < 0 || bit(exec, from)) return from;
    from_inactive |= u64{1} << lane;
    return -1;
  });
  if (from_inactive & exec && wave.sanitize) {
    wave.undefined.set(inst.dst.reg, Row(~0u), from_inactive & exec);
    wave.undefined.set_origin(inst.dst.reg, stray_origin(inst, false));
  }
  issue(wave, inst, kLdsCounter);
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

int permute_reach(const Wave& wave) {
  return wave.launch->architecture.has(kPermutesWithinHalves) ? kHalfLanes : wave.width;
}

int addressed_lane(const Wave& wave, const Row& addresses, const Inst& inst, int lane) {
  const int reach = permute_reach(wave);
  return (lane & -reach) | ((lanes_of(addresses)[lane] + inst.imm) / 4 & (reach - 1));
}

// Gives each of `count` lanes the value of lane `from[lane]`. In a butterfly or a broadcast, each eight lanes
// take theirs from one eight, which the host does in one step.
void take_lanes(Row& __restrict to, const Row& values, const Row& from, int count,
                [[maybe_unused]] bool by_eights) {
#ifdef __AVX2__
  using Eight = Vector<i32, 8>;
  for (int first = 0; by_eights && first < count; first += 8) {
    const Eight eight = peek<Eight>(lanes_of(values) + (lanes_of(from)[first] & ~7));
    poke(lanes_of(to) + first, __builtin_ia32_permvarsi256(eight, peek<Eight>(lanes_of(from) + first)));
  }
  if (by_eights) return;
#endif
#pragma clang loop unroll_count(8) vectorize(disable)
  for (int lane = 0; lane < (count & -32); ++lane)
    lanes_of(to)[lane] = lanes_of(values)[lanes_of(from)[lane]];
}

// Mostly every lane is enabled and defined, and names one that the wave has. Returns whether that is so.
bool permute_all_lanes(Wave& wave, const Inst& inst) {
  const int address = inst.src[kAddress].reg, data = inst.src[kData].reg;
  const RegisterSet& undefined = wave.undefined.registers();
  if (wave.exec() != wave.all_lanes || undefined.has(address) || undefined.has(data)) return false;
  const u32 reach = permute_reach(wave);
  using Eight = Vector<u32, 8>;
  Row from, values;
  Eight astray = 0, upper = 0;
  for (int first = 0; first < wave.width; first += 8) {
    const u32* const addresses = lanes_of(wave.v(address)) + first;
    const Eight named = (peek<Eight>(addresses) + u32(inst.imm)) / 4;
    upper |= Eight(named / kHalfLanes == 1);
    astray |= named ^ (*addresses + inst.imm) / 4;
    poke(lanes_of(from) + first, (first & -reach) | (named & (reach - 1)));
    poke(lanes_of(values) + first, peek<Eight>(lanes_of(wave.v(data)) + first));
  }
  if (wave.width == kHalfLanes && __builtin_reduce_or(upper)) return false;
  take_lanes(wave.v(inst.dst.reg), values, from, wave.width, !__builtin_reduce_or(astray / 8));
  wave.undefined.define(inst.dst.reg, kAllLanes);
  return true;
}

void backward_permute(Wave& wave, const Inst& inst) {
  if (permute_all_lanes(wave, inst)) return issue(wave, inst, kLdsCounter);
  const Snapshot addresses(wave, inst.src[kAddress].reg);
  pull(wave, inst, inst.src[kData],
       [&](int lane) { return addressed_lane(wave, addresses.value, inst, lane); });
  const u64 upper = lanes_where((addresses.value + u32(inst.imm)) / 4 / 32 == 1) & wave.exec();
  if (upper && is_beyond(wave, 32)) {
    wave.undefined.set(inst.dst.reg, Row(~0u), upper);
    wave.undefined.set_origin(inst.dst.reg, stray_origin(inst, true));
  }
  if (const u64 lost = nonzero(addresses.undefined & u32(4 * wave.width - 1)) & wave.exec()) {
    wave.pass_origin(inst.dst, inst.src[kAddress].reg);
    wave.undefined.set(inst.dst.reg, Row(~0u), lost);
  }
}

void forward_permute(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[kAddress], wave.exec(), "a lane number");
  i8 senders[kLanes];
  memset(senders, -1, sizeof senders);
  for (int lane : Each{wave.exec()})
    senders[addressed_lane(wave, wave.v(inst.src[kAddress].reg), inst, lane)] = lane;
  pull(wave, inst, inst.src[kData], [&](int lane) { return senders[lane]; });
}

}  // namespace

void add_cross_lane(Meanings& table) {
  using enum Type;
  table.add("v_readfirstlane_b32", {read_first_lane, I32, {I32}}, kScalarResult | kOneForm);
  table.add("v_swap_b32", {swap<0, kAllLanes>, I32, {I32}}, kOneForm);
  table.add("v_swaprel_b32", {swap_indexed, I32, {I32}}, kOneForm);
  table.add("v_swap_b16", {swap_halves, I16, {I16}}, kOneForm);
  table.add("v_permlane64_b32", {swap_wave_halves, I32, {I32}}, kOneForm);
  table.add("v_permlane16_b32", {permute_rows<0>, I32, {I32, I32, I32}}, kLaneChoices);
  table.add("v_permlanex16_b32", {permute_rows<16>, I32, {I32, I32, I32}}, kLaneChoices);
  table.add("v_permlane16_var_b32", {permute_rows<0>, I32, {I32, I32}}, kLaneChoices);
  table.add("v_permlanex16_var_b32", {permute_rows<16>, I32, {I32, I32}}, kLaneChoices);
  const auto in_groups = [&](const char* name, Handler run) {
    table.add(Name("v_permlane_%s_b32", name), {run, I32, {I32, I32, I32}}, kLaneChoices);
  };
  in_groups("bcast", permute_groups<+[](i64, i64 selector) { return selector; }>);
  in_groups("up", permute_groups<+[](i64 place, i64 selector) { return place - selector; }>);
  in_groups("down", permute_groups<+[](i64 place, i64 selector) { return place + selector; }>);
  in_groups("xor", permute_groups<+[](i64 place, i64 selector) { return place ^ selector; }>);
  table.add("v_permlane16_swap_b32", {swap<16, 0x0000ffff0000ffff>, I32, {I32}});
  table.add("v_permlane32_swap_b32", {swap<32, 0x00000000ffffffff>, I32, {I32}});
  table.add("v_readlane_b32", {read_lane, I32, {I32, I32}}, kScalarResult);
  table.add("v_writelane_b32", {write_lane, I32, {I32, I32}});
  table.add("ds_swizzle_b32", {.run = swizzle, .bytes = 4}, kLoad);
  table.add("ds_permute_b32", {.run = forward_permute, .bytes = 4}, kLoad | kStore);
  table.add("ds_bpermute_b32", {.run = backward_permute, .bytes = 4}, kLoad | kStore);
}
