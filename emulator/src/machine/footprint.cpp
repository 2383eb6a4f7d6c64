// The shape of an access, found with the host's vector instructions.
#include "machine/transfer.h"

namespace {

// The offsets that the lanes of a dense access have from the first, by the bytes of each.
struct DenseOffsets {
  Row by_bytes[17];

  DenseOffsets() {
    for (u32 bytes = 0; bytes <= 16; ++bytes) by_bytes[bytes] = kLaneNumbers * bytes;
  }
} const kDenseOffsets;

}  // namespace

Footprint::Footprint(const Row& given, u32 added, u64 lanes, int bytes, int width)
    : lanes(lanes), bytes(bytes), width(width), eights(Eights::Scattered) {
  if (lanes != ones(width))
    measure_some_lanes(given, added);
  else if (width == kLanes)
    measure_whole_wave<kLanes>(given, added);
  else
    measure_whole_wave<kHalfLanes>(given, added);
}

Footprint::Footprint(int count, int bytes, int width)
    : lanes(ones(count)),
      bytes(bytes),
      width(width),
      least(0),
      most((count - 1) * bytes),
      dense(true),
      eights(Eights::Scattered) {
  each_half(width, [&](int first) {
    half_of(offsets, first) =
        __builtin_elementwise_min(half_of(kDenseOffsets.by_bytes[bytes], first), HalfRow(most));
  });
}

template <int Width>
void Footprint::measure_whole_wave(const Row& __restrict given, u32 added) {
  using Eight = Vector<u32, 8>;
  const u32* const from = lanes_of(given);
  const bool alike = from[1] == from[0];
  const Eight steps = alike ? 0 : peek<Eight>(&kDenseOffsets.by_bytes[bytes]);
  Eight low = ~0u, high = 0, astray = 0;
  u32 gaps = 0;
#pragma unroll
  for (int first = 0; first < Width; first += 8) {
    const Eight eight = peek<Eight>(from + first), sum = eight + added;
    poke(lanes_of(offsets) + first, sum);
    low = __builtin_elementwise_min(low, sum);
    high = __builtin_elementwise_max(high, sum);
    astray |= (eight - steps) ^ from[first];
  }
  least = __builtin_reduce_min(low);
  most = __builtin_reduce_max(high);
  dense = false;
  // Offsets that wrap round lie far apart.
  if (__builtin_reduce_or(astray) || (most - least) >> 31) return;
  eights = alike ? Eights::Alike : Eights::Dense;
  if (alike || most - least != u32(Width - 1) * bytes) return;
  for (int first = 8; first < Width; first += 8) gaps |= (from[first] - from[first - 8]) ^ 8 * bytes;
  dense = !gaps;
}

[[gnu::noinline]] void Footprint::measure_some_lanes(const Row& given, u32 added) {
  const int first_lane = lowest(lanes), last_lane = highest(lanes);
  const u32 first = lanes_of(given)[first_lane] + added, last = lanes_of(given)[last_lane] + added;
  HalfRow low = first, high = first;
  each_half(width, [&](int half) {
    const HalfRow sum = expand_half(lanes >> half) != 0 ? half_of(given, half) + added : first;
    half_of(offsets, half) = sum;
    low = __builtin_elementwise_min(low, sum);
    high = __builtin_elementwise_max(high, sum);
  });
  least = __builtin_reduce_min(low);
  most = __builtin_reduce_max(high);
  dense = u64{last} - first == u64(last_lane - first_lane) * bytes;
  if (!dense) return;
  const Row& steps = kDenseOffsets.by_bytes[bytes];
  const u32 origin = first - first_lane * bytes;
  const u64 in_place =
      lanes_where(width, [&](int half) { return half_of(offsets, half) - half_of(steps, half) == origin; });
  dense = in_place == ones(last_lane + 1) - ones(first_lane);
}

[[gnu::noinline]] u64 Footprint::lanes_meeting(const Footprint& other) const {
  const u32 reach = bytes - 1;
  return lanes & lanes_where(width, [&](int first) {
           const HalfRow last_bytes = half_of(offsets, first) + reach;
           HalfRow nearest = ~0u;
           for (int lane : Each{other.lanes})
             nearest = __builtin_elementwise_min(nearest, last_bytes - lanes_of(other.offsets)[lane]);
           return nearest < reach + other.bytes;
         });
}

Access::Runs Access::scattered_runs() const {
  Row below;
  from_lane_below(below, footprint.offsets);
  u64 follows = 0, repeats = 0;
  each_half(footprint.width, [&](int half) {
    const HalfRow step = half_of(footprint.offsets, half) - half_of(below, half);
    follows |= lanes_where(step == u32(bytes)) << half;
    repeats |= lanes_where(step == 0) << half;
  });
  const u64 neighbours = lanes & lanes << 1;
  // A run cannot go on from a lane that is left out, nor round the end of 32 bits.
  follows &= footprint.size() >> 31 ? 0 : neighbours & ~((repeats & neighbours) << 1);
  return {lanes & ~follows & ~(repeats & neighbours), follows};
}
