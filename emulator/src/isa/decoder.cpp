// The operands that all encodings share.
#include "isa/decoder.h"

#include "base/formats.h"

u64 inline_float(int code, Type type) {
  constexpr f64 values[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, from_bits<f64>(0x3fc45f306dc9c882)};  // 1 / 2 pi
  const f64 value = values[code - 240];
  if (type == Type::F16 || type == Type::F16x2) return bits_of(round_to<f16>(value));
  if (type == Type::BF16 || type == Type::BF16x2) return bits_of(f32(value)) >> 16;
  return type == Type::I64 || type == Type::F64 || type == Type::Mask ? bits_of(value) : bits_of(f32(value));
}

const char* BaseDecoder::finish(u64 available) {
  if (inst.size <= available) return error;
  inst.size = available;
  return "an instruction cut short by the end of the code";
}

bool BaseDecoder::find(Encoding encoding, u32 number, Unit unit) {
  inst.opcode = find_opcode(architecture, encoding, number);
  inst.meaning = inst.opcode ? inst.opcode->meaning() : nullptr;
  refuse_if(!inst.meaning, "an opcode that the emulator does not know on this target");
  if (!inst.meaning) return false;
  inst.flags = inst.meaning->flags;
  inst.bytes = inst.meaning->bytes;
  inst.unit = unit;
  return true;
}

static int registers_for(Type type, const Architecture& architecture) {
  return type == Type::Mask ? architecture.card.wave_lanes / 32 : dwords(type);
}

Operand BaseDecoder::source(int code, Type type) {
  if (type == Type::None) return {};
  const int count = registers_for(type, architecture);
  if (code < kFirstConstant || code >= kVgpr) return registers(code, count, type);
  const bool is_cdna5 = architecture.has(kCdna5Opcodes);
  if (code == kLiteral && type == Type::F64 && inst.has(kLiteral1 | kLiteral2)) code = kLongLiteral;
  Operand operand{u16(code), u8(count), type};
  if (code <= 208) {
    operand.constant = code <= 192 ? code - 128 : 192 - code;
  } else if (is_cdna5 && (code == kScratchBaseLow || (code == kScratchBaseHigh && count == 1))) {
    operand.constant = kScratchOfLanes >> 32 * (code - kScratchBaseLow);
  } else if (is_cdna5 && code == kLongLiteral) {
    refuse_if(literal_at != 1 || count != 2 || inst.opcode->encoding == SOPK, kBadOperand);
    if (literal_at == 1) inst.size = 12;
    operand.constant = as<u64>(1);
  } else if (code >= kSharedBase && code < kSharedBase + (is_cdna5 ? 2 : 4)) {
    const u64 base = code < kSharedBase + 2 ? kLdsAperture : kScratchAperture;
    operand.constant = (code - kSharedBase) % 2 ? base + 0xffffffff : base;
  } else if (code >= 240 && code <= 248) {
    operand.constant = inline_float(code, type);
  } else if (code == kLiteral) {
    refuse_if(!literal_at, kBadOperand);
    if (literal_at) inst.size = max<int>(inst.size, 4 * (literal_at + 1));
    // A 64-bit operand gets the literal as a float's upper half, or extended as its opcode's name says.
    operand.constant = words[literal_at];
    if (strstr(inst.opcode->name, "_i64")) operand.constant = sign_extend(operand.constant, 32);
    if (type == Type::F64) operand.constant <<= 32;
  } else {
    refuse_if(code != kScc, kBadOperand);
  }
  if (operand.count == 1) operand.constant = u32(operand.constant);
  return operand;
}

Operand BaseDecoder::destination(int code, Type type) {
  return written(code, registers_for(type, architecture), type);
}

Operand BaseDecoder::written(int code, int count, Type type) {
  Operand operand = registers(code, count, type);
  if (operand.reg == kNull) operand.reg = kDiscard;
  return operand;
}

// An atomic returns the old value only if asked to, and a compare-and-swap sends two values.
void BaseDecoder::data_registers(int data, int result, bool returns) {
  const int count = divide_up(inst.meaning->bytes, 4);
  if (inst.has(kStore)) inst.src[kData] = registers(data, inst.has(kTwoData) ? 2 * count : count);
  if (inst.has(kTwoData)) inst.src[kData2] = {u16(data + count), u8(count), Type::I32};
  if (inst.meaning->atomic ? returns : inst.has(kLoad)) inst.dst = written(result, count);
}

void BaseDecoder::lds_registers(int address, int data0, int data1, int result) {
  const int count = divide_up(inst.meaning->bytes, 4);
  inst.imm = u16(words[0]);
  inst.memory = {.first = u8(inst.imm), .second = u8(inst.imm >> 8)};
  if (!inst.has(kAddsLane)) inst.src[kAddress] = registers(address, 1);
  if (inst.has(kStore)) inst.src[kData] = registers(data0, count);
  if (inst.has(kStore) && inst.has(kTwoData | kPair)) inst.src[kData2] = registers(data1, count);
  if (inst.has(kLoad)) inst.dst = registers(result, inst.has(kPair) ? 2 * count : count);
}
