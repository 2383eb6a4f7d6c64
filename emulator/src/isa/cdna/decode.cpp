// Which encoding an instruction has, and the operands that all encodings share.
#include "isa/cdna/decode.h"

#include "base/formats.h"

u64 inline_float(int code, Type type) {
  constexpr f64 values[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, from_bits<f64>(0x3fc45f306dc9c882)};  // 1 / 2 pi
  const f64 value = values[code - 240];
  if (type == Type::F16 || type == Type::F16x2) return bits_of(round_to<f16>(value));
  if (type == Type::BF16 || type == Type::BF16x2) return bits_of(f32(value)) >> 16;
  return type == Type::I64 || type == Type::F64 || type == Type::Mask ? bits_of(value) : bits_of(f32(value));
}

namespace cdna {

bool Decoder::find(Encoding encoding, u32 number, Unit unit) {
  inst.opcode = find_opcode(architecture, encoding, number);
  inst.meaning = inst.opcode ? inst.opcode->meaning() : nullptr;
  refuse_if(!inst.meaning, "an opcode that the emulator does not know on this target");
  if (!inst.meaning) return false;
  inst.flags = inst.meaning->flags;
  inst.unit = unit;
  return true;
}

// Special registers come singly or in pairs. Those of the trap handler are not for kernels.
static bool is_special(int reg, int count) {
  constexpr int kFlatScratch = 102;
  if (reg == kFlatScratch || reg == kVcc || reg == kExec) return count <= 2;
  return count == 1 && (reg == kFlatScratch + 1 || reg == kVcc + 1 || reg == kExec + 1 || reg == kM0);
}

Operand Decoder::registers(int reg, int count, Type type) {
  if (count == 0) return {};
  if (reg >= kVgpr) {
    refuse_if(reg % 256 + count > 256, "registers past the end of the register file");
    refuse_if(count > 1 && reg % 2, "vector registers that do not start at an even number");
  } else {
    refuse_if(!is_special(reg, count) && reg + count > 102, kBadOperand);
    refuse_if(reg % min(count, 4), "scalar registers that are not aligned");
  }
  return {u16(reg), u8(count), type};
}

static int registers_for(Type type, const Architecture& architecture) {
  return type == Type::Mask ? architecture.wave_lanes / 32 : dwords(type);
}

Operand Decoder::source(int code, Type type) {
  if (type == Type::None) return {};
  const int count = registers_for(type, architecture);
  if (code < kFirstConstant || code >= kVgpr) return registers(code, count, type);
  Operand operand{u16(code), u8(count), type};
  if (code <= 208) {
    operand.constant = code <= 192 ? code - 128 : 192 - code;
  } else if (code >= kSharedBase && code < kSharedBase + 4) {
    const u64 base = code < kSharedBase + 2 ? kLdsAperture : kScratchAperture;
    operand.constant = (code - kSharedBase) % 2 ? base + 0xffffffff : base;
  } else if (code >= 240 && code <= 248) {
    operand.constant = inline_float(code, type);
  } else if (code == kLiteral) {
    const Encoding encoding = inst.opcode->encoding;
    refuse_if(inst.form != Form::Plain || encoding == SMEM || encoding > VOPC, kBadOperand);
    inst.size = 8;
    // A 64-bit operand gets the literal as a float's upper half, or extended as its opcode's name says.
    operand.constant = as<Sop2>().literal;
    if (strstr(inst.opcode->name, "_i64")) operand.constant = sign_extend(operand.constant, 32);
    if (type == Type::F64) operand.constant <<= 32;
  } else {
    refuse_if(code != kScc, kBadOperand);
  }
  if (operand.count == 1) operand.constant = u32(operand.constant);
  return operand;
}

Operand Decoder::destination(int code, Type type) {
  return registers(code, registers_for(type, architecture), type);
}

// An encoding is known by the top bits of its first dword. The first row that matches wins.
constexpr struct {
  int width;
  u32 top;
  void (*decode)(Decoder&);
} kPatterns[] = {
    {7, 0b0111111, [](Decoder& d) { d.vector32(VOP1, d.as<Vop1>().op); }},
    {7, 0b0111110, [](Decoder& d) { d.vector32(VOPC, d.as<Vopc>().op); }},
    {1, 0b0, [](Decoder& d) { d.vector32(VOP2, d.as<Vop2>().op); }},
    {9, 0b101111101, [](Decoder& d) { d.scalar(SOP1, d.as<Sop1>().op); }},
    {9, 0b101111110, [](Decoder& d) { d.scalar(SOPC, d.as<Sopc>().op); }},
    {9, 0b101111111, [](Decoder& d) { d.program_control(); }},
    {4, 0b1011, [](Decoder& d) { d.scalar_immediate(); }},
    {2, 0b10, [](Decoder& d) { d.scalar(SOP2, d.as<Sop2>().op); }},
    {16, 0b110100111'0101100, [](Decoder& d) { d.scaled_matrix(); }},
    {9, 0b110100111, [](Decoder& d) { d.packed(); }},
    {6, 0b110100, [](Decoder& d) { d.vector64(); }},
    {6, 0b110000, [](Decoder& d) { d.scalar_memory(); }},
    {6, 0b110110, [](Decoder& d) { d.lds(); }},
    {6, 0b110111, [](Decoder& d) { d.flat(); }},
    {6, 0b111000, [](Decoder& d) { d.buffer(); }},
    {2, 0b11, [](Decoder& d) { d.error = "an encoding that the emulator does not know"; }},
};

const char* decode(Inst& inst, const Architecture& architecture, const u8* code, u64 available) {
  inst = {};
  Decoder decoder{{code, available}, inst, architecture};
  const u32 first = decoder.as<u32>();
  inst.size = first >> 30 == 3 ? 8 : 4;
  for (const auto& pattern : kPatterns) {
    if (first >> (32 - pattern.width) != pattern.top) continue;
    pattern.decode(decoder);
    break;
  }
  if (inst.size <= available) return decoder.error;
  inst.size = available;
  return "an instruction cut short by the end of the code";
}

}  // namespace cdna
