// SMEM: scalar loads, stores and atomics, cache controls and the clock. Data passes through the spare vector
// registers, so that these are transfers like any other.
#include "machine/progress.h"
#include "machine/transfer.h"
#include "observe/undefined.h"
#include "observe/waits.h"
#include "semantics/atomics.h"
#include "semantics/meanings.h"

namespace {

void load_clock(Wave& wave, const Inst& inst) {
  wave.set_scalar(inst.dst, read_clock(wave));
  issue(wave, inst, kSmem, inst.dst);
}

struct Extent {
  u64 address;
  u32 bytes;  // that lie within a descriptor's range
};

Extent extent_of(Wave& wave, const Inst& inst) {
  require_defined(wave, inst.src[kBase], kAllLanes, "an address");
  require_defined(wave, inst.src[kOffset], kAllLanes, "an address");
  const u64 offset = wave.scalar(inst.src[kOffset]) + inst.imm;
  u64 base = wave.scalar(inst.src[kBase]), bytes = inst.meaning->bytes;
  const u64 aligned = -min<u64>(bytes, 4);
  if (inst.has(kBuffer)) {
    const auto buffer = peek<BufferDescriptor>(wave.s + inst.src[kBase].reg);
    const u64 range = buffer.records * max<u64>(buffer.stride, 1);
    bytes = offset < range ? min(bytes, (range - offset) & aligned) : 0;
    base = buffer.base;
  }
  return {(base + offset) & aligned, u32(bytes)};
}

// Each lane loads one byte.
[[gnu::noinline]] void load_bytes(Wave& wave, const Inst& inst, u64 address, u32 count, u8* values,
                                  u8* undefined) {
  Transfer transfer(wave, inst);
  transfer.bytes = 1;
  transfer.width = kLanes;
  transfer.result = kSpare;
  Addresses addresses = {kLaneNumbers, 0};
  addresses.add(address);
  transfer.global(addresses.low, addresses.high, ones(count));
  for (u32 i = 0; i < count; ++i) values[i] = lanes_of(wave.v(kSpare))[i];
  for (int i : Each{wave.sanitize ? wave.shadow(kSpare).lanes & ones(count) : 0})
    undefined[i] = wave.undefined(kSpare, i);
}

void load_scalars(Wave& wave, const Inst& inst) {
  const auto [address, bytes] = extent_of(wave, inst);
  u8* const values = reinterpret_cast<u8*>(wave.s + inst.dst.reg);
  u8* const undefined = reinterpret_cast<u8*>(wave.s_undefined + inst.dst.reg);
  for (int i = 0; i < inst.dst.count; ++i) wave.s[inst.dst.reg + i] = wave.s_undefined[inst.dst.reg + i] = 0;
  if (bytes) {
    const Buffer* const buffer = find_buffer(wave, address);
    const u64 first = buffer ? address - buffer->address : 0;
    const u64 available = buffer ? min<u64>(bytes, buffer->size - first) : 0;
    // The compiler widens a uniform load of less than a dword. The bytes that it gains must go unused.
    if (bytes - available >= (bytes < 4 ? 1 : 4)) {
      out_of_bounds(wave, address, bytes, -1);
    } else if (available < bytes && wave.sanitize) {
      memset(undefined + available, 255, bytes - available);
      wave.pass_origin(inst.dst);
    }
    // No observer has anything to say about constant memory, which is what most of these read.
    if (buffer && buffer->access == KM_READ && !buffer->known.missing)
      memcpy(values, buffer->data + first, available);
    else if (buffer)
      load_bytes(wave, inst, address, available, values, undefined);
  }
  if (const int width = 8 * inst.meaning->bytes; inst.has(kSigned))
    wave.set_scalar(inst.dst, sign_extend(*values | values[1] << 8, width),
                    u32(sign_extend(*undefined | undefined[1] << 8, width)));
  issue(wave, inst, kSmem, inst.dst);
}

// The common case: a load of arguments, from a base and a constant offset.
void load_constants(Wave& wave, const Inst& inst) {
  const int base = inst.src[kBase].reg, to = inst.dst.reg, count = inst.dst.count;
  const u64 address = peek<u64>(wave.s + base) + inst.src[kOffset].constant + inst.imm;
  const Buffer* const buffer = wave.launch->recent_buffer(inst);
  if (!buffer || buffer->access != KM_READ || buffer->known.missing || address % 4 ||
      !buffer->holds(address, 4 * count) || peek<u64>(wave.s_undefined + base))
    return load_scalars(wave, inst);
  const u8* const from = buffer->data + (address - buffer->address);
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < count; ++i) {
    wave.s[to + i] = peek<u32>(from + 4 * i);
    wave.s_undefined[to + i] = 0;
  }
  issue(wave, inst, kSmem, inst.dst);
}

void choose_load(Inst& inst) {
  if (!inst.has(kBuffer) && inst.src[kOffset].is_constant()) inst.run = load_constants;
}

void store_scalars(Wave& wave, const Inst& inst) {
  const auto [address, bytes] = extent_of(wave, inst);
  const Operand& data = inst.src[kData];
  for (u16 i = 0; i < data.count; ++i) {
    wave.v(kSpare + i) = wave.s[data.reg + i];
    wave.set_undefined(kSpare + i, Row(wave.s_undefined[data.reg + i]), kAllLanes);
    wave.pass_origin({u16(kSpare + i), 1}, data.reg + i);
  }
  Transfer transfer(wave, inst);
  transfer.data = kSpare;
  if (transfer.data2) transfer.data2 = kSpare + transfer.rows();
  if (transfer.result) transfer.result = kSpare;
  if (!inst.meaning->atomic) transfer.bytes = bytes;
  if (bytes && int(bytes) == transfer.bytes)
    transfer.global(Row(u32(address)), Row(u32(address >> 32)), 1);
  else if (transfer.result)
    transfer.load_zeros(1);
  for (int i = 0; i < inst.dst.count; ++i)
    wave.set_scalar({u16(inst.dst.reg + i), 1}, lanes_of(wave.v(kSpare + i))[0],
                    wave.undefined(kSpare + i, 0));
  issue(wave, inst, kSmem, inst.dst);
}

void add_transfers(Meanings& table, const char* prefix, u64 flags) {
  constexpr const char* sizes[] = {"", "x2", "x4", "x8", "x16"};
  for (int i = 0; i < 5; ++i) {
    table.add(Name("%s_load_dword%s", prefix, sizes[i]),
              {.run = load_scalars, .bytes = u8(4 << i), .specialise = choose_load}, flags | kLoad);
    if (i < 3)
      table.add(Name("%s_store_dword%s", prefix, sizes[i]), {.run = store_scalars, .bytes = u8(4 << i)},
                flags | kStore);
  }
  table.add(Name("%s_load_dwordx3", prefix), {.run = load_scalars, .bytes = 12, .specialise = choose_load},
            flags | kLoad);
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
