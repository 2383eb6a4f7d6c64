// CDNA5's tensor data mover: one instruction takes a tile of up to five dimensions between global memory and
// LDS. The descriptor is as Triton and MLIR build it.
#include "machine/undefined_uses.h"
#include "semantics/meanings.h"
#include "semantics/memory.h"

namespace {

constexpr int kTensorAxes = 5;

// One group of the descriptor's registers. One that is left out reads as zeros.
class Group {
 public:
  Group(Wave& wave, const Operand& registers) {
    require_defined(wave, registers, kAllLanes, "a tensor's descriptor");
    if (registers.count) memcpy(bytes_, wave.s + registers.reg, 4 * registers.count);
  }

  u64 field(int first, int width) const { return peek<u64>(bytes_ + first / 8) >> first % 8 & ones(width); }

 private:
  u8 bytes_[40] = {};
};

class TensorMove {
 public:
  TensorMove(Wave& wave, const Inst& inst) : wave_(wave), inst_(inst) {}

  void run() {
    if (!groups_[0].field(0, 2)) return;  // an empty descriptor
    if (groups_[0].field(0, 2) != 1 || groups_[1].field(19, 1))
      fault(*wave_.launch, "unknown-instruction", {}, "a tensor move that is resumed or iterated");
    const u64 rows = gathers_ ? min<u64>(tile_[1], indices_are_wide_ ? 8 : 16)
                              : max<u64>(tile_[1], 1) * max<u64>(tile_[2], 1) * max<u64>(tile_[3], 1) *
                                    max<u64>(tile_[4], 1);
    if (row_bytes_ && rows > wave_.launch->architecture.card.lds_bytes / row_bytes_)
      fault(*wave_.launch, "out-of-bounds", {}, "the tile is larger than all of LDS");
    for (u64 row = 0; row_bytes_ && row < rows; ++row) move_row(row);
    flush();
    if (groups_[1].field(18, 1)) arrive_at(wave_, inst_, Row(0), groups_[1].field(32, 16) << 3, 1);
  }

 private:
  u64 gathered_index(u64 row) const {
    const int width = indices_are_wide_ ? 32 : 16;
    return groups_[2 + row * width / 128].field(row * width % 128, width);
  }

  // What lies outside the tensor loads as zeros, and is not stored.
  void move_row(u64 row) {
    u64 address = groups_[0].field(64, 57), inside = inside_bytes_;
    for (u64 axis = 1, rest = row; axis < (gathers_ ? 2 : kTensorAxes); ++axis) {
      if (!tile_[axis]) continue;
      const u64 index = gathers_ ? gathered_index(row) : rest % tile_[axis];
      rest /= tile_[axis];
      if (index >= extent_[axis]) inside = 0;
      address += index * stride_[axis] * item_bytes_;
    }
    for (u64 at = 0; at < (loads_ ? row_bytes_ : inside); at += piece_) {
      const u64 in_tile = row * row_bytes_ + at;
      lanes_of(low_)[count_] = address + at;
      lanes_of(high_)[count_] = (address + at) >> 32;
      lanes_of(in_lds_)[count_] = groups_[0].field(32, 32) + in_tile + in_tile / pad_every_ * pad_bytes_;
      inside_lanes_ |= u64{at < inside} << count_;
      if (++count_ == wave_.width) flush();
    }
  }

  // The pieces pass through the spare registers, one in each lane.
  void flush() {
    Transfer in(wave_, inst_), out(wave_, inst_);
    in.bytes = out.bytes = piece_;
    in.result = out.data = kSpare;
    if (loads_) {
      in.global(0, low_, high_, inside_lanes_);
      in.load_zeros(ones(count_) & ~inside_lanes_);
      out.lds(in_lds_, 0, ones(count_));
    } else {
      in.lds(in_lds_, 0, ones(count_));
      out.global(0, low_, high_, ones(count_));
    }
    count_ = inside_lanes_ = 0;
  }

  Wave& wave_;
  const Inst& inst_;
  const bool loads_ = inst_.has(kLoad);
  const Group groups_[4] = {{wave_, inst_.src[kAddress]},
                            {wave_, inst_.src[kBase]},
                            {wave_, inst_.src[kOffset]},
                            {wave_, inst_.src[kData2]}};
  // A gather has the indices of its rows in the last two groups, and their number as the tile's second size.
  const bool gathers_ = groups_[0].field(31, 1), indices_are_wide_ = groups_[0].field(30, 1);
  const u64 extent_[kTensorAxes] = {groups_[1].field(48, 32), groups_[1].field(80, 32),
                                    groups_[2].field(0, 32), groups_[2].field(32, 32),
                                    groups_[3].field(48, 32)};
  const u64 tile_[kTensorAxes] = {groups_[1].field(112, 16), groups_[1].field(128, 16),
                                  groups_[1].field(144, 16), groups_[2].field(112, 16),
                                  groups_[3].field(80, 16)};
  const u64 stride_[kTensorAxes] = {1, groups_[1].field(160, 48), groups_[1].field(208, 48),
                                    groups_[2].field(64, 48), groups_[3].field(0, 48)};
  const u64 item_bytes_ = 1 << groups_[1].field(16, 2), row_bytes_ = tile_[0] * item_bytes_,
            inside_bytes_ = min(tile_[0], extent_[0]) * item_bytes_;
  const bool pads_ = loads_ && groups_[1].field(20, 1);
  const u64 pad_every_ = 8 << groups_[1].field(22, 3),
            pad_bytes_ = pads_ ? 4 * (groups_[1].field(25, 7) + 1) : 0;
  const u64 piece_ = u64{1} << lowest(16 | row_bytes_ | inside_bytes_ | (pads_ ? pad_every_ : 0));

  Row low_ = 0, high_ = 0, in_lds_ = 0;
  int count_ = 0;
  u64 inside_lanes_ = 0;
};

void move_tensor(Wave& wave, const Inst& inst) {
  TensorMove(wave, inst).run();
  issue(wave, inst, kTensors, false);
}

}  // namespace

void add_tensor_moves(Meanings& table) {
  table.add("tensor_load_to_lds", {.run = move_tensor, .counter = kTensors}, kDirect | kLoad);
  table.add("tensor_store_from_lds", {.run = move_tensor, .counter = kTensors}, kDirect | kStore);
}
