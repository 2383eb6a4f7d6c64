// The vector ALU encodings. Every modifier becomes a Part of an operand, or clamp or omod.
#include "isa/decoder.h"

static u8 float_kind(Type type) {
  if (type == Type::F32 || type == Type::F32x2) return kSingle;
  return type == Type::F16 || type == Type::F64 || type == Type::F16x2 ? kHalfOrDouble : 0;
}

void BaseDecoder::finish_vector() {
  const Meaning& meaning = *inst.meaning;
  const bool packed = inst.has(kPacked | kMixed);
  // v_pk_fmac_f16 has no fields to say so, and works on matching halves.
  if (inst.has(kPacked) && inst.opcode->encoding != VOP3P)
    for (Operand& source : inst.src) source.part[1] = kUpperHalf;
  if (meaning.dst == Type::Mask) inst.imm = meaning.relations;
  for (int i = 0; i < 3 && inst.src[i].count; ++i) {
    const Operand& source = inst.src[i];
    const Part& part = source.part[0];
    inst.sources = i + 1;
    refuse_if((part.abs || part.neg) && !packed && !is_float(source.type) &&
              !(inst.has(kRawFloat) && is_short(meaning.dst)));
    refuse_if(source.type == Type::Mask && source.is_vector(), kBadOperand);
  }
  Part& result = inst.dst.part[0];
  if (inst.has(kKeepsHalf) && result.width == 32) result.width = 16;
  if (inst.has(kKeepsHalf | kByteResult)) inst.keep = ~result.mask();
  const bool from_float = is_float(meaning.src[0]) && !inst.has(kRawFloat);
  const bool to_float = is_float(meaning.dst) && !inst.has(kRawFloat);
  refuse_if(inst.clamp && !to_float && !from_float && !inst.has(kSaturates));
  refuse_if(inst.omod && !to_float);
  refuse_if((inst.clamp || inst.omod) && (meaning.dst == Type::BF16x2 || meaning.dst == Type::F32x2));
  if (inst.has(kRawFloat) || (inst.has(kModelessOnRdna) && architecture.has(kRdna))) return;
  inst.floats = float_kind(meaning.dst);
  for (Type type : meaning.src) inst.floats |= float_kind(type);
}

// The values of dpp_ctrl. A pattern's amount counts on from `amount` at `first`.
constexpr struct {
  u16 first, last;
  LanePattern::Kind kind;
  u8 amount;
  Features needs = 0;
} kLanePatterns[] = {
    {0x000, 0x0ff, LanePattern::kQuads, 0},
    {0x101, 0x10f, LanePattern::kRowLeft, 1},
    {0x111, 0x11f, LanePattern::kRowRight, 1},
    {0x121, 0x12f, LanePattern::kRowRotate, 1},
    {0x130, 0x130, LanePattern::kWaveLeft, 1, kCdna},
    {0x134, 0x134, LanePattern::kWaveRotateLeft, 1, kCdna},
    {0x138, 0x138, LanePattern::kWaveRight, 1, kCdna},
    {0x13c, 0x13c, LanePattern::kWaveRotateRight, 1, kCdna},
    {0x140, 0x140, LanePattern::kRowMirror, 0},
    {0x141, 0x141, LanePattern::kHalfRowMirror, 0},
    {0x142, 0x142, LanePattern::kBroadcast15, 15, kCdna},
    {0x143, 0x143, LanePattern::kBroadcast31, 31, kCdna},
    {0x150, 0x15f, LanePattern::kRowShare, 0},
    {0x160, 0x16f, LanePattern::kRowXor, 0, kRdna},
};

void BaseDecoder::lane_pattern(const Dpp& fields) {
  for (const auto& [first, last, kind, amount, needs] : kLanePatterns) {
    if (fields.control < first || fields.control > last || !architecture.has(needs)) continue;
    inst.dpp = {kind,
                u8(fields.row_mask),
                u8(fields.bank_mask),
                bool(fields.bound_ctrl),
                fields.fi && architecture.has(kRdna),
                u32(amount + fields.control - first)};
  }
  refuse_if(!inst.dpp.kind);
}

void BaseDecoder::short_dpp() {
  const auto fields = as<Dpp>(1);
  lane_pattern(fields);
  inst.src[0] = source(kVgpr + fields.src0, inst.meaning->src[0]);
  refuse_if(inst.src[0].count > 1 && inst.dpp.kind != LanePattern::kRowShare);
  inst.src[0].part[0] = {.abs = u16(fields.abs0), .neg = u16(fields.neg0)};
  inst.src[1].part[0] = {.abs = u16(fields.abs1), .neg = u16(fields.neg1)};
}

// VOP1 and VOPC keep their operands where VOP2 does.
void BaseDecoder::short_operands() {
  const Meaning& meaning = *inst.meaning;
  const Encoding encoding = inst.opcode->encoding;
  const auto fields = as<Vop2>();
  if (meaning.dst == Type::Mask || inst.has(kCarries)) inst.sdst = destination(kVcc, Type::Mask);
  if (meaning.dst != Type::Mask) {
    const int file = inst.has(kScalarResult) ? 0 : inst.has(kAccResult) ? kAgpr : kVgpr;
    inst.dst = destination(file + fields.vdst, meaning.dst);
  }
  if (encoding != VOP1) inst.src[1] = source(kVgpr + fields.vsrc1, meaning.src[1]);
  if (meaning.src[2] == Type::Mask) inst.src[2] = source(kVcc, Type::Mask);
  if (inst.has(kAccumulates)) inst.src[2] = inst.dst;
  if (inst.has(kLiteral1)) inst.src[2] = inst.src[1];
  if (inst.has(kLiteral1 | kLiteral2))
    inst.src[inst.has(kLiteral1) ? 1 : 2] = source(kLiteral, meaning.src[1]);
}

void BaseDecoder::plain_source() {
  const Meaning& meaning = *inst.meaning;
  const int code = as<Vop2>().src0;
  const bool needs_register = inst.has(kAccSource) || (!meaning.lanes && meaning.src[0] != Type::None);
  refuse_if(needs_register && code < kVgpr, kBadOperand);
  inst.src[0] = source(code + (inst.has(kAccSource) ? kAgpr - kVgpr : 0), meaning.src[0]);
}

static void narrow(Part& part, int shift, int width) {
  part.shift = shift;
  part.width = width;
}

void BaseDecoder::op_sel(u32 select) {
  refuse_if(select && !inst.has(kOpSel | kByteSource | kByteResult));
  for (int i = 0; i < 3; ++i)
    if (bit(select, i) && is_short(inst.src[i].type)) narrow(inst.src[i].part[0], 16, 16);
  if (inst.has(kByteSource)) narrow(inst.src[0].part[0], 8 * (select & 3), 8);
  if (inst.has(kByteResult)) {
    narrow(inst.dst.part[0], 8 * (select >> 2), 8);
  } else if (bit(select, 3) && is_short(inst.dst.type)) {
    inst.dst.part[0] = kUpperHalf;
    inst.keep = 0xffff;
  }
}

// The sources after the items are a seed and a scale, or a scale alone. op_sel says where a scale lies that
// is not a float.
void BaseDecoder::conversion_operands() {
  const auto fields = as<Vop3>();
  const Meaning& meaning = *inst.meaning;
  const Shape& shape = meaning.shape;
  inst.dst = registers(kVgpr + fields.vdst, shape.k * width(shape.b) / 32);
  for (int i = 0; i < 3; ++i) {
    refuse_if(i < shape.blocks && fields.source(i) < kVgpr, kBadOperand);
    inst.src[i] = i < shape.blocks ? registers(fields.source(i), shape.k / shape.blocks * width(shape.a) / 32)
                                   : source(fields.source(i), meaning.src[i]);
  }
  inst.imm = fields.op_sel;
  refuse_if(fields.abs || fields.neg || fields.omod || fields.clamp || inst.dpp.kind);
  const bool picks_scale = meaning.src[1] == Type::I32 && meaning.src[2] == Type::None;
  refuse_if(inst.imm && (!picks_scale || inst.imm != (width(shape.a) == 8 ? 8 : 2)));
}

void BaseDecoder::long_operands(int source0) {
  if (inst.has(kConvertsMany)) return conversion_operands();
  const auto fields = as<Vop3>();
  const Encoding encoding = inst.opcode->encoding;
  const Meaning& meaning = *inst.meaning;
  if (encoding != VOP3) inst.form = Form::E64;
  refuse_if(inst.has(kOneForm), "a 64-bit form of an opcode that has none");
  if (meaning.dst == Type::Mask)
    inst.sdst = destination(fields.vdst, Type::Mask);
  else
    inst.dst = destination(fields.vdst + (inst.has(kScalarResult) ? 0 : kVgpr), meaning.dst);
  for (int i = 0; i < 3; ++i) {
    const bool tied = i == 2 && inst.has(kAccumulates);
    inst.src[i] = tied ? inst.dst : source(i ? fields.source(i) : source0, meaning.src[i]);
    if (inst.has(kTruthTable)) continue;
    Part& part = inst.src[i].part[0];
    part.neg = bit(fields.neg, i);
    part.abs = !inst.has(kCarries) && bit(fields.abs, i);
    refuse_if((part.neg || part.abs) && (tied || !inst.src[i].count));
  }
  inst.clamp = fields.clamp;
  if (inst.has(kTruthTable))
    inst.imm = fields.truth_table();
  else
    inst.omod = fields.omod;
  if (inst.has(kCarries))
    inst.sdst = destination(as<Vop3b>().sdst, Type::Mask);
  else if (inst.has(kLaneChoices))
    inst.dpp = {.reads_zero = bit(fields.op_sel, 1), .reads_inactive = bit(fields.op_sel, 0)};
  else
    op_sel(fields.op_sel);
  if (!meaning.lanes) {  // these move data between lanes: each source is of one kind
    const bool reads_lane = inst.has(kScalarResult | kLaneChoices) || encoding == VOP1;
    const bool picks_by_lane = inst.has(kLaneChoices) && !inst.src[2].count;
    refuse_if(meaning.src[0] != Type::None && inst.src[0].is_vector() != reads_lane, kBadOperand);
    refuse_if(inst.src[1].is_vector() != picks_by_lane || inst.src[2].is_vector(), kBadOperand);
  }
}

void BaseDecoder::packed_operands(int source0) {
  const auto fields = as<Vop3p>();
  const Meaning& meaning = *inst.meaning;
  const u32 signs = inst.has(kSignChoices) ? 3 : 0;
  inst.imm = fields.neg & signs;
  const bool wide = inst.has(kPacked) && !is_short(meaning.dst), by_rows = wide || inst.has(kOpSel);
  inst.dst = registers(fields.vdst + (inst.has(kAccResult) ? kAgpr : kVgpr), wide ? 2 : dwords(meaning.dst),
                       meaning.dst);
  inst.clamp = fields.clamp;
  for (int i = 0; i < 3 && meaning.src[i] != Type::None; ++i) {
    const bool low = bit(fields.op_sel, i), high = bit(fields.op_sel_hi(), i);
    const bool neg_low = bit(fields.neg & ~signs, i), neg_high = bit(fields.neg_hi, i);
    const int code = i ? fields.source(i) : source0;
    refuse_if(inst.has(kAccSource) && code < kVgpr, kBadOperand);
    const Type type = by_rows                      ? Type::F32x2
                      : !inst.has(kMixed) || !high ? meaning.src[i]
                      : inst.has(kMixedBf16)       ? Type::BF16
                                                   : Type::F16;
    inst.src[i] = source(code + (inst.has(kAccSource) ? kAgpr - kVgpr : 0), type);
    Part* parts = inst.src[i].part;
    if (by_rows) {
      // On CDNA5 both operations take the first dword of a scalar.
      const bool has_rows = code >= kVgpr || !architecture.has(kCdna5Opcodes);
      parts[0] = {.row = low && has_rows, .neg = neg_low};
      parts[1] = {.row = high && has_rows, .neg = neg_high};
    } else if (inst.has(kPacked) || (inst.has(kPairsHalves) && is_two_halves(type))) {
      parts[0] = {.shift = u16(low ? 16 : 0), .width = 16, .neg = neg_low};
      parts[1] = {.shift = u16(high ? 16 : 0), .width = 16, .neg = neg_high};
    } else if (inst.has(kMixed)) {
      parts[0] = {.abs = neg_high, .neg = neg_low, .widen = high};
      if (high) narrow(parts[0], low ? 16 : 0, 16);
    } else {  // dot products take whole registers
      const bool halves = is_two_halves(type), takes_abs = architecture.has(kRdna) && type == Type::F32;
      parts[0].neg = neg_low;
      parts[0].abs = takes_abs && neg_high;
      refuse_if(low || (halves ? !high || neg_low != neg_high : neg_high && !takes_abs));
      refuse_if(architecture.has(kRdna) && i < 2 && !high);  // the cards would pick other halves
    }
    refuse_if((neg_low || neg_high) && !is_float(meaning.src[i]));
  }
  if (inst.has(kHigh)) inst.dst.part[0] = kUpperHalf;
}
