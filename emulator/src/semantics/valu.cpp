// Runs a vector ALU instruction: gathers rows, applies modifiers around the opcode, and writes under EXEC.
#include "semantics/valu.h"

#include <fenv.h>

#include "machine/undefined_uses.h"

namespace {

// A 64-bit source has its second row right after its first.
struct Sources {
  const Row* rows[3];
};

struct Results {
  Row row[2];
  u64 mask;
};

// Replaces each float in `rows` with `change` of it.
template <class T>
void update(Row* rows, auto change) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto value = lane_argument<T>(rows, lane);
    if constexpr (requires { value.low; })
      value = {change(value.low), change(value.high)};
    else
      value = change(value);
    lane_result(rows, nullptr, lane, value);
  }
}

void update(Type type, Row* rows, auto change) {
  if (type == Type::F16) update<f16>(rows, change);
  if (type == Type::F32) update<f32>(rows, change);
  if (type == Type::F64) update<f64>(rows, change);
  if (type == Type::F16x2) update<Two<f16>>(rows, change);
  if (type != Type::BF16) return;
  *rows <<= 16;
  update<f32>(rows, change);
  *rows >>= 16;
}

enum Direction { kInputs, kOutputs };

bool flushes(const Wave& wave, const Inst& inst, Type type, Direction direction) {
  const bool single = type == Type::F32;
  return is_float(type) && type != Type::BF16 && inst.floats & (single ? kSingle : kHalfOrDouble) &&
         !bit(single ? wave.mode.single_denormals : wave.mode.other_denormals, direction);
}

[[gnu::noinline]] void flush_rows(Type type, Row* rows) {
  update(type, rows, [](auto x) { return flush(x); });
}

bool is_in_unusual_mode(const Wave& wave, const Inst& inst) {
  return inst.floats && inst.floats & wave.mode.unusual_floats();
}

u64 run_kernel(const Wave& wave, const Inst& inst, const Sources& in, Row* out) {
  return inst.meaning->lanes(in.rows[0], in.rows[1], in.rows[2], out, wave,
                             {u8(wave.width), u8(inst.imm), inst.clamp});
}

void extract_bits(Row& to, const Row& from, u32 first, u32 width, bool sign) {
  const u32 mask = ones(width), top = u32{sign} << (width - 1);
  to = ((from >> first & mask) ^ top) - top;
}

// A source as the opcode sees it, which is put in `spare` if it differs from the register.
const Row* select(const Wave& wave, const Inst& inst, Type type, Part part, const Row* rows, Row* spare) {
  const bool flushed =
      is_in_unusual_mode(wave, inst) && flushes(wave, inst, type, kInputs) && !inst.has(kDenormalInputs);
  rows += part.row;
  if (!part.changes() && !flushed) return rows;
  const int top = dwords(type) - 1;
  if (top) spare[1] = rows[1];
  extract_bits(spare[0], rows[0], part.shift, part.width, part.sign);
  if (part.widen && inst.has(kMixedBf16))
    spare[0] <<= 16;
  else if (part.widen)
    for (int lane = 0; lane < kLanes; ++lane)
      lanes_of(*spare)[lane] = bits_of(f32(lane_argument<f16>(spare, lane)));
  if (part.abs) spare[top] &= ~sign_bits(type);
  if (part.neg) spare[top] ^= sign_bits(type);
  if (flushed) flush_rows(type, spare);
  return spare;
}

[[gnu::noinline]] void finish_float(const Wave& wave, const Inst& inst, Row* rows) {
  const Type type = inst.meaning->dst;
  // The hardware ignores omod in IEEE mode, and where results may be denormal. RDNA4 flushes them instead.
  const bool flushed =
      flushes(wave, inst, type, kOutputs) || (inst.omod && !wave.launch->architecture.has(kIeeeMode));
  if (inst.omod && flushed && !wave.mode.ieee) {
    const f32 factor = inst.omod == 3 ? 0.5f : 2 * inst.omod;
    update(type, rows, [&](auto x) -> decltype(x) { return flush(x) * factor + 0; });
  }
  if (inst.clamp) {
    const bool nan_to_zero = wave.mode.dx10_clamp;
    update(type, rows, [&](auto x) -> decltype(x) {
      return x > 1 ? 1 : x > 0 || (is_nan(x) && !nan_to_zero) ? x : 0;
    });
  }
  if (flushed) flush_rows(type, rows);
}

// The host rounds for us. A lane kernel is called through a pointer, so nothing moves across the change.
u64 run_rounding(int rounding, const Wave& wave, const Inst& inst, const Sources& in, Row* out) {
#if defined(__x86_64__) && !defined(__F16C__)
  if (rounding != FE_TONEAREST && (inst.meaning->dst == Type::F16 || inst.meaning->dst == Type::F16x2))
    fault(*wave.launch, "unsupported-mode", {},
          "an f16 result in this float mode needs a host CPU with F16C");
#endif
  fesetround(rounding);
  const u64 mask = run_kernel(wave, inst, in, out);
  fesetround(FE_TONEAREST);
  return mask;
}

[[gnu::noinline]] u64 run_in_float_mode(const Wave& wave, const Inst& inst, const Sources& in, Row* out) {
  constexpr int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  const Type type = inst.meaning->dst;
  const bool single = type == Type::F32 && inst.meaning->src[0] != Type::F64;
  const int rounding = inst.has(kOwnRounding) ? 0
                       : single               ? wave.mode.single_rounding
                                              : wave.mode.other_rounding;
  const u64 mask = run_rounding(roundings[rounding], wave, inst, in, out);
  if (!wave.mode.fp16_overflow || (type != Type::F16 && type != Type::F16x2)) return mask;
  // An overflow gives the largest number, as rounding towards zero does. A true infinity stays.
  Row clamped[2];
  run_rounding(FE_TOWARDZERO, wave, inst, in, clamped);
  for (u32 shift = 0; shift < 32; shift += 16)
    blend(*out, *clamped, lanes_where((*out >> shift & 0x7fff) == Float<f16>::kInfinity),
          ~(0xffffu << shift));
  return mask;
}

u64 compute_half(const Wave& wave, const Inst& inst, Sources in, int half, Row* out) {
  Row spare[3][2];
  for (int i = 0; i < inst.sources; ++i) {
    const Type type = inst.meaning->src[i];
    const Part* const parts = inst.src[i].part;
    if (inst.has(kPairsHalves) && is_two_halves(type)) {
      select(wave, inst, Type::I16, parts[0], in.rows[i], spare[i]);
      select(wave, inst, Type::I16, parts[1], in.rows[i], spare[i] + 1);
      spare[i][0] |= spare[i][1] << 16;
      in.rows[i] = spare[i];
    } else {
      in.rows[i] = select(wave, inst, type, parts[half], in.rows[i], spare[i]);
    }
  }
  const bool to_float = is_float(inst.meaning->dst), unusual = to_float && is_in_unusual_mode(wave, inst);
  const u64 mask = unusual ? run_in_float_mode(wave, inst, in, out) : run_kernel(wave, inst, in, out);
  if (unusual || (to_float && (inst.clamp || inst.omod))) finish_float(wave, inst, out);
  return mask;
}

[[gnu::noinline]] void compute(const Wave& wave, const Inst& inst, const Sources& sources, Results& results) {
  Row* rows = results.row;
  for (int half = 0; half <= inst.has(kPacked); ++half)
    results.mask = compute_half(wave, inst, sources, half, rows + half);
  if (inst.has(kPacked) && inst.dst.count == 1) rows[0] |= rows[1] << 16;
  if (const Part part = inst.dst.part[0]; part.width < 32) {
    extract_bits(rows[0], rows[0], 0, part.width, part.sign);
    rows[0] <<= u32{part.shift};
  }
}

void spread(const Operand& operand, u64 value, Row* rows) {
  if (operand.type == Type::Mask) return expand(rows[0], value);
  rows[0] = u32(value);
  if (operand.count > 1) rows[1] = u32(value >> 32);
}

int rows_of(const Operand& source) { return source.type == Type::Mask ? 1 : source.count; }

// The compiler uses a 64-bit multiply-add for a 32-bit one, and leaves the upper half of its addend unset.
// That spoils only the upper half of the result, which saves the probes. Returns whether this is such a case.
bool passes_upper_half(Wave& wave, const Inst& inst, u64 lanes, Results& changed) {
  const Operand& addend = inst.src[2];
  if (!inst.has(kAddsWide) || inst.clamp || !addend.is_vector() || wave.undefined.lanes(addend.reg) & lanes)
    return false;
  for (const Operand& factor : {inst.src[0], inst.src[1]})
    if (factor.is_vector() ? wave.undefined.lanes(factor.reg) & lanes : wave.undefined.scalar(factor))
      return false;
  changed.row[0] = 0;
  expand(changed.row[1], changed.mask = wave.undefined.lanes(addend.reg + 1));
  wave.pass_origin(inst.dst, addend.reg + 1);
  wave.pass_origin(inst.sdst, addend.reg + 1);
  return true;
}

// The compiler tests the upper word of a struct by ordering all its 64 bits. The probes settle whether the
// lower word matters to that.
bool is_wide_ordering(const Inst& inst) {
  constexpr u8 kEqual = 2, kUnequal = 5;
  const Meaning& meaning = *inst.meaning;
  return dwords(meaning.src[0]) == 2 && !is_float(meaning.src[0]) && meaning.relations &&
         meaning.relations != kEqual && meaning.relations != kUnequal;
}

// Finds the undefined bits of the results. Returns false if there are none in `lanes`.
[[gnu::noinline]] bool probe(Wave& wave, const Inst& inst, const Sources& sources, u64 lanes, const i8* dpp,
                             const Results& actual, Results& changed) {
  Row open[3][2], filled[3][2];
  u64 wholly = 0;
  u32 tainted = 0;  // a bit for each source
  int culprit = 0;
  for (int i = 0; i < inst.sources; ++i) {
    const Operand& source = inst.src[i];
    if (!source.is_vector()) spread(source, wave.undefined.scalar(source), open[i]);
    for (int row = 0; row < rows_of(source); ++row) {
      Row& bits = open[i][row];
      if (source.is_vector()) wave.undefined.read(source.reg + row, bits);
      if (dpp && i == 0) permute(bits, bits, dpp);
      const u32 used = inst.used_bits(source, row);
      bits &= used;
      if (!(nonzero(bits) & lanes)) continue;
      if (!tainted) culprit = source.reg + row;
      tainted |= 1 << i;
      if (row || !is_wide_ordering(inst)) wholly |= lanes_where(bits == used);
    }
  }
  if (!tainted) return false;
  wave.pass_origin(inst.dst, culprit);
  wave.pass_origin(inst.sdst, culprit);

  changed = {};
  for (const u32* pattern : kProbes) {
    Sources others = sources;
    for (int i : Each{tainted}) {
      // A mask's row is all ones or all zeros in each lane.
      const u32 filling = inst.src[i].type == Type::Mask ? -(pattern[0] & 1) : pattern[i];
      for (int row = 0; row < rows_of(inst.src[i]); ++row)
        filled[i][row] = sources.rows[i][row] ^ ((sources.rows[i][row] ^ filling) & open[i][row]);
      others.rows[i] = filled[i];
    }
    Results other;
    compute(wave, inst, others, other);
    for (int row = 0; row < inst.dst.count; ++row) changed.row[row] |= other.row[row] ^ actual.row[row];
    changed.mask |= other.mask ^ actual.mask;
  }
  // No probe is likely to hit the one value that makes an equality true.
  if (inst.meaning->dst == Type::Mask) changed.mask |= wholly;
  return true;
}

// Whether any source has undefined bits in `lanes`, used or not.
bool suspect(Wave& wave, const Inst& inst, u64 lanes) {
  u64 any = 0;
  for (int i = 0; i < inst.sources; ++i) {
    const Operand& source = inst.src[i];
    if (source.is_vector())
      any |= (wave.undefined.lanes(source.reg) | wave.undefined.lanes(source.reg + source.count - 1)) & lanes;
    else
      any |= wave.undefined.scalar(source) & (source.type == Type::Mask ? lanes : kAllLanes);
  }
  return any;
}

}  // namespace

void index_register(Wave& wave, Operand& operand, u32 index, bool is_written) {
  Launch& launch = *wave.launch;
  if (!operand.is_vector()) return;
  const bool reaches_agprs =
      operand.reg >= kAgpr || (launch.architecture.has(kRegisterBanks) && launch.agprs);
  const u64 end = reaches_agprs ? kAgpr + launch.agprs : kVgpr + launch.vgprs;
  const bool fits = u64{index} + operand.reg + operand.count <= end;
  if (!fits && is_written)
    fault(launch, "out-of-bounds", {}, "the index %u leads past the kernel's registers", index);
  // The compiler hoists indexed reads above their bounds checks, and the hardware then reads v0.
  operand.reg = fits ? operand.reg + index : u32{kVgpr};
}

static void run_on_registers(Wave& wave, const Inst& inst) {
  Sources sources = {};
  Row spare[3][2];
  for (int i = 0; i < inst.sources; ++i) {
    const Operand& source = inst.src[i];
    sources.rows[i] = source.is_vector() ? &wave.v(source.reg) : spare[i];
    if (!source.is_vector()) spread(source, wave.scalar(source), spare[i]);
  }
  u64 lanes = inst.has(kUniform) ? 1 : wave.exec();
  i8 from[kLanes];
  const bool dpp = inst.dpp.kind;
  if (dpp) {
    lanes = dpp_sources(inst.dpp, lanes, from);
    for (int row = 0; row < inst.src[0].count; ++row) permute(spare[0][row], sources.rows[0][row], from);
    sources.rows[0] = spare[0];
  }
  Results results, undefined;
  compute(wave, inst, sources, results);
  const bool tainted = suspect(wave, inst, dpp ? wave.all_lanes : lanes) &&
                       (passes_upper_half(wave, inst, lanes, undefined) ||
                        probe(wave, inst, sources, lanes, dpp ? from : nullptr, results, undefined));
  if (inst.has(kUniform) && inst.dst.count)
    return wave.set_scalar(inst.dst, results.row[0][0], tainted ? undefined.row[0][0] : 0);
  for (int row = 0; row < inst.dst.count; ++row) {
    const int reg = inst.dst.reg + row;
    blend(wave.v(reg), results.row[row], lanes, inst.keep);
    if (tainted)
      wave.undefined.set(reg, undefined.row[row], lanes, inst.keep);
    else
      wave.undefined.define(reg, lanes, inst.keep);
  }
  if (!inst.sdst.count) return;
  const u64 open = tainted ? undefined.mask & lanes : 0;
  wave.set_scalar(inst.sdst, results.mask & lanes, open);
  if (inst.has(kWritesExec)) wave.set_scalar({kExec, 2}, results.mask & lanes, open);
}

// After s_set_gpr_idx_on, M0 is added to the numbers of some vector operands.
[[gnu::noinline]] static void run_indexed(Wave& wave, Inst inst) {
  if (wave.undefined.word(kM0) & 0xf0ff) undefined_decision(wave, kM0, "a register index");
  for (int i : Each{bits(wave.s[kM0], 12, 4)})
    index_register(wave, i == 3 ? inst.dst : inst.src[i], bits(wave.s[kM0], 0, 8), i == 3);
  run_on_registers(wave, inst);
}

void run_valu(Wave& wave, const Inst& inst) {
  wave.mode.indexing ? run_indexed(wave, inst) : run_on_registers(wave, inst);
}
