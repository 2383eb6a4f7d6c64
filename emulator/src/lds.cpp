// DS: reads, writes and atomics in the local data share.
#include "memory.h"

namespace {

void access(const Transfer& transfer, const Row& addresses, u32 offset) {
  u64 offsets[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = u32(lanes_of(addresses)[lane] + offset);
  transfer.lds(offsets, transfer.wave.exec());
}

void run_lds(Wave& wave, const Inst& inst) {
  if (wave.sanitize) require_defined(wave, inst.src[kAddress], wave.exec(), "an address");
  const Row addresses = wave.v(inst.src[kAddress].reg);
  Transfer transfer(wave, inst);
  if (inst.has(kPair)) {
    const u32 step = transfer.bytes * (inst.has(kStride64) ? 64 : 1);
    access(transfer, addresses, bits(inst.imm, 0, 8) * step);
    if (transfer.result) transfer.result += transfer.bytes / 4;
    transfer.data = inst.src[kData2].reg;
    access(transfer, addresses, bits(inst.imm, 8, 8) * step);
  } else {
    access(transfer, addresses, inst.imm);
  }
  issue(wave, inst, kLdsCounter, inst.dst);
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

template <int Width>
void read_transposed(Wave& wave, const Inst& inst) {
  if (wave.exec() != kAllLanes)
    fault(*wave.machine, "unsupported-mode", {}, "a transposing read needs every lane enabled");
  run_lds(wave, inst);
  const int reg = inst.dst.reg;
  transpose<Width>(&wave.v(reg));
  if (!(wave.shadow(reg).lanes | wave.shadow(reg + 1).lanes)) return;
  Row undefined[2];
  for (int row = 0; row < 2; ++row) wave.undefined(reg + row, undefined[row]);
  transpose<Width>(undefined);
  for (int row = 0; row < 2; ++row) wave.set_undefined(reg + row, undefined[row], kAllLanes);
}

// 64-bit opcodes are 64 above the 32-bit ones, and those that return the old value 32 above the rest.
template <class T, class Real>
void add_atomics(Table& t) {
  constexpr bool wide = sizeof(T) == 8;
  const auto add = [&](int code, const char* stem, char type, AtomicKernel kernel, u64 flags = 0) {
    const Op op{.run = run_lds, .flags = flags | kStore, .bytes = sizeof(T), .atomic = kernel};
    if (strcmp(stem, "wrxchg")) t.add(DS, code + 64 * wide, Name("ds_%s_%c%d", stem, type, 32 << wide), op);
    t.add(DS, code + 64 * wide + 32, Name("ds_%s_rtn_%c%d", stem, type, 32 << wide), op, kLoad);
  };
  add(0, "add", 'u', integer_update(kAdd, wide));
  add(1, "sub", 'u', integer_update(kSub, wide));
  add(2, "rsub", 'u', [](u64 old, u64 data, u64) { return data - old; });
  add(3, "inc", 'u', integer_update(kInc, wide));
  add(4, "dec", 'u', integer_update(kDec, wide));
  add(5, "min", 'i', integer_update(kSmin, wide));
  add(6, "max", 'i', integer_update(kSmax, wide));
  add(7, "min", 'u', integer_update(kUmin, wide));
  add(8, "max", 'u', integer_update(kUmax, wide));
  add(9, "and", 'b', integer_update(kAnd, wide));
  add(10, "or", 'b', integer_update(kOr, wide));
  add(11, "xor", 'b', integer_update(kXor, wide));
  add(12, "mskor", 'b', [](u64 old, u64 mask, u64 data) { return (old & ~mask) | data; }, kTwoData);
  add(13, "wrxchg", 'b', integer_update(kSwap, wide));
  add(
      16, "cmpst", 'b', [](u64 old, u64 expected, u64 data) { return old == expected ? data : old; },
      kTwoData);
  add(
      17, "cmpst", 'f',
      [](u64 old, u64 expected, u64 data) {
        return from_bits<Real>(old) == from_bits<Real>(expected) ? data : old;
      },
      kTwoData);
  add(18, "min", 'f', extreme_update(false, wide));
  add(19, "max", 'f', extreme_update(true, wide));
  add(wide ? 28 : 21, "add", 'f', wide ? add_f64_update : add_f32_update);
}

}  // namespace

void add_lds(Table& t) {
  constexpr struct {
    u8 code, bytes;
    const char* name;
    u64 flags;
  } moves[] = {
      {13, 4, "ds_write_b32", kStore},
      {14, 4, "ds_write2_b32", kStore | kPair},
      {15, 4, "ds_write2st64_b32", kStore | kPair | kStride64},
      {30, 1, "ds_write_b8", kStore},
      {31, 2, "ds_write_b16", kStore},
      {54, 4, "ds_read_b32", kLoad},
      {55, 4, "ds_read2_b32", kLoad | kPair},
      {56, 4, "ds_read2st64_b32", kLoad | kPair | kStride64},
      {57, 1, "ds_read_i8", kLoad | kSigned},
      {58, 1, "ds_read_u8", kLoad},
      {59, 2, "ds_read_i16", kLoad | kSigned},
      {60, 2, "ds_read_u16", kLoad},
      {77, 8, "ds_write_b64", kStore},
      {78, 8, "ds_write2_b64", kStore | kPair},
      {79, 8, "ds_write2st64_b64", kStore | kPair | kStride64},
      {84, 1, "ds_write_b8_d16_hi", kStore | kHigh},
      {85, 2, "ds_write_b16_d16_hi", kStore | kHigh},
      {86, 1, "ds_read_u8_d16", kLoad | kD16},
      {87, 1, "ds_read_u8_d16_hi", kLoad | kD16 | kHigh},
      {88, 1, "ds_read_i8_d16", kLoad | kD16 | kSigned},
      {89, 1, "ds_read_i8_d16_hi", kLoad | kD16 | kSigned | kHigh},
      {90, 2, "ds_read_u16_d16", kLoad | kD16},
      {91, 2, "ds_read_u16_d16_hi", kLoad | kD16 | kHigh},
      {118, 8, "ds_read_b64", kLoad},
      {119, 8, "ds_read2_b64", kLoad | kPair},
      {120, 8, "ds_read2st64_b64", kLoad | kPair | kStride64},
      {222, 12, "ds_write_b96", kStore},
      {223, 16, "ds_write_b128", kStore},
      {254, 12, "ds_read_b96", kLoad},
      {255, 16, "ds_read_b128", kLoad},
  };
  for (const auto& [code, bytes, name, flags] : moves)
    t.add(DS, code, name, {.run = run_lds, .bytes = bytes}, flags);
  add_atomics<u32, f32>(t);
  add_atomics<u64, f64>(t);
  const Op halves{.run = run_lds, .bytes = 4, .atomic = add_f16x2_update};
  const Op brains{.run = run_lds, .bytes = 4, .atomic = add_bf16x2_update};
  t.add(DS, 23, "ds_pk_add_f16", halves, kStore, kGfx94x);
  t.add(DS, 24, "ds_pk_add_bf16", brains, kStore, kGfx94x);
  t.add(DS, 183, "ds_pk_add_rtn_f16", halves, kStore | kLoad, kGfx94x);
  t.add(DS, 184, "ds_pk_add_rtn_bf16", brains, kStore | kLoad, kGfx94x);
  t.add(DS, 224, "ds_read_b64_tr_b4", {.run = read_transposed<4>, .bytes = 8}, kLoad, kGfx950);
  t.add(DS, 226, "ds_read_b64_tr_b8", {.run = read_transposed<8>, .bytes = 8}, kLoad, kGfx950);
  t.add(DS, 227, "ds_read_b64_tr_b16", {.run = read_transposed<16>, .bytes = 8}, kLoad, kGfx950);
}
