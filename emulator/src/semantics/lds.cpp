// DS: reads, writes and atomics in the local data share.
#include "machine/transfer.h"
#include "machine/undefined_uses.h"
#include "semantics/atomics.h"
#include "semantics/meanings.h"
#include "semantics/memory.h"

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

// A barrier in LDS counts down to below zero. Then its phase, in the bits above the count, changes with that,
// and the count starts again from what the upper word holds.
u64 arrive(u64 old, u64 count, u64) {
  constexpr int kCountBits = 29;
  u32 low = old - count;
  if (bit(low, kCountBits - 1)) low = (low & ~ones(kCountBits)) | bits(old, 32, 16);
  return (old & ~ones(32)) | low;
}

// It arrives once the wave's earlier asynchronous loads have.
void arrive_later(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[kAddress], wave.exec(), "an address");
  arrive_at(wave, inst, wave.v(inst.src[kAddress].reg), inst.imm, wave.exec());
  issue(wave, inst, kAsync, false);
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

void arrive_at(Wave& wave, const Inst& inst, const Row& addresses, u32 added, u64 lanes) {
  Meaning meaning = *inst.meaning;
  meaning.atomic = arrive;
  Inst update = inst;
  update.meaning = &meaning;
  Transfer transfer(wave, update);
  transfer.bytes = 8;
  transfer.data = kSpare;
  for (int row = 0; row < 2; ++row) {
    wave.v(kSpare + row) = 1 - row;
    wave.undefined.define(kSpare + row, kAllLanes);
  }
  transfer.lds(addresses, added, lanes);
}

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
  table.add("ds_atomic_barrier_arrive_rtn_b64", {.run = run_lds, .bytes = 8, .atomic = arrive},
            kStore | kLoad);
  table.add("ds_atomic_async_barrier_arrive_b64", {.run = arrive_later, .bytes = 8, .counter = kAsync},
            kDirect);
}
