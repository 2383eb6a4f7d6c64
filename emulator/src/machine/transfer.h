// Moving data between a wave's registers and memory.
#pragma once

#include "machine/reports.h"

enum class Touch : u8 { Read, Write, Update };

// Where the lanes of an access lie, as offsets from some base. It has at least one lane.
struct Footprint {
  Row offsets;  // a lane that takes no part has that of one that does
  u64 lanes;
  int bytes, width;
  u32 least, most;  // of the offsets
  bool dense;       // the lanes follow one another, and so do their bytes
  // What holds within each eight lanes, if the whole wave takes part.
  enum class Eights : u8 { Scattered, Dense, Alike } eights;

  // Each offset is the sum of a given one and `added`, in 32 bits.
  Footprint(const Row& given, u32 added, u64 lanes, int bytes, int width);

  // The first `count` lanes, each with the next `bytes`.
  Footprint(int count, int bytes, int width);

  // From the first byte to past the last.
  u64 size() const { return u64{most - least} + bytes; }

  // These are for two from the same base.
  bool is_near(const Footprint& other) const {
    return least < other.most + other.bytes && other.least < most + bytes;
  }
  // The lanes that share a byte with the other.
  u64 lanes_in_common(const Footprint& other) const { return is_near(other) ? lanes_meeting(other) : 0; }

 private:
  template <int Width>
  void measure_whole_wave(const Row& given, u32 added);
  void measure_some_lanes(const Row& given, u32 added);
  u64 lanes_meeting(const Footprint&) const;
};

// The part of an instruction that moves `bytes` for each lane, to `result` or from `data`.
struct Transfer {
  Wave& wave;
  const Inst& inst;
  int bytes;
  int result, data, data2;  // first registers; 0 if unused

  Transfer(Wave& wave, const Inst& inst)
      : wave(wave),
        inst(inst),
        bytes(inst.bytes),
        result(first_of(inst.dst)),
        data(first_of(inst.src[kData])),
        data2(inst.has(kTwoData) ? inst.src[kData2].reg : 0) {}

  // Each checks the bounds, tells the observers, and then moves the data. Offsets are as in a Footprint.
  void global(u64 base, const Row& offsets, u32 added, u64 lanes) const;
  void lds(const Row& offsets, u32 added, u64 lanes) const;
  void scratch(const Row& offsets, u64 lanes) const;
  void global(u64 base, const Footprint&) const;
  // The same for addresses of 64 bits, each in two rows.
  void global(u64 base, const Row& low, const Row& high, u64 lanes) const;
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

// On CDNA5, Triton switches a lane off by giving it this address in LDS.
constexpr u32 kNowhereInLds = INT32_MAX;

constexpr int kMaxPacked = 16 * kLanes;

// A transfer whose lanes all lie within one buffer.
struct Access : Transfer {
  const Buffer& buffer;
  const Space space;
  const Footprint& footprint;
  const u64 begin;  // of the footprint, in the buffer's data
  const u64 lanes = footprint.lanes, end = begin + footprint.size();

  u64 at(int lane) const { return begin + (lanes_of(footprint.offsets)[lane] - footprint.least); }
  bool is_whole_and_dense() const { return footprint.dense && lanes == wave.all_lanes; }
  // Those are quicker to take one by one than as a row.
  bool has_few_lanes() const { return __builtin_popcountll(lanes) <= 8; }
  // For a report on a byte of the buffer.
  Where where(int lane, u64 at) const {
    return {inst.unit == Unit::ScalarMemory ? -1 : lane, buffer.address + at};
  }

  // Calls `visit(first lane, offset, size)` for each run of lanes whose bytes follow one another. A lane that
  // only repeats the one before it is left out.
  [[gnu::always_inline]] void each_run(auto visit) const {
    const Runs found = runs();
    for (int lane : Each{found.starts})
      visit(lane, at(lane), u64(1 + lowest(~(found.follows >> lane >> 1))) * bytes);
  }

  struct Runs {
    u64 starts, follows;  // lanes
  };
  Runs runs() const {
    if (footprint.dense) return {lanes & -lanes, lanes & lanes << 1};
    return has_few_lanes() ? Runs{lanes, 0} : scattered_runs();
  }

  // These take the buffer's data, or an array that mirrors it. `read` may fill the other lanes with anything.
  void read(Row* to, const u8* memory) const;
  void write(u8* memory, const Row* from) const;

  Runs scattered_runs() const;
};

// The allocation that holds the byte at `address`, or null.
const Buffer* find_buffer(Wave&, u64 address);
// It returns only if the report is accepted.
[[gnu::cold]] void out_of_bounds(Wave&, u64 address, int bytes, int lane);

// Calls `visit(word, mask)` for each word of a bitmap that holds some of `count` bits from `first` on.
[[gnu::always_inline]] inline void each_word(u64 first, u64 count, auto visit) {
  for (u64 at = first, end = first + count; at < end; at = (at | 63) + 1)
    visit(at / 64, ones(end - at) << at % 64);
}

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

// An atomic on fewer than 32 bits is a load and a compare-and-swap of the whole word round its element, which
// changes nothing beside that. Whether this may be one of the two.
bool may_take_whole_word(const Transfer&);
bool swap_follows(Wave&, Inst load);
