// CDNA's forms of the vector ALU encodings.
#include "isa/cdna/decode.h"

namespace cdna {

constexpr int kSdwaCode = 249;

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
  inst.form = Form::Sdwa;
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

void Decoder::vector32(Encoding encoding, u32 number) {
  if (!find(encoding, number, Unit::Vector)) return;
  const int code = as<Vop2>().src0;
  const bool is_plain = code != kSdwaCode && code != kDppCode;
  literal_at = is_plain;
  short_operands();
  if (is_plain) {
    plain_source();
  } else {
    inst.size = 8;
    refuse_if(inst.has(kOneForm) || !inst.meaning->lanes || (code == kDppCode && encoding == VOPC));
    code == kDppCode ? short_dpp() : sdwa();
  }
  finish_vector();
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
  long_operands(fields.src0);
  finish_vector();
}

void Decoder::packed() {
  const auto fields = as<Vop3p>();
  if (!find(VOP3P, fields.op, Unit::Vector)) return;
  if (inst.has(kMatrix)) return matrix(as<Mai>());
  packed_operands(fields.src0);
  finish_vector();
}

}  // namespace cdna
