// The vector ALU encodings. Every modifier becomes a Field of an operand, or clamp or omod.
#include "decode.h"

constexpr int kSdwaCode = 249, kDppCode = 250;

void Decoder::finish_vector() {
  const Op& op = *inst.op;
  const bool packed = inst.has(kPacked | kMixed);
  if (op.encoding == VOPC) inst.imm = op.code;
  for (int i = 0; i < 3 && inst.src[i].count; ++i) {
    const Operand& source = inst.src[i];
    const Field& part = source.field[0];
    inst.sources = i + 1;
    inst.modified |= part.changes() || part.row;
    refuse_if((part.abs || part.neg) && !packed && !is_float(source.type));
    refuse_if(source.type == Type::Mask && source.is_vector(), kBadOperand);
  }
  if (inst.has(kKeepsHalf) && inst.dst.field[0].width == 32) inst.dst.field[0].width = 16;
  if (inst.has(kKeepsHalf | kByteResult)) inst.keep = ~inst.dst.field[0].mask();
  const bool from_float = is_float(op.src[0]) && !inst.has(kRawFloat),
             to_float = is_float(op.dst) && !inst.has(kRawFloat);
  refuse_if(inst.clamp && !to_float && !from_float && !inst.has(kSaturates));
  refuse_if(inst.omod && !to_float);
  refuse_if((inst.clamp || inst.omod) && (op.dst == Type::BF16x2 || op.dst == Type::F32x2));
  inst.modified |= packed || inst.form == Form::Dpp || inst.clamp || inst.omod || inst.dst.field[0].changes();
  if (inst.has(kRawFloat)) return;
  for (const Type* type = &op.dst; type != op.src + 3; ++type) {
    if (*type == Type::F32 || *type == Type::F32x2) inst.floats |= kSingle;
    if (*type == Type::F16 || *type == Type::F64 || *type == Type::F16x2) inst.floats |= kHalfOrDouble;
  }
}

static Field sdwa_field(Decoder& decoder, u32 select, bool sign) {
  decoder.refuse_if(select == 7);
  if (select >= 6) return {};
  return select < 4 ? Field{0, u8(8 * select), 8, sign} : Field{0, u8(16 * (select - 4)), 16, sign};
}

void Decoder::sdwa() {
  const Op& op = *inst.op;
  const bool scalar1 = flag(63);
  inst.src[0] = source(field(32, 8) + (flag(55) ? 0 : kVgpr), op.src[0]);
  if (op.encoding != VOP1) inst.src[1] = source(field(9, 8) + (scalar1 ? 0 : kVgpr), op.src[1]);
  for (int i = 0; i < (op.encoding == VOP1 ? 1 : 2); ++i) {
    Field& part = inst.src[i].field[0] = sdwa_field(*this, field(48 + 8 * i, 3), flag(51 + 8 * i));
    part.neg = flag(52 + 8 * i);
    part.abs = flag(53 + 8 * i);
    refuse_if(inst.src[i].count > 1 || (flag(51 + 8 * i) && is_float(op.src[i]) && op.src[2] != Type::Mask));
  }
  refuse_if(inst.has(kAccumulates));
  if (op.encoding == VOPC) {
    if (flag(47)) inst.sdst = destination(field(40, 7), Type::Mask);
    return;
  }
  inst.clamp = flag(45);
  inst.omod = field(46, 2);
  if (inst.has(kSourceSelect)) return;
  enum { kPad, kSignExtend, kPreserve };
  const u32 unused = field(43, 2);
  inst.dst.field[0] = sdwa_field(*this, field(40, 3), unused == kSignExtend);
  if (unused == kPreserve) inst.keep = ~inst.dst.field[0].mask();
  refuse_if(unused > kPreserve || inst.dst.count > 1);
}

void Decoder::dpp() {
  const Op& op = *inst.op;
  const u32 control = field(40, 9), group = control >> 4, amount = control & 15;
  const bool known = control < 0x100 || (group <= 0x12 && amount) || (group == 0x13 && amount % 4 == 0) ||
                     (group == 0x14 && amount < 4) || group == 0x15;
  inst.src[0] = source(kVgpr + field(32, 8), op.src[0]);
  refuse_if(!known || op.encoding == VOPC || (inst.src[0].count > 1 && group != 0x15));
  for (int i = 0; i < 2; ++i) {
    inst.src[i].field[0].neg = flag(52 + 2 * i);
    inst.src[i].field[0].abs = flag(53 + 2 * i);
  }
}

// v_pk_fmac_f16 has no fields to say so, and works on matching halves.
static void match_halves(Inst& inst) {
  for (Operand& source : inst.src) source.field[1] = {.shift = 16, .width = 16};
}

void Decoder::vector32(Encoding encoding, u32 code) {
  if (!find(encoding, code)) return;
  const Op& op = *inst.op;
  const int first = field(0, 9);
  inst.form = first == kSdwaCode ? Form::Sdwa : first == kDppCode ? Form::Dpp : Form::Plain;
  if (op.dst == Type::Mask || inst.has(kCarries)) inst.sdst = destination(kVcc, Type::Mask);
  if (op.dst != Type::Mask) {
    const int file = inst.has(kScalarResult) ? 0 : inst.has(kAccResult) ? kAgpr : kVgpr;
    inst.dst = destination(file + field(17, 8), op.dst);
  }
  if (encoding != VOP1) inst.src[1] = source(kVgpr + field(9, 8), op.src[1]);
  if (op.src[2] == Type::Mask) inst.src[2] = source(kVcc, Type::Mask);
  if (inst.has(kAccumulates)) inst.src[2] = inst.dst;
  if (inst.has(kLiteral1)) inst.src[2] = inst.src[1];
  if (inst.has(kLiteral1 | kLiteral2)) inst.src[inst.has(kLiteral1) ? 1 : 2] = source(kLiteral, op.src[1]);

  if (inst.form == Form::Plain) {
    refuse_if(!op.lanes && op.src[0] != Type::None && first < kVgpr, kBadOperand);
    refuse_if(inst.has(kAccSource) && first < kVgpr, kBadOperand);
    inst.src[0] = source(first + (inst.has(kAccSource) ? 256 : 0), op.src[0]);
  } else {
    inst.size = 8;
    refuse_if(inst.has(kOneForm) || !op.lanes);
    inst.form == Form::Sdwa ? sdwa() : dpp();
  }
  if (inst.has(kPacked)) match_halves(inst);
  finish_vector();
}

void Decoder::op_sel() {
  const u32 select = field(11, 4);
  refuse_if(select && !inst.has(kOpSel | kByteSource | kByteResult));
  for (int i = 0; i < 3; ++i)
    if (bit(select, i) && is_short(inst.src[i].type))
      inst.src[i].field[0].shift = 16, inst.src[i].field[0].width = 16;
  if (inst.has(kByteSource)) inst.src[0].field[0].shift = 8 * (select & 3), inst.src[0].field[0].width = 8;
  if (inst.has(kByteResult))
    inst.dst.field[0] = {.shift = u8(8 * (select >> 2)), .width = 8};
  else if (bit(select, 3) && is_short(inst.dst.type))
    inst.dst.field[0] = {.shift = 16, .width = 16}, inst.keep = 0xffff;
}

void Decoder::vector64() {
  const u32 code = field(16, 10);
  const Encoding encoding = code < 0x100 ? VOPC : code < 0x140 ? VOP2 : code < 0x1c0 ? VOP1 : VOP3;
  if (!find(encoding, encoding == VOP2 ? code - 0x100 : encoding == VOP1 ? code - 0x140 : code)) return;
  const Op& op = *inst.op;
  if (encoding != VOP3) inst.form = Form::E64;
  refuse_if(inst.has(kOneForm), "a 64-bit form of an opcode that has none");
  if (op.dst == Type::Mask)
    inst.sdst = destination(field(0, 8), Type::Mask);
  else
    inst.dst = destination(field(0, 8) + (inst.has(kScalarResult) ? 0 : kVgpr), op.dst);
  for (int i = 0; i < 3; ++i) {
    const bool tied = i == 2 && inst.has(kAccumulates);
    inst.src[i] = tied ? inst.dst : source(field(32 + 9 * i, 9), op.src[i]);
    if (inst.has(kTruthTable)) continue;
    Field& part = inst.src[i].field[0];
    part.neg = flag(61 + i);
    part.abs = !inst.has(kCarries) && flag(8 + i);
    refuse_if((part.neg || part.abs) && (tied || !inst.src[i].count));
  }
  inst.clamp = flag(15);
  if (inst.has(kTruthTable))
    inst.imm = field(59, 2) << 6 | field(8, 3) << 3 | field(61, 3);
  else
    inst.omod = field(59, 2);
  if (inst.has(kCarries))
    inst.sdst = destination(field(8, 7), Type::Mask);
  else
    op_sel();
  if (inst.has(kPacked)) match_halves(inst);
  if (!op.lanes) {  // these move data between lanes: each source is of one kind
    const bool reads_lane = inst.has(kScalarResult) || encoding == VOP1;
    refuse_if(op.src[0] != Type::None && inst.src[0].is_vector() != reads_lane, kBadOperand);
    refuse_if(inst.src[1].is_vector(), kBadOperand);
  }
  finish_vector();
}

void Decoder::packed() {
  if (!find(VOP3P, field(16, 7))) return;
  if (inst.has(kMatrix)) return matrix();
  const Op& op = *inst.op;
  const bool wide = inst.has(kPacked) && !is_short(op.dst);
  inst.dst =
      registers(field(0, 8) + (inst.has(kAccResult) ? kAgpr : kVgpr), wide ? 2 : dwords(op.dst), op.dst);
  inst.clamp = flag(15);
  for (int i = 0; i < 3 && op.src[i] != Type::None; ++i) {
    const int code = field(32 + 9 * i, 9);
    const bool low = flag(11 + i), high = flag(i == 2 ? 14 : 59 + i), neg_low = flag(61 + i),
               neg_high = flag(8 + i);
    refuse_if(inst.has(kAccSource) && code < kVgpr, kBadOperand);
    const Type type = wide || inst.has(kOpSel)   ? Type::F32x2
                      : inst.has(kMixed) && high ? Type::F16
                                                 : op.src[i];
    Operand& operand = inst.src[i] = source(code + (inst.has(kAccSource) ? 256 : 0), type);
    if (wide || inst.has(kOpSel)) {
      operand.field[0] = {.row = low, .neg = neg_low};
      operand.field[1] = {.row = high, .neg = neg_high};
    } else if (inst.has(kPacked)) {
      operand.field[0] = {.shift = u8(16 * low), .width = 16, .neg = neg_low};
      operand.field[1] = {.shift = u8(16 * high), .width = 16, .neg = neg_high};
    } else if (inst.has(kMixed)) {
      operand.field[0] = {0, u8(high && low ? 16 : 0), u8(high ? 16 : 32), false, neg_high, neg_low, high};
    } else {  // dot products take whole registers
      const bool halves = type == Type::F16x2 || type == Type::BF16x2;
      operand.field[0].neg = neg_low;
      refuse_if(low || (halves && (!high || neg_low != neg_high)) || (!halves && neg_high));
    }
    refuse_if((neg_low || neg_high) && !is_float(op.src[i]));
  }
  if (inst.has(kHigh)) inst.dst.field[0] = {.shift = 16, .width = 16};
  finish_vector();
}

void Decoder::matrix() {
  const auto [a, b, d] = matrix_registers(*inst.op);
  const Element element = inst.op->shape.a;
  const Type type = element == Element::F64 ? Type::F64 : element == Element::I8 ? Type::I32 : Type::F32;
  const int file = flag(15) ? 256 : 0, third = field(50, 9);
  refuse_if(field(32, 9) < kVgpr || field(41, 9) < kVgpr, kBadOperand);
  inst.dst = registers(kVgpr + file + field(0, 8), d, type);
  inst.src[0] = registers(field(32, 9) + (flag(59) ? 256 : 0), a);
  inst.src[1] = registers(field(41, 9) + (flag(60) ? 256 : 0), b);
  if (inst.has(kSparse)) {
    refuse_if(third < kVgpr, kBadOperand);
    refuse_if(field(61, 3));
    inst.src[2] = registers(third, 1);
  } else {
    refuse_if(third < kFirstConstant || third == kScc, kBadOperand);
    inst.src[2] = third >= kVgpr ? registers(third + file, d, type) : source(third, type);
    const u32 group = 1 << field(8, 3);
    refuse_if(element != Element::F64 && (group > inst.op->shape.blocks || field(11, 4) >= group));
  }
}
