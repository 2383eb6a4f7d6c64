// The state of decoding one instruction, and the parts of that work which CDNA and RDNA share.
#pragma once

#include "isa/fields.h"
#include "isa/opcodes.h"

constexpr const char* kBadOperand = "an operand that this instruction cannot take";
constexpr const char* kBadEncoding = "an encoding that the emulator does not know";
constexpr Part kUpperHalf = {.shift = 16, .width = 16};
constexpr int kDppCode = 250;

struct BaseDecoder : Words {
  Inst& inst;
  const Architecture& architecture;
  const char* error = nullptr;
  int literal_at = 0;  // the dword that may hold one; 0 if none may

  BaseDecoder(Inst& inst, const Architecture& architecture, const u8* code, u64 available)
      : Words(code, available), inst(inst = {}), architecture(architecture) {}

  void refuse_if(bool condition, const char* why = "a modifier that the emulator does not know") {
    if (condition && !error) error = why;
  }
  // Returns why the instruction cannot run, or null.
  const char* finish(u64 available);

  bool find(Encoding, u32 number, Unit);
  // Each generation has its own special registers, and its own rules of alignment.
  virtual Operand registers(int code, int count, Type = Type::I32) = 0;
  Operand source(int code, Type);
  Operand destination(int code, Type);
  Operand written(int code, int count, Type = Type::I32);
  void data_registers(int data, int result, bool returns);
  void lds_registers(int address, int data0, int data1, int result);

  void scalar(Encoding, u32 number);
  void scalar_immediate();
  bool program_control();

  // These leave it to the caller to apply `finish_vector`. The first leaves source 0 too.
  void short_operands();
  void plain_source();
  void long_operands(int source0);
  void packed_operands(int source0);
  void lane_pattern(const Dpp&);
  void short_dpp();
  void op_sel(u32 select);
  void finish_vector();

 private:
  void uniform();
  void conversion_operands();
};

// An encoding is known by the top bits of its first dword. In a table of these, the first that matches wins.
template <class Decoder>
struct Pattern {
  int width;
  u32 top;
  void (*decode)(Decoder&);
  Features needs = 0;
};

template <class Decoder>
void decode_by(const auto& patterns, Decoder& decoder) {
  const u32 first = decoder.words[0];
  decoder.inst.size = first >> 30 == 3 ? 8 : 4;
  for (const Pattern<Decoder>& pattern : patterns)
    if (first >> (32 - pattern.width) == pattern.top && decoder.architecture.has(pattern.needs))
      return pattern.decode(decoder);
  decoder.error = kBadEncoding;
}

struct HardwareRegister {
  u8 number;
  Features needs;
  HardwareField::Id id;
  const char* name;
};

constexpr HardwareRegister kHardwareRegisters[] = {
    {1, kCdna, HardwareField::kMode, "MODE"},
    {1, kRdna3Encodings, HardwareField::kMode, "MODE"},
    {1, kRdna4Encodings, HardwareField::kMode, "WAVE_MODE"},
    {2, kCdna, HardwareField::kStatus, "STATUS"},
    {2, kRdna3Encodings, HardwareField::kStatus, "STATUS"},
    {2, kRdna4Encodings, HardwareField::kStatus, "WAVE_STATUS"},
    {4, kCdna, HardwareField::kPlace, "HW_ID"},
    {4, kRdna4Encodings, HardwareField::kPrivateState, "WAVE_STATE_PRIV"},
    {20, kDieRegister, HardwareField::kDie, "XCC_ID"},
    {23, kRdna3Encodings, HardwareField::kRdnaPlace, "HW_ID1"},
    {23, kRdna4Encodings, HardwareField::kRdnaPlace, "WAVE_HW_ID1"},
    {24, kRdna3Encodings, HardwareField::kQueuePlace, "HW_ID2"},
    {24, kRdna4Encodings, HardwareField::kQueuePlace, "WAVE_HW_ID2"},
    {26, kRdna4Encodings, HardwareField::kScheduling, "WAVE_SCHED_MODE"},
    {28, kClusters, HardwareField::kCluster, "IB_STS2"},
    {29, kRdna3Encodings, HardwareField::kCycles, "SHADER_CYCLES"},
    {29, kRdna4Encodings, HardwareField::kCycles, "SHADER_CYCLES_LO"},
    {30, kRdna4Encodings, HardwareField::kCyclesHigh, "SHADER_CYCLES_HI"},
};

struct Message {
  u8 number;
  Features needs;
  const char* name;
};

// From 128 on they return a value.
constexpr Message kMessages[] = {
    {1, 0, "INTERRUPT"},
    {3, kRdna, "DEALLOC_VGPRS"},
    {128, kRdna, "RTN_GET_DOORBELL"},
    {131, kRdna, "RTN_GET_REALTIME"},
    {135, kRdna4Encodings, "RTN_GET_SE_AID_ID"},
};

inline const char* message_name(int number, const Architecture& architecture) {
  for (const Message& message : kMessages)
    if (message.number == number && architecture.has(message.needs)) return message.name;
  return nullptr;
}
