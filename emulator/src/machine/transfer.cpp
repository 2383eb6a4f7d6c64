#include "machine/transfer.h"

#include "base/formats.h"
#include "machine/progress.h"

u64 Transfer::value(int reg, int lane) const {
  if (!reg) return 0;
  const u64 high = bytes == 8 ? lanes_of(wave.v(reg + 1))[lane] : 0;
  return lanes_of(wave.v(reg))[lane] | high << 32;
}

namespace {

[[gnu::noinline]] void load_some_lanes(const Access& access, u32 keep) {
  if (access.bytes >= 4 && access.has_few_lanes()) {
    for (int lane : Each{access.lanes})
      for (int row = 0; row < access.rows(); ++row)
        lanes_of(access.wave.v(access.result + row))[lane] =
            peek<u32>(access.buffer.data + access.at(lane) + 4 * row);
    return;
  }
  Row loaded[4];
  access.read(loaded, access.buffer.data);
  for (int row = 0; row < access.rows(); ++row)
    blend(access.wave.v(access.result + row), loaded[row], access.lanes, keep);
}

[[gnu::always_inline]] inline void load(const Access& access) {
  Row* const result = &access.wave.v(access.result);
  const u32 keep = access.keep();
  // A scalar load goes by a spare register, whose other lanes hold nothing.
  if ((access.lanes == access.wave.all_lanes || access.inst.unit == Unit::ScalarMemory) && !keep)
    return access.read(result, access.buffer.data);
  load_some_lanes(access, keep);
}

template <class T>
void update_lanes(const Access& access, auto new_value) {
  Row* const results = access.result ? &access.wave.v(access.result) : nullptr;
  const auto operand = [&](int reg, int lane) {
    const u64 high = sizeof(T) == 8 ? lanes_of(access.wave.v(reg + 1))[lane] : 0;
    return lanes_of(access.wave.v(reg))[lane] | high << 32;
  };
  u8* const memory = access.buffer.data;
  const int data = access.data, data2 = access.data2 ? access.data2 : data;
  for (int lane : Each{access.lanes}) {
    u8* const place = memory + access.at(lane);
    const u64 old = peek<T>(place);
    poke<T>(place, new_value(old, operand(data, lane), operand(data2, lane)));
    for (u32 row = 0; results && row < sizeof(T) / 4; ++row) lanes_of(results[row])[lane] = old >> 32 * row;
  }
}

[[gnu::noinline]] void update(const Access& access) {
  const Wave& wave = access.wave;
  const AtomicKernel kernel = access.inst.meaning->atomic;
  // The manuals say that every target's memory flushes, but LLVM counts on denormals from gfx942 on.
  const bool flushes = access.inst.has(kAddsFloats) &&
                       (access.space == kLdsSpace ? !bit(wave.mode.single_denormals, 0)
                                                  : wave.launch->architecture.has(kFlushedFloatAtomics));
  if (flushes)
    update_lanes<u32>(access, [](u64 old, u64 data, u64) {
      return bits_of(flush(from_bits<f32>(old)) + flush(from_bits<f32>(data)));
    });
  else if (access.bytes == 8)
    update_lanes<u64>(access, kernel);
  else if (access.inst.has(
               kAddsIntegers))  // most are, and a call for each lane would take longer than the sum
    update_lanes<u32>(access, [](u64 old, u64 data, u64) { return old + data; });
  else
    update_lanes<u32>(access, kernel);
}

[[gnu::always_inline]] inline void move(const Access& access) {
  if (!access.data) return load(access);
  if (access.inst.meaning->atomic) return update(access);
  access.write(access.buffer.data, &access.wave.v(access.data));
}

// "Atomics must be aligned to the data size, or they trigger a MEMVIOL", say the manuals of RDNA3 and RDNA4.
// LLVM supports no others on any target.
[[gnu::noinline]] void check_alignment(const Access& access) {
  const Footprint& footprint = access.footprint;
  const u32 base = access.buffer.address + access.begin - footprint.least, mask = access.bytes - 1;
  const u64 bad = access.lanes & lanes_where(footprint.width, [&](int first) {
                    return (half_of(footprint.offsets, first) + base) & mask;
                  });
  if (bad)
    fault_unless_accepted(
        *access.wave.launch, "misaligned-atomic", access.where(lowest(bad), access.at(lowest(bad))),
        "the address of a %d-byte atomic is not a multiple of %d", access.bytes, access.bytes);
}

[[gnu::always_inline]] inline void observe(const Access& access) {
  if (access.touch() == Touch::Update && access.space != kScratchSpace) check_alignment(access);
  notify(access.wave.launch->listeners(access.space), &Observer::access, access);
}

// Moves the data, and keeps the launch's hash of global memory up to date.
[[gnu::noinline]] void move_tracked(const Access& access) {
  u8 before[kMaxPacked];
  access.each_run([&](int lane, u64 at, u64 size) {
    memcpy(before + lane * access.bytes, access.buffer.data + at, size);
  });
  move(access);
  // Lanes may share a byte, which must count once. So each change is undone as it is counted.
  u8 after[kMaxPacked];
  access.each_run([&](int lane, u64 at, u64 size) {
    memcpy(after + lane * access.bytes, access.buffer.data + at, size);
  });
  Launch& launch = *access.wave.launch;
  access.each_run([&](int lane, u64 at, u64 size) {
    u8 *const now = access.buffer.data + at, *const old = before + lane * access.bytes;
    if (!memcmp(now, old, size)) return;
    launch.memory_hash +=
        hash_bytes(access.buffer.address + at, now, size) - hash_bytes(access.buffer.address + at, old, size);
    ++launch.changes;
    memcpy(now, old, size);
  });
  access.each_run([&](int lane, u64 at, u64 size) {
    memcpy(access.buffer.data + at, after + lane * access.bytes, size);
  });
}

// For a lane whose overrun is accepted. A byte that lies in no buffer loads as zero, and is not stored.
[[gnu::cold]] void move_what_is_there(const Transfer& transfer, u64 address, int lane) {
  u8 bytes[kMaxPacked] = {};
  const auto each_byte = [&](auto visit) {
    for (int i = 0; i < transfer.bytes; ++i)
      if (const Buffer* const buffer = transfer.wave.launch->device.memory.find(address + i))
        visit(*buffer, address + i - buffer->address, bytes[i]);
  };
  each_byte([](const Buffer& buffer, u64 at, u8& byte) { byte = buffer.data[at]; });
  const Buffer copy = {address, u64(transfer.bytes), bytes};
  const Footprint footprint(Row(0), 0, u64{1} << lane, transfer.bytes, transfer.wave.width);
  move({transfer, copy, kGlobalSpace, footprint, 0});
  for (int row = 0; transfer.result && row < transfer.rows(); ++row)
    transfer.wave.undefined.define(transfer.result + row, u64{1} << lane, transfer.keep());
  if (!transfer.data) return;
  each_byte([&](const Buffer& buffer, u64 at, u8& byte) {
    if (buffer.access == KM_READ) return;
    buffer.data[at] = byte;
    notify(transfer.wave.launch->device.board.observers, &Observer::host_wrote, Stretch{buffer, at, 1});
  });
}

[[gnu::cold]] void write_input(const Access& access) {
  const int first = lowest(access.lanes);
  fault_unless_accepted(*access.wave.launch, "input-written", access.where(first, access.at(first)),
                        "a store to memory that is only to be read");
  for (int lane : Each{access.lanes})
    move_what_is_there(access, access.buffer.address + access.at(lane), lane);
}

[[gnu::always_inline]] inline void run_global(const Access& access) {
  Wave& wave = access.wave;
  const bool constant = access.buffer.access == KM_READ;
  if (access.data && constant) return write_input(access);
  observe(access);
  if (access.data && wave.launch->tracks_memory)
    move_tracked(access);
  else
    move(access);
  Progress& progress = wave.workgroup->progress;
  if (access.touch() == Touch::Write) ++progress.stores;
  if (constant || access.touch() == Touch::Write) return;
  progress.loop.reads_others = true;
  if (access.result && (access.data || access.inst.memory.coherent))
    note_poll(wave, access.buffer.address + access.at(lowest(access.lanes)));
}

u64 lanes_outside(const Transfer& transfer, const Buffer& buffer, const Row& offsets, u64 lanes) {
  if (buffer.size < u64(transfer.bytes)) return lanes;
  const u32 last = buffer.size - transfer.bytes;
  return lanes & lanes_where(transfer.wave.width, [&](int first) { return half_of(offsets, first) > last; });
}

constexpr char kOutside[] = "a %d-byte %s does not lie within a buffer";
const char* verb_of(const Inst& inst) { return inst.has(kStore) ? "store" : "load"; }

// For lanes that do not all lie in one buffer. Each round takes those that lie in the first one's.
[[gnu::noinline]] void run_in_several_buffers(const Transfer& transfer, u64 base, const Footprint& all) {
  const auto address_of = [&](int lane) { return base + lanes_of(all.offsets)[lane]; };
  for (u64 lanes = all.lanes; lanes;) {
    const int first = lowest(lanes);
    const Buffer* const buffer = find_buffer(transfer.wave, address_of(first));
    u64 here = 0;
    for (int lane : Each{buffer ? lanes : 0}) here |= u64{buffer->holds(address_of(lane), all.bytes)} << lane;
    if (bit(here, first)) {
      const Footprint part(all.offsets, 0, here, all.bytes, all.width);
      run_global({transfer, *buffer, kGlobalSpace, part, base + part.least - buffer->address});
      lanes &= ~here;
    } else {
      if (!buffer || address_of(first) % 4 || !may_take_whole_word(transfer))
        out_of_bounds(transfer.wave, address_of(first), all.bytes, first);
      move_what_is_there(transfer, address_of(first), first);
      lanes &= lanes - 1;
    }
  }
}

// No GPU faults here, so the launch goes on. Such a store is dropped, and a load gives zero.
[[gnu::cold]] void overrun_lds(const Transfer& transfer, const Footprint& all) {
  const Buffer& lds = transfer.wave.workgroup->lds;
  const u64 outside = lanes_outside(transfer, lds, all.offsets, all.lanes);
  const u64 off = transfer.wave.launch->architecture.has(kCdna5Opcodes)
                      ? lanes_where(all.offsets == kNowhereInLds + transfer.inst.imm)
                      : 0;
  if (const u64 astray = outside & ~off)
    report(*transfer.wave.launch, "out-of-bounds",
           {lowest(astray), lds.address + lanes_of(all.offsets)[lowest(astray)]}, kOutside, transfer.bytes,
           verb_of(transfer.inst));
  transfer.lds(all.offsets, 0, all.lanes & ~outside);
  if (transfer.result) transfer.load_zeros(outside);
}

}  // namespace

void out_of_bounds(Wave& wave, u64 address, int bytes, int lane) {
  const Inst& inst = *wave.current;
  const char* const verb = verb_of(inst);
  const Where where = {inst.unit == Unit::ScalarMemory ? -1 : lane, address};
  if (wave.launch->kernel.dynamic_stack && address >> 32 == kScratchAperture >> 32)
    return fault_unless_accepted(
        *wave.launch, "out-of-bounds", where,
        "a %d-byte %s lies past the stack. Deep calls need a higher hipLimitStackSize", bytes, verb);
  const km_span near = wave.launch->device.memory.nearest(address);
  if (near.freed_by != KM_NO_TAG && address - near.address < near.size)
    return fault_unless_accepted(*wave.launch, "use-after-free", where,
                                 "a %d-byte %s reaches memory that has been freed", bytes, verb);
  fault_unless_accepted(*wave.launch, "out-of-bounds", where, kOutside, bytes, verb);
}

static bool swaps(const Inst& inst) { return inst.opcode && strstr(inst.opcode->name, "cmpswap"); }

bool swap_follows(Wave& wave, Inst inst) {
  constexpr int kReach = 64;
  for (u64 seen = 0, offset = inst.offset; seen < kReach; ++seen)
    if (!look_at(*wave.launch, offset += inst.size, inst) || swaps(inst)) return swaps(inst);
  return false;
}

bool may_take_whole_word(const Transfer& transfer) {
  return transfer.bytes == 4 &&
         (transfer.data ? swaps(transfer.inst) : swap_follows(transfer.wave, transfer.inst));
}

const Buffer* find_buffer(Wave& wave, u64 address) {
  Launch& launch = *wave.launch;
  const Buffer*& recent = launch.recent_buffer(*wave.current);
  if (!recent || !recent->holds(address)) recent = launch.device.memory.find(address);
  if (km_region more; !recent && launch.request.find_region && launch.request.find_region(address, &more)) {
    map_for_launch(launch, more);
    recent = launch.device.memory.find(address);
  }
  return recent;
}

void Transfer::global(u64 base, const Row& offsets, u32 added, u64 lanes) const {
  if (lanes) global(base, Footprint(offsets, added, lanes, bytes, wave.width));
}

void Transfer::global(u64 base, const Footprint& footprint) const {
  const u64 address = base + footprint.least;
  const Buffer*& buffer = wave.launch->recent_buffer(inst);
  if (!buffer || !buffer->holds(address)) [[unlikely]]
    buffer = wave.launch->device.memory.find(address);
  if (buffer && buffer->holds(address, footprint.size())) [[likely]]
    run_global({*this, *buffer, kGlobalSpace, footprint, address - buffer->address});
  else
    run_in_several_buffers(*this, base, footprint);
}

// Each round takes the lanes with the first one's upper half. A load may overwrite the addresses, but only in
// the lanes that it serves.
void Transfer::global(u64 base, const Row& low, const Row& high, u64 lanes) const {
  while (lanes) {
    const u32 upper = lanes_of(high)[lowest(lanes)];
    const u64 here =
        lanes & lanes_where(wave.width, [&](int first) { return half_of(high, first) == upper; });
    global(base + (u64{upper} << 32), low, 0, here);
    lanes &= ~here;
  }
}

void Transfer::lds(const Row& offsets, u32 added, u64 lanes) const {
  if (!lanes) return;
  const Buffer& lds = wave.workgroup->lds;
  const Footprint footprint(offsets, added, lanes, bytes, wave.width);
  if (u64{footprint.most} + bytes > lds.size) [[unlikely]]
    return overrun_lds(*this, footprint);
  const Access access{*this, lds, kLdsSpace, footprint, footprint.least};
  observe(access);
  move(access);
}

void Transfer::scratch(const Row& offsets, u64 lanes) const {
  if (const u64 outside = lanes ? lanes_outside(*this, wave.scratch, offsets, lanes) : 0) {
    out_of_bounds(wave, wave.scratch.address + lanes_of(offsets)[lowest(outside)], bytes, lowest(outside));
    if (result) load_zeros(outside);
    lanes &= ~outside;
  }
  if (!lanes) return;
  Row used = 0;
  blend(used, offsets, lanes);
  if (const u32 end = __builtin_reduce_max(used) + bytes; end > wave.scratch_poisoned)
    poison_scratch(wave, end);
  const Footprint footprint(kLaneNumbers * u32(wave.scratch.size) + offsets, 0, lanes, bytes, wave.width);
  const Access access{*this, wave.scratch, kScratchSpace, footprint, footprint.least};
  observe(access);
  move(access);
}

void Transfer::load_zeros(u64 lanes) const {
  const u32 kept = keep();
  each_half(wave.width, [&](int first) {
    const HalfRow mask = ~expand_half(lanes >> first) | kept;
    for (int reg = result; reg < result + rows(); ++reg) half_of(wave.v(reg), first) &= mask;
  });
  for (int reg = result; reg < result + rows(); ++reg) wave.undefined.define(reg, lanes, kept);
}
