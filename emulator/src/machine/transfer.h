// Moving data between a wave's registers and memory.
#pragma once

#include "machine/launch.h"

enum class Touch : u8 { Read, Write, Update };

// The part of an instruction that moves `bytes` for each lane, to `result` or from `data`.
struct Transfer {
  Wave& wave;
  const Inst& inst;
  int bytes;
  int result, data, data2;  // first registers; 0 if unused
  int width = wave.width;   // of the rows that it reads and fills

  Transfer(Wave& wave, const Inst& inst)
      : wave(wave),
        inst(inst),
        bytes(inst.meaning->bytes),
        result(first_of(inst.dst)),
        data(first_of(inst.src[kData])),
        data2(inst.has(kTwoData) ? inst.src[kData2].reg : 0) {}

  // Each checks the bounds, tells the observers, and then moves the data.
  void global(const Row& low, const Row& high, u64 lanes) const;
  void lds(const Row& offsets, u64 lanes) const;
  void scratch(const Row& offsets, u64 lanes) const;
  // Gives the lanes the result of a load that finds nothing.
  void load_zeros(u64 lanes) const;

  Touch touch() const { return !data ? Touch::Read : inst.meaning->atomic ? Touch::Update : Touch::Write; }
  // A lane's operand of an atomic; 0 if `reg` is.
  u64 value(int reg, int lane) const;
  int rows() const { return (bytes + 3) / 4; }
  // Where in its register a value of less than a dword lies.
  u32 shift() const { return inst.has(kHigh) ? 16 : 0; }
  // A D16 load fills one half. With SRAM ECC it zeroes the other, and without it keeps these bits.
  u32 keep() const { return inst.has(kD16) && !wave.launch->module.sram_ecc ? 0xffff0000 >> shift() : 0; }

  // Between registers and a packed array, which has `bytes` for each lane in turn.
  void pack(u8* packed, const Row* from) const;
  void unpack(Row* to, const u8* packed) const;

 private:
  static int first_of(const Operand& operand) { return operand.count ? operand.reg : 0; }
};

constexpr int kMaxPacked = 16 * kLanes;

// A transfer whose lanes all lie within one buffer.
struct Access : Transfer {
  Buffer& buffer;
  const Space space;
  const u64 lanes;
  const u64 base;  // a lane's bytes lie its offset beyond this, in the buffer's data
  Row offsets;     // a lane that takes no part has that of the first that does
  u64 follows;     // the lanes whose bytes come right after those of the lane before

  Access(const Transfer&, Buffer&, Space, u64 base, const Row& offsets, u64 lanes);

  u64 at(int lane) const { return base + lanes_of(offsets)[lane]; }
  bool is_dense() const { return follows == ones(width) - 1; }
  // For a report on a byte of the buffer.
  Where where(int lane, u64 at) const {
    return {inst.unit == Unit::ScalarMemory ? -1 : lane, buffer.address + at};
  }

  // Calls `visit(first lane, offset, size)` for each run of lanes whose bytes follow one another.
  [[gnu::always_inline]] void each_run(auto visit) const {
    for (int lane : Each{lanes & ~follows})
      visit(lane, at(lane), u64(1 + lowest(~(follows >> lane >> 1))) * bytes);
  }

  // These take the buffer's data, or an array that mirrors it. `read` fills every lane of the width.
  void read(Row* to, const u8* memory) const;
  void write(u8* memory, const Row* from) const;
};

// The allocation that holds the byte at `address`, or null.
Buffer* find_buffer(Wave&, u64 address);
// It returns only if the report is accepted.
[[gnu::cold]] void out_of_bounds(Wave&, u64 address, int bytes, int lane);

// The four scalar registers that describe a buffer to MUBUF and SMEM.
struct BufferDescriptor {
  u64 base : 48, stride : 14, : 1, swizzled : 1;
  u32 records;
  u32 : 23, adds_lane : 1, : 4, range_check : 2, : 2;  // only RDNA has a choice of checks
};

// Each lane's 64-bit address, in two rows.
struct Addresses {
  Row low, high;

  void add(u64 amount) {
    low += u32(amount);
    high += u32(amount >> 32) - Row(low < u32(amount));  // a true comparison is -1
  }
};

// Calls `visit` with a transfer's bytes as a constant.
[[gnu::always_inline]] inline auto by_size(int bytes, auto visit) {
  switch (bytes) {
    case 1:
      return visit.template operator()<1>();
    case 2:
      return visit.template operator()<2>();
    case 4:
      return visit.template operator()<4>();
    case 8:
      return visit.template operator()<8>();
    case 12:
      return visit.template operator()<12>();
    default:
      return visit.template operator()<16>();
  }
}
