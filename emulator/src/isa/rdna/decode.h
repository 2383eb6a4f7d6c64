// What RDNA3, RDNA4 and CDNA5 add to the shared decoder.
#pragma once

#include "isa/decoder.h"
#include "isa/rdna/fields.h"

namespace rdna {

constexpr int kNullCode = 124, kM0Code = 125;

struct Decoder : BaseDecoder {
  using BaseDecoder::BaseDecoder;

  Operand registers(int code, int count, Type = Type::I32) override;
  void control();
  void immediate();
  void one_source();

  void lds();
  // Each generation has its own Fields.
  template <class Fields>
  void scalar_memory();
  template <class Fields>
  void flat();
  template <class Fields>
  void buffer();
  void tensor();

  void vector32(Encoding, u32 number);
  void vector64();
  void packed();
  void dual();
  void long_dual();
  void matrix(const Vop3p&);
  void scaled_matrix(u32 first_number);

 private:
  struct DualHalf {
    u32 op, src0, vsrc1, vdst, src2 = kVcc, neg = 0;
  };

  void dual_halves(const DualHalf (&)[2], bool is_long);
  void wait_counts();
  bool find_vector(Encoding, u32 number);
  int lane_source(int code, int dword);
  void finish_operands();
};

const char* decode(Inst&, const Architecture&, const u8* code, u64 available);
void print(const Inst&, const Architecture&, const u8* code, char* text, int capacity);

int wait_states(const Inst& first, const Inst& second, const Architecture&);
int most_wait_states(const Inst& first, const Architecture&);
int states_passed(const Inst& first, const Inst& between);

}  // namespace rdna

inline constexpr Encodings kRdnaEncodings = {rdna::decode, rdna::print, rdna::wait_states,
                                             rdna::most_wait_states, rdna::states_passed};
