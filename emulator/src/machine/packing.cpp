// The loops that carry lanes' bytes between rows and memory. They go by way of a packed array, since the host
// can shuffle that into rows with vector instructions.
#include "machine/transfer.h"

namespace {

template <class T, int Dwords>
void unpack_as(Row* __restrict to, const u8* __restrict packed, int width) {
  each_lane_of(width, [&](int lane) {
    for (int row = 0; row < Dwords; ++row)
      lanes_of(to[row])[lane] = peek<T>(packed + sizeof(T) * (Dwords * lane + row));
  });
}

template <class T, int Dwords>
void pack_as(u8* __restrict packed, const Row* __restrict from, int width, u32 shift = 0) {
  each_lane_of(width, [&](int lane) {
    for (int row = 0; row < Dwords; ++row)
      poke<T>(packed + sizeof(T) * (Dwords * lane + row), lanes_of(from[row])[lane] >> shift);
  });
}

template <int Bytes>
void collect(u8* __restrict packed, const u8* __restrict memory, const u32* offsets, int width) {
#pragma clang loop unroll_count(8) vectorize(disable)
  for (int lane = 0; lane < (width & -32); ++lane)
    memcpy(packed + Bytes * lane, memory + offsets[lane], Bytes);
}

// Where lanes collide, the highest wins.
template <int Bytes>
void scatter(u8* __restrict memory, const u8* __restrict packed, const u32* offsets, u64 lanes) {
  for (int lane : Each{lanes}) memcpy(memory + offsets[lane], packed + Bytes * lane, Bytes);
}

}  // namespace

void Transfer::unpack(Row* to, const u8* packed) const {
  const bool sign = inst.has(kSigned);
  by_size(bytes, [&]<int Bytes>() {
    if constexpr (Bytes >= 4)
      unpack_as<u32, Bytes / 4>(to, packed, width);
    else if (sign)
      unpack_as<__make_signed(Unsigned<Bytes>), 1>(to, packed, width);
    else
      unpack_as<Unsigned<Bytes>, 1>(to, packed, width);
  });
  if (inst.has(kD16)) *to = (*to & 0xffff) << shift();
}

void Transfer::pack(u8* packed, const Row* from) const {
  by_size(bytes, [&]<int Bytes>() {
    if constexpr (Bytes >= 4)
      pack_as<u32, Bytes / 4>(packed, from, width);
    else
      pack_as<Unsigned<Bytes>, 1>(packed, from, width, shift());
  });
}

void Access::read(Row* to, const u8* memory) const {
  if (is_dense()) return unpack(to, memory + at(0));
  alignas(64) u8 packed[kMaxPacked];
  by_size(bytes, [&]<int Bytes>() { collect<Bytes>(packed, memory + base, lanes_of(offsets), width); });
  unpack(to, packed);
}

void Access::write(u8* memory, const Row* from) const {
  if (is_dense()) return pack(memory + at(0), from);
  alignas(64) u8 packed[kMaxPacked];
  pack(packed, from);
  by_size(bytes, [&]<int Bytes>() { scatter<Bytes>(memory + base, packed, lanes_of(offsets), lanes); });
}
