// The encodings of CDNA, field by field from the lowest bit, with the names of the manual's chapter 13.
#pragma once

#include "base/numbers.h"

namespace cdna {

struct Sop2 {
  u64 ssrc0 : 8, ssrc1 : 8, sdst : 7, op : 7, : 2, literal : 32;
};
struct Sopk {
  u64 simm16 : 16, sdst : 7, op : 5, : 4, literal : 32;
};
struct Sop1 {
  u64 ssrc0 : 8, op : 8, sdst : 7, : 9, literal : 32;
};
struct Sopc {
  u64 ssrc0 : 8, ssrc1 : 8, op : 7, : 9, literal : 32;
};
struct Sopp {
  u64 simm16 : 16, op : 7;
};
struct Smem {
  u64 sbase : 6, sdata : 7, : 1, soe : 1, nv : 1, glc : 1, imm : 1, op : 8, : 6, offset : 21, : 4,
      soffset : 7;
};

// What simm16 holds for s_waitcnt, and for s_getreg and s_setreg.
struct Waitcnt {
  u64 vm_low : 4, exp : 3, : 1, lgkm : 4, : 2, vm_high : 2;
  u32 vm() const { return vm_low | vm_high << 4; }
};
struct Hwreg {
  u64 id : 6, offset : 5, size : 5;
};

struct Vop2 {
  u64 src0 : 9, vsrc1 : 8, vdst : 8, op : 6, : 1, literal : 32;
};
struct Vop1 {
  u64 src0 : 9, op : 8, vdst : 8;
};
struct Vopc {
  u64 src0 : 9, vsrc1 : 8, op : 8;
};

// The second dword of those three, where src0 says that there is one.
struct SdwaSource {
  u8 sel : 3, sext : 1, neg : 1, abs : 1, : 1, scalar : 1;
};
struct Sdwa {
  u32 : 32, src0 : 8, dst_sel : 3, dst_unused : 2, clamp : 1, omod : 2;
  SdwaSource sources[2];
};
struct SdwaCompare {
  u64 : 40, sdst : 7, has_sdst : 1;
};
struct Dpp {
  u64 : 32, src0 : 8, control : 9, : 2, bound_ctrl : 1, neg0 : 1, abs0 : 1, neg1 : 1, abs1 : 1, bank_mask : 4,
      row_mask : 4;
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
struct Mai {
  u64 vdst : 8, cbsz : 3, abid : 4, acc_cd : 1, op : 7, : 9, src0 : 9, src1 : 9, src2 : 9, acc_a : 1,
      acc_b : 1, blgp : 3;
};

struct Ds {
  u64 offset0 : 8, offset1 : 8, gds : 1, op : 8, acc : 1, : 6, addr : 8, data0 : 8, data1 : 8, vdst : 8;
  u32 offset() const { return offset0 | offset1 << 8; }
};
struct Flat {
  u64 offset : 13, sve : 1, seg : 2, sc0 : 1, nt : 1, op : 7, sc1 : 1, : 6, addr : 8, data : 8, saddr : 7,
      acc : 1, vdst : 8;
};
struct Mubuf {
  u64 offset : 12, offen : 1, idxen : 1, sc0 : 1, sc1 : 1, lds : 1, nt : 1, op : 7, : 7, vaddr : 8, vdata : 8,
      srsrc : 5, : 2, acc : 1, soffset : 8;
};

// Up to 16 bytes of code, read as any of the above.
struct Words {
  u64 words[2] = {};

  Words(const u8* code, u64 available) { memcpy(words, code, min<u64>(available, sizeof words)); }

  template <class Fields>
  Fields as(int index = 0) const {
    return peek<Fields>(words + index);
  }
};

}  // namespace cdna
