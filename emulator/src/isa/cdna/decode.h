// What CDNA adds to the shared decoder.
#pragma once

#include "isa/cdna/fields.h"
#include "isa/decoder.h"

namespace cdna {

struct Decoder : BaseDecoder {
  using BaseDecoder::BaseDecoder;

  Operand registers(int code, int count, Type = Type::I32) override;
  void control();

  void scalar_memory();
  void lds();
  void flat();
  void buffer();

  void vector32(Encoding, u32 number);
  void vector64();
  void packed();
  void sdwa();

  void matrix(const Mai&);
  void scaled_matrix();
};

const char* decode(Inst&, const Architecture&, const u8* code, u64 available);
void print(const Inst&, const Architecture&, const u8* code, char* text, int capacity);

int wait_states(const Inst& first, const Inst& second, const Architecture&);
int most_wait_states(const Inst& first, const Architecture&);
int states_passed(const Inst& first, const Inst& between);

}  // namespace cdna

inline constexpr Encodings kCdnaEncodings = {cdna::decode, cdna::print, cdna::wait_states,
                                             cdna::most_wait_states, cdna::states_passed};
