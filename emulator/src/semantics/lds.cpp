// DS: reads, writes and atomics in the local data share.
#include "isa/hazards.h"
#include "machine/progress.h"
#include "machine/transfer.h"
#include "machine/undefined_uses.h"
#include "semantics/atomics.h"
#include "semantics/meanings.h"

namespace {

void run_lds(Wave& wave, const Inst& inst) {
  if (wave.tail_may_be_undefined) require_defined(wave, inst.src[kAddress], wave.exec(), "an address");
  Transfer(wave, inst).lds(wave.v(inst.src[kAddress].reg), inst.imm, wave.exec());
  issue(wave, inst, kLdsCounter);
}

// Lane i takes dword i, counted from M0 plus the offset.
void run_lds_by_lane(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, wave.exec(), "an address");
  Transfer(wave, inst).lds(kLaneNumbers * 4, bits(wave.s[kM0], 0, 16) + inst.imm, wave.exec());
  issue(wave, inst, kLdsCounter);
}

void run_lds_pair(Wave& wave, const Inst& inst) {
  if (wave.tail_may_be_undefined) require_defined(wave, inst.src[kAddress], wave.exec(), "an address");
  int address = inst.src[kAddress].reg;
  if (overlap(inst.dst, inst.src[kAddress])) {  // the first load may overwrite it
    wave.v(kFirstTemporary) = wave.v(address);
    address = kFirstTemporary;
  }
  Transfer first(wave, inst), second(wave, inst);
  if (second.result) second.result += second.rows();
  if (second.data) second.data = inst.src[kData2].reg;
  if (second.data && second.result) {  // the first exchange may overwrite what the second sends
    for (int row = 0; row < second.rows(); ++row) wave.copy_row(kSpare + row, second.data + row);
    second.data = kSpare;
  }
  const u32 step = first.bytes * (inst.has(kStride64) ? 64 : 1);
  first.lds(wave.v(address), inst.memory.first * step, wave.exec());
  second.lds(wave.v(address), inst.memory.second * step, wave.exec());
  issue(wave, inst, kLdsCounter);
}

// The wave arrives once, and then comes back to this instruction until the barrier has been passed. The
// operand is one less than the number of waves that meet.
void grid_barrier(Wave& wave, const Inst& inst) {
  Launch& launch = *wave.launch;
  if (!wave.exec()) return;
  if (!wave.grid_barrier) {
    require_defined(wave, inst.src[kAddress], wave.exec() & -wave.exec(), "a barrier's count");
    wave.grid_barrier = launch.grid_barriers_passed + 1;
    notify(launch.listeners(kOrderEvents), &Observer::reach_grid_barrier, wave);
    if (launch.at_grid_barrier++ >= lanes_of(wave.v(inst.src[kAddress].reg))[lowest(wave.exec())]) {
      launch.at_grid_barrier = 0;
      ++launch.grid_barriers_passed;
    }
    launch.note_change();
  }
  wave.workgroup->progress.loop.reads_others = true;
  if (wave.grid_barrier <= launch.grid_barriers_passed) {
    notify(launch.listeners(kOrderEvents), &Observer::pass_grid_barrier, wave);
    wave.grid_barrier = 0;
    return issue(wave, inst, kLdsCounter, false);
  }
  note_waiting(wave);
  wave.go(Flow::PauseAtTarget, inst.offset);
}

// Each group of 16 lanes reads a matrix of 16 columns, row by row, and lane i receives column i.
template <int Width>
void transpose(Row* rows) {
  constexpr int count = 64 / Width, lanes_per_row = 16 / count;
  u64 read[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    read[lane] = lanes_of(rows[0])[lane] | u64{lanes_of(rows[1])[lane]} << 32;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int column = lane & 15;
    u64 value = 0;
    for (int row = 0; row < count; ++row)
      value |=
          u64{bits(read[(lane & 48) + row * lanes_per_row + column / count], column % count * Width, Width)}
          << row * Width;
    lanes_of(rows[0])[lane] = value;
    lanes_of(rows[1])[lane] = value >> 32;
  }
}

// The usual width, as two shuffles for each group. A row of the matrix is the two dwords of four lanes.
template <>
void transpose<16>(Row* rows) {
  using Group = Vector<u16, 32>;
  for (int first = 0; first < kLanes; first += 16) {
    u32 *const low = lanes_of(rows[0]) + first, *const high = lanes_of(rows[1]) + first;
    const Group a = peek<Group>(low), b = peek<Group>(high);
    poke(low, __builtin_shufflevector(a, b, 0, 8, 1, 9, 32, 40, 33, 41, 2, 10, 3, 11, 34, 42, 35, 43, 4, 12,
                                      5, 13, 36, 44, 37, 45, 6, 14, 7, 15, 38, 46, 39, 47));
    poke(high, __builtin_shufflevector(a, b, 16, 24, 17, 25, 48, 56, 49, 57, 18, 26, 19, 27, 50, 58, 51, 59,
                                       20, 28, 21, 29, 52, 60, 53, 61, 22, 30, 23, 31, 54, 62, 55, 63));
  }
}

template <int Width>
void read_transposed(Wave& wave, const Inst& inst) {
  if (wave.exec() != kAllLanes)
    fault(*wave.launch, "unsupported-mode", {}, "a transposing read needs every lane enabled");
  run_lds(wave, inst);
  const int reg = inst.dst.reg;
  transpose<Width>(&wave.v(reg));
  if (!(wave.undefined.lanes(reg) | wave.undefined.lanes(reg + 1))) return;
  Row undefined[2];
  for (int row = 0; row < 2; ++row) wave.undefined.read(reg + row, undefined[row]);
  transpose<Width>(undefined);
  for (int row = 0; row < 2; ++row) wave.undefined.set(reg + row, undefined[row], kAllLanes);
}

template <class T, class Real>
void add_lds_atomics(Meanings& table) {
  constexpr bool wide = sizeof(T) == 8;
  const auto add = [&](const char* stem, char type, AtomicKernel kernel, u64 flags = 0) {
    const Meaning meaning{.run = flags & kPair ? run_lds_pair : run_lds,
                          .flags = flags | kStore,
                          .bytes = sizeof(T),
                          .atomic = kernel};
    table.add(Name("ds_%s_%c%d", stem, type, 32 << wide), meaning);
    table.add(Name("ds_%s_rtn_%c%d", stem, type, 32 << wide), meaning, kLoad);
  };
  for (const Atomic& atomic : kIntegerAtomics)
    if (atomic.lds_name)
      add(atomic.lds_name, atomic.lds_type, wide ? atomic.wide : atomic.narrow, atomic.flags);
  const AtomicKernel exchange = [](u64, u64 data, u64) { return data; };
  add("wrxchg", 'b', exchange, kSwaps);
  add("wrxchg2", 'b', exchange, kSwaps | kPair);
  add("wrxchg2st64", 'b', exchange, kSwaps | kPair | kStride64);
  add("rsub", 'u', [](u64 old, u64 data, u64) { return data - old; });
  add("mskor", 'b', [](u64 old, u64 mask, u64 data) { return (old & ~mask) | data; }, kTwoData);
  add("cmpst", 'b', store_if_equal<T>, kTwoData | kCompares);
  add("cmpst", 'f', store_if_equal<Real>, kTwoData | kCompares);
  add("min", 'f', extreme_update(false, wide), kFloatAtomic);
  add("max", 'f', extreme_update(true, wide), kFloatAtomic);
  add("min_num", 'f', extreme_update(false, wide, true), kFloatAtomic);
  add("max_num", 'f', extreme_update(true, wide, true), kFloatAtomic);
  add("sub_clamp", 'u', subtract_clamped_update);
  add("cond_sub", 'u', subtract_if_enough_update);
  add(
      "wrap", 'b', [](u64 old, u64 step, u64 size) { return old >= step ? old - step : old + size; },
      kTwoData);
  add("add", 'f', wide ? add_f64_update : add_f32_update, kFloatAtomic | (wide ? 0 : u64{kAddsFloats}));
}

}  // namespace

void add_lds(Meanings& table) {
  constexpr struct {
    u8 bytes;
    const char* name;
    u64 flags;
  } moves[] = {
      {4, "ds_write_b32", kStore},
      {4, "ds_write2_b32", kStore | kPair},
      {4, "ds_write2st64_b32", kStore | kPair | kStride64},
      {1, "ds_write_b8", kStore},
      {2, "ds_write_b16", kStore},
      {4, "ds_read_b32", kLoad},
      {4, "ds_read2_b32", kLoad | kPair},
      {4, "ds_read2st64_b32", kLoad | kPair | kStride64},
      {1, "ds_read_i8", kLoad | kSigned},
      {1, "ds_read_u8", kLoad},
      {2, "ds_read_i16", kLoad | kSigned},
      {2, "ds_read_u16", kLoad},
      {8, "ds_write_b64", kStore},
      {8, "ds_write2_b64", kStore | kPair},
      {8, "ds_write2st64_b64", kStore | kPair | kStride64},
      {1, "ds_write_b8_d16_hi", kStore | kHigh},
      {2, "ds_write_b16_d16_hi", kStore | kHigh},
      {1, "ds_read_u8_d16", kLoad | kD16},
      {1, "ds_read_u8_d16_hi", kLoad | kD16 | kHigh},
      {1, "ds_read_i8_d16", kLoad | kD16 | kSigned},
      {1, "ds_read_i8_d16_hi", kLoad | kD16 | kSigned | kHigh},
      {2, "ds_read_u16_d16", kLoad | kD16},
      {2, "ds_read_u16_d16_hi", kLoad | kD16 | kHigh},
      {8, "ds_read_b64", kLoad},
      {8, "ds_read2_b64", kLoad | kPair},
      {8, "ds_read2st64_b64", kLoad | kPair | kStride64},
      {12, "ds_write_b96", kStore},
      {16, "ds_write_b128", kStore},
      {12, "ds_read_b96", kLoad},
      {16, "ds_read_b128", kLoad},
  };
  for (const auto& [bytes, name, flags] : moves)
    table.add(name, {.run = flags & kPair ? run_lds_pair : run_lds, .bytes = bytes}, flags);
  table.add("ds_load_addtid_b32", {.run = run_lds_by_lane, .bytes = 4}, kLoad | kAddsLane);
  table.add("ds_store_addtid_b32", {.run = run_lds_by_lane, .bytes = 4}, kStore | kAddsLane);
  add_lds_atomics<u32, f32>(table);
  add_lds_atomics<u64, f64>(table);
  const Meaning halves{.run = run_lds, .flags = kFloatAtomic, .bytes = 4, .atomic = add_f16x2_update};
  const Meaning brains{.run = run_lds, .flags = kFloatAtomic, .bytes = 4, .atomic = add_bf16x2_update};
  table.add("ds_pk_add_f16", halves, kStore);
  table.add("ds_pk_add_bf16", brains, kStore);
  table.add("ds_pk_add_rtn_f16", halves, kStore | kLoad);
  table.add("ds_pk_add_rtn_bf16", brains, kStore | kLoad);
  table.add("ds_gws_init", {[](Wave& wave, const Inst& inst) { issue(wave, inst, kLdsCounter, false); }},
            kGlobalSync);
  table.add("ds_gws_barrier", {grid_barrier}, kGlobalSync);
  table.add("ds_read_b64_tr_b4", {.run = read_transposed<4>, .bytes = 8}, kLoad);
  table.add("ds_read_b64_tr_b8", {.run = read_transposed<8>, .bytes = 8}, kLoad);
  table.add("ds_read_b64_tr_b16", {.run = read_transposed<16>, .bytes = 8}, kLoad);
}
