// Which encoding a CDNA instruction has, and the registers that it may name.
#include "isa/cdna/decode.h"

namespace cdna {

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

// LDS and scalar memory share a counter.
void Decoder::control() {
  if (!program_control() || !inst.has(kWaitCounts)) return;
  const auto counts = as<Waitcnt>();
  inst.wait = {{u8(counts.vm()), u8(counts.lgkm), u8(counts.lgkm), WaitCounts::kAny}};
}

constexpr Pattern<Decoder> kPatterns[] = {
    {7, 0b0111111, [](Decoder& d) { d.vector32(VOP1, d.as<Vop1>().op); }},
    {7, 0b0111110, [](Decoder& d) { d.vector32(VOPC, d.as<Vopc>().op); }},
    {1, 0b0, [](Decoder& d) { d.vector32(VOP2, d.as<Vop2>().op); }},
    {9, 0b101111101, [](Decoder& d) { d.scalar(SOP1, d.as<Sop1>().op); }},
    {9, 0b101111110, [](Decoder& d) { d.scalar(SOPC, d.as<Sopc>().op); }},
    {9, 0b101111111, [](Decoder& d) { d.control(); }},
    {4, 0b1011, [](Decoder& d) { d.scalar_immediate(); }},
    {2, 0b10, [](Decoder& d) { d.scalar(SOP2, d.as<Sop2>().op); }},
    {16, 0b110100111'0101100, [](Decoder& d) { d.scaled_matrix(); }},
    {9, 0b110100111, [](Decoder& d) { d.packed(); }},
    {6, 0b110100, [](Decoder& d) { d.vector64(); }},
    {6, 0b110000, [](Decoder& d) { d.scalar_memory(); }},
    {6, 0b110110, [](Decoder& d) { d.lds(); }},
    {6, 0b110111, [](Decoder& d) { d.flat(); }},
    {6, 0b111000, [](Decoder& d) { d.buffer(); }},
};

const char* decode(Inst& inst, const Architecture& architecture, const u8* code, u64 available) {
  Decoder decoder(inst, architecture, code, available);
  decode_by(kPatterns, decoder);
  return decoder.finish(available);
}

}  // namespace cdna
