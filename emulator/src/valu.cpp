// Runs a vector ALU instruction: gathers rows, applies modifiers around the opcode, and writes under EXEC.
#include "valu.h"

namespace {

struct Sources {
  const Row* row[3][2];
};

struct Results {
  Row row[2], mask;
};

template <class T>
T get(const Row* low, const Row* high, int lane) {
  return lane_argument<T>({.in = {{low, high}}}, 0, lane);
}

// Replaces each float in `rows` with `change` of it.
template <class T>
void update(Row* rows, auto change) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto value = get<T>(rows, rows + 1, lane);
    if constexpr (requires { value.low; })
      value = {change(value.low), change(value.high)};
    else
      value = change(value);
    lane_result({.out = {rows, rows + 1}}, lane, value);
  }
}

void update(Type type, Row* rows, auto change) {
  if (type == Type::F16) update<f16>(rows, change);
  if (type == Type::F32) update<f32>(rows, change);
  if (type == Type::F64) update<f64>(rows, change);
  if (type == Type::F16x2) update<Two<f16>>(rows, change);
}

enum Direction { kInputs, kOutputs };

bool flushes(const Wave& wave, const Inst& inst, Type type, Direction direction) {
  const bool single = type == Type::F32;
  return is_float(type) && inst.floats & (single ? kSingle : kHalfOrDouble) &&
         !bit(wave.mode, (single ? 4 : 6) + direction);
}

void flush_rows(Type type, Row* rows) {
  update(type, rows, [](auto x) { return flush(x); });
}

u32 sign_bits(Type type) {
  return type == Type::F16x2 || type == Type::BF16x2 ? 0x80008000 : is_short(type) ? 0x8000 : 0x80000000;
}

void extract_bits(Row& to, const Row& from, u32 first, u32 width, bool sign) {
  const u32 mask = ones(width), top = u32{sign} << (width - 1);
  to = ((from >> first & mask) ^ top) - top;
}

// Points `rows` at a source as the opcode sees it, using `spare` if that differs from the register.
void select(const Wave& wave, const Inst& inst, Type type, Field field, const Row** rows, Row* spare) {
  const bool flushed = flushes(wave, inst, type, kInputs) && !inst.has(kDenormalInputs);
  rows[0] = rows[field.row];
  if (!field.changes() && !flushed) return;
  const int top = type == Type::Mask ? 0 : dwords(type) - 1;
  if (top) spare[1] = *rows[1];
  extract_bits(spare[0], *rows[0], field.shift, field.width, field.sign);
  if (field.widen)
    for (int lane = 0; lane < kLanes; ++lane)
      lanes_of(*spare)[lane] = bits_of(f32(get<f16>(spare, spare, lane)));
  if (field.abs) spare[top] &= ~sign_bits(type);
  if (field.neg) spare[top] ^= sign_bits(type);
  if (flushed) flush_rows(type, spare);
  rows[0] = spare;
  rows[1] = spare + 1;
}

void finish_float(const Wave& wave, const Inst& inst, Row* rows) {
  const Type type = inst.op->dst;
  const bool flushed = flushes(wave, inst, type, kOutputs);
  // The hardware ignores omod in IEEE mode, and where results may be denormal.
  if (inst.omod && flushed && !bit(wave.mode, kIeee)) {
    const f32 factor = inst.omod == 3 ? 0.5f : 2 * inst.omod;
    update(type, rows, [&](auto x) -> decltype(x) { return x * factor + 0; });
  }
  if (inst.clamp) {
    const bool nan_to_zero = bit(wave.mode, kDx10Clamp);
    update(type, rows, [&](auto x) -> decltype(x) {
      return x > 1 ? 1 : x > 0 || (is_nan(x) && !nan_to_zero) ? x : 0;
    });
  }
  if (flushed) flush_rows(type, rows);
}

void compute_half(const Wave& wave, const Inst& inst, const Sources& sources, int half, Row* rows,
                  Row* mask) {
  Frame frame{.out = {rows, rows + 1}, .mask = mask, .wave = &wave, .inst = &inst};
  Row spare[3][2];
  memcpy(frame.in, sources.row, sizeof frame.in);
  for (int i = 0; i < inst.sources; ++i)
    select(wave, inst, inst.op->src[i], inst.src[i].field[half], frame.in[i], spare[i]);
  inst.lanes(frame);
  if (is_float(inst.op->dst) && (inst.clamp || wave.unusual_floats)) finish_float(wave, inst, rows);
}

void compute(const Wave& wave, const Inst& inst, const Sources& sources, Results& results) {
  Row* rows = results.row;
  compute_half(wave, inst, sources, 0, rows, &results.mask);
  if (inst.has(kPacked)) {
    compute_half(wave, inst, sources, 1, rows + 1, &results.mask);
    if (inst.dst.count == 1) rows[0] |= rows[1] << 16;
  }
  if (const Field field = inst.dst.field[0]; field.width < 32) {
    extract_bits(rows[0], rows[0], 0, field.width, field.sign);
    rows[0] <<= u32{field.shift};
  }
}

void refuse_unusual_modes(Wave& wave, const Inst& inst) {
  const Type type = inst.op->dst;
  constexpr const char* roundings[] = {"", "towards +infinity", "towards -infinity", "towards zero"};
  if (const u32 rounding = bits(wave.mode, type == Type::F32 ? 0 : 2, 2); rounding && is_float(type))
    fault(*wave.machine, "unsupported-mode", {}, "rounding %s is not emulated", roundings[rounding]);
  if (bit(wave.mode, kFp16Overflow) && (type == Type::F16 || type == Type::F16x2))
    fault(*wave.machine, "unsupported-mode", {}, "FP16_OVFL is not emulated for f16 results");
}

void spread(const Operand& operand, u64 value, Row* rows) {
  if (operand.type == Type::Mask) return expand(rows[0], value);
  rows[0] = u32(value);
  if (operand.count > 1) rows[1] = u32(value >> 32);
}

// The bits of a source's dword that the instruction looks at.
u32 used_bits(const Inst& inst, const Operand& source, int row) {
  u32 used = 0;
  if (!inst.has(kPacked) && source.count > 1) return ~0u;
  for (int half = 0; half <= inst.has(kPacked); ++half) {
    const Field& field = source.field[half];
    if (field.row == row) used |= field.width == 32 && is_short(source.type) ? 0xffff : field.mask();
  }
  return used;
}

// Finds the undefined bits of the results. Returns false if there are none in `lanes`.
[[gnu::noinline]] bool probe(Wave& wave, const Inst& inst, const Sources& sources, u64 lanes, const i8* dpp,
                             const Results& actual, Results& changed) {
  Row open[3][2], filled[3][2], wholly = 0;
  struct {
    int source, row;
  } tainted[6];
  int count = 0;
  for (int i = 0; i < inst.sources; ++i) {
    const Operand& source = inst.src[i];
    if (!source.is_vector()) spread(source, wave.scalar_undefined(source), open[i]);
    for (int row = 0; row < (source.type == Type::Mask ? 1 : source.count); ++row) {
      Row& bits = open[i][row];
      if (source.is_vector()) wave.undefined(source.reg + row, bits);
      if (dpp && i == 0) permute(bits, bits, dpp);
      const u32 used = used_bits(inst, source, row);
      bits &= used;
      if (!(nonzero(bits) & lanes)) continue;
      tainted[count++] = {i, row};
      wholly |= Row(bits == used);
    }
  }
  if (!count) return false;
  const int culprit = inst.src[tainted[0].source].reg + tainted[0].row;
  wave.pass_origin(inst.dst, culprit);
  wave.pass_origin(inst.sdst, culprit);

  changed = {};
  for (const u32* pattern : kProbes) {
    Sources others = sources;
    for (int k = 0; k < count; ++k) {
      const auto [i, row] = tainted[k];
      const Row& value = *sources.row[i][row];
      // A mask's row is all ones or all zeros in each lane.
      const u32 filling = inst.src[i].type == Type::Mask ? -(pattern[0] & 1) : pattern[i];
      filled[i][row] = value ^ ((value ^ filling) & open[i][row]);
      others.row[i][row] = &filled[i][row];
    }
    Results other;
    compute(wave, inst, others, other);
    for (int row = 0; row < inst.dst.count; ++row) changed.row[row] |= other.row[row] ^ actual.row[row];
    if (inst.sdst.count) changed.mask |= other.mask ^ actual.mask;
  }
  // No probe is likely to hit the one value that makes an equality true.
  if (inst.op->dst == Type::Mask) changed.mask |= wholly;
  return true;
}

// Whether any source has undefined bits in `lanes`, used or not.
[[gnu::always_inline]] inline bool suspect(Wave& wave, const Inst& inst, int count, u64 lanes) {
  u64 any = 0;
  for (int i = 0; i < count; ++i) {
    const Operand& source = inst.src[i];
    if (source.is_vector())
      any |= (wave.shadow(source.reg).lanes | wave.shadow(source.reg + source.count - 1).lanes) & lanes;
    else
      any |= wave.scalar_undefined(source) & (source.type == Type::Mask ? lanes : kAllLanes);
  }
  return any;
}

[[gnu::always_inline]] inline void gather(Wave& wave, const Inst& inst, int count, const Row* (*rows)[2],
                                          Row (*spare)[2]) {
  for (int i = 0; i < count; ++i) {
    const Operand& source = inst.src[i];
    const Row* first = source.is_vector() ? &wave.v(source.reg) : spare[i];
    if (!source.is_vector()) spread(source, wave.scalar(source), spare[i]);
    rows[i][0] = first;
    rows[i][1] = first + 1;
  }
}

void write_mask(Wave& wave, const Inst& inst, u64 mask, u64 undefined) {
  wave.set_scalar(inst.sdst, mask, undefined);
  if (inst.has(kWritesExec)) wave.set_scalar({kExec, 2}, mask, undefined);
}

[[gnu::noinline]] void run_in_full(Wave& wave, const Inst& inst) {
  if (inst.floats & wave.unusual_floats) refuse_unusual_modes(wave, inst);
  Sources sources;
  Row spare[3][2];
  gather(wave, inst, inst.sources, sources.row, spare);
  u64 lanes = wave.exec();
  i8 from[kLanes];
  const bool dpp = inst.form == Form::Dpp;
  if (dpp) {
    lanes = dpp_sources(inst, lanes, from);
    for (int row = 0; row < inst.src[0].count; ++row) {
      permute(spare[0][row], *sources.row[0][row], from);
      sources.row[0][row] = &spare[0][row];
    }
  }
  Results results, undefined;
  compute(wave, inst, sources, results);
  const bool tainted = wave.sanitize && suspect(wave, inst, inst.sources, wave.exec()) &&
                       probe(wave, inst, sources, lanes, dpp ? from : nullptr, results, undefined);
  for (int row = 0; row < inst.dst.count; ++row) {
    const int reg = inst.dst.reg + row;
    blend(wave.v(reg), results.row[row], lanes, inst.keep);
    if (tainted)
      wave.set_undefined(reg, undefined.row[row], lanes, inst.keep);
    else if (inst.keep && wave.shadow(reg).lanes & lanes)
      wave.set_undefined(reg, Row(0), lanes, inst.keep);
    else
      wave.define(reg, lanes);
  }
  if (inst.sdst.count)
    write_mask(wave, inst, nonzero(results.mask) & lanes, tainted ? nonzero(undefined.mask) & lanes : 0);
}

// After s_set_gpr_idx_on, M0 is added to the numbers of some vector operands.
[[gnu::noinline]] void run_indexed(Wave& wave, Inst inst) {
  if (wave.s_undefined[kM0] & 0xf0ff) undefined_use(wave, kM0, "a register index");
  const u32 index = bits(wave.s[kM0], 0, 8);
  for (int i : Each{bits(wave.s[kM0], 12, 4)}) {
    Operand& operand = i == 3 ? inst.dst : inst.src[i];
    if (!operand.is_vector()) continue;
    if (operand.reg % 256 + index + operand.count >
        (operand.reg >= kAgpr ? wave.machine->agprs : wave.machine->vgprs)) {
      // The compiler hoists indexed reads above their bounds checks, and the hardware then reads v0.
      if (i == 3)
        fault(*wave.machine, "out-of-bounds", {}, "the index %u leads past the kernel's registers", index);
      operand.reg = kVgpr;
    } else {
      operand.reg += index;
    }
  }
  run_in_full(wave, inst);
}

[[gnu::noinline]] void run_any(Wave& wave, const Inst& inst) {
  bit(wave.mode, kIndexing) ? run_indexed(wave, inst) : run_in_full(wave, inst);
}

// The common case: no modifiers, the default modes, and every source defined.
template <int SourceCount, int ResultRows, bool WritesMask>
void run_plain(Wave& wave, const Inst& inst) {
  const u64 lanes = wave.exec();
  if (bit(wave.mode, kIndexing) || inst.floats & wave.unusual_floats ||
      (wave.sanitize && suspect(wave, inst, SourceCount, lanes))) [[unlikely]]
    return run_any(wave, inst);

  Row spare[3][2];
  Results results;
  Frame frame;
  gather(wave, inst, SourceCount, frame.in, spare);
  frame.out[0] = ResultRows && lanes == kAllLanes ? &wave.v(inst.dst.reg) : results.row;
  frame.out[1] = frame.out[0] + 1;
  frame.mask = &results.mask;
  frame.wave = &wave;
  frame.inst = &inst;
  inst.lanes(frame);
  for (int row = 0; row < ResultRows; ++row) {
    if (lanes != kAllLanes) blend(wave.v(inst.dst.reg + row), results.row[row], lanes);
    wave.define(inst.dst.reg + row, lanes);
  }
  if (WritesMask) write_mask(wave, inst, nonzero(results.mask) & lanes, 0);
}

template <int SourceCount>
Handler choose_plain(const Inst& inst) {
  constexpr Handler with_mask[] = {run_plain<SourceCount, 0, true>, run_plain<SourceCount, 1, true>,
                                   run_plain<SourceCount, 2, true>};
  if (inst.sdst.count) return with_mask[inst.dst.count];
  return inst.dst.count == 1 ? run_plain<SourceCount, 1, false> : run_plain<SourceCount, 2, false>;
}

}  // namespace

Handler choose_valu(const Inst& inst) {
  if (inst.modified) return run_any;
  return inst.sources == 1   ? choose_plain<1>(inst)
         : inst.sources == 2 ? choose_plain<2>(inst)
                             : choose_plain<3>(inst);
}
