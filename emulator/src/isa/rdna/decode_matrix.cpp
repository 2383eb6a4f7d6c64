// WMMA and SWMMAC. The cards ignore the bits of op_sel, neg and clamp that a form has no use for.
#include "isa/rdna/decode.h"

namespace rdna {

static MatrixFields matrix_fields(const Inst& inst, const Vop3p& fields, bool repeated) {
  const Shape& shape = inst.meaning->shape;
  MatrixFields matrix = {.a = shape.a,
                         .b = shape.b,
                         .index_set = u8(inst.has(kSparse) ? fields.op_sel : 0),
                         .repeated = repeated};
  if (shape.result == Element::I32) {
    // Here neg says which factors have a sign.
    const Element without_sign = shape.a == Element::I8 ? Element::U8 : Element::U4;
    if (!bit(fields.neg, kMatrixA)) matrix.a = without_sign;
    if (!bit(fields.neg, kMatrixB)) matrix.b = without_sign;
    matrix.saturates = fields.clamp;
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

void Decoder::matrix() {
  const auto fields = as<Vop3p>();
  const Shape& shape = inst.meaning->shape;
  const bool repeated = architecture.has(kRepeatedWmmaFactors);
  inst.matrix = matrix_fields(inst, fields, repeated);

  const int lanes = architecture.card.wave_lanes;
  const auto factors = [&](int code, int depth) {
    refuse_if(code < kVgpr, kBadOperand);
    const int sharing = repeated ? 1 : lanes / shape.m;  // lanes, which a line is dealt to
    return registers(code, divide_up(depth * width(shape.a), 32 * sharing));
  };
  const Type type = result_type(shape.result);
  const int results = shape.m * shape.m / lanes;
  inst.dst = registers(kVgpr + fields.vdst, repeated ? results : results * width(shape.result) / 32, type);
  inst.src[kMatrixA] = factors(fields.src0, inst.has(kSparse) ? shape.k / 2 : shape.k);
  inst.src[kMatrixB] = factors(fields.src1, shape.k);
  if (inst.has(kSparse)) {
    refuse_if(fields.src2 < kVgpr, kBadOperand);
    inst.src[kSparseIndices] = registers(fields.src2, 1);
  } else if (fields.src2 >= kVgpr) {
    inst.src[kMatrixC] = registers(fields.src2, inst.dst.count, type);
  } else {
    inst.src[kMatrixC] = source(fields.src2, type);
    refuse_if(!inst.src[kMatrixC].is_constant() || fields.src2 == kLiteral, kBadOperand);
  }
}

}  // namespace rdna
