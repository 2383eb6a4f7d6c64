// RDNA's forms of the vector ALU encodings: halves of registers, DPP on every encoding, and dual issue.
#include "isa/rdna/decode.h"

Inst Inst::operation(int which) const {
  Inst one = {};
  one.opcode = which ? dual.second : opcode;
  one.meaning = one.opcode->meaning();
  one.flags = one.meaning->flags;
  one.offset = offset;
  one.size = size;
  one.unit = unit;
  if (is_float(one.meaning->dst) && !one.has(kRawFloat))
    one.floats = one.meaning->dst == Type::F64 ? kHalfOrDouble : kSingle;
  one.imm = imm;
  one.dst = which ? sdst : dst;
  for (; one.sources < 3 && src[3 * which + one.sources].count; ++one.sources)
    one.src[one.sources] = src[3 * which + one.sources];
  return one;
}

namespace rdna {

constexpr int kDpp8Code = 233, kDpp8InactiveCode = 234;

// Every 16-bit operand is a half of its register, and a result leaves the other half alone.
bool Decoder::find_vector(Encoding encoding, u32 number) {
  if (!find(encoding, number, Unit::Vector)) return false;
  const Meaning& meaning = *inst.meaning;
  if (meaning.lanes && inst.has(kScalarResult)) inst.flags |= kUniform;
  if (inst.has(kPacked | kMixed | kUniform | kConvertsMany) || encoding == VOP3P) return true;
  if (is_short(meaning.dst)) inst.flags |= kKeepsHalf | kOpSel;
  for (Type type : meaning.src)
    if (is_short(type)) inst.flags |= kOpSel;
  if (inst.has(kSourceSelect) && !inst.has(kOpSel)) inst.flags |= kByteSource;
  return true;
}

// If source 0 has the code of DPP, reads the pattern from `dword`. Returns the source's own code.
int Decoder::lane_source(int code, int dword) {
  if (code != kDppCode && code != kDpp8Code && code != kDpp8InactiveCode) {
    literal_at = dword;
    return code;
  }
  const Meaning& meaning = *inst.meaning;
  inst.size = 4 * (dword + 1);
  refuse_if(inst.has(kLiteral1 | kLiteral2 | kUniform) || !meaning.lanes);
  for (Type type : (Type[]){meaning.dst, meaning.src[0], meaning.src[1], meaning.src[2]})
    refuse_if(dwords(type) > 1);
  if (code == kDppCode)
    lane_pattern(as<Dpp>(dword));
  else
    inst.dpp = {LanePattern::kEights, 15, 15, true, code == kDpp8InactiveCode, as<Dpp8>(dword).lanes};
  return kVgpr + as<Dpp>(dword).src0;
}

// v_cmpx writes EXEC and nothing else.
void Decoder::finish_operands() {
  if (inst.has(kWritesExec)) inst.sdst = destination(kExec, Type::Mask);
  inst.flags &= ~kWritesExec;
  if (inst.has(kUniform)) refuse_if(inst.src[0].is_vector(), kBadOperand);
  finish_vector();
}

// In the short encodings, the top bit of a register's number picks its upper half.
static void pick_half(Operand& operand) {
  if (!is_short(operand.type) || operand.reg < kVgpr + 128) return;
  operand.reg -= 128;
  operand.part[0].shift = operand.part[0].width = 16;
}

// Some dot products see an inline constant in both halves of a source.
static void fill_both_halves(Operand& operand) {
  if (is_two_halves(operand.type) && operand.reg != kLiteral)
    operand.constant = u16(operand.constant) * 0x10001u;
}

void Decoder::vector32(Encoding encoding, u32 number) {
  if (!find_vector(encoding, number)) return;
  const int code = as<Vop2>().src0, source0 = lane_source(code, 1);
  short_operands();
  if (code == kDppCode)
    short_dpp();
  else if (inst.dpp.kind)
    inst.src[0] = source(source0, inst.meaning->src[0]);
  else
    plain_source();
  if (!inst.has(kPacked)) {
    pick_half(inst.dst);
    for (Operand& operand : inst.src) pick_half(operand);
  }
  finish_operands();
}

void Decoder::vector64() {
  // The opcodes of the short encodings lie in ranges of their own.
  constexpr u32 kFirstVop2 = 0x100, kFirstVop1 = 0x180, kFirstOwn = 0x200;
  const auto fields = as<Vop3>();
  const Encoding encoding = fields.op < kFirstVop2   ? VOPC
                            : fields.op < kFirstVop1 ? VOP2
                            : fields.op < kFirstOwn  ? VOP1
                                                     : VOP3;
  const u32 first = encoding == VOP2 ? kFirstVop2 : encoding == VOP1 ? kFirstVop1 : 0;
  if (!find_vector(encoding, fields.op - first)) return;
  long_operands(lane_source(fields.src0, 2));
  if (inst.has(kAccumulates)) inst.src[2].part[0] = inst.dst.part[0];
  for (Operand& operand : inst.src) fill_both_halves(operand);
  // Here op_sel has the bits of a byte's number the other way round.
  if (inst.has(kByteSource))
    inst.src[0].part[0].shift = 16 * bit(fields.op_sel, 0) + 8 * bit(fields.op_sel, 1);
  finish_operands();
}

void Decoder::packed() {
  const auto fields = as<Vop3p>();
  if (!find_vector(VOP3P, bits(words[0], 16, 8))) return;
  if (inst.has(kMatrix)) return matrix(fields);
  if (is_two_halves(inst.meaning->src[0])) inst.flags |= kPairsHalves;
  packed_operands(lane_source(fields.src0, 2));
  // A dot product of floats ignores clamp.
  if (inst.meaning->dst == Type::F32 && !inst.has(kMixed | kPacked)) inst.clamp = false;
  for (Operand& operand : inst.src)
    if (operand.type == Type::BF16x2) fill_both_halves(operand);
  // LLVM has looked for an inline bf16 in the lower half, and in the upper.
  for (Operand& operand : inst.src)
    if (operand.type == Type::BF16 && operand.reg >= 240 && operand.reg <= 248 && operand.part[0].shift)
      operand.constant *= 0x10001;
  finish_operands();
}

void Decoder::dual_halves(const DualHalf (&halves)[2], bool is_long) {
  refuse_if(architecture.card.wave_lanes != 32, "a dual instruction in a wave of 64 lanes");
  literal_at = is_long ? 0 : 2;
  for (int which = 1; which >= 0; --which) {
    const auto [op, src0, vsrc1, vdst, src2, neg] = halves[which];
    if (!find(VOPD, op, Unit::Vector)) return;
    const Meaning& meaning = *inst.meaning;
    Operand* const sources = inst.src + 3 * which;
    const Operand result = (which ? inst.sdst : inst.dst) = destination(kVgpr + vdst, meaning.dst);
    fill_both_halves(sources[0] = source(src0, meaning.src[0]));
    sources[inst.has(kLiteral1) ? 2 : 1] = source(kVgpr + vsrc1, meaning.src[1]);
    if (inst.has(kLiteral1 | kLiteral2)) {
      sources[inst.has(kLiteral1) ? 1 : 2] = source(kLiteral, Type::F32);
    } else if (inst.has(kAccumulates)) {
      sources[2] = result;
    } else if (meaning.src[2] == Type::Mask) {
      refuse_if(src2 >= kFirstConstant, kBadOperand);
      sources[2] = source(src2, Type::Mask);
    } else if (inst.has(kTruthTable)) {
      refuse_if(!is_long || !which, kBadOperand);
      inst.imm = src2;
    } else if (meaning.src[2] != Type::None) {
      refuse_if(!is_long, kBadOperand);
      sources[2] = source(kVgpr + src2, meaning.src[2]);
    }
    for (int i : Each{neg}) {
      refuse_if(!is_float(sources[i].type) || (i == 2 && inst.has(kAccumulates)));
      sources[i].part[0].neg = true;
    }
    refuse_if(which && meaning.dst == Type::F64, kBadOperand);
    if (which) inst.dual = {inst.opcode, {}};
  }
  inst.flags = kDual;
  inst.floats = inst.operation(0).floats | inst.operation(1).floats;
}

// The second destination's lowest bit is the opposite of the first's.
void Decoder::dual() {
  const auto f = as<Vopd>();
  dual_halves({{u32(f.opx), u32(f.srcx0), u32(f.vsrcx1), u32(f.vdstx)},
               {u32(f.opy), u32(f.srcy0), u32(f.vsrcy1), u32(f.vdsty << 1 | (~f.vdstx & 1))}},
              false);
}

void Decoder::long_dual() {
  const auto f = as<LongVopd>();
  inst.size = sizeof f;
  dual_halves({{f.opx, f.srcx0, f.vsrcx1, f.vdstx, f.vsrcx2, f.negx},
               {f.opy, f.srcy0, f.vsrcy1, f.vdsty, f.vsrcy2, f.negy}},
              true);
  refuse_if(overlap(inst.dst, inst.sdst), kBadOperand);
}

}  // namespace rdna
