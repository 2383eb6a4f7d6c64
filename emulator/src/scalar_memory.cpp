// SMEM: scalar loads, cache controls and the clock.
#include "memory.h"

namespace {

// The clock counts instructions, so that a run repeats exactly.
void read_clock(Wave& wave, const Inst& inst) {
  wave.set_scalar(inst.dst, wave.machine->counts.instructions);
  wave.machine->loop.forget();
  issue(wave, inst, kSmem, inst.dst);
}

void load_scalars(Wave& wave, const Inst& inst) {
  if (wave.sanitize) {
    require_defined(wave, inst.src[kBase], kAllLanes, "an address");
    require_defined(wave, inst.src[kOffset], kAllLanes, "an address");
  }
  const u64 offset = wave.scalar(inst.src[kOffset]) + inst.imm;
  u64 base = wave.scalar(inst.src[kBase]), bytes = inst.op->bytes;
  if (inst.has(kBuffer)) {  // dwords past the descriptor's range read as zero
    const u64 range = u64{wave.s[inst.src[kBase].reg + 2]} * max(bits(base, 48, 14), 1u);
    bytes = offset < range ? min(bytes, (range - offset) & ~u64{3}) : 0;
    base &= ones(48);
  }
  const u64 address = (base + offset) & ~u64{3};
  u32 values[16] = {};
  u8 undefined[sizeof values] = {};
  if (bytes) {
    const Buffer& buffer = find_buffer(wave, address, bytes, -1);
    const u64 first = address - buffer.address, available = min(bytes, buffer.size - first);
    // The compiler widens a uniform load of less than a dword. The bytes that it gains must go unused.
    if (bytes - available >= 4) out_of_bounds(wave, address, bytes, -1);
    memcpy(values, buffer.data + first, available);
    for (u64 i = buffer.lines ? 0 : available; wave.sanitize && i < bytes; ++i) {
      if (i < available && is_written(buffer, first + i)) continue;
      undefined[i] = 255;
      wave.pass_origin(inst.dst);
    }
  }
  for (int i = 0; i < inst.dst.count; ++i)
    wave.set_scalar({u16(inst.dst.reg + i), 1}, values[i], peek<u32>(undefined + 4 * i));
  issue(wave, inst, kSmem, inst.dst);
}

}  // namespace

void add_scalar_memory(Table& t) {
  constexpr const char* sizes[] = {"", "x2", "x4", "x8", "x16"};
  for (int i = 0; i < 5; ++i) {
    const Op op{.run = load_scalars, .bytes = u8(4 << i)};
    t.add(SMEM, i, Name("s_load_dword%s", sizes[i]), op, kLoad);
    t.add(SMEM, 8 + i, Name("s_buffer_load_dword%s", sizes[i]), op, kLoad | kBuffer);
  }
  t.add(SMEM, 32, "s_dcache_inv", {nothing});
  t.add(SMEM, 33, "s_dcache_wb", {nothing});
  t.add(SMEM, 34, "s_dcache_inv_vol", {nothing});
  t.add(SMEM, 35, "s_dcache_wb_vol", {nothing});
  t.add(SMEM, 36, "s_memtime", {.run = read_clock, .bytes = 8});
  t.add(SMEM, 37, "s_memrealtime", {.run = read_clock, .bytes = 8});
}
