// The scalar ALU and program control.
#include "isa/cdna/decode.h"

namespace cdna {

// A scalar comparison's result is SCC.
static Operand scalar_result(Decoder& decoder, int code) {
  const Type type = decoder.inst.meaning->dst;
  return type == Type::Mask ? Operand{kScc, 1} : decoder.destination(code, type);
}

// SOP1 and SOPC keep their operands where SOP2 does.
void Decoder::scalar(Encoding encoding, u32 number) {
  if (!find(encoding, number, Unit::Scalar)) return;
  const auto fields = as<Sop2>();
  inst.dst = scalar_result(*this, fields.sdst);
  inst.src[0] = source(fields.ssrc0, inst.meaning->src[0]);
  if (encoding != SOP1) inst.src[1] = source(fields.ssrc1, inst.meaning->src[1]);
  if (inst.has(kIndexMode)) inst.imm = fields.ssrc1;
  if (inst.has(kAccumulates)) inst.src[1] = inst.dst;
  if (inst.has(kWritesExec)) inst.src[1] = {kExec, inst.dst.count, inst.dst.type};
}

static HardwareField hardware_field(Decoder& decoder, bool writes) {
  const auto fields = decoder.as<Hwreg>();
  for (const HardwareRegister& known : kHardwareRegisters) {
    if (known.number != fields.id || !(known.targets & decoder.architecture.target)) continue;
    decoder.refuse_if(writes && known.id != HardwareField::kMode,
                      "a write to a register that can only be read");
    return {known.id, u8(fields.offset), u8(fields.size + 1)};
  }
  decoder.refuse_if(true, "a hardware register that the emulator does not have");
  return {};
}

void Decoder::scalar_immediate() {
  const auto fields = as<Sopk>();
  if (!find(SOPK, fields.op, Unit::Scalar)) return;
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

void Decoder::program_control() {
  const auto fields = as<Sopp>();
  if (!find(SOPP, fields.op, Unit::Scalar)) return;
  inst.imm = i16(fields.simm16);
  if (inst.has(kWaitCounts)) inst.wait = {u8(as<Waitcnt>().vm()), u8(as<Waitcnt>().lgkm)};
  constexpr int kInterrupt = 1;
  refuse_if(!strcmp(inst.opcode->name, "s_sendmsg") && inst.imm != kInterrupt,
            "a message for the graphics pipeline");
}

}  // namespace cdna
