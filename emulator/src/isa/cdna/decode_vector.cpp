// The vector ALU encodings. Every modifier becomes a Part of an operand, or clamp or omod.
#include "isa/cdna/decode.h"

namespace cdna {

constexpr int kSdwaCode = 249, kDppCode = 250;
constexpr Part kUpperHalf = {.shift = 16, .width = 16};

static u8 float_kind(Type type) {
  if (type == Type::F32 || type == Type::F32x2) return kSingle;
  return type == Type::F16 || type == Type::F64 || type == Type::F16x2 ? kHalfOrDouble : 0;
}

void Decoder::finish_vector() {
  const Meaning& meaning = *inst.meaning;
  const bool packed = inst.has(kPacked | kMixed);
  if (meaning.dst == Type::Mask) inst.imm = meaning.relations;
  for (int i = 0; i < 3 && inst.src[i].count; ++i) {
    const Operand& source = inst.src[i];
    const Part& part = source.part[0];
    inst.sources = i + 1;
    inst.modified |= part.changes() || part.row;
    refuse_if((part.abs || part.neg) && !packed && !is_float(source.type));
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
  inst.modified |= packed || inst.form == Form::Dpp || inst.clamp || inst.omod || result.changes();
  if (inst.has(kRawFloat)) return;
  inst.floats = float_kind(meaning.dst);
  for (Type type : meaning.src) inst.floats |= float_kind(type);
}

static Part sdwa_part(Decoder& decoder, u32 select, bool sign) {
  decoder.refuse_if(select == 7);
  if (select >= 6) return {};
  if (select < 4) return {.shift = u16(8 * select), .width = 8, .sign = sign};
  return {.shift = u16(16 * (select - 4)), .width = 16, .sign = sign};
}

void Decoder::sdwa() {
  const Meaning& meaning = *inst.meaning;
  const Encoding encoding = inst.opcode->encoding;
  const auto fields = as<Sdwa>();
  const int codes[] = {int(fields.src0), int(as<Vop2>().vsrc1)};
  for (int i = 0; i < (encoding == VOP1 ? 1 : 2); ++i) {
    const SdwaSource modifiers = fields.sources[i];
    inst.src[i] = source(codes[i] + (modifiers.scalar ? 0 : kVgpr), meaning.src[i]);
    Part& part = inst.src[i].part[0] = sdwa_part(*this, modifiers.sel, modifiers.sext);
    part.neg = modifiers.neg;
    part.abs = modifiers.abs;
    refuse_if(inst.src[i].count > 1 ||
              (modifiers.sext && is_float(meaning.src[i]) && meaning.src[2] != Type::Mask));
  }
  refuse_if(inst.has(kAccumulates));
  if (encoding == VOPC) {
    if (as<SdwaCompare>().has_sdst) inst.sdst = destination(as<SdwaCompare>().sdst, Type::Mask);
    return;
  }
  inst.clamp = fields.clamp;
  inst.omod = fields.omod;
  if (inst.has(kSourceSelect)) return;
  enum { kPad, kSignExtend, kPreserve };
  inst.dst.part[0] = sdwa_part(*this, fields.dst_sel, fields.dst_unused == kSignExtend);
  if (fields.dst_unused == kPreserve) inst.keep = ~inst.dst.part[0].mask();
  refuse_if(fields.dst_unused > kPreserve || inst.dst.count > 1);
}

// The values of dpp_ctrl. A pattern's amount counts on from `amount` at `first`.
constexpr struct {
  u16 first, last;
  LanePattern::Kind kind;
  u8 amount;
} kLanePatterns[] = {
    {0x000, 0x0ff, LanePattern::kQuads, 0},        {0x101, 0x10f, LanePattern::kRowLeft, 1},
    {0x111, 0x11f, LanePattern::kRowRight, 1},     {0x121, 0x12f, LanePattern::kRowRotate, 1},
    {0x130, 0x130, LanePattern::kWaveLeft, 1},     {0x134, 0x134, LanePattern::kWaveRotateLeft, 1},
    {0x138, 0x138, LanePattern::kWaveRight, 1},    {0x13c, 0x13c, LanePattern::kWaveRotateRight, 1},
    {0x140, 0x140, LanePattern::kRowMirror, 0},    {0x141, 0x141, LanePattern::kHalfRowMirror, 0},
    {0x142, 0x142, LanePattern::kBroadcast15, 15}, {0x143, 0x143, LanePattern::kBroadcast31, 31},
    {0x150, 0x15f, LanePattern::kRowShare, 0},
};

void Decoder::dpp() {
  const auto fields = as<Dpp>();
  bool known = false;
  for (const auto& [first, last, kind, amount] : kLanePatterns) {
    if (fields.control < first || fields.control > last) continue;
    known = true;
    inst.dpp = {kind, u8(amount + fields.control - first), u8(fields.row_mask), u8(fields.bank_mask),
                bool(fields.bound_ctrl)};
  }
  inst.src[0] = source(kVgpr + fields.src0, inst.meaning->src[0]);
  refuse_if(!known || inst.opcode->encoding == VOPC ||
            (inst.src[0].count > 1 && inst.dpp.kind != LanePattern::kRowShare));
  inst.src[0].part[0] = {.abs = u16(fields.abs0), .neg = u16(fields.neg0)};
  inst.src[1].part[0] = {.abs = u16(fields.abs1), .neg = u16(fields.neg1)};
}

// v_pk_fmac_f16 has no fields to say so, and works on matching halves.
static void match_halves(Inst& inst) {
  for (Operand& source : inst.src) source.part[1] = kUpperHalf;
}

// VOP1 and VOPC keep their operands where VOP2 does.
void Decoder::vector32(Encoding encoding, u32 number) {
  if (!find(encoding, number, Unit::Vector)) return;
  const Meaning& meaning = *inst.meaning;
  const auto fields = as<Vop2>();
  inst.form = fields.src0 == kSdwaCode ? Form::Sdwa : fields.src0 == kDppCode ? Form::Dpp : Form::Plain;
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

  if (inst.form == Form::Plain) {
    const bool needs_register = inst.has(kAccSource) || (!meaning.lanes && meaning.src[0] != Type::None);
    refuse_if(needs_register && fields.src0 < kVgpr, kBadOperand);
    inst.src[0] = source(fields.src0 + (inst.has(kAccSource) ? kAgpr - kVgpr : 0), meaning.src[0]);
  } else {
    inst.size = 8;
    refuse_if(inst.has(kOneForm) || !meaning.lanes);
    inst.form == Form::Sdwa ? sdwa() : dpp();
  }
  if (inst.has(kPacked)) match_halves(inst);
  finish_vector();
}

static void narrow(Part& part, int shift, int width) {
  part.shift = shift;
  part.width = width;
}

void Decoder::op_sel(u32 select) {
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

void Decoder::vector64() {
  // The opcodes of the short encodings lie in ranges of their own.
  constexpr u32 kFirstVop2 = 0x100, kFirstVop1 = 0x140, kFirstOwn = 0x1c0;
  const auto fields = as<Vop3>();
  const Encoding encoding = fields.op < kFirstVop2   ? VOPC
                            : fields.op < kFirstVop1 ? VOP2
                            : fields.op < kFirstOwn  ? VOP1
                                                     : VOP3;
  const u32 first = encoding == VOP2 ? kFirstVop2 : encoding == VOP1 ? kFirstVop1 : 0;
  if (!find(encoding, fields.op - first, Unit::Vector)) return;
  const Meaning& meaning = *inst.meaning;
  if (encoding != VOP3) inst.form = Form::E64;
  refuse_if(inst.has(kOneForm), "a 64-bit form of an opcode that has none");
  if (meaning.dst == Type::Mask)
    inst.sdst = destination(fields.vdst, Type::Mask);
  else
    inst.dst = destination(fields.vdst + (inst.has(kScalarResult) ? 0 : kVgpr), meaning.dst);
  for (int i = 0; i < 3; ++i) {
    const bool tied = i == 2 && inst.has(kAccumulates);
    inst.src[i] = tied ? inst.dst : source(fields.source(i), meaning.src[i]);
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
  else
    op_sel(fields.op_sel);
  if (inst.has(kPacked)) match_halves(inst);
  if (!meaning.lanes) {  // these move data between lanes: each source is of one kind
    const bool reads_lane = inst.has(kScalarResult) || encoding == VOP1;
    refuse_if(meaning.src[0] != Type::None && inst.src[0].is_vector() != reads_lane, kBadOperand);
    refuse_if(inst.src[1].is_vector(), kBadOperand);
  }
  finish_vector();
}

void Decoder::packed() {
  const auto fields = as<Vop3p>();
  if (!find(VOP3P, fields.op, Unit::Vector)) return;
  if (inst.has(kMatrix)) return matrix(as<Mai>());
  const Meaning& meaning = *inst.meaning;
  const bool wide = inst.has(kPacked) && !is_short(meaning.dst), by_rows = wide || inst.has(kOpSel);
  inst.dst = registers(fields.vdst + (inst.has(kAccResult) ? kAgpr : kVgpr), wide ? 2 : dwords(meaning.dst),
                       meaning.dst);
  inst.clamp = fields.clamp;
  for (int i = 0; i < 3 && meaning.src[i] != Type::None; ++i) {
    const bool low = bit(fields.op_sel, i), high = bit(fields.op_sel_hi(), i);
    const bool neg_low = bit(fields.neg, i), neg_high = bit(fields.neg_hi, i);
    refuse_if(inst.has(kAccSource) && fields.source(i) < kVgpr, kBadOperand);
    const Type type = by_rows ? Type::F32x2 : inst.has(kMixed) && high ? Type::F16 : meaning.src[i];
    inst.src[i] = source(fields.source(i) + (inst.has(kAccSource) ? kAgpr - kVgpr : 0), type);
    Part* parts = inst.src[i].part;
    if (by_rows) {
      parts[0] = {.row = low, .neg = neg_low};
      parts[1] = {.row = high, .neg = neg_high};
    } else if (inst.has(kPacked)) {
      parts[0] = {.shift = u16(low ? 16 : 0), .width = 16, .neg = neg_low};
      parts[1] = {.shift = u16(high ? 16 : 0), .width = 16, .neg = neg_high};
    } else if (inst.has(kMixed)) {
      parts[0] = {.abs = neg_high, .neg = neg_low, .widen = high};
      if (high) narrow(parts[0], low ? 16 : 0, 16);
    } else {  // dot products take whole registers
      const bool halves = type == Type::F16x2 || type == Type::BF16x2;
      parts[0].neg = neg_low;
      refuse_if(low || (halves && (!high || neg_low != neg_high)) || (!halves && neg_high));
    }
    refuse_if((neg_low || neg_high) && !is_float(meaning.src[i]));
  }
  if (inst.has(kHigh)) inst.dst.part[0] = kUpperHalf;
  finish_vector();
}

}  // namespace cdna
