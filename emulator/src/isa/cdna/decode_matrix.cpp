// MFMA and SMFMAC. The fields cbsz, abid and blgp mean something else in each family.
#include "isa/cdna/decode.h"

namespace cdna {

static MatrixFields matrix_fields(Decoder& decoder, const Mai& fields) {
  const Inst& inst = decoder.inst;
  const Shape& shape = inst.meaning->shape;
  if (inst.has(kAnyFormat)) {
    decoder.refuse_if(fields.cbsz > 4 || fields.blgp > 4 || fields.abid != inst.has(kScaled));
    return {kAnyFormats[fields.cbsz], kAnyFormats[fields.blgp]};
  }
  if (inst.has(kSparse)) {
    decoder.refuse_if(fields.blgp);
    return {.a = shape.a, .b = shape.b, .index_set = u8(fields.cbsz ? 0 : fields.abid)};
  }
  if (shape.a == Element::F64) return {.a = shape.a, .b = shape.b, .negated = u8(fields.blgp)};
  const u32 group = 1 << fields.cbsz;
  decoder.refuse_if(group > shape.blocks || fields.abid >= group);
  return {.a = shape.a,
          .b = shape.b,
          .sharing = u8(fields.cbsz),
          .shared = u8(fields.abid),
          .b_lanes = u8(fields.blgp)};
}

void Decoder::matrix(const Mai& fields) {
  const auto in_file = [](int code, bool acc) { return code + (acc ? kAgpr - kVgpr : 0); };
  const Shape& shape = inst.meaning->shape;
  inst.matrix = matrix_fields(*this, fields);
  const Type type = shape.a == Element::F64 ? Type::F64 : shape.a == Element::I8 ? Type::I32 : Type::F32;
  const int a_items = inst.has(kSparse) ? shape.items() / 2 : shape.items();
  refuse_if(fields.src0 < kVgpr || fields.src1 < kVgpr, kBadOperand);
  inst.dst = registers(in_file(kVgpr + fields.vdst, fields.acc_cd), shape.result_registers(), type);
  inst.src[kMatrixA] = registers(in_file(fields.src0, fields.acc_a), a_items * width(inst.matrix.a) / 32);
  inst.src[kMatrixB] =
      registers(in_file(fields.src1, fields.acc_b), shape.items() * width(inst.matrix.b) / 32);
  if (inst.has(kSparse)) {
    refuse_if(fields.src2 < kVgpr, kBadOperand);
    inst.src[kSparseIndices] = registers(fields.src2, 1);
  } else if (fields.src2 >= kVgpr) {
    inst.src[kMatrixC] = registers(in_file(fields.src2, fields.acc_cd), inst.dst.count, type);
  } else {
    refuse_if(fields.src2 < kFirstConstant || fields.src2 == kScc, kBadOperand);
    inst.src[kMatrixC] = source(fields.src2, type);
  }
}

// Two words: the first names the scales, and the second is the product without them.
void Decoder::scaled_matrix() {
  constexpr u32 kVop3p = 0b110100111;
  const auto scales = as<Vop3p>();
  if (as<u32>(2) >> 23 != kVop3p) return refuse_if(true, "scales that no matrix instruction follows");
  if (!find(VOP3P, kScaledMatrix + as<Mai>(2).op, Unit::Vector)) return;
  inst.size = 16;
  matrix(as<Mai>(2));
  refuse_if(scales.neg || scales.neg_hi || scales.clamp);
  for (int i = 0; i < 2; ++i) {
    refuse_if(scales.source(i) < kVgpr, kBadOperand);
    const int byte = bit(scales.op_sel, i) + 2 * bit(scales.op_sel_hi(), i);
    inst.src[kScaleA + i] = registers(scales.source(i), 1);
    inst.src[kScaleA + i].part[0] = {.shift = u16(8 * byte), .width = 8};
  }
}

}  // namespace cdna
