// CDNA's own encodings, field by field from the lowest bit, with the names of the manual's chapter 13.
#pragma once

#include "isa/fields.h"

namespace cdna {

struct Smem {
  u64 sbase : 6, sdata : 7, : 1, soe : 1, nv : 1, glc : 1, imm : 1, op : 8, : 6, offset : 21, : 4,
      soffset : 7;
};

// What simm16 holds for s_waitcnt.
struct Waitcnt {
  u64 vm_low : 4, exp : 3, : 1, lgkm : 4, : 2, vm_high : 2;
  u32 vm() const { return vm_low | vm_high << 4; }
};

// The second dword of VOP1, VOP2 and VOPC, where src0 says that there is one.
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

struct Mai {
  u64 vdst : 8, cbsz : 3, abid : 4, acc_cd : 1, op : 7, : 9, src0 : 9, src1 : 9, src2 : 9, acc_a : 1,
      acc_b : 1, blgp : 3;
};

struct Ds {
  u64 offset0 : 8, offset1 : 8, gds : 1, op : 8, acc : 1, : 6, addr : 8, data0 : 8, data1 : 8, vdst : 8;
};
struct Flat {
  u64 offset : 13, sve : 1, seg : 2, sc0 : 1, nt : 1, op : 7, sc1 : 1, : 6, addr : 8, data : 8, saddr : 7,
      acc : 1, vdst : 8;
};
struct Mubuf {
  u64 offset : 12, offen : 1, idxen : 1, sc0 : 1, sc1 : 1, lds : 1, nt : 1, op : 7, : 7, vaddr : 8, vdata : 8,
      srsrc : 5, : 2, acc : 1, soffset : 8;
};

}  // namespace cdna
