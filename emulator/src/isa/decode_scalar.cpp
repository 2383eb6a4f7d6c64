// The scalar ALU and program control.
#include "isa/decoder.h"

// A scalar comparison's result is SCC.
static Operand scalar_result(BaseDecoder& decoder, int code) {
  const Type type = decoder.inst.meaning->dst;
  return type == Type::Mask ? Operand{kScc, 1} : decoder.destination(code, type);
}

// Scalar floats have the meanings of their vector twins.
void BaseDecoder::uniform() {
  const Meaning& meaning = *inst.meaning;
  const auto fields = as<Sop2>();
  inst.flags |= kUniform;
  (meaning.dst == Type::Mask ? inst.sdst : inst.dst) = scalar_result(*this, fields.sdst);
  inst.src[0] = source(fields.ssrc0, meaning.src[0]);
  inst.src[inst.has(kLiteral1) ? 2 : 1] = source(fields.ssrc1, meaning.src[1]);
  if (inst.has(kLiteral1 | kLiteral2))
    inst.src[inst.has(kLiteral1) ? 1 : 2] = source(kLiteral, meaning.src[1]);
  if (inst.has(kAccumulates)) inst.src[2] = source(fields.sdst, meaning.src[2]);
  if (inst.has(kHigh)) inst.src[0].part[0] = kUpperHalf;
  finish_vector();
}

static int message(BaseDecoder& decoder, int number, bool returns) {
  decoder.refuse_if(!message_name(number, decoder.architecture) || returns != (number >= 128),
                    "a message for the graphics pipeline or the trap handler");
  return number;
}

// SOP1 and SOPC keep their operands where SOP2 does.
void BaseDecoder::scalar(Encoding encoding, u32 number) {
  if (!find(encoding, number, Unit::Scalar)) return;
  literal_at = 1;
  if (inst.meaning->lanes) return uniform();
  const auto fields = as<Sop2>();
  inst.dst = scalar_result(*this, fields.sdst);
  if (inst.has(kMessage)) inst.imm = message(*this, fields.ssrc0, true);
  inst.src[0] = source(fields.ssrc0, inst.meaning->src[0]);
  if (encoding != SOP1) inst.src[1] = source(fields.ssrc1, inst.meaning->src[1]);
  if (inst.has(kIndexMode)) inst.imm = fields.ssrc1;
  if (inst.has(kAccumulates)) inst.src[1] = source(fields.sdst, inst.meaning->dst);
  if (inst.has(kWritesExec)) inst.src[1] = {kExec, inst.dst.count, inst.dst.type};
}

static HardwareField hardware_field(BaseDecoder& decoder, bool writes) {
  const auto fields = decoder.as<Hwreg>();
  for (const HardwareRegister& known : kHardwareRegisters) {
    if (known.number != fields.id || !decoder.architecture.has(known.needs)) continue;
    if (known.id == HardwareField::kScheduling)
      decoder.refuse_if(!writes, "a read of a register that the emulator does not keep");
    else
      decoder.refuse_if(writes && known.id != HardwareField::kMode,
                        "a write to a register that can only be read");
    return {known.id, u8(fields.offset), u8(fields.size + 1)};
  }
  decoder.refuse_if(true, "a hardware register that the emulator does not have");
  return {};
}

void BaseDecoder::scalar_immediate() {
  const auto fields = as<Sopk>();
  if (!find(SOPK, fields.op, Unit::Scalar)) return;
  literal_at = 1;
  const Meaning& meaning = *inst.meaning;
  inst.imm = i16(fields.simm16);
  inst.dst = scalar_result(*this, fields.sdst);
  if (inst.has(kHardwareRegister)) inst.hardware = hardware_field(*this, meaning.dst == Type::None);
  // The register field is the first source, the destination or both; the immediate comes last.
  const u32 immediate = inst.has(kSigned) ? inst.imm : u16(inst.imm);
  inst.src[0] = source(inst.has(kLiteral1) ? int{kLiteral} : int(fields.sdst), meaning.src[0]);
  if (meaning.scalar)
    inst.src[meaning.src[1] == Type::None ? 0 : 1] = {kFirstConstant, 1, Type::I32, {}, immediate};
}

bool BaseDecoder::program_control() {
  const auto fields = as<Sopp>();
  if (!find(SOPP, fields.op, Unit::Scalar)) return false;
  inst.imm = inst.has(kMessage) ? message(*this, fields.simm16, false) : i16(fields.simm16);
  return true;
}
