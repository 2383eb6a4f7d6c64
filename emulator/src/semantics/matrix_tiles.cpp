#include "semantics/matrix_tiles.h"

#include "semantics/matrix_sums.h"

namespace {

using Shorts = Vector<i16, kStrip>;
using Words = Vector<u32, kStrip>;

constexpr int kGroup = 8, kBias = Float<f32>::kBias;
// A factor's exponent lies between these, and a sum's between twice the first and kLargestSum.
constexpr int kSmallestFactor = -32, kLargestFactor = 31, kLargestSum = 100;

// A or B, by step along K and then by line.
template <int M>
struct Tile {
  static constexpr int kMostSteps = 8 * kLanes / M;
  alignas(64) f32 values[kMostSteps][M];
  alignas(64) i16 exponents[kMostSteps][M];

  // Returns whether all are moderate.
  template <class T>
  bool read(const Row* rows, int items) {
    constexpr int kFraction = same<T, f16> ? 10 : 7, kOwnBias = same<T, f16> ? 15 : kBias;
    Shorts least = 0, most = 0;
    for (int item = 0; item < items; ++item) {
      for (int lane = 0; lane < kLanes; lane += kStrip) {
        const auto codes = __builtin_convertvector(
            peek<Words>(lanes_of(rows[item / 2]) + lane) >> 16 * (item % 2), Vector<u16, kStrip>);
        const int k = lane / M * items + item, line = lane % M;
        if constexpr (same<T, f16>)
          poke(&values[k][line],
               __builtin_convertvector(__builtin_bit_cast(Vector<f16, kStrip>, codes), Floats));
        else
          poke(&values[k][line], __builtin_convertvector(codes, Words) << 16);
        const Shorts size = Shorts(codes & 0x7fff), field = size >> kFraction;
        const Shorts exponent = __builtin_elementwise_max(field, Shorts(1)) - i16(kOwnBias);
        poke(&exponents[k][line], size == 0 ? Shorts(kZeroExponent) : exponent);
        most = __builtin_elementwise_max(most, exponent);
        if constexpr (!same<T, f16>)
          least = __builtin_elementwise_min(least, size == 0 ? Shorts(0) : exponent);
      }
    }
    return __builtin_reduce_min(least) >= kSmallestFactor &&
           __builtin_reduce_max(most) <= min(kLargestFactor, kOwnBias);
  }
};

bool are_moderate_sums(const Row* sums, int count) {
  // Doubling drops the sign, and zero less one is the largest of all.
  Words least = ~0u, most = 0;
  for (int i = 0; i < count * kLanes; i += kStrip) {
    const Words doubled = peek<Words>(lanes_of(*sums) + i) << 1;
    least = __builtin_elementwise_min(least, doubled - 1);
    most = __builtin_elementwise_max(most, doubled);
  }
  return __builtin_reduce_min(least) >= (u32{kBias + 2 * kSmallestFactor} << 24) - 1 &&
         __builtin_reduce_max(most) < u32{kBias + kLargestSum} << 24;
}

// `units` are those of 2**(top - 24). The total is formed in 31 bits, with C's highest at bit 29 or lower.
// Where that shifts the sum down, the rule keeps up to three more bits of it, which can only break a tie. So
// they are gathered in the lowest bit, and the conversion to f32 is the one rounding.
[[gnu::always_inline]] inline Floats add_units(Floats c, Integers units, Integers top) {
  const Integers own = Integers(Words(bits_in(c)) << 1 >> 24) - (kBias + 5);
  const Integers base = at_least(own, top), shift = at_most(base - top, 31), scale = base << 23;
  const Floats c_units = __builtin_elementwise_floor(c * floats_of(((kBias + 24) << 23) - scale));
  const Integers total = __builtin_convertvector(c_units, Integers) + (units >> shift);
  const Words below =
      (Words(units) << 3 >> Words(shift) & 7) >> (Words(__builtin_elementwise_abs(total)) >> 29);
  const Integers sticky = Integers(__builtin_elementwise_min(below, Words(1)));
  return __builtin_convertvector(total | sticky, Floats) * floats_of(scale + ((kBias - 24) << 23));
}

template <int M, class T>
bool add_tile(int items, const Row* a_rows, const Row* b_rows, Row* sums) {
  Tile<M> a, b;
  if (!a.template read<T>(a_rows, items) || !b.template read<T>(b_rows, items) ||
      !are_moderate_sums(sums, M * M / kLanes))
    return false;
  for (int first = 0; first < items * kLanes / M; first += kGroup) {
    // The host is far quicker to repeat a word across a vector than half of one.
    alignas(64) u32 a_exponents[kGroup][M];
    for (int k = 0; k < kGroup; ++k)
      for (int row = 0; row < M; ++row) a_exponents[k][row] = u16(a.exponents[first + k][row]) * 0x10001u;
    for (int column = 0; column < M; column += kStrip) {
      // Each of these loops is short enough for the host to overlap its rounds.
      Integers tops[M], units[M];
#pragma clang loop unroll(disable)
      for (int row = 0; row < M; ++row) {
        Shorts top = 2 * kSmallestFactor - 1;
#pragma unroll
        for (int k = 0; k < kGroup; ++k) {
          const Shorts left = __builtin_bit_cast(Shorts, Vector<u32, kStrip / 2>(a_exponents[k][row]));
          top = __builtin_elementwise_max(top, left + peek<Shorts>(&b.exponents[first + k][column]));
        }
        tops[row] = __builtin_convertvector(top, Integers);
      }
#pragma clang loop unroll(disable)
      for (int row = 0; row < M; ++row) {
        const Floats factor = floats_of((kBias + 24 - tops[row]) << 23);
        Integers sum = 0;
#pragma unroll
        for (int k = first; k < first + kGroup; ++k)
          sum += __builtin_convertvector(a.values[k][row] * peek<Floats>(&b.values[k][column]) * factor,
                                         Integers);
        units[row] = sum;
      }
#pragma clang loop unroll(disable)
      for (int row = 0; row < M; ++row) {
        // Rows come in runs of four, dealt to groups of lanes and then to registers.
        const int lane = row / 4 * M;
        u32* const place = lanes_of(sums[lane / kLanes * 4 + row % 4]) + lane % kLanes + column;
        poke(place, add_units(peek<Floats>(place), units[row], tops[row]));
      }
    }
  }
  return true;
}

}  // namespace

bool add_moderate_tile(const Shape& shape, const Row* a, const Row* b, Row* sums) {
  const bool is_half = shape.a == Element::F16;
  if ((!is_half && shape.a != Element::BF16) || shape.blocks != 1 || shape.k % kGroup) return false;
  const auto add = shape.m == 16 ? (is_half ? add_tile<16, f16> : add_tile<16, bf16>)
                                 : (is_half ? add_tile<32, f16> : add_tile<32, bf16>);
  return add(shape.items(), a, b, sums);
}
