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

using Quad = Vector<u32, 4>;
using Eight = Vector<u32, 8>;

// Turns four rows of four into four columns, in each half of the vectors.
[[gnu::always_inline]] inline void transpose_quads(Eight (&v)[4]) {
  const auto low = [](Eight a, Eight b) { return __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13); };
  const auto high = [](Eight a, Eight b) {
    return __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
  };
  const Eight a = low(v[0], v[2]), b = low(v[1], v[3]), c = high(v[0], v[2]), d = high(v[1], v[3]);
  v[0] = low(a, b);
  v[1] = high(a, b);
  v[2] = low(c, d);
  v[3] = high(c, d);
}

// The widest accesses carry most of the data, so they skip the packed array.
void read_quads(Row* __restrict to, const u8* memory, const u32* offsets, int width) {
  for (int first = 0; first < width; first += 8) {
    Eight v[4];
    for (int i = 0; i < 4; ++i)
      v[i] = __builtin_shufflevector(peek<Quad>(memory + offsets[first + i]),
                                     peek<Quad>(memory + offsets[first + 4 + i]), 0, 1, 2, 3, 4, 5, 6, 7);
    transpose_quads(v);
    for (int row = 0; row < 4; ++row) poke(lanes_of(to[row]) + first, v[row]);
  }
}

// Of every lane. Where they collide, the highest wins.
void write_quads(u8* memory, const Row* __restrict from, const u32* __restrict offsets, int width) {
  for (int first = 0; first < width; first += 8) {
    Eight v[4];
    for (int row = 0; row < 4; ++row) v[row] = peek<Eight>(lanes_of(from[row]) + first);
    transpose_quads(v);
    for (int i = 0; i < 4; ++i) poke(memory + offsets[first + i], v[i].lo);
    for (int i = 0; i < 4; ++i) poke(memory + offsets[first + 4 + i], v[i].hi);
  }
}

// A tile's row is mostly read by neighbouring lanes, or by all of them alike.
void read_dwords(Row& __restrict to, const u8* memory, const Footprint& footprint) {
  const u32* const offsets = lanes_of(footprint.offsets);
  const int width = footprint.width & -32;
  if (footprint.eights == Footprint::Eights::Dense) {
    for (int first = 0; first < width; first += 8)
      poke(lanes_of(to) + first, peek<Eight>(memory + offsets[first]));
  } else if (footprint.eights == Footprint::Eights::Alike) {
    for (int first = 0; first < width; first += 8)
      poke(lanes_of(to) + first, Eight(peek<u32>(memory + offsets[first])));
  } else {
    collect<4>(reinterpret_cast<u8*>(&to), memory, offsets, width);
  }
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
      unpack_as<u32, Bytes / 4>(to, packed, wave.width);
    else if (sign)
      unpack_as<std::make_signed_t<Unsigned<Bytes>>, 1>(to, packed, wave.width);
    else
      unpack_as<Unsigned<Bytes>, 1>(to, packed, wave.width);
  });
  if (inst.has(kD16))
    each_half(wave.width,
              [&](int first) { half_of(*to, first) = (half_of(*to, first) & 0xffff) << shift(); });
}

void Transfer::pack(u8* packed, const Row* from) const {
  by_size(bytes, [&]<int Bytes>() {
    if constexpr (Bytes >= 4)
      pack_as<u32, Bytes / 4>(packed, from, wave.width);
    else
      pack_as<Unsigned<Bytes>, 1>(packed, from, wave.width, shift());
  });
}

// Where offset 0 would lie, which may be outside the array.
template <class T>
static T* origin_in(T* memory, const Access& access) {
  return reinterpret_cast<T*>(uintptr_t(memory) + access.begin - access.footprint.least);
}

void Access::read(Row* to, const u8* memory) const {
  const u8* const origin = origin_in(memory, *this);
  if (bytes == 4 && footprint.dense && lanes != wave.all_lanes)
    return void(memcpy(lanes_of(*to) + lowest(lanes), memory + begin, end - begin));
  if (bytes == 16) return read_quads(to, origin, lanes_of(footprint.offsets), wave.width);
  if (bytes == 4) return read_dwords(*to, origin, footprint);
  if (is_whole_and_dense()) return unpack(to, memory + begin);
  alignas(64) u8 packed[kMaxPacked];
  by_size(bytes,
          [&]<int Bytes>() { collect<Bytes>(packed, origin, lanes_of(footprint.offsets), wave.width); });
  unpack(to, packed);
}

void Access::write(u8* memory, const Row* from) const {
  u8* const origin = origin_in(memory, *this);
  if (bytes == 16 && lanes == wave.all_lanes)
    return write_quads(origin, from, lanes_of(footprint.offsets), wave.width);
  if (is_whole_and_dense()) return pack(memory + begin, from);
  // A row of dwords is a packed array already.
  alignas(64) u8 room[kMaxPacked];
  if (bytes != 4) pack(room, from);
  const u8* const packed = bytes == 4 ? reinterpret_cast<const u8*>(from) : room;
  if (footprint.dense) return void(memcpy(memory + begin, packed + lowest(lanes) * bytes, end - begin));
  by_size(bytes, [&]<int Bytes>() { scatter<Bytes>(origin, packed, lanes_of(footprint.offsets), lanes); });
}
