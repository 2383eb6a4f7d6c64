// SMEM: scalar loads, stores and atomics, cache controls and the clock. Data passes through the spare vector
// registers, so that these are transfers like any other.
#include "machine/progress.h"
#include "machine/transfer.h"
#include "machine/undefined_uses.h"
#include "semantics/atomics.h"
#include "semantics/buffer_descriptor.h"
#include "semantics/meanings.h"

namespace {

void load_clock(Wave& wave, const Inst& inst) {
  wave.set_scalar(inst.dst, read_clock(wave));
  issue(wave, inst, kSmem);
}

struct Extent {
  u64 address;
  u32 bytes;  // that lie within a descriptor's range
};

Extent extent_of(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[kBase], kAllLanes, "an address");
  require_defined(wave, inst.src[kOffset], kAllLanes, "an address");
  const u64 offset = wave.scalar(inst.src[kOffset]) * (inst.memory.scaled ? inst.bytes : 1) + inst.imm;
  u64 base = wave.scalar(inst.src[kBase]), bytes = inst.bytes;
  const u64 aligned = -min<u64>(bytes, 4);
  if (inst.has(kBuffer)) {
    const auto buffer = descriptor_in(wave, inst.src[kBase]);
    const u64 range = buffer.records * max<u64>(buffer.stride, 1);
    bytes = offset < range ? min(bytes, (range - offset) & aligned) : 0;
    base = buffer.base;
  }
  // An atomic keeps its lowest bits, to be found misaligned.
  return {(base + offset) & (inst.meaning->atomic ? ~u64{0} : aligned), u32(bytes)};
}

// What a load has found, before it goes to the scalar registers.
struct Loaded {
  u8 values[64] = {}, undefined[64] = {};
};

// Each of `count` lanes loads `bytes`, which go to `loaded` from `at` on.
void load_in_lanes(Wave& wave, const Inst& inst, u64 address, u32 at, u32 bytes, u32 count, Loaded& loaded) {
  Transfer transfer(wave, inst);
  transfer.bytes = bytes;
  transfer.result = kSpare;
  wave.undefined.define(kSpare, kAllLanes);
  transfer.global(address + at, Footprint(count, bytes, wave.width));
  const auto put = [&](u8* to, u32 lane, u32 value) {
    bytes == 4 ? poke(to + at + 4 * lane, value) : poke<u8>(to + at + lane, value);
  };
  for (u32 lane = 0; lane < count; ++lane) put(loaded.values, lane, lanes_of(wave.v(kSpare))[lane]);
  for (int lane : Each{wave.undefined.lanes(kSpare) & ones(count)})
    put(loaded.undefined, lane, wave.undefined.bits(kSpare, lane));
}

void load_extent(Wave& wave, const Inst& inst, Extent extent, Loaded& loaded) {
  const auto [address, bytes] = extent;
  const Buffer* const buffer = find_buffer(wave, address);
  const u64 first = buffer ? address - buffer->address : 0;
  const u32 available = buffer ? min<u64>(bytes, buffer->size - first) : 0;
  // The compiler widens a uniform load of less than a dword. The bytes that it gains must go unused.
  if (bytes - available >= (bytes < 4 ? 1 : 4)) {
    out_of_bounds(wave, address, bytes, -1);
  } else if (available < bytes && wave.sanitize && !swap_follows(wave, inst)) {
    memset(loaded.undefined + available, 255, bytes - available);
    wave.pass_origin(inst.dst);
  }
  if (!buffer) return;
  if (buffer->is_constant) return void(memcpy(loaded.values, buffer->data + first, available));
  if (available / 4) load_in_lanes(wave, inst, address, 0, 4, available / 4, loaded);
  if (available % 4) load_in_lanes(wave, inst, address, available & ~3u, 1, available % 4, loaded);
}

[[gnu::noinline]] void load_any_scalars(Wave& wave, const Inst& inst) {
  Loaded loaded;
  if (const Extent extent = extent_of(wave, inst); extent.bytes) load_extent(wave, inst, extent, loaded);
  for (int i = 0; i < inst.dst.count; ++i) {
    const auto word = [&](const u8* from) -> u32 {
      return inst.has(kSigned) ? sign_extend(peek<u32>(from), 8 * inst.bytes) : peek<u32>(from + 4 * i);
    };
    wave.s[inst.dst.reg + i] = word(loaded.values);
    wave.undefined.set_word(inst.dst.reg + i, word(loaded.undefined));
  }
  issue(wave, inst, kSmem);
}

// The common case: whole dwords of the arguments, from a base and a constant offset.
void load_scalars(Wave& wave, const Inst& inst) {
  const Operand& base = inst.src[kBase];
  const u64 address = peek<u64>(wave.s + base.reg) + inst.src[kOffset].constant + inst.imm;
  const Buffer* const buffer = wave.launch->recent_buffer(inst);
  if (!buffer || !buffer->is_constant || inst.has(kBuffer) || !inst.src[kOffset].is_constant() ||
      (address | inst.bytes) % 4 || !buffer->holds(address, inst.bytes) ||
      (wave.tail_may_be_undefined && wave.undefined.scalar(base)))
    return load_any_scalars(wave, inst);
  const u8* const from = buffer->data + (address - buffer->address);
  u32* const to = wave.s + inst.dst.reg;
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0, count = inst.dst.count; i < count; ++i) to[i] = peek<u32>(from + 4 * i);
  wave.undefined.define(inst.fills);
  issue(wave, inst, kSmem);
}

void store_scalars(Wave& wave, const Inst& inst) {
  const auto [address, bytes] = extent_of(wave, inst);
  const Operand& data = inst.src[kData];
  for (u16 i = 0; i < data.count; ++i) {
    wave.v(kSpare + i) = wave.s[data.reg + i];
    wave.undefined.set(kSpare + i, Row(wave.undefined.word(data.reg + i)), kAllLanes);
    wave.pass_origin({u16(kSpare + i), 1}, data.reg + i);
  }
  Transfer transfer(wave, inst);
  transfer.data = kSpare;
  if (transfer.data2) transfer.data2 = kSpare + transfer.rows();
  if (transfer.result) transfer.result = kSpare;
  if (!inst.meaning->atomic) transfer.bytes = bytes;
  if (bytes && int(bytes) == transfer.bytes)
    transfer.global(address, Row(0), 0, 1);
  else if (transfer.result)
    transfer.load_zeros(1);
  for (int i = 0; i < inst.dst.count; ++i)
    wave.set_scalar({u16(inst.dst.reg + i), 1}, lanes_of(wave.v(kSpare + i))[0],
                    wave.undefined.bits(kSpare + i, 0));
  issue(wave, inst, kSmem);
}

void add_transfers(Meanings& table, const char* prefix, u64 flags) {
  constexpr const char* sizes[] = {"", "x2", "x4", "x8", "x16"};
  for (int i = 0; i < 5; ++i) {
    table.add(Name("%s_load_dword%s", prefix, sizes[i]), {.run = load_scalars, .bytes = u8(4 << i)},
              flags | kLoad);
    if (i < 3)
      table.add(Name("%s_store_dword%s", prefix, sizes[i]), {.run = store_scalars, .bytes = u8(4 << i)},
                flags | kStore);
  }
  table.add(Name("%s_load_dwordx3", prefix), {.run = load_scalars, .bytes = 12}, flags | kLoad);
  for (u8 bytes = 1; bytes <= 2; ++bytes) {
    table.add(Name("%s_load_u%d", prefix, 8 * bytes), {.run = load_scalars, .bytes = bytes}, flags | kLoad);
    table.add(Name("%s_load_i%d", prefix, 8 * bytes), {.run = load_scalars, .bytes = bytes},
              flags | kLoad | kSigned);
  }
  table.add(Name("%s_prefetch_data", prefix), {nothing}, flags | kPrefetch);
  for (const Atomic& atomic : kIntegerAtomics) {
    const u64 all = flags | atomic.flags | kLoad | kStore;
    table.add(Name("%s_atomic_%s", prefix, atomic.name),
              {.run = store_scalars, .bytes = 4, .atomic = atomic.narrow}, all);
    table.add(Name("%s_atomic_%s_x2", prefix, atomic.name),
              {.run = store_scalars, .bytes = 8, .atomic = atomic.wide}, all);
  }
}

}  // namespace

void add_scalar_memory(Meanings& table) {
  add_transfers(table, "s", 0);
  add_transfers(table, "s_buffer", kBuffer);
  for (const char* name :
       (const char*[]){"s_dcache_inv", "s_dcache_wb", "s_dcache_inv_vol", "s_dcache_wb_vol"})
    table.add(name, {nothing});
  for (const char* name :
       (const char*[]){"s_prefetch_data_pc_rel", "s_prefetch_inst", "s_prefetch_inst_pc_rel"})
    table.add(name, {nothing}, kPrefetch);
  table.add("s_memtime", {.run = load_clock, .bytes = 8});
  table.add("s_memrealtime", {.run = load_clock, .bytes = 8});
}
