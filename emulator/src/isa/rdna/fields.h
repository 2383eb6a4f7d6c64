// RDNA's own encodings, field by field from the lowest bit, with the names of the manuals. A name that ends
// in 3 or 4 is that generation's alone. CDNA5 has RDNA4's, and adds nv and scale_offset to them.
#pragma once

#include "isa/fields.h"

namespace rdna {

struct Smem3 {
  u64 sbase : 6, sdata : 7, dlc : 1, glc : 1, : 3, op : 8, : 6, offset : 21, : 4, soffset : 7;
};
struct Smem4 {
  u64 sbase : 6, sdata : 7, op : 6, : 1, nv : 1, scope : 2, th : 2, : 7, offset : 24, scale_offset : 1,
      soffset : 7;
};

// What simm16 holds for s_waitcnt, for RDNA4's waits on two counters, and for the wait on the ALUs.
struct Waitcnt {
  u32 exp : 3, : 1, lgkm : 6, vm : 6;
};
struct TwoCounts {
  u32 ds : 6, : 2, memory : 6;
};
struct Depctr {
  u32 sa_sdst : 1, va_vcc : 1, vm_vsrc : 3, unused : 2, hold_cnt : 1, va_ssrc : 1, va_sdst : 3, va_vdst : 4;
};

struct Dpp8 {
  u32 src0 : 8, lanes : 24;
};
struct Vopd {
  u64 srcx0 : 9, vsrcx1 : 8, opy : 5, opx : 4, : 6, srcy0 : 9, vsrcy1 : 8, vdsty : 7, vdstx : 8;
};

// CDNA5's longer form of that.
struct LongVopd {
  u32 srcx0 : 9, : 3, opy : 6, opx : 6, : 8;
  u32 srcy0 : 9, negx : 3, negy : 3, : 1, vsrcx1 : 8, vsrcx2 : 8;
  u32 vdstx : 8, vsrcy1 : 8, vsrcy2 : 8, vdsty : 8;
};
struct Tensor {
  u32 : 7, nv : 1, : 6, op : 8, : 10;
  u32 : 18, scope : 2, th : 3, : 9;
  u8 groups[4];
};

struct Ds {
  u64 offset0 : 8, offset1 : 8, : 1, gds : 1, op : 8, : 6, addr : 8, data0 : 8, data1 : 8, vdst : 8;
};
struct Flat3 {
  u64 offset : 13, dlc : 1, glc : 1, slc : 1, seg : 2, op : 7, : 7, vaddr : 8, data : 8, saddr : 7, sve : 1,
      vdst : 8;
};
struct Flat4 {
  u32 saddr : 7, nv : 1, : 6, op : 8, : 2, seg : 2, : 6;
  u32 vdst : 8, : 8, scale_offset : 1, sve : 1, scope : 2, th : 3, data : 8, : 1;
  u32 vaddr : 8, offset : 24;
};
struct Buffer3 {
  u64 offset : 12, slc : 1, dlc : 1, glc : 1, : 3, op : 8, : 6, vaddr : 8, vdata : 8, srsrc : 5, tfe : 1,
      offen : 1, idxen : 1, soffset : 8;
};
struct Buffer4 {
  u32 soffset : 7, nv : 1, : 6, op : 8, tfe : 1, : 9;
  u32 vdata : 8, : 1, rsrc : 9, scope : 2, th : 3, format : 7, offen : 1, idxen : 1;
  u32 vaddr : 8, offset : 24;
};

}  // namespace rdna
