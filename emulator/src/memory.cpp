#include "memory.h"

#include "formats.h"

namespace {

// Reads each lane's value into consecutive rows, extending values of less than a dword.
template <class T, int Dwords>
void read_rows(Row* rows, const u8* from, const u64* offsets, u64 lanes) {
  const auto read = [&](int lane) {
    for (int row = 0; row < Dwords; ++row)
      lanes_of(rows[row])[lane] = peek<T>(from + offsets[lane] + 4 * row);
  };
  if (lanes == kAllLanes)
    for (int lane = 0; lane < kLanes; ++lane) read(lane);
  else
    for (int lane : Each{lanes}) read(lane);
}

void read_rows(const Transfer& transfer, Row* rows, const u8* from, const u64* offsets, u64 lanes) {
  const bool sign = transfer.inst.has(kSigned);
  switch (transfer.bytes) {
    case 1:
      return (sign ? read_rows<i8, 1> : read_rows<u8, 1>)(rows, from, offsets, lanes);
    case 2:
      return (sign ? read_rows<i16, 1> : read_rows<u16, 1>)(rows, from, offsets, lanes);
    case 4:
      return read_rows<u32, 1>(rows, from, offsets, lanes);
    case 8:
      return read_rows<u32, 2>(rows, from, offsets, lanes);
    case 12:
      return read_rows<u32, 3>(rows, from, offsets, lanes);
    default:
      return read_rows<u32, 4>(rows, from, offsets, lanes);
  }
}

template <class T, int Dwords>
void write_rows(const Row* rows, int shift, u8* to, const u64* offsets, u64 lanes) {
  for (int lane : Each{lanes})
    for (int row = 0; row < Dwords; ++row)
      poke<T>(to + offsets[lane] + 4 * row, lanes_of(rows[row])[lane] >> shift);
}

int data_shift(const Inst& inst) { return inst.has(kHigh) ? 16 : 0; }

void write_rows(const Transfer& transfer, const Row* rows, u8* to, const u64* offsets, u64 lanes) {
  switch (transfer.bytes) {
    case 1:
      return write_rows<u8, 1>(rows, data_shift(transfer.inst), to, offsets, lanes);
    case 2:
      return write_rows<u16, 1>(rows, data_shift(transfer.inst), to, offsets, lanes);
    case 4:
      return write_rows<u32, 1>(rows, 0, to, offsets, lanes);
    case 8:
      return write_rows<u32, 2>(rows, 0, to, offsets, lanes);
    case 12:
      return write_rows<u32, 3>(rows, 0, to, offsets, lanes);
    default:
      return write_rows<u32, 4>(rows, 0, to, offsets, lanes);
  }
}

int rows_of(const Transfer& transfer) { return (transfer.bytes + 3) / 4; }

bool is_shared(const Wave& wave, const Buffer& buffer) { return &buffer == &wave.machine->lds; }

// Fills `rows` with the undefined bits of what a load reads. Returns whether there are any.
bool read_undefined(const Transfer& transfer, const Buffer& buffer, const u64* offsets, u64 lanes,
                    Row* rows) {
  if (!buffer.shadow && !buffer.lines) return false;
  if (buffer.shadow) {
    read_rows(transfer, rows, buffer.shadow, offsets, lanes);
  } else {
    u8 unwritten[kLanes][16];
    u64 places[kLanes];
    for (int lane : Each{lanes}) {
      places[lane] = lane * sizeof *unwritten;
      for (int i = 0; i < transfer.bytes; ++i)
        unwritten[lane][i] = is_written(buffer, offsets[lane] + i) ? 0 : 255;
    }
    read_rows(transfer, rows, *unwritten, places, lanes);
  }
  u64 any = 0;
  for (int row = 0; row < rows_of(transfer); ++row) any |= nonzero(rows[row]);
  return any & lanes;
}

void load(const Transfer& transfer, Buffer& buffer, const u64* offsets, u64 lanes) {
  Wave& wave = transfer.wave;
  const Inst& inst = transfer.inst;
  Row spare[4];
  // A D16 load fills one half. With SRAM ECC it zeroes the other, and without it leaves that alone.
  const u32 shift = data_shift(inst), other_half = inst.has(kD16) ? 0xffff0000 >> shift : 0;
  const u32 keep = wave.machine->code->sram_ecc ? 0 : other_half;
  read_rows(transfer, other_half ? spare : &wave.v(transfer.result), buffer.data, offsets, lanes);
  if (other_half) blend(wave.v(transfer.result), spare[0] << shift & ~other_half, lanes, keep);
  if (!wave.sanitize) return;
  if (is_shared(wave, buffer)) check_lds_races(wave, Touch::Read, offsets, lanes, transfer.bytes);
  const bool tainted = read_undefined(transfer, buffer, offsets, lanes, spare);
  if (tainted) wave.pass_origin(inst.dst);
  for (int row = 0; row < rows_of(transfer); ++row) {
    if (tainted || keep)
      wave.set_undefined(transfer.result + row, tainted ? spare[row] << shift & ~other_half : 0, lanes, keep);
    else
      wave.define(transfer.result + row, lanes);
  }
}

void require_writable(Wave& wave, const Buffer& buffer, const u64* offsets, u64 lanes) {
  if (buffer.access != kRead) return;
  const int lane = lowest(lanes);
  fault(*wave.machine, "input-written", {lane, buffer.address + offsets[lane]},
        "a store to memory that is only to be read");
}

void sanitize_store(const Transfer& transfer, Buffer& buffer, const u64* offsets, u64 lanes) {
  Wave& wave = transfer.wave;
  Row undefined[4];
  if (is_shared(wave, buffer)) {
    u8 stored[kLanes][16];
    u64 places[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) places[lane] = lane * sizeof *stored;
    write_rows(transfer, &wave.v(transfer.data), *stored, places, lanes);
    check_lds_races(wave, Touch::Write, offsets, lanes, transfer.bytes, stored);
  }
  if (buffer.shadow) {
    for (int row = 0; row < rows_of(transfer); ++row) wave.undefined(transfer.data + row, undefined[row]);
    return write_rows(transfer, undefined, buffer.shadow, offsets, lanes);
  }
  const u32 used = ones(8 * min(transfer.bytes, 4)) << data_shift(transfer.inst);
  for (int reg = transfer.data; reg < transfer.data + rows_of(transfer); ++reg) {
    if (!(wave.shadow(reg).lanes & lanes)) continue;
    wave.undefined(reg, *undefined);
    if (const u64 bad = nonzero(*undefined & used) & lanes)
      undefined_use(wave, reg, "the stored value", {lowest(bad), buffer.address + offsets[lowest(bad)]});
  }
  if (buffer.lines) claim_output(wave, buffer, offsets, lanes, transfer.bytes);
}

void update(const Transfer& transfer, Buffer& buffer, const u64* offsets, u64 lanes) {
  Wave& wave = transfer.wave;
  const int bytes = transfer.bytes, rows = rows_of(transfer);
  const AtomicKernel kernel = transfer.inst.op->atomic;
  // The manuals say that every target's memory flushes, but LLVM counts on denormals from gfx942 on.
  const bool flushes = kernel == add_f32_update &&
                       (is_shared(wave, buffer) ? !bit(wave.mode, 4) : wave.machine->code->target == kGfx90a);
  if (wave.sanitize && is_shared(wave, buffer)) check_lds_races(wave, Touch::Update, offsets, lanes, bytes);
  for (int lane : Each{lanes}) {
    const u64 offset = offsets[lane];
    u32 old[2] = {}, data[2] = {}, second[2] = {};
    u64 old_undefined = 0, sent_undefined = 0;
    memcpy(old, buffer.data + offset, bytes);
    for (int row = 0; row < rows; ++row) {
      data[row] = lanes_of(wave.v(transfer.data + row))[lane];
      sent_undefined |= wave.undefined(transfer.data + row, lane);
      if (!transfer.data2) continue;
      second[row] = lanes_of(wave.v(transfer.data2 + row))[lane];
      sent_undefined |= wave.undefined(transfer.data2 + row, lane);
    }
    const u64 value = flushes ? bits_of(flush(peek<f32>(old)) + flush(peek<f32>(data)))
                              : kernel(peek<u64>(old), peek<u64>(data), peek<u64>(second));
    memcpy(buffer.data + offset, &value, bytes);
    if (buffer.shadow) memcpy(&old_undefined, buffer.shadow + offset, bytes);
    if (buffer.lines && !is_written(buffer, offset)) old_undefined = ~u64{0};
    const bool tainted = sent_undefined || (old_undefined && kernel != integer_update(kSwap, bytes == 8));
    if (buffer.shadow)
      memset(buffer.shadow + offset, tainted ? 255 : 0, bytes);
    else if (tainted && wave.sanitize)
      undefined_use(wave, sent_undefined ? transfer.data : kFirstConstant, "the atomic's result",
                    {lane, buffer.address + offset});
    if (buffer.lines) claim_output(wave, buffer, offsets, u64{1} << lane, bytes);
    for (int row = 0; transfer.result && row < rows; ++row) {
      lanes_of(wave.v(transfer.result + row))[lane] = old[row];
      if (old_undefined)
        wave.set_undefined(transfer.result + row, Row(~0u), u64{1} << lane);
      else
        wave.define(transfer.result + row, u64{1} << lane);
    }
  }
}

// A load that bypasses the registers: lane i fills slot i of LDS, counted from M0 plus the offset.
void load_to_lds(const Transfer& transfer, Buffer& buffer, const u64* offsets, u64 lanes) {
  Wave& wave = transfer.wave;
  Buffer& lds = wave.machine->lds;
  require_defined(wave, {kM0, 1}, lanes, "an address");
  Row rows[4];
  read_rows(transfer, rows, buffer.data, offsets, lanes);
  Transfer slot = transfer;
  slot.bytes = 4 * rows_of(transfer);
  u64 places[kLanes];
  for (int lane : Each{lanes}) {
    places[lane] = bits(wave.s[kM0], 0, 18) + transfer.inst.imm + 4 * transfer.lds_dword +
                   lane * (transfer.inst.op->bytes > 4 ? 16 : 4);
    if (places[lane] >= lds.size || places[lane] + slot.bytes > lds.size)
      out_of_bounds(wave, kLdsAperture + places[lane], slot.bytes, lane);
    if (lds.shadow) memset(lds.shadow + places[lane], 0, slot.bytes);
  }
  if (wave.sanitize) {
    check_lds_races(wave, Touch::Write, places, lanes, slot.bytes);
    expect_in_lds(wave, places, lanes, slot.bytes);
  }
  write_rows(slot, rows, lds.data, places, lanes);
}

// The lanes whose `bytes` lie within `size`.
u64 inside(const u64* offsets, int bytes, u64 size) {
  if (size < u64(bytes)) return 0;
  Row fits;
  for (int lane = 0; lane < kLanes; ++lane) lanes_of(fits)[lane] = offsets[lane] <= size - bytes;
  return nonzero(fits);
}

// How many 64-byte lines a wave's access touches.
u64 count_lines(u64 base, const u64* offsets, u64 lanes, int bytes) {
  // Most lanes touch just what the lane before them does.
  Row differs = 0;
  for (int lane = 1; lane < kLanes; ++lane) {
    const u64 start = base + offsets[lane], before = base + offsets[lane - 1];
    lanes_of(differs)[lane] = ((start ^ before) | ((start + bytes - 1) ^ before)) >= 64;
  }
  u64 lines[2 * kLanes], highest = 0;
  int count = 0;
  for (int lane : Each{lanes & (nonzero(differs) | ~(lanes << 1))}) {
    const u64 address = base + offsets[lane];
    for (u64 line = address / 64; line <= (address + bytes - 1) / 64; ++line) {
      int seen = line > highest ? -1 : count - 1;
      while (seen >= 0 && lines[seen] != line) --seen;
      if (seen < 0) lines[count++] = line;
      highest = max(highest, line);
    }
  }
  return count;
}

}  // namespace

Transfer::Transfer(Wave& wave, const Inst& inst)
    : wave(wave), inst(inst), bytes(inst.op->bytes), result(inst.dst.reg), data(inst.src[kData].reg) {
  if (inst.has(kTwoData)) data2 = inst.op->encoding == DS ? inst.src[kData2].reg : data + bytes / 4;
}

void Transfer::run(Buffer& buffer, const u64* offsets, u64 lanes) const {
  if (!lanes) return;
  if (!data) return (result ? load : load_to_lds)(*this, buffer, offsets, lanes);
  require_writable(wave, buffer, offsets, lanes);
  if (inst.op->atomic) return update(*this, buffer, offsets, lanes);
  if (wave.sanitize) sanitize_store(*this, buffer, offsets, lanes);
  write_rows(*this, &wave.v(data), buffer.data, offsets, lanes);
}

void out_of_bounds(Wave& wave, u64 address, int bytes, int lane) {
  const Inst& inst = *wave.current;
  fault(*wave.machine, "out-of-bounds", {lane, address}, "a %d-byte %s does not lie within a buffer", bytes,
        inst.has(kStore) ? "store" : "load");
}

Buffer& find_buffer(Wave& wave, u64 address, int bytes, int lane) {
  Machine& machine = *wave.machine;
  for (Buffer* buffer = machine.buffers; buffer != machine.buffers + machine.launch->region_count; ++buffer)
    if (address - buffer->address < buffer->size) return *buffer;
  out_of_bounds(wave, address, bytes, lane);
}

void Transfer::global(const u64* addresses, u64 lanes) const {
  u64 offsets[kLanes];
  while (lanes) {
    const int first = lowest(lanes);
    Buffer& buffer = find_buffer(wave, addresses[first], bytes, first);
    for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = addresses[lane] - buffer.address;
    const u64 here = lanes & inside(offsets, bytes, buffer.size);
    if (!bit(here, first)) out_of_bounds(wave, addresses[first], bytes, first);
    Counts& counts = wave.machine->counts;
    ++(data ? counts.stores : counts.loads);
    (data ? counts.store_transactions : counts.load_transactions) +=
        count_lines(buffer.address, offsets, here, bytes);
    run(buffer, offsets, here);
    lanes &= ~here;
  }
}

static void require_inside(const Transfer& transfer, const Buffer& buffer, const u64* offsets, u64 lanes) {
  if (const u64 outside = lanes & ~inside(offsets, transfer.bytes, buffer.size))
    out_of_bounds(transfer.wave, buffer.address + u32(offsets[lowest(outside)]), transfer.bytes,
                  lowest(outside));
}

void Transfer::lds(const u64* offsets, u64 lanes) const {
  require_inside(*this, wave.machine->lds, offsets, lanes);
  ++wave.machine->counts.lds_accesses;
  run(wave.machine->lds, offsets, lanes);
}

void Transfer::scratch(const u64* offsets, u64 lanes) const {
  require_inside(*this, wave.scratch, offsets, lanes);
  u64 places[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) places[lane] = lane * wave.scratch.size + offsets[lane];
  run(wave.scratch, places, lanes);
}
