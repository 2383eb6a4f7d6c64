// FLAT, GLOBAL, SCRATCH and MUBUF: they share their opcodes, and differ in how they form addresses.
#include "memory.h"

namespace {

void require_address(Wave& wave, const Inst& inst, u64 lanes) {
  if (!wave.sanitize) return;
  require_defined(wave, inst.src[kAddress], lanes, "an address");
  require_defined(wave, inst.src[kBase], lanes, "an address");
  require_defined(wave, inst.src[kOffset], lanes, "an address");
}

// The sum of the vector address, the scalar base and the instruction's offset.
void addresses_of(Wave& wave, const Inst& inst, u64* addresses) {
  require_address(wave, inst, wave.exec());
  static const Row zero = 0;
  const Operand& address = inst.src[kAddress];
  const u32* low = lanes_of(address.count ? wave.v(address.reg) : zero);
  const u32* high = lanes_of(address.count > 1 ? wave.v(address.reg + 1) : zero);
  const u64 base = wave.scalar(inst.src[kBase]) + inst.imm;
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = base + (low[lane] | u64{high[lane]} << 32);
}

void keep_low_dwords(u64* addresses) {
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = u32(addresses[lane]);
}

void run_global(Wave& wave, const Inst& inst) {
  u64 addresses[kLanes];
  addresses_of(wave, inst, addresses);
  Transfer(wave, inst).global(addresses, wave.exec());
  issue(wave, inst, kVmem, inst.dst);
}

void run_scratch(Wave& wave, const Inst& inst) {
  u64 addresses[kLanes];
  addresses_of(wave, inst, addresses);
  keep_low_dwords(addresses);
  Transfer(wave, inst).scratch(addresses, wave.exec());
  issue(wave, inst, kVmem, inst.dst);
}

void run_flat(Wave& wave, const Inst& inst) {
  u64 addresses[kLanes], in_lds = 0, in_scratch = 0;
  addresses_of(wave, inst, addresses);
  for (int lane : Each{wave.exec()}) {
    in_lds |= u64{addresses[lane] >> 32 == kLdsAperture >> 32} << lane;
    in_scratch |= u64{addresses[lane] >> 32 == kScratchAperture >> 32} << lane;
  }
  const Transfer transfer(wave, inst);
  transfer.global(addresses, wave.exec() & ~in_lds & ~in_scratch);
  keep_low_dwords(addresses);
  if (in_lds) transfer.lds(addresses, in_lds);
  if (in_scratch) transfer.scratch(addresses, in_scratch);
  // It counts on both counters, but its data comes back by one path.
  const bool from_lds = in_lds && in_lds == wave.exec();
  issue(wave, inst, kVmem, from_lds ? Operand{} : inst.dst);
  issue(wave, inst, kLdsCounter, from_lds ? inst.dst : Operand{});
}

struct Descriptor {
  u64 base;
  u32 stride, records;
  bool swizzled, adds_lane;

  explicit Descriptor(const u32* words)
      : base(peek<u64>(words) & ones(48)),
        stride(bits(words[1], 16, 14)),
        records(words[2]),
        swizzled(bit(words[1], 31)),
        adds_lane(bit(words[3], 23)) {}
};

// gfx90a reaches scratch through a swizzled descriptor. Its scalar offset counts the bytes of all 64 lanes.
void swizzled_scratch(Wave& wave, const Inst& inst, const Descriptor& buffer, const Row& offsets) {
  const u64 frame = buffer.base - kScratchBase + wave.scalar(inst.src[kOffset]);
  if (!buffer.swizzled || !buffer.adds_lane || frame >> 32 || bit(inst.word, 13))
    fault(*wave.machine, "unknown-instruction", {}, "a swizzled buffer is emulated only for scratch");
  u64 addresses[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = u32(frame / kLanes + lanes_of(offsets)[lane]);
  Transfer(wave, inst).scratch(addresses, wave.exec());
}

// Out of the descriptor's range, a load gives zero and a store does nothing.
void ranged(const Transfer& transfer, const u64* addresses, u64 in_range) {
  const u64 exec = transfer.wave.exec();
  transfer.global(addresses, exec & in_range);
  if (!(exec & ~in_range) || (transfer.data && !transfer.result)) return;
  static u8 zero_bytes[16];
  static const u64 start[kLanes] = {};
  Buffer zeros{{.size = sizeof zero_bytes, .data = zero_bytes}};
  Transfer fill = transfer;
  fill.data = 0;
  fill.run(zeros, start, exec & ~in_range);
}

void linear_buffer(Wave& wave, const Inst& inst, const Descriptor& buffer, const Row& offsets) {
  const bool indexed = bit(inst.word, 13);
  const Row indices = indexed ? wave.v(inst.src[kAddress].reg) : 0;
  const u64 base = buffer.base + wave.scalar(inst.src[kOffset]);
  u64 addresses[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    addresses[lane] = base + u64{lanes_of(indices)[lane]} * buffer.stride + lanes_of(offsets)[lane];
  // The lanes whose first `bytes` are in range. The scalar offset takes no part in the check.
  const auto in_range = [&](u32 bytes) -> u64 {
    if (indexed && buffer.stride) return nonzero(Row(indices < buffer.records));
    return buffer.records < bytes ? 0 : nonzero(Row(offsets <= buffer.records - bytes));
  };
  Transfer transfer(wave, inst);
  const u64 whole = in_range(transfer.bytes);
  if (transfer.bytes <= 4 || inst.op->atomic || !((whole ^ in_range(4)) & wave.exec()))
    return ranged(transfer, addresses, whole);
  // Some lane straddles the end, and each dword is checked by itself.
  transfer.bytes = 4;
  for (u32 end = 4; end <= inst.op->bytes; end += 4) {
    ranged(transfer, addresses, in_range(end));
    for (u64& address : addresses) address += 4;
    ++(transfer.data ? transfer.data : transfer.result ? transfer.result : transfer.lds_dword);
  }
}

void run_buffer(Wave& wave, const Inst& inst) {
  require_address(wave, inst, wave.exec());
  const Descriptor buffer(wave.s + inst.src[kBase].reg);
  Row offsets = u32(inst.imm);
  if (bit(inst.word, 12)) offsets += wave.v(inst.src[kAddress].reg + bit(inst.word, 13));
  (buffer.swizzled || buffer.adds_lane ? swizzled_scratch : linear_buffer)(wave, inst, buffer, offsets);
  issue(wave, inst, kVmem, inst.dst);
}

void control_cache(Wave& wave, const Inst& inst) { issue(wave, inst, kVmem, {}); }

// The new value comes first and the one to compare with second; LDS has them the other way round.
u64 compare_swap(u64 old, u64 data, u64 expected) { return old == expected ? data : old; }

struct Space {
  Encoding encoding;
  const char* prefix;
  Handler run;
};

void add_moves(Table& t, const Space& space) {
  constexpr struct {
    u8 code, bytes;
    const char* name;
    u64 flags;
  } moves[] = {
      {16, 1, "load_ubyte", kLoad},
      {17, 1, "load_sbyte", kLoad | kSigned},
      {18, 2, "load_ushort", kLoad},
      {19, 2, "load_sshort", kLoad | kSigned},
      {20, 4, "load_dword", kLoad},
      {21, 8, "load_dwordx2", kLoad},
      {22, 12, "load_dwordx3", kLoad},
      {23, 16, "load_dwordx4", kLoad},
      {24, 1, "store_byte", kStore},
      {25, 1, "store_byte_d16_hi", kStore | kHigh},
      {26, 2, "store_short", kStore},
      {27, 2, "store_short_d16_hi", kStore | kHigh},
      {28, 4, "store_dword", kStore},
      {29, 8, "store_dwordx2", kStore},
      {30, 12, "store_dwordx3", kStore},
      {31, 16, "store_dwordx4", kStore},
      {32, 1, "load_ubyte_d16", kLoad | kD16},
      {33, 1, "load_ubyte_d16_hi", kLoad | kD16 | kHigh},
      {34, 1, "load_sbyte_d16", kLoad | kD16 | kSigned},
      {35, 1, "load_sbyte_d16_hi", kLoad | kD16 | kSigned | kHigh},
      {36, 2, "load_short_d16", kLoad | kD16},
      {37, 2, "load_short_d16_hi", kLoad | kD16 | kHigh},
  };
  for (const auto& [code, bytes, name, flags] : moves) {
    const Op op{.run = space.run, .bytes = bytes};
    t.add(space.encoding, code, Name("%s_%s", space.prefix, name), op, flags);
    if (space.encoding != GLOBAL || code > 23 || bytes == 8) continue;
    t.add(GLOBAL,
          bytes <= 4    ? code + 22
          : bytes == 16 ? 125
                        : 126,
          Name("global_load_lds_%s", name + strlen("load_")), op, flags | kToLds,
          bytes <= 4 ? kGfx94x : kGfx950);
  }
}

void add_atomics(Table& t, const Space& space) {
  const auto add = [&](int code, const char* name, u8 bytes, AtomicKernel kernel, u8 targets = kAnyTarget) {
    t.add(space.encoding, code, Name("%s_atomic_%s", space.prefix, name),
          {.run = space.run, .bytes = bytes, .atomic = kernel},
          kLoad | kStore | (kernel == compare_swap ? u64{kTwoData} : 0), targets);
  };
  constexpr const char* names[kUpdates] = {"swap", "add", "sub", "smin", "umin", "smax",
                                           "umax", "and", "or",  "xor",  "inc",  "dec"};
  for (int wide = 0; wide < 2; ++wide) {
    const char* suffix = wide ? "_x2" : "";
    for (int i = 0; i < kUpdates; ++i)
      add(64 + 32 * wide + i + (i > 0), Name("%s%s", names[i], suffix), 4 << wide,
          integer_update(Update(i), wide));
    add(65 + 32 * wide, Name("cmpswap%s", suffix), 4 << wide, compare_swap);
  }
  const u8 narrow_floats = space.encoding == FLAT ? kGfx94x : kAnyTarget;
  add(77, "add_f32", 4, add_f32_update, narrow_floats);
  add(78, "pk_add_f16", 4, add_f16x2_update, narrow_floats);
  add(79, "add_f64", 8, add_f64_update);
  add(80, "min_f64", 8, extreme_update(false, true));
  add(81, "max_f64", 8, extreme_update(true, true));
  add(82, "pk_add_bf16", 4, add_bf16x2_update, space.encoding == MUBUF ? kGfx950 : kGfx94x);
}

}  // namespace

void add_vector_memory(Table& t) {
  constexpr Space spaces[] = {{FLAT, "flat", run_flat},
                              {GLOBAL, "global", run_global},
                              {SCRATCH, "scratch", run_scratch},
                              {MUBUF, "buffer", run_buffer}};
  for (const Space& space : spaces) {
    add_moves(t, space);
    if (space.encoding != SCRATCH) add_atomics(t, space);
  }
  t.add(MUBUF, 40, "buffer_wbl2", {control_cache});
  t.add(MUBUF, 41, "buffer_invl2", {control_cache}, 0, kGfx90a);
  t.add(MUBUF, 41, "buffer_inv", {control_cache}, 0, kGfx94x);
  t.add(MUBUF, 62, "buffer_wbinvl1", {control_cache}, 0, kGfx90a);
  t.add(MUBUF, 63, "buffer_wbinvl1_vol", {control_cache}, 0, kGfx90a);
}
