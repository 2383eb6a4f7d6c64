#include "machine/transfer.h"

#include "base/formats.h"
#include "machine/progress.h"

Access::Access(const Transfer& transfer, Buffer& buffer, Space space, u64 base, const Row& given, u64 lanes)
    : Transfer(transfer), buffer(buffer), space(space), lanes(lanes), base(base), offsets(given) {
  Row before;
  from_lane_below(before, given);
  follows = lanes_where((given - before == u32(bytes)) & (given > before)) & lanes & lanes << 1;
  if (lanes != kAllLanes) blend(offsets, Row(lanes_of(given)[lowest(lanes)]), ~lanes);
}

u64 Transfer::value(int reg, int lane) const {
  if (!reg) return 0;
  const u64 high = bytes == 8 ? lanes_of(wave.v(reg + 1))[lane] : 0;
  return lanes_of(wave.v(reg))[lane] | high << 32;
}

namespace {

void load(const Access& access) {
  Row* const result = &access.wave.v(access.result);
  const u32 keep = access.keep();
  if (access.lanes == ones(access.width) && !keep) return access.read(result, access.buffer.data);
  Row loaded[4];
  access.read(loaded, access.buffer.data);
  for (int row = 0; row < access.rows(); ++row) blend(result[row], loaded[row], access.lanes, keep);
}

[[gnu::noinline]] void update(const Access& access) {
  Wave& wave = access.wave;
  // The manuals say that every target's memory flushes, but LLVM counts on denormals from gfx942 on.
  const bool flushes = access.inst.has(kAddsFloats) &&
                       (access.space == kLdsSpace ? !bit(wave.mode.single_denormals, 0)
                                                  : wave.launch->architecture.flushes_float_atomics);
  for (int lane : Each{access.lanes}) {
    u8* const place = access.buffer.data + access.at(lane);
    const u64 old = access.bytes == 8 ? peek<u64>(place) : peek<u32>(place),
              data = access.value(access.data, lane);
    const u64 value = flushes ? bits_of(flush(from_bits<f32>(old)) + flush(from_bits<f32>(data)))
                              : access.inst.meaning->atomic(old, data, access.value(access.data2, lane));
    access.bytes == 8 ? poke<u64>(place, value) : poke<u32>(place, value);
    for (int row = 0; access.result && row < access.rows(); ++row)
      lanes_of(wave.v(access.result + row))[lane] = old >> 32 * row;
  }
}

void move(const Access& access) {
  if (!access.data) return load(access);
  if (access.inst.meaning->atomic) return update(access);
  access.write(access.buffer.data, &access.wave.v(access.data));
}

void observe(const Access& access) {
  for (Observer** observer = access.wave.launch->watching[access.space]; *observer; ++observer)
    (*observer)->access(access);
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

// An atomic on 16 bits is a compare-and-swap of 32, so one may reach past its element and change nothing
// there. So may the load before it, and a scalar load, which the compiler widens to whole dwords.
[[gnu::cold]] void check_lane_in_views(const Access& access, int lane) {
  const Buffer& buffer = access.buffer;
  const bool is_scalar = access.inst.unit == Unit::ScalarMemory && !access.data;
  const u64 at = is_scalar ? access.at(lane) - (buffer.address + access.at(lane)) % 4 : access.at(lane);
  const u64 bytes = is_scalar ? 4 : access.bytes, outside = buffer.count_outside_views(at, bytes);
  const bool may_overlap = is_scalar || access.touch() == Touch::Update ||
                           (access.touch() == Touch::Read && buffer.whole_words && bytes == 4);
  if (may_overlap ? outside < bytes : !outside) return;
  Launch& launch = *access.wave.launch;
  const Where where = access.where(lane, access.at(lane));
  if (!access.data)
    return warn(launch, "outside-view", where, "a %d-byte load reaches memory that no argument covers",
                int(bytes));
  const bool in_gap = buffer.in_views && at + bytes > buffer.views_begin && at + bytes <= buffer.views_end;
  fault_unless_accepted(
      launch, "out-of-bounds", where, "a %d-byte store reaches %s", access.bytes,
      in_gap ? "a gap between the elements of the arguments" : "memory that no argument covers");
}

[[gnu::noinline]] void check_views(const Access& access) {
  if (!access.data && (!access.wave.sanitize || has_warned(*access.wave.launch))) return;
  access.each_run([&](int first, u64 at, u64 size) {
    if (!access.buffer.count_outside_views(at, size)) return;
    for (u64 lane = first; lane < first + size / access.bytes; ++lane) check_lane_in_views(access, lane);
  });
}

// For a lane whose overrun is accepted. A byte that lies in no buffer loads as zero, and is not stored.
[[gnu::cold]] void move_what_is_there(const Transfer& transfer, u64 address, int lane) {
  u8 bytes[kMaxPacked] = {};
  const auto each_byte = [&](auto visit) {
    for (int i = 0; i < transfer.bytes; ++i)
      if (Buffer* const buffer = transfer.wave.launch->device.memory.find(address + i))
        visit(*buffer, address + i - buffer->address, bytes[i]);
  };
  each_byte([](Buffer& buffer, u64 at, u8& byte) { byte = buffer.data[at]; });
  Buffer copy = {address, u64(transfer.bytes), bytes};
  move(Access(transfer, copy, kGlobalSpace, 0, Row(0), u64{1} << lane));
  for (int row = 0; transfer.result && row < transfer.rows(); ++row)
    transfer.wave.define(transfer.result + row, u64{1} << lane, transfer.keep());
  if (!transfer.data) return;
  each_byte([](Buffer& buffer, u64 at, u8& byte) {
    if (buffer.access == KM_READ) return;
    buffer.data[at] = byte;
    buffer.known.learn(at, 1);
  });
}

void run_global(const Access& access) {
  Wave& wave = access.wave;
  const int first = lowest(access.lanes);
  const bool constant = access.buffer.access == KM_READ;
  if (access.data && constant) {
    fault_unless_accepted(*wave.launch, "input-written", access.where(first, access.at(first)),
                          "a store to memory that is only to be read");
    for (int lane : Each{access.lanes})
      move_what_is_there(access, access.buffer.address + access.at(lane), lane);
    return;
  }
  if (access.buffer.views_end) check_views(access);
  observe(access);
  access.data&& wave.launch->tracks_memory ? move_tracked(access) : move(access);
  Progress& progress = wave.workgroup->progress;
  if (access.touch() == Touch::Write) ++progress.stores;
  if (constant || access.touch() == Touch::Write) return;
  progress.loop.reads_others = true;
  if (access.result && (access.data || access.inst.memory.coherent))
    note_poll(wave, access.buffer.address + access.at(first));
}

u64 lanes_outside(const Transfer& transfer, const Buffer& buffer, const Row& offsets, u64 lanes) {
  if (buffer.size < u64(transfer.bytes)) return lanes;
  return lanes & lanes_where(offsets > u32(buffer.size - transfer.bytes));
}

constexpr char kOutside[] = "a %d-byte %s does not lie within a buffer";
const char* verb_of(const Inst& inst) { return inst.has(kStore) ? "store" : "load"; }

}  // namespace

void out_of_bounds(Wave& wave, u64 address, int bytes, int lane) {
  const Inst& inst = *wave.current;
  const char* const verb = verb_of(inst);
  const Where where = {inst.unit == Unit::ScalarMemory ? -1 : lane, address};
  const km_span near = wave.launch->device.memory.nearest(address);
  if (near.freed_by != KM_NO_TAG && address - near.address < near.size)
    return fault_unless_accepted(*wave.launch, "use-after-free", where,
                                 "a %d-byte %s reaches memory that has been freed", bytes, verb);
  fault_unless_accepted(*wave.launch, "out-of-bounds", where, kOutside, bytes, verb);
}

Buffer* find_buffer(Wave& wave, u64 address) {
  Launch& launch = *wave.launch;
  Buffer*& recent = launch.recent_buffer(*wave.current);
  if (!recent || !recent->holds(address)) recent = launch.device.memory.find(address);
  if (km_region more; !recent && launch.request.find_region && launch.request.find_region(address, &more)) {
    map_for_launch(launch, more);
    recent = launch.device.memory.find(address);
  }
  return recent;
}

// Each round takes the lanes that lie in the first one's buffer, within a 32-bit offset of it.
void Transfer::global(const Row& low, const Row& high, u64 lanes) const {
  constexpr u64 kReach = u64{1} << 31;
  while (lanes) {
    const int first = lowest(lanes);
    const u64 address = lanes_of(low)[first] | u64{lanes_of(high)[first]} << 32;
    Buffer* const found = find_buffer(wave, address);
    if (!found || !found->holds(address, bytes)) [[unlikely]] {
      out_of_bounds(wave, address, bytes, first);
      move_what_is_there(*this, address, first);
      lanes &= lanes - 1;
      continue;
    }
    Buffer& buffer = *found;
    const u64 base = max(address - buffer.address, kReach) - kReach;
    const u32 last = min(buffer.size - bytes - base, ones(32));
    Addresses offsets = {low, high};
    offsets.add(-(buffer.address + base));
    const u64 here = lanes & lanes_where((offsets.high == 0) & (offsets.low <= last));
    // A load may overwrite the addresses, but only in the lanes that it serves.
    run_global(Access(*this, buffer, kGlobalSpace, base, offsets.low, here));
    lanes &= ~here;
  }
}

void Transfer::lds(const Row& offsets, u64 lanes) const {
  Buffer& lds = wave.workgroup->lds;
  const u64 outside = lanes_outside(*this, lds, offsets, lanes);
  // No GPU faults here, so the launch goes on. Such a store is dropped, and a load gives zero.
  if (outside)
    report(*wave.launch, "out-of-bounds", {lowest(outside), lds.address + lanes_of(offsets)[lowest(outside)]},
           kOutside, bytes, verb_of(inst));
  if (lanes != outside) {
    const Access access(*this, lds, kLdsSpace, 0, offsets, lanes & ~outside);
    observe(access);
    move(access);
  }
  if (outside && result) load_zeros(outside);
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
  const Access access(*this, wave.scratch, kScratchSpace, 0, kLaneNumbers * u32(wave.scratch.size) + offsets,
                      lanes);
  observe(access);
  move(access);
}

void Transfer::load_zeros(u64 lanes) const {
  for (int reg = result; reg < result + rows(); ++reg) {
    blend(wave.v(reg), Row(0), lanes, keep());
    wave.define(reg, lanes, keep());
  }
}
