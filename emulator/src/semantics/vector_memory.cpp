// FLAT, GLOBAL, SCRATCH and MUBUF: they move the same data, and differ in how they form addresses.
#include "machine/progress.h"
#include "machine/transfer.h"
#include "machine/undefined_uses.h"
#include "semantics/atomics.h"
#include "semantics/buffer_descriptor.h"
#include "semantics/meanings.h"
#include "semantics/memory.h"

namespace {

// Each lane's 64-bit address, in two rows.
struct Addresses {
  Row low, high;

  void add(u64 amount) {
    low += u32(amount);
    high += u32(amount >> 32) - Row(low < u32(amount));  // a true comparison is -1
  }
};

constexpr Row kNoOffsets = 0, kDwordOffsets = kLaneNumbers * 4;

// Checks the address, and describes the transfer. A load to LDS passes through the spare registers.
[[gnu::always_inline]] inline Transfer begin(Wave& wave, const Inst& inst) {
  if (wave.tail_may_be_undefined)
    for (int source : (int[]){kAddress, kBase, kOffset})
      require_defined(wave, inst.src[source], wave.exec(), "an address");
  Transfer transfer(wave, inst);
  if (inst.has(kDirect)) transfer.result = kSpare;
  return transfer;
}

// Lane i fills slot i of LDS, counted from M0 plus the offset.
[[gnu::noinline]] void pass_on_to_lds(Wave& wave, const Inst& inst) {
  require_defined(wave, {kM0, 1}, wave.exec(), "an address");
  Transfer transfer(wave, inst);
  transfer.data = kSpare;
  transfer.bytes = 4 * transfer.rows();
  transfer.lds(kLaneNumbers * (transfer.bytes > 4 ? 16u : 4u), bits(wave.s[kM0], 0, 18) + inst.imm,
               wave.exec());
}

void finish(Wave& wave, const Inst& inst) {
  if (inst.has(kDirect)) pass_on_to_lds(wave, inst);
  issue(wave, inst, counter_of(wave, inst));
}

// The lower half of the vector address. The scalar base and the instruction's offset are added to it.
const Row& vector_offsets(Wave& wave, const Inst& inst) {
  const Operand& address = inst.src[kAddress];
  return address.count ? wave.v(address.reg) : inst.has(kAddsLane) ? kDwordOffsets : kNoOffsets;
}

u64 base_of(const Wave& wave, const Inst& inst) { return wave.scalar(inst.src[kBase]) + inst.imm; }

// From a pair of registers, or from a scalar base and an offset that has a sign.
[[gnu::noinline]] Addresses whole_addresses(Wave& wave, const Inst& inst) {
  const Operand& address = inst.src[kAddress];
  Addresses addresses = {vector_offsets(wave, inst), wave.v(max<int>(address.reg + 1, kVgpr))};
  for (int lane = 0; address.count < 2 && lane < wave.width; ++lane) {
    const i64 offset = i32(lanes_of(addresses.low)[lane]) * i64{inst.memory.scaled ? inst.bytes : 1};
    lanes_of(addresses.low)[lane] = offset;
    lanes_of(addresses.high)[lane] = offset >> 32;
  }
  addresses.add(base_of(wave, inst));
  return addresses;
}

[[gnu::noinline]] void access_by_signed_offsets(const Transfer& transfer, u64 lanes) {
  Wave& wave = transfer.wave;
  const Inst& inst = transfer.inst;
  Row offsets;
  offsets.lo = vector_offsets(wave, inst).lo;
  if (lanes_where(offsets.lo >> 27) & lanes) {  // negative, or so large that scaling could overflow
    const Addresses addresses = whole_addresses(wave, inst);
    return transfer.global(0, addresses.low, addresses.high, lanes);
  }
  if (inst.memory.scaled) offsets.lo *= inst.bytes;
  transfer.global(base_of(wave, inst), offsets, 0, lanes);
}

void run_in_global(Wave& wave, const Inst& inst) {
  [[clang::always_inline]] access_global(begin(wave, inst), wave.exec());
  finish(wave, inst);
}

// Each lane has its own place in LDS, to which the offset is added too.
void run_async(Wave& wave, const Inst& inst) {
  const Operand& place = inst.src[kLdsAddress];
  require_defined(wave, place, wave.exec(), "an address");
  const u64 lanes = wave.exec() & lanes_where(wave.v(place.reg) != kNowhereInLds);
  for (int source : {kAddress, kBase}) require_defined(wave, inst.src[source], lanes, "an address");
  Transfer in(wave, inst), out(wave, inst);
  in.result = out.data = kSpare;
  if (inst.has(kLoad)) access_global(in, lanes);
  (inst.has(kLoad) ? out : in).lds(wave.v(place.reg), inst.imm, lanes);
  if (inst.has(kStore)) access_global(out, lanes);
  issue(wave, inst, kAsync, false);
}

void run_in_scratch(Wave& wave, const Inst& inst) {
  const u32 scale = inst.memory.scaled ? inst.bytes : 1;
  begin(wave, inst).scratch(vector_offsets(wave, inst) * scale + u32(base_of(wave, inst)), wave.exec());
  finish(wave, inst);
}

u64 lanes_in_scratch(Wave& wave, const Row& high) {
  if (!wave.launch->architecture.has(kCdna5Opcodes)) return lanes_where(high == u32(kScratchAperture >> 32));
  return lanes_where(high == u32(kScratchOfLanes >> 32) + (kLaneNumbers << (kScratchLaneBit - 32)));
}

// It is on both counters, and its data comes back by the path that it took. On CDNA it may leave the other
// counter at any time, so it has no place in that one's order.
void run_flat(Wave& wave, const Inst& inst) {
  const Addresses addresses = whole_addresses(wave, inst);
  const u64 exec = wave.exec();
  const u64 in_lds = exec & lanes_where(addresses.high == u32(kLdsAperture >> 32));
  const u64 in_scratch = exec & lanes_in_scratch(wave, addresses.high);
  const Transfer transfer = begin(wave, inst);
  transfer.global(0, addresses.low, addresses.high, exec & ~in_lds & ~in_scratch);
  transfer.lds(addresses.low, 0, in_lds);
  transfer.scratch(addresses.low, in_scratch);
  const bool in_order = wave.launch->architecture.has(kOrderedFlat), beyond_lds = !exec || in_lds != exec;
  if (in_order || beyond_lds) issue(wave, inst, counter_of(wave, inst), beyond_lds);
  if (in_order || in_lds) issue(wave, inst, kLdsCounter, in_lds);
}

const Row& offsets_of(Wave& wave, const Inst& inst) {
  return inst.memory.offset_in_register ? wave.v(inst.src[kAddress].reg + inst.memory.indexed) : kNoOffsets;
}

// gfx90a reaches scratch through a swizzled descriptor. Its scalar offset counts the bytes of all 64 lanes.
void swizzled_scratch(const Transfer& transfer, const BufferDescriptor& buffer, const Row& offsets) {
  Wave& wave = transfer.wave;
  const u64 frame = buffer.base - kScratchBase + wave.scalar(transfer.inst.src[kOffset]);
  if (!buffer.swizzled || !buffer.adds_lane || frame >> 32 || wave.launch->architecture.has(kRdna) ||
      transfer.inst.memory.indexed)
    fault(*wave.launch, "unknown-instruction", {}, "a swizzled buffer is emulated only for scratch");
  transfer.scratch(offsets + u32(frame / kLanes), wave.exec());
}

// What a lane must keep to: an index below the number of records, and so many bytes from its record's start.
struct Range {
  bool by_index;
  u64 bytes;
};

// One access through a descriptor that is not swizzled. Out of its range, a load gives zero and a store does
// nothing. The rules are those that AMD's emulator has from cards, where they differ from the manuals'.
class BufferAccess {
 public:
  BufferAccess(const Transfer& transfer, const BufferDescriptor& buffer)
      : transfer_(transfer), buffer_(buffer) {}

  void run() {
    const Range range = range_of();
    u64 in_records = range.by_index && !buffer_.records ? 0 : kAllLanes;
    if (range.by_index && inst_.memory.indexed) in_records = lanes_where(indices() < buffer_.records);
    // The lanes whose first `bytes` are in range.
    const auto in_range = [&](u32 bytes) -> u64 {
      if (range.bytes < bytes) return 0;
      const u32 last = range.bytes - bytes, added = inst_.imm;
      return in_records &
             lanes_where(wave_.width, [&](int first) { return half_of(offsets_, first) + added <= last; });
    };
    const u64 whole = in_range(transfer_.bytes);
    if (!(exec_ & ~whole) || transfer_.bytes <= 4 || inst_.meaning->atomic ||
        !((whole ^ in_range(4)) & exec_))
      return move(0, whole);
    // Some lane straddles the end, and each dword is checked by itself. A load may overwrite the offsets.
    const Row offsets = offsets_, kept_indices = indices();
    u64 lanes[4];
    for (u32 i = 0; i < inst_.bytes / 4; ++i) lanes[i] = in_range(4 * i + 4);
    transfer_.bytes = 4;
    for (u32 i = 0; i < inst_.bytes / 4; ++i, ++(transfer_.data ? transfer_.data : transfer_.result))
      move(4 * i, lanes[i], offsets, kept_indices);
  }

 private:
  // A descriptor without a format describes nothing.
  bool is_unbound() const {
    return architecture_.has(kRdna) ? !buffer_.rdna_format() : !buffer_.cdna_format();
  }

  u64 stride() const {
    constexpr u64 kScales[] = {1, 4, 8, 32};
    return buffer_.stride * (architecture_.has(kStrideScale) ? kScales[buffer_.stride_scale()] : 1);
  }

  // The scalar offset counts against a range of bytes.
  Range range_of() const {
    constexpr u64 kAny = u64{1} << 32;
    const Range in_bytes = {false, buffer_.records - min<u64>(buffer_.records, scalar_offset_)};
    if (is_unbound()) return {false, 0};
    if (!architecture_.has(kRangeModes))
      return inst_.memory.indexed && buffer_.stride ? Range{true, kAny} : in_bytes;
    const Range choices[] = {{true, stride()}, {true, kAny}, {false, buffer_.records ? kAny : 0}, in_bytes};
    return choices[buffer_.range_check];
  }

  const Row& indices() const { return inst_.memory.indexed ? wave_.v(inst_.src[kAddress].reg) : kNoOffsets; }

  u64 address_in_buffer(const Row& offsets, const Row& indices, int lane) const {
    return lanes_of(indices)[lane] * stride() + u32(lanes_of(offsets)[lane] + inst_.imm);
  }

  void move(u32 skipped, u64 in_range) const { move(skipped, in_range, offsets_, indices()); }

  void move(u32 skipped, u64 in_range, const Row& offsets, const Row& indices) const {
    const u64 base = buffer_.base + scalar_offset_ + skipped, outside = exec_ & ~in_range;
    if (outside && wave_.sanitize && !has_warned(*wave_.launch))
      warn_of_range(base, offsets, indices, outside);
    if (inst_.memory.indexed)
      move_records(base, offsets, indices, exec_ & in_range);
    else
      transfer_.global(base, offsets, inst_.imm, exec_ & in_range);
    if (outside && transfer_.result) transfer_.load_zeros(outside);
  }

  [[gnu::noinline]] void move_records(u64 base, const Row& offsets, const Row& indices, u64 lanes) const {
    Addresses addresses;
    for (int lane = 0; lane < kLanes; ++lane) {
      const u64 address = address_in_buffer(offsets, indices, lane);
      lanes_of(addresses.low)[lane] = address;
      lanes_of(addresses.high)[lane] = address >> 32;
    }
    transfer_.global(base, addresses.low, addresses.high, lanes);
  }

  [[gnu::noinline]] void warn_of_range(u64 base, const Row& offsets, const Row& indices, u64 lanes) const {
    // An offset of 2**31 or a little more is how CK and Triton switch a lane off.
    lanes &= lanes_where(wave_.width, [&](int first) { return half_of(offsets, first) >> 30 != 2; });
    if (!lanes) return;
    const Where where = {lowest(lanes), base + address_in_buffer(offsets, indices, lowest(lanes))};
    const char *const verb = transfer_.data ? "store" : "load", *const effect = transfer_.data ? "is dropped"
                                                                                               : "gives zero";
    if (is_unbound())
      return warn(*wave_.launch, "buffer-range", where,
                  "a %s goes through a descriptor with no format, so it %s; its last word needs %s", verb,
                  effect, architecture_.has(kRdna) ? "0x4000" : "0x20000");
    const bool is_for_cdna = architecture_.has(kRangeModes) && !buffer_.range_check && !buffer_.stride;
    warn(*wave_.launch, "buffer-range", where, "a %s lies outside its descriptor's range of %u, so it %s%s",
         verb, is_for_cdna ? 0 : buffer_.records, effect,
         is_for_cdna ? "; on RDNA a descriptor of bytes needs 3 in bits 28 and 29 of its last word" : "");
  }

  Transfer transfer_;
  const BufferDescriptor buffer_;
  Wave& wave_ = transfer_.wave;
  const Inst& inst_ = transfer_.inst;
  const Architecture& architecture_ = wave_.launch->architecture;
  const Row& offsets_ = offsets_of(wave_, inst_);
  const u64 exec_ = wave_.exec(), scalar_offset_ = wave_.scalar(inst_.src[kOffset]);
};

void run_buffer(Wave& wave, const Inst& inst) {
  const Transfer transfer = begin(wave, inst);
  const auto buffer = descriptor_in(wave, inst.src[kBase]);
  if (buffer.swizzled || buffer.adds_lane)
    swizzled_scratch(transfer, buffer, offsets_of(wave, inst) + u32(inst.imm));
  else
    BufferAccess(transfer, buffer).run();
  finish(wave, inst);
}

void write_back(Wave& wave, const Inst& inst) {
  wave.has_fenced = true;
  notify(wave.launch->listeners(kOrderEvents), &Observer::write_back, wave, inst);
  issue(wave, inst, wave.launch->architecture.store_counter(), false);
}

// A loop that keeps invalidating its cache is waiting to see another workgroup's store.
template <bool AlsoWritesBack>
void invalidate(Wave& wave, const Inst& inst) {
  note_poll(wave, KM_NO_ADDRESS);
  wave.has_fenced |= inst.memory.device_wide;
  notify(wave.launch->listeners(kOrderEvents), &Observer::invalidate, wave, inst);
  AlsoWritesBack ? write_back(wave, inst) : issue(wave, inst, kVmem, false);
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
      table.add(Name("global_load_lds_%s", name + strlen("load_")), meaning, kDirect);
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
  add("min_num_f64", 8, extreme_update(false, true, true), kFloatAtomic);
  add("max_num_f64", 8, extreme_update(true, true, true), kFloatAtomic);
  add("add_f64", 8, add_f64_update, kFloatAtomic);
  add("min_f64", 8, extreme_update(false, true), kFloatAtomic);
  add("max_f64", 8, extreme_update(true, true), kFloatAtomic);
}

}  // namespace

void access_global(const Transfer& transfer, u64 lanes) {
  Wave& wave = transfer.wave;
  const Inst& inst = transfer.inst;
  const Operand& address = inst.src[kAddress];
  if (address.count > 1)
    transfer.global(base_of(wave, inst), wave.v(address.reg), wave.v(address.reg + 1), lanes);
  else if (wave.launch->architecture.has(kSignedOffsets))
    access_by_signed_offsets(transfer, lanes);
  else
    transfer.global(base_of(wave, inst), vector_offsets(wave, inst), 0, lanes);
}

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
  for (u8 bytes : {1, 4, 8, 16}) {
    const Meaning async = {.run = run_async, .flags = kDirect, .bytes = bytes, .counter = kAsync};
    table.add(Name("global_load_async_to_lds_b%d", 8 * bytes), async, kLoad);
    table.add(Name("global_store_async_from_lds_b%d", 8 * bytes), async, kStore);
  }
  table.add("global_prefetch_b8", {.run = nothing, .bytes = 1}, kPrefetch);
  table.add("buffer_wbl2", {write_back});
  for (const char* name :
       (const char*[]){"buffer_inv", "buffer_invl2", "buffer_wbinvl1", "buffer_wbinvl1_vol"})
    table.add(name, {invalidate<false>});
  table.add("global_wbinv", {invalidate<true>});
}
