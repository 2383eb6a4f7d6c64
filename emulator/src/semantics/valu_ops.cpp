#include "semantics/valu_ops.h"

namespace {

// Its vector sources are in rows.
void call_kernel(Wave& wave, const Op* op, int count) {
  const auto row = [&](int reg) { return &wave.v(max<int>(reg, kVgpr)); };
  const u64 mask = op->kernel(row(op->low[0]), row(op->low[1]), row(op->low[2]), row(op->result), wave,
                              {u8(count), op->imm, op->clamp});
  if (op->mask_result != kDiscard) write_mask(wave, *op, mask);
  RUN_NEXT_OP(wave, op, count);
}

void copy_mask(Wave& wave, const Op* op, int count) {
  write_mask(wave, *op, op->scalar(wave, 0));
  RUN_NEXT_OP(wave, op, count);
}

// The steps that modifiers are made of.
template <class T>
T as_it_is(T a) {
  return a;
}
u32 as_row(Bit a) { return a ? ~0u : 0; }
template <class T>
T bit_field(T a, u32 up, u32 down) {
  return a << up >> down;
}
u32 with_sign(u32 a, u32 cleared, u32 flipped) { return (a & ~cleared) ^ flipped; }
u32 shifted_onto(u32 a, u32 shift, u32 b) { return a << shift | b; }
u32 with_kept(u32 a, u32 kept, u32 old) { return (a & ~kept) | (old & kept); }
f32 widened(f16 a) { return a; }
f32 flushed_single(f32 a) { return flush(a); }

Operand constant(u32 value) { return {kFirstConstant, 1, Type::I32, {}, value}; }
Operand row_at(int reg, int count = 1) { return {u16(reg), u8(count)}; }

class ValuLowering {
 public:
  ValuLowering(const Inst& inst, Lowering& lowering, OpChooser choose)
      : inst_(inst), ops_(lowering.ops), mode_(lowering.mode), choose_(choose) {}

  bool is_possible() const {
    if (inst_.dpp.kind || inst_.omod || inst_.has(kUniform | kPairsHalves | kMixedBf16)) return false;
    if (inst_.clamp && is_float(inst_.meaning->dst)) return false;
    // Of the unusual modes, only the flushing of f32 is common.
    const u8 unusual = inst_.floats & mode_.unusual_floats();
    return !unusual || (unusual == kSingle && !mode_.single_rounding);
  }

  void run() {
    const int to = inst_.dst.reg;
    if (!inst_.has(kPacked)) {
      const bool whole = inst_.dst.part[0].width == 32 && !inst_.keep;
      compute(0, whole ? to : kResults);
      if (!whole) insert(to);
    } else if (inst_.dst.count == 1) {
      compute(0, kResults);
      compute(1, kResults + 1);
      add<shifted_onto, 2>(to, row_at(kResults + 1), constant(16), row_at(kResults));
    } else {
      bool overlaps = false;
      for (const Operand& source : inst_.src) overlaps |= source.reg + source.part[1].row == to;
      compute(0, overlaps ? kResults : to);
      compute(1, to + 1);
      if (overlaps) add<as_it_is<u32>, 0>(to, row_at(kResults));
    }
  }

 private:
  static constexpr int kResults = kFirstTemporary, kSources = kResults + 2;

  template <auto F, u32 Scalars>
  Operand add(int to, auto... sources) {
    Op& op = ops_.emplace_back(Op{Inlined<F>::template run<Scalars>, u16(to)});
    int i = 0;
    (op.set_source(i++, sources), ...);
    return row_at(to);
  }

  bool flushes(Type type, int direction) const {
    return type == Type::F32 && inst_.floats & kSingle && !bit(mode_.single_denormals, direction);
  }

  Operand in_rows(const Operand& source, int to) {
    if (source.is_vector()) return source;
    if (source.type == Type::Mask) return add<as_row, 0>(to, source);
    if (source.count == 1) return add<as_it_is<u32>, 1>(to, source);
    add<as_it_is<Two<u32>>, 1>(to, source);
    return row_at(to, 2);
  }

  Operand extract(const Operand& from, int to, u32 first, u32 width, bool sign) {
    const Operand up = constant(32 - first - width), down = constant(32 - width);
    return sign ? add<bit_field<i32>, 6>(to, from, up, down) : add<bit_field<u32>, 6>(to, from, up, down);
  }

  Operand change_sign(const Operand& from, int to, Part part, u32 sign) {
    const int top = from.count - 1;
    if (top && from.reg != to) add<as_it_is<u32>, 0>(to, row_at(from.reg));
    add<with_sign, 6>(to + top, row_at(from.reg + top), constant(part.abs ? sign : 0),
                      constant(part.neg ? sign : 0));
    return row_at(to, from.count);
  }

  // A source as the opcode sees it.
  Operand select(int i, int half) {
    Operand source = inst_.src[i];
    const Part part = source.part[half];
    const Type type = inst_.meaning->src[i], stored = part.widen ? Type::F16 : type;
    if (type == Type::Mask) return source;
    source.count = dwords(type);
    if (part.row && source.is_constant()) source.constant >>= 32;
    if (part.row && !source.is_constant()) ++source.reg;
    if (source.count == 1) source.constant = u32(source.constant);
    // An opcode on 16 bits ignores the others by itself.
    const bool extracts = part.shift || part.width < (is_short(stored) ? 16 : 32);
    const bool flushed = flushes(type, 0) && !inst_.has(kDenormalInputs);
    if (!extracts && !part.abs && !part.neg && !part.widen && !flushed) return source;
    const int to = kSources + 2 * i;
    source = in_rows(source, to);
    if (extracts) source = extract(source, to, part.shift, part.width, part.sign);
    if (part.abs || part.neg) source = change_sign(source, to, part, sign_bits(stored));
    if (part.widen) source = add<widened, 0>(to, source);
    return flushed ? add<flushed_single, 0>(to, source) : source;
  }

  void compute(int half, int to) {
    Operand sources[3];
    u32 scalars = 0;
    for (int i = 0; i < inst_.sources; ++i) {
      sources[i] = select(i, half);
      scalars |= (!sources[i].is_vector() && sources[i].type != Type::Mask) << i;
    }
    Op op = {nullptr, u16(to)};
    if (inst_.sdst.count) op.mask_result = inst_.has(kWritesExec) ? u16{kExec} : inst_.sdst.reg;
    op.imm = inst_.imm;
    // Where there is no handler for this mix, scalars go into rows until there is one.
    for (int i = 0; i < inst_.sources; ++i) op.set_source(i, sources[i]);
    while (choose_ && !inst_.clamp && !(op.run = choose_(op, scalars)) && scalars) {
      const int i = highest(scalars);
      op.set_source(i, sources[i] = in_rows(sources[i], kSources + 2 * i));
      scalars ^= 1 << i;
    }
    if (!op.run) {
      for (int i = 0; i < inst_.sources; ++i) op.set_source(i, in_rows(sources[i], kSources + 2 * i));
      op.run = call_kernel;
      op.kernel = inst_.meaning->lanes;
      op.clamp = inst_.clamp;
    }
    ops_.push_back(op);
    if (flushes(inst_.meaning->dst, 1)) add<flushed_single, 0>(to, row_at(to));
    if (inst_.has(kWritesExec) && inst_.sdst.reg != kExec) {
      ops_.push_back({copy_mask, kDiscard, inst_.sdst.reg});
      ops_.back().set_source(0, {kExec, 2});
    }
  }

  // Puts a result in its part of the destination.
  void insert(int to) {
    const Part part = inst_.dst.part[0];
    Operand result = row_at(kResults);
    if (part.sign || part.width < (is_short(inst_.meaning->dst) ? 16 : 32))
      extract(result, kResults, 0, part.width, part.sign);
    if (part.shift || !inst_.keep)
      add<shifted_onto, 6>(inst_.keep ? kResults : to, result, constant(part.shift), constant(0));
    if (inst_.keep) add<with_kept, 2>(to, result, constant(inst_.keep), row_at(to));
  }

  const Inst& inst_;
  std::vector<Op>& ops_;
  const Mode mode_;
  const OpChooser choose_;
};

}  // namespace

bool lower_valu(const Inst& inst, Lowering& lowering, OpChooser choose) {
  ValuLowering valu(inst, lowering, choose);
  if (valu.is_possible()) valu.run();
  return valu.is_possible();
}

bool lower_valu(const Inst& inst, Lowering& lowering) { return lower_valu(inst, lowering, nullptr); }
