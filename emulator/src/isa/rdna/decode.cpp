// Which encoding an RDNA instruction has, the registers that it may name, and its waits.
#include "isa/rdna/decode.h"

namespace rdna {

Operand Decoder::registers(int code, int count, Type type) {
  if (count == 0) return {};
  if (code >= kVgpr) {
    if (architecture.has(kRegisterBanks))
      refuse_if(count > 1 && code % 2, "vector registers that are not aligned");
    else
      refuse_if(code + count > kAgpr, "registers past the end of the register file");
    return {u16(code), u8(count), type};
  }
  if (code == kNullCode) return {kNull, u8(count), type};
  // No run may leave its group: the numbered registers, VCC, the trap handler's, M0 or EXEC.
  int end = code;
  for (int limit : (int[]){kFirstConstant, kExec, kNullCode, kTrapTemporary, kVcc})
    if (code < limit) end = limit;
  refuse_if(code + count > end, kBadOperand);
  refuse_if(code % (count > 2 ? 4 : count), "scalar registers that are not aligned");
  return {u16(code == kM0Code ? kM0 : code), u8(count), type};
}

// The counters that a wait's immediate counts. Those of graphics have nothing outstanding.
constexpr struct {
  const char* name;
  u8 counters;
} kSingleWaits[] = {
    {"s_waitcnt_vmcnt", 1 << kVmem},
    {"s_waitcnt_vscnt", 1 << kStores},
    {"s_waitcnt_lgkmcnt", 1 << kLdsCounter | 1 << kSmem},
    {"s_wait_loadcnt", 1 << kVmem},
    {"s_wait_storecnt", 1 << kStores},
    {"s_wait_dscnt", 1 << kLdsCounter},
    {"s_wait_kmcnt", 1 << kSmem},
    {"s_wait_asynccnt", 1 << kAsync},
    {"s_wait_tensorcnt", 1 << kTensors},
};

void Decoder::wait_counts() {
  const auto is = [&](const char* name) { return !strcmp(inst.opcode->name, name); };
  inst.wait = {};
  u8* const left = inst.wait.left;
  // RDNA4 keeps s_waitcnt only as another name for s_wait_idle.
  if (is("s_wait_idle") || (is("s_waitcnt") && architecture.has(kRdna4Encodings))) {
    inst.wait = {{0, 0, 0, 0, 0, 0}};
  } else if (is("s_waitcnt")) {
    left[kVmem] = as<Waitcnt>().vm;
    left[kLdsCounter] = left[kSmem] = as<Waitcnt>().lgkm;
  } else if (is("s_wait_loadcnt_dscnt") || is("s_wait_storecnt_dscnt")) {
    left[is("s_wait_loadcnt_dscnt") ? kVmem : kStores] = as<TwoCounts>().memory;
    left[kLdsCounter] = as<TwoCounts>().ds;
  }
  for (const auto& [name, counters] : kSingleWaits)
    for (int counter : Each{is(name) ? counters : 0u}) left[counter] = bits(inst.imm, 0, 6);
}

void Decoder::control() {
  if (program_control() && inst.has(kWaitCounts)) wait_counts();
}

void Decoder::immediate() {
  scalar_immediate();
  if (!inst.has(kWaitCounts)) return;
  refuse_if(as<Sopk>().sdst != kNullCode, kBadOperand);
  wait_counts();
}

void Decoder::one_source() {
  scalar(SOP1, as<Sop1>().op);
  const int number = inst.src[0].reg;
  refuse_if(inst.has(kBarrier) && number != kM0 && (number < kFirstConstant || number >= kDiscard),
            kBadOperand);
}

constexpr Pattern<Decoder> kPatterns[] = {
    {7, 0b0111111, [](Decoder& d) { d.vector32(VOP1, d.as<Vop1>().op); }},
    {7, 0b0111110, [](Decoder& d) { d.vector32(VOPC, d.as<Vopc>().op); }},
    {1, 0b0, [](Decoder& d) { d.vector32(VOP2, d.as<Vop2>().op); }},
    {9, 0b101111101, [](Decoder& d) { d.one_source(); }},
    {9, 0b101111110, [](Decoder& d) { d.scalar(SOPC, d.as<Sopc>().op); }},
    {9, 0b101111111, [](Decoder& d) { d.control(); }},
    {4, 0b1011, [](Decoder& d) { d.immediate(); }},
    {2, 0b10, [](Decoder& d) { d.scalar(SOP2, d.as<Sop2>().op); }},
    {16, 0xcc35, [](Decoder& d) { d.scaled_matrix(kScaledBy32); }, kCdna5Opcodes},
    {16, 0xcc3a, [](Decoder& d) { d.scaled_matrix(kScaledBy16); }, kCdna5Opcodes},
    {8, 0b11001100, [](Decoder& d) { d.packed(); }},
    {8, 0b11001111, [](Decoder& d) { d.long_dual(); }, kCdna5Opcodes},
    {6, 0b110100, [](Decoder& d) { d.tensor(); }, kCdna5Opcodes},
    {6, 0b110010, [](Decoder& d) { d.dual(); }},
    {6, 0b110101, [](Decoder& d) { d.vector64(); }},
    {6, 0b110110, [](Decoder& d) { d.lds(); }},
    {6, 0b111101, [](Decoder& d) { d.scalar_memory<Smem3>(); }, kRdna3Encodings},
    {6, 0b111101, [](Decoder& d) { d.scalar_memory<Smem4>(); }, kRdna4Encodings},
    {6, 0b110111, [](Decoder& d) { d.flat<Flat3>(); }, kRdna3Encodings},
    {6, 0b111011, [](Decoder& d) { d.flat<Flat4>(); }, kRdna4Encodings},
    {6, 0b111000, [](Decoder& d) { d.buffer<Buffer3>(); }, kRdna3Encodings},
    {6, 0b110001, [](Decoder& d) { d.buffer<Buffer4>(); }, kRdna4Encodings},
};

const char* decode(Inst& inst, const Architecture& architecture, const u8* code, u64 available) {
  Decoder decoder(inst, architecture, code, available);
  decode_by(kPatterns, decoder);
  return decoder.finish(available);
}

}  // namespace rdna
