// WMMA and SWMMAC. The cards ignore the bits of op_sel, neg and clamp that a form has no use for.
#include "isa/rdna/decode.h"

namespace rdna {

static MatrixFields matrix_fields(const Inst& inst, const Vop3p& fields, bool repeated, bool is_cdna5) {
  const Shape& shape = inst.meaning->shape;
  MatrixFields matrix = {.a = shape.a,
                         .b = shape.b,
                         .index_set = u8(inst.has(kSparse) && !is_cdna5 ? fields.op_sel : 0),
                         .repeated = repeated};
  if (inst.has(kAnyFormat)) {
    matrix.a = kAnyFormats[fields.op_sel];
    matrix.b = kAnyFormats[fields.op_sel_hi()];
  }
  if (shape.result == Element::I32) {
    // Here neg says which factors have a sign.
    const Element without_sign = shape.a == Element::I8 ? Element::U8 : Element::U4;
    if (!bit(fields.neg, kMatrixA)) matrix.a = without_sign;
    if (!bit(fields.neg, kMatrixB)) matrix.b = without_sign;
    matrix.saturates = fields.clamp;
  } else if (is_cdna5) {
    matrix.negated = fields.neg & 1 << kMatrixC;
    matrix.absolute_addend = bit(fields.neg_hi, kMatrixC);
  } else if (width(shape.a) == 16) {
    const auto negates = [](u32 signs) { return bit(signs, kMatrixA) != bit(signs, kMatrixB); };
    matrix.negated_products = negates(fields.neg) | negates(fields.neg_hi) << 1;
    matrix.negated = fields.neg & 1 << kMatrixC;
    matrix.absolute_addend = bit(fields.neg_hi, kMatrixC);
    matrix.upper_half = bit(fields.op_sel, kMatrixC);
  }
  return matrix;
}

static Type result_type(Element result) {
  return result == Element::I32   ? Type::I32
         : result == Element::F32 ? Type::F32
         : result == Element::F16 ? Type::F16
                                  : Type::BF16;
}

// Whether a CDNA5 instruction has only those fields set whose meaning LLVM or Triton shows.
static bool is_understood(const Inst& inst, const Vop3p& fields) {
  const bool is_integer = inst.meaning->shape.result == Element::I32;
  const u32 of_addend = inst.has(kSparse) || is_integer ? 0 : 1 << kMatrixC;
  if (fields.neg & ~(is_integer ? 3 : of_addend) || fields.neg_hi & ~of_addend) return false;
  if (fields.clamp && !is_integer) return false;
  if (inst.has(kAnyFormat)) return fields.op_sel <= 4 && fields.op_sel_hi() <= 4;
  return !(fields.op_sel & 3) &&
         fields.op_sel_hi01 == 3;  // the third bits are hints that A or B is used again
}

void Decoder::matrix(const Vop3p& fields) {
  const Shape& shape = inst.meaning->shape;
  const bool repeated = architecture.has(kRepeatedWmmaFactors);
  const bool is_cdna5 = architecture.has(kCdna5Opcodes);
  inst.matrix = matrix_fields(inst, fields, repeated, is_cdna5);
  refuse_if(is_cdna5 && !is_understood(inst, fields));

  const int lanes = architecture.card.wave_lanes;
  const auto factors = [&](int code, int depth, Element element) {
    refuse_if(code < kVgpr, kBadOperand);
    const int sharing = repeated ? 1 : lanes / shape.m;  // lanes, which a line is dealt to
    return registers(code, divide_up(depth * width(element), 32 * sharing));
  };
  const Type type = result_type(shape.addend);
  const int results = shape.m * shape.m * shape.blocks / lanes;
  const auto count_of = [&](Element element) { return repeated ? results : results * width(element) / 32; };
  inst.dst = registers(kVgpr + fields.vdst, count_of(shape.result), result_type(shape.result));
  inst.src[kMatrixA] = factors(fields.src0, shape.k * shape.blocks >> inst.has(kSparse), inst.matrix.a);
  inst.src[kMatrixB] = factors(fields.src1, shape.k, inst.matrix.b);
  if (inst.has(kSparse)) {
    refuse_if(fields.src2 < kVgpr, kBadOperand);
    inst.src[kSparseIndices] = registers(fields.src2, divide_up(shape.k, 64));
  } else if (fields.src2 >= kVgpr) {
    inst.src[kMatrixC] = registers(fields.src2, count_of(shape.addend), type);
  } else {
    inst.src[kMatrixC] = source(fields.src2, type);
    refuse_if(!inst.src[kMatrixC].is_constant() || fields.src2 == kLiteral, kBadOperand);
  }
}

// Two words: the first names the scales, and the second is the product without them.
void Decoder::scaled_matrix(u32 first_number) {
  constexpr u32 kVop3p = 0xcc;
  const auto scales = as<Vop3p>();
  if (words[2] >> 24 != kVop3p) return refuse_if(true, "scales that no matrix instruction follows");
  if (!find(VOP3P, first_number + bits(words[2], 16, 8), Unit::Vector)) return;
  inst.size = 16;
  matrix(as<Vop3p>(2));
  inst.matrix.upper_scales = bit(scales.op_sel, 0) | bit(scales.op_sel_hi01, 0) << 1;
  for (int i = 0; i < 2; ++i) {
    const u32 format = i ? scales.neg_hi : scales.neg;
    refuse_if(format > u32(ScaleFormat::E4M3) || scales.clamp);
    inst.matrix.scale_formats[i] = ScaleFormat(format);
    inst.src[kScaleA + i] = source(scales.source(i), inst.bytes == 8 ? Type::I64 : Type::I32);
  }
}

}  // namespace rdna
