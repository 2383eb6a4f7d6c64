// The four scalar registers that describe a buffer to MUBUF and SMEM.
#pragma once

#include "machine/reports.h"

struct BufferDescriptor {
  u64 base : 48, stride : 14, : 1, swizzled : 1;
  u32 records;
  u32 : 12, formats : 8, : 3, adds_lane : 1, : 4, range_check : 2, : 2;  // only RDNA has a choice of checks

  u32 cdna_format() const { return bits(formats, 3, 4); }
  u32 rdna_format() const { return bits(formats, 0, 6); }
  u32 stride_scale() const { return bits(formats, 6, 2); }
};

// CDNA5's has no format, and checks a range of bytes unless it has a stride.
struct LongDescriptor {
  unsigned __int128 base : 57, records : 45, : 6, stride : 14, modes : 4, : 2;
};

inline BufferDescriptor descriptor_in(Wave& wave, const Operand& registers) {
  if (!wave.launch->architecture.has(kLongDescriptors)) return peek<BufferDescriptor>(wave.s + registers.reg);
  const auto given = peek<LongDescriptor>(wave.s + registers.reg);
  if (given.stride || given.modes || wave.current->memory.indexed)
    fault(*wave.launch, "unknown-instruction", {}, "on this target only a buffer of plain bytes is emulated");
  return {.base = u64(given.base),
          .stride = 0,
          .swizzled = 0,
          .records = u32(min<u64>(given.records, ~0u)),
          .formats = 1,
          .adds_lane = 0,
          .range_check = 3};
}
