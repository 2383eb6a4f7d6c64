// Operands, and the scalar and memory encodings. Bit positions count through both dwords.
#include "decode.h"

#include "formats.h"

bool Decoder::find(Encoding encoding, u32 code) {
  inst.op = table().find(target, encoding, code);
  refuse_if(!inst.op, "an opcode that the emulator does not know on this target");
  if (inst.op) inst.flags = inst.op->flags, inst.lanes = inst.op->lanes;
  return inst.op;
}

Operand Decoder::registers(int reg, int count, Type type) {
  if (count == 0) return {};
  if (reg >= kVgpr) {
    refuse_if(reg % 256 + count > 256, "registers past the end of the register file");
    refuse_if(count > 1 && reg % 2, "vector registers that do not start at an even number");
  } else {
    // Special registers come singly or in pairs. Those of the trap handler are not for kernels.
    const bool special = reg == 102 || reg == kVcc || reg == kExec                         ? count <= 2
                         : reg == 103 || reg == kVcc + 1 || reg == kExec + 1 || reg == kM0 ? count == 1
                                                                                           : false;
    refuse_if(!special && reg + count > 102, kBadOperand);
    refuse_if(reg % min(count, 4), "scalar registers that are not aligned");
  }
  return {u16(reg), u8(count), type};
}

u64 inline_float(int code, Type type) {
  constexpr f64 values[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, from_bits<f64>(0x3fc45f306dc9c882)};  // 1 / 2 pi
  const f64 value = values[code - 240];
  if (type == Type::F16 || type == Type::F16x2) return bits_of(round_to<f16>(value));
  if (type == Type::BF16 || type == Type::BF16x2) return bits_of(f32(value)) >> 16;
  return dwords(type) == 2 && type != Type::F32x2 ? bits_of(value) : bits_of(f32(value));
}

Operand Decoder::source(int code, Type type) {
  if (type == Type::None) return {};
  if (code < kFirstConstant || code >= kVgpr) return registers(code, dwords(type), type);
  Operand operand{u16(code), u8(dwords(type)), type};
  if (code <= 208) {
    operand.constant = code <= 192 ? code - 128 : 192 - code;
  } else if (code >= kSharedBase && code < kSharedBase + 4) {
    const u64 base = code < kSharedBase + 2 ? kLdsAperture : kScratchAperture;
    operand.constant = (code - kSharedBase) % 2 ? base + 0xffffffff : base;
  } else if (code >= 240 && code <= 248) {
    operand.constant = inline_float(code, type);
  } else if (code == kLiteral) {
    const Encoding encoding = inst.op->encoding;
    refuse_if(inst.form != Form::Plain || encoding == SMEM || encoding > VOPC, kBadOperand);
    inst.size = 8;
    // A 64-bit operand gets the literal as a float's upper half, or extended as its opcode's name says.
    operand.constant = strstr(inst.op->name, "_i64") ? i64(inst.word) >> 32 : inst.word >> 32;
    if (type == Type::F64) operand.constant <<= 32;
  } else {
    refuse_if(code != kScc, kBadOperand);
  }
  if (operand.count == 1) operand.constant = u32(operand.constant);
  return operand;
}

Operand Decoder::destination(int code, Type type) { return registers(code, dwords(type), type); }

void Decoder::scalar(Encoding encoding, u32 code) {
  if (!find(encoding, code)) return;
  const Op& op = *inst.op;
  inst.imm = i16(inst.word);
  if (encoding == SOPP) return;
  const int named = field(16, 7);
  inst.dst = op.dst == Type::Mask ? Operand{kScc, 1} : destination(named, op.dst);
  if (encoding == SOPK) {
    constexpr u32 kGetreg = 17, kSetregImm = 20, kMode = 1;
    refuse_if(code >= kGetreg && code <= kSetregImm && field(0, 6) != kMode,
              "a hardware register other than MODE");
    // The register field is the first source, the destination or both; the immediate comes last.
    const u32 immediate = inst.has(kSigned) ? inst.imm : u16(inst.imm);
    inst.src[0] = source(inst.has(kLiteral1) ? kLiteral : named, op.src[0]);
    inst.src[op.src[1] != Type::None || !op.scalar] = {kFirstConstant, 1, Type::I32, {}, immediate};
    return;
  }
  inst.src[0] = source(field(0, 8), op.src[0]);
  if (encoding != SOP1) inst.src[1] = source(field(8, 8), op.src[1]);
  if (inst.has(kAccumulates)) inst.src[1] = inst.dst;
  if (inst.has(kWritesExec)) inst.src[1] = {kExec, 2, Type::I64};
}

void Decoder::scalar_memory() {
  if (!find(SMEM, field(18, 8))) return;
  inst.dst = registers(field(6, 7), inst.op->bytes / 4);
  refuse_if(inst.dst.reg >= kM0, kBadOperand);
  if (!inst.has(kLoad)) return;
  inst.src[kBase] = registers(field(0, 6) * 2, inst.has(kBuffer) ? 4 : 2);
  const bool immediate = flag(17), second_offset = flag(14);
  if (immediate) inst.imm = sign_extend(field(32, 21), 21);
  if (second_offset || !immediate) inst.src[kOffset] = registers(field(second_offset ? 57 : 32, 7), 1);
  refuse_if(flag(15) || (inst.has(kBuffer) && inst.imm < 0));
}

void Decoder::lds() {
  if (!find(DS, field(17, 8))) return;
  refuse_if(flag(16), "the global data share, which the emulator does not have");
  const int file = flag(25) ? kAgpr : kVgpr, count = (inst.op->bytes + 3) / 4;
  const bool second = inst.has(kTwoData) || (inst.has(kPair) && inst.has(kStore));
  inst.imm = field(0, 16);
  inst.src[kAddress] = registers(kVgpr + field(32, 8), 1);
  inst.src[kData] = registers(file + field(40, 8), inst.has(kStore) ? count : 0);
  inst.src[kData2] = registers(file + field(48, 8), second ? count : 0);
  inst.dst = registers(file + field(56, 8), inst.has(kLoad) ? count << inst.has(kPair) : 0);
}

// An atomic returns the old value only if asked to, and a compare-and-swap sends two values.
static void data_registers(Decoder& decoder, int data, int result, bool returns) {
  Inst& inst = decoder.inst;
  const int count = (inst.op->bytes + 3) / 4;
  if (inst.has(kStore)) inst.src[kData] = decoder.registers(data, count << inst.has(kTwoData));
  if (inst.op->atomic ? returns : inst.has(kLoad)) inst.dst = decoder.registers(result, count);
}

void Decoder::flat() {
  constexpr Encoding segments[] = {FLAT, SCRATCH, GLOBAL, FLAT};
  const Encoding segment = segments[field(14, 2)];
  refuse_if(field(14, 2) == 3 || flag(13) > (segment == SCRATCH && target != kGfx90a));
  if (!find(segment, field(18, 7))) return;
  const int file = flag(55) ? kAgpr : kVgpr, address = kVgpr + field(32, 8), base = field(48, 7);
  const bool has_base = segment != FLAT && base != 0x7f;
  inst.imm = segment == FLAT ? field(0, 12) : sign_extend(field(0, 13), 13);
  if (has_base) inst.src[kBase] = registers(base, segment == GLOBAL ? 2 : 1);
  if (segment == SCRATCH)
    inst.src[kAddress] = registers(address, target == kGfx90a ? !has_base : flag(13));
  else
    inst.src[kAddress] = registers(address, has_base ? 1 : 2);
  if (!inst.has(kToLds)) data_registers(*this, file + field(40, 8), file + field(56, 8), flag(16));
}

void Decoder::buffer() {
  if (!find(MUBUF, field(18, 7)) || !inst.op->bytes) return;
  const int data = (flag(55) ? kAgpr : kVgpr) + field(40, 8), bytes = inst.op->bytes;
  inst.imm = field(0, 12);
  inst.src[kAddress] = registers(kVgpr + field(32, 8), flag(12) + flag(13));
  inst.src[kBase] = registers(field(48, 5) * 4, 4);
  inst.src[kOffset] = source(field(56, 8), Type::I32);
  if (flag(16))  // to LDS
    refuse_if(inst.has(kStore | kD16) || bytes == 8 || (bytes > 8 && target != kGfx950));
  else
    data_registers(*this, data, data, flag(14));
}

static void summarise(Inst& inst) {
  const Encoding encoding = inst.op->encoding;
  const bool memory = encoding == SMEM || encoding >= DS;
  for (const Operand* operand = &inst.dst; operand != inst.src + 4; ++operand) {
    if (!operand->count || operand->is_constant()) continue;
    const u16 top = operand->reg % 256 + operand->count;
    if (operand->reg >= kAgpr)
      inst.agprs = max(inst.agprs, top);
    else if (operand->is_vector())
      inst.vgprs = max(inst.vgprs, top);
    // Loads on one counter may follow each other into a register; issue() checks those.
    if (!memory || operand != &inst.dst) inst.touched[inst.touched_count++] = {operand->reg, operand->count};
  }
  inst.run = inst.op->run ? inst.op->run : choose_valu(inst);
}

const char* decode(Inst& inst, Target target, const u8* code, u64 available) {
  inst = {};
  memcpy(&inst.word, code, min<u64>(available, 8));
  Decoder decoder{inst, target};
  const u32 word = inst.word;
  inst.size = word >> 30 == 3 ? 8 : 4;
  if (word >> 25 == 0x3f)
    decoder.vector32(VOP1, bits(word, 9, 8));
  else if (word >> 25 == 0x3e)
    decoder.vector32(VOPC, bits(word, 17, 8));
  else if (word >> 31 == 0)
    decoder.vector32(VOP2, bits(word, 25, 6));
  else if (word >> 23 == 0x17d)
    decoder.scalar(SOP1, bits(word, 8, 8));
  else if (word >> 23 == 0x17e)
    decoder.scalar(SOPC, bits(word, 16, 7));
  else if (word >> 23 == 0x17f)
    decoder.scalar(SOPP, bits(word, 16, 7));
  else if (word >> 28 == 0xb)
    decoder.scalar(SOPK, bits(word, 23, 5));
  else if (word >> 30 == 2)
    decoder.scalar(SOP2, bits(word, 23, 7));
  else if (word >> 23 == 0x1a7)
    decoder.packed();
  else if (word >> 26 == 0x34)
    decoder.vector64();
  else if (word >> 26 == 0x30)
    decoder.scalar_memory();
  else if (word >> 26 == 0x36)
    decoder.lds();
  else if (word >> 26 == 0x37)
    decoder.flat();
  else if (word >> 26 == 0x38)
    decoder.buffer();
  else
    decoder.error = "an encoding that the emulator does not know";
  if (inst.size > available) {
    inst.size = available;
    return "an instruction cut short by the end of the code";
  }
  if (!decoder.error) summarise(inst);
  return decoder.error;
}
