// The encodings that CDNA and RDNA share, field by field from the lowest bit, with the names of their
// manuals.
#pragma once

#include "base/numbers.h"

struct Sop2 {
  u64 ssrc0 : 8, ssrc1 : 8, sdst : 7, op : 7;
};

struct Sopk {
  u64 simm16 : 16, sdst : 7, op : 5;
};

struct Sop1 {
  u64 ssrc0 : 8, op : 8, sdst : 7;
};

struct Sopc {
  u64 ssrc0 : 8, ssrc1 : 8, op : 7;
};

struct Sopp {
  u64 simm16 : 16, op : 7;
};

// What simm16 holds for s_getreg and s_setreg.
struct Hwreg {
  u64 id : 6, offset : 5, size : 5;
};

struct Vop2 {
  u64 src0 : 9, vsrc1 : 8, vdst : 8, op : 6;
};

struct Vop1 {
  u64 src0 : 9, op : 8, vdst : 8;
};

struct Vopc {
  u64 src0 : 9, vsrc1 : 8, op : 8;
};

// The dword after the instruction, where src0 says that there is one. Only RDNA has fi.
struct Dpp {
  u32 src0 : 8, control : 9, : 1, fi : 1, bound_ctrl : 1, neg0 : 1, abs0 : 1, neg1 : 1, abs1 : 1,
      bank_mask : 4, row_mask : 4;
};

struct Vop3 {
  u64 vdst : 8, abs : 3, op_sel : 4, clamp : 1, op : 10, : 6, src0 : 9, src1 : 9, src2 : 9, omod : 2, neg : 3;
  int source(int i) const { return i == 0 ? src0 : i == 1 ? src1 : src2; }
  u32 truth_table() const { return omod << 6 | abs << 3 | neg; }
};

struct Vop3b {
  u64 : 8, sdst : 7;
};

struct Vop3p {
  u64 vdst : 8, neg_hi : 3, op_sel : 3, op_sel_hi2 : 1, clamp : 1, op : 7, : 9, src0 : 9, src1 : 9, src2 : 9,
      op_sel_hi01 : 2, neg : 3;
  int source(int i) const { return i == 0 ? src0 : i == 1 ? src1 : src2; }
  u32 op_sel_hi() const { return op_sel_hi01 | op_sel_hi2 << 2; }
};

// Up to 16 bytes of code, read as any encoding.
struct Words {
  u32 words[8] = {};

  Words(const u8* code, u64 available) { memcpy(words, code, min<u64>(available, 16)); }

  template <class Fields>
  Fields as(int first_dword = 0) const {
    return peek<Fields>(words + first_dword);
  }
};
