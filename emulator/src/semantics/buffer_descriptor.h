// The four scalar registers that describe a buffer to MUBUF and SMEM.
#pragma once

#include "base/numbers.h"

struct BufferDescriptor {
  u64 base : 48, stride : 14, : 1, swizzled : 1;
  u32 records;
  u32 : 12, formats : 8, : 3, adds_lane : 1, : 4, range_check : 2, : 2;  // only RDNA has a choice of checks

  u32 cdna_format() const { return bits(formats, 3, 4); }
  u32 rdna_format() const { return bits(formats, 0, 6); }
  u32 stride_scale() const { return bits(formats, 6, 2); }
};
