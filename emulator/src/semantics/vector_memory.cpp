// FLAT, GLOBAL, SCRATCH and MUBUF: they move the same data, and differ in how they form addresses.
#include "machine/progress.h"
#include "machine/transfer.h"
#include "observe/undefined.h"
#include "observe/waits.h"
#include "semantics/atomics.h"
#include "semantics/meanings.h"

namespace {

// Checks the address, and describes the transfer. A load to LDS passes through the spare registers.
Transfer begin(Wave& wave, const Inst& inst) {
  if (wave.sanitize)
    for (int source : (int[]){kAddress, kBase, kOffset})
      require_defined(wave, inst.src[source], wave.exec(), "an address");
  Transfer transfer(wave, inst);
  if (inst.has(kToLds)) transfer.result = kSpare;
  return transfer;
}

// Lane i fills slot i of LDS, counted from M0 plus the offset.
[[gnu::noinline]] void pass_on_to_lds(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, wave.exec(), "an address");
  Transfer transfer(wave, inst);
  transfer.data = kSpare;
  transfer.bytes = 4 * transfer.rows();
  transfer.lds(bits(wave.s[kM0], 0, 18) + inst.imm + kLaneNumbers * (transfer.bytes > 4 ? 16u : 4u),
               wave.exec());
}

void finish(Wave& wave, const Inst& inst) {
  if (inst.has(kToLds)) pass_on_to_lds(wave, inst);
  issue(wave, inst, counter_of(wave, inst), inst.dst);
}

// The sum of the vector address, the scalar base and the instruction's offset.
void form_addresses(Addresses& addresses, Wave& wave, const Inst& inst) {
  const Operand& address = inst.src[kAddress];
  addresses = {};
  if (inst.has(kAddsLane)) addresses.low = kLaneNumbers * 4;
  if (address.count) addresses.low = wave.v(address.reg);
  if (address.count > 1) addresses.high = wave.v(address.reg + 1);
  addresses.add(wave.scalar(inst.src[kBase]) + inst.imm);
}

void run_in_global(Wave& wave, const Inst& inst) {
  Addresses addresses;
  form_addresses(addresses, wave, inst);
  begin(wave, inst).global(addresses.low, addresses.high, wave.exec());
  finish(wave, inst);
}

void run_in_scratch(Wave& wave, const Inst& inst) {
  Addresses addresses;
  form_addresses(addresses, wave, inst);
  begin(wave, inst).scratch(addresses.low, wave.exec());
  finish(wave, inst);
}

void run_flat(Wave& wave, const Inst& inst) {
  Addresses addresses;
  form_addresses(addresses, wave, inst);
  const u64 exec = wave.exec();
  const u64 in_lds = exec & lanes_where(addresses.high == u32(kLdsAperture >> 32));
  const u64 in_scratch = exec & lanes_where(addresses.high == u32(kScratchAperture >> 32));
  const Transfer transfer = begin(wave, inst);
  transfer.global(addresses.low, addresses.high, exec & ~in_lds & ~in_scratch);
  transfer.lds(addresses.low, in_lds);
  transfer.scratch(addresses.low, in_scratch);
  // It counts on both counters, but its data comes back by one path.
  const bool from_lds = in_lds && in_lds == exec;
  issue(wave, inst, counter_of(wave, inst), from_lds ? Operand{} : inst.dst);
  issue(wave, inst, kLdsCounter, from_lds ? inst.dst : Operand{});
}

// gfx90a reaches scratch through a swizzled descriptor. Its scalar offset counts the bytes of all 64 lanes.
void swizzled_scratch(const Transfer& transfer, const BufferDescriptor& buffer, const Row& offsets) {
  Wave& wave = transfer.wave;
  const u64 frame = buffer.base - kScratchBase + wave.scalar(transfer.inst.src[kOffset]);
  if (!buffer.swizzled || !buffer.adds_lane || frame >> 32 || wave.launch->architecture.is_rdna() ||
      transfer.inst.memory.indexed)
    fault(*wave.launch, "unknown-instruction", {}, "a swizzled buffer is emulated only for scratch");
  transfer.scratch(offsets + u32(frame / kLanes), wave.exec());
}

[[gnu::noinline]] void warn_of_range(const Transfer& transfer, const Addresses& addresses, u64 lanes) {
  Wave& wave = transfer.wave;
  const Inst& inst = transfer.inst;
  // An offset of 2**31 or a little more is how CK and Triton switch a lane off.
  if (inst.memory.offset_in_register)
    lanes &= lanes_where(wave.v(inst.src[kAddress].reg + inst.memory.indexed) >> 30 != 2);
  if (!lanes) return;
  const int lane = lowest(lanes);
  const auto buffer = peek<BufferDescriptor>(wave.s + inst.src[kBase].reg);
  const bool is_for_cdna = wave.launch->architecture.is_rdna() && !buffer.range_check && !buffer.stride;
  warn(*wave.launch, "buffer-range",
       {lane, lanes_of(addresses.low)[lane] | u64{lanes_of(addresses.high)[lane]} << 32},
       "a %s lies outside its descriptor's range of %u, so it %s%s", transfer.data ? "store" : "load",
       is_for_cdna ? 0 : buffer.records, transfer.data ? "is dropped" : "gives zero",
       is_for_cdna ? "; on RDNA a descriptor of bytes needs 3 in bits 28 and 29 of its last word" : "");
}

// Out of the descriptor's range, a load gives zero and a store does nothing.
void ranged(const Transfer& transfer, const Addresses& addresses, u64 in_range) {
  const u64 exec = transfer.wave.exec();
  if (exec & ~in_range && transfer.wave.sanitize && !has_warned(*transfer.wave.launch))
    warn_of_range(transfer, addresses, exec & ~in_range);
  transfer.global(addresses.low, addresses.high, exec & in_range);
  if (exec & ~in_range && transfer.result) transfer.load_zeros(exec & ~in_range);
}

[[gnu::noinline]] void add_records(Addresses& addresses, const Row& indices, u32 stride) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const u64 sum = u64{lanes_of(indices)[lane]} * stride + lanes_of(addresses.low)[lane];
    lanes_of(addresses.low)[lane] = sum;
    lanes_of(addresses.high)[lane] = sum >> 32;
  }
}

// What a lane must keep to: an index below the number of records, and so many bytes from its record's start.
struct Range {
  bool by_index;
  u64 bytes;
};

Range range_of(const Wave& wave, const Inst& inst, const BufferDescriptor& buffer) {
  constexpr u64 kAny = u64{1} << 32;
  // On CDNA the scalar offset takes no part in the check.
  if (!wave.launch->architecture.is_rdna())
    return inst.memory.indexed && buffer.stride ? Range{true, kAny} : Range{false, buffer.records};
  const Range choices[] = {
      {true, buffer.stride},
      {true, kAny},
      {false, buffer.records ? kAny : 0},
      {false, buffer.records - min<u64>(buffer.records, wave.scalar(inst.src[kOffset]))}};
  return choices[buffer.range_check];
}

void linear_buffer(Transfer transfer, const BufferDescriptor& buffer, const Row& offsets) {
  Wave& wave = transfer.wave;
  const Inst& inst = transfer.inst;
  const Range range = range_of(wave, inst, buffer);
  Addresses addresses = {offsets, 0};
  u64 in_records = range.by_index && !buffer.records ? 0 : kAllLanes;
  if (inst.memory.indexed) {
    const Row& indices = wave.v(inst.src[kAddress].reg);
    add_records(addresses, indices, buffer.stride);
    if (range.by_index) in_records = lanes_where(indices < buffer.records);
  }
  addresses.add(buffer.base + wave.scalar(inst.src[kOffset]));

  // The lanes whose first `bytes` are in range.
  const auto in_range = [&](u32 bytes) {
    return range.bytes < bytes ? 0 : in_records & lanes_where(offsets <= u32(range.bytes - bytes));
  };
  const u64 whole = in_range(transfer.bytes);
  if (transfer.bytes <= 4 || inst.meaning->atomic || !((whole ^ in_range(4)) & wave.exec()))
    return ranged(transfer, addresses, whole);
  // Some lane straddles the end, and each dword is checked by itself.
  transfer.bytes = 4;
  for (u32 end = 4; end <= inst.meaning->bytes; end += 4) {
    ranged(transfer, addresses, in_range(end));
    addresses.add(4);
    ++(transfer.data ? transfer.data : transfer.result);
  }
}

void run_buffer(Wave& wave, const Inst& inst) {
  const Transfer transfer = begin(wave, inst);
  const auto buffer = peek<BufferDescriptor>(wave.s + inst.src[kBase].reg);
  Row offsets = u32(inst.imm);
  if (inst.memory.offset_in_register) offsets += wave.v(inst.src[kAddress].reg + inst.memory.indexed);
  if (buffer.swizzled || buffer.adds_lane)
    swizzled_scratch(transfer, buffer, offsets);
  else
    linear_buffer(transfer, buffer, offsets);
  finish(wave, inst);
}

void write_back(Wave& wave, const Inst& inst) {
  if (wave.sanitize && inst.memory.device_wide) wave.launch->device.order.write_back(wave);
  issue(wave, inst, wave.launch->architecture.store_counter, {});
}

// A loop that keeps invalidating its cache is waiting to see another workgroup's store.
void invalidate(Wave& wave, const Inst& inst) {
  note_poll(wave, KM_NO_ADDRESS);
  WaveClock& order_clock = wave.order_clock;
  if (inst.memory.coherent) {
    order_clock.invalidated[0] = order_clock.observed;
    order_clock.refreshed = wave.workgroup->barrier_time;
  }
  if (inst.memory.device_wide) order_clock.invalidated[1] = order_clock.observed;
  // gfx1100 has an instruction for each cache, and an acquire takes both.
  if (order_clock.invalidated[0] == order_clock.observed &&
      order_clock.invalidated[1] == order_clock.observed)
    order_clock.acquired = order_clock.observed;
  issue(wave, inst, kVmem, {});
}

struct Family {
  const char* prefix;
  Handler run;
  u64 flags;
};

void add_moves(Meanings& table, const Family& family) {
  constexpr struct {
    u8 bytes;
    const char* name;
    u64 flags;
  } moves[] = {
      {1, "load_ubyte", kLoad},
      {1, "load_sbyte", kLoad | kSigned},
      {2, "load_ushort", kLoad},
      {2, "load_sshort", kLoad | kSigned},
      {4, "load_dword", kLoad},
      {8, "load_dwordx2", kLoad},
      {12, "load_dwordx3", kLoad},
      {16, "load_dwordx4", kLoad},
      {1, "store_byte", kStore},
      {1, "store_byte_d16_hi", kStore | kHigh},
      {2, "store_short", kStore},
      {2, "store_short_d16_hi", kStore | kHigh},
      {4, "store_dword", kStore},
      {8, "store_dwordx2", kStore},
      {12, "store_dwordx3", kStore},
      {16, "store_dwordx4", kStore},
      {1, "load_ubyte_d16", kLoad | kD16},
      {1, "load_ubyte_d16_hi", kLoad | kD16 | kHigh},
      {1, "load_sbyte_d16", kLoad | kD16 | kSigned},
      {1, "load_sbyte_d16_hi", kLoad | kD16 | kSigned | kHigh},
      {2, "load_short_d16", kLoad | kD16},
      {2, "load_short_d16_hi", kLoad | kD16 | kHigh},
  };
  for (const auto& [bytes, name, flags] : moves) {
    const Meaning meaning{.run = family.run, .flags = family.flags | flags, .bytes = bytes};
    table.add(Name("%s_%s", family.prefix, name), meaning);
    if (family.run == run_in_global && !(flags & (kStore | kD16)))
      table.add(Name("global_load_lds_%s", name + strlen("load_")), meaning, kToLds);
  }
}

void add_atomics(Meanings& table, const Family& family) {
  const auto add = [&](const char* name, u8 bytes, AtomicKernel kernel, u64 flags = 0) {
    table.add(Name("%s_atomic_%s", family.prefix, name),
              {.run = family.run, .bytes = bytes, .atomic = kernel}, kLoad | kStore | family.flags | flags);
  };
  for (const Atomic& atomic : kIntegerAtomics) {
    add(atomic.name, 4, atomic.narrow, atomic.flags);
    add(Name("%s_x2", atomic.name), 8, atomic.wide, atomic.flags);
  }
  add("add_f32", 4, add_f32_update, kAddsFloats | kFloatAtomic);
  add("pk_add_f16", 4, add_f16x2_update, kFloatAtomic);
  add("pk_add_bf16", 4, add_bf16x2_update, kFloatAtomic);
  add("min_f32", 4, extreme_update(false, false), kFloatAtomic);
  add("max_f32", 4, extreme_update(true, false), kFloatAtomic);
  add("min_num_f32", 4, extreme_update(false, false, true), kFloatAtomic);
  add("max_num_f32", 4, extreme_update(true, false, true), kFloatAtomic);
  add(
      "cmpswap_f32", 4,
      [](u64 old, u64 data, u64 expected) { return store_if_equal<f32>(old, expected, data); },
      kTwoData | kCompares);
  add("sub_clamp", 4, subtract_clamped_update);
  add("cond_sub", 4, subtract_if_enough_update);
  add("add_f64", 8, add_f64_update, kFloatAtomic);
  add("min_f64", 8, extreme_update(false, true), kFloatAtomic);
  add("max_f64", 8, extreme_update(true, true), kFloatAtomic);
}

}  // namespace

void add_vector_memory(Meanings& table) {
  constexpr Family families[] = {{"flat", run_flat, kAnySpace},
                                 {"global", run_in_global, 0},
                                 {"scratch", run_in_scratch, 0},
                                 {"buffer", run_buffer, 0}};
  for (const Family& family : families) {
    add_moves(table, family);
    if (family.run != run_in_scratch) add_atomics(table, family);
  }
  table.add("global_load_addtid_b32", {.run = run_in_global, .bytes = 4}, kLoad | kAddsLane);
  table.add("global_store_addtid_b32", {.run = run_in_global, .bytes = 4}, kStore | kAddsLane);
  table.add("buffer_wbl2", {write_back});
  for (const char* name :
       (const char*[]){"buffer_inv", "buffer_invl2", "buffer_wbinvl1", "buffer_wbinvl1_vol"})
    table.add(name, {invalidate});
}
