// A vector of channels, reduced over a run of taps. `a + b` joins two runs, where a's taps come first.
#pragma once

#include "lanes.hpp"

namespace km::pooling {

template <class Config, int Width>
struct Sums {
  using T = typename Config::dtype;
  static constexpr int width = Width;

  Wide<T> value[width];

  static KM_DEVICE Sums of(Words<T, width> data, unsigned /*tag*/) {
    Sums sums;
    Summable<T, width>::unpack(data, sums.value);
    return sums;
  }

  KM_DEVICE Sums operator+(Sums later) const {
#pragma unroll
    for (int i = 0; i < width; ++i) later.value[i] += value[i];
    return later;
  }

  KM_DEVICE Words<T, width> result(const Wide<T> (&taps)[width]) const {
    Wide<T> values[width];
#pragma unroll
    for (int i = 0; i < width; ++i) {
      values[i] = Config::reduce_op == "avg" ? value[i] * reciprocal(taps[i]) : value[i];
    }
    return Summable<T, width>::pack(values);
  }
};

// Each channel also keeps the 16-bit tag of the tap that it chose. Where NaN is ignored, it stands for
// "no tap yet".
template <class Config, int Width>
struct Extremes {
  using T = typename Config::dtype;
  static constexpr int width = Width;
  using Math = Comparable<T, width>;
  static constexpr int lanes = Math::lanes, in_a_lane = width / lanes;
  static constexpr bool is_max = Config::reduce_op == "max";

  typename Math::Lane value[lanes];
  unsigned tags[lanes];

  static KM_DEVICE Extremes of(Words<T, width> data, unsigned tag) {
    Extremes extremes;
    Math::unpack(data, extremes.value);
#pragma unroll
    for (unsigned& each : extremes.tags) each = in_a_lane == 2 ? tag * 0x10001 : tag;
    return extremes;
  }

  KM_DEVICE Extremes operator+(Extremes later) const {
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      if constexpr (Config::output_index) {
        const unsigned later_wins = Math::greater(later.value[i], value[i]) |
                                    Math::is_nan(Config::propagate_nan ? later.value[i] : value[i]);
        later.tags[i] = (later.tags[i] & later_wins) | (tags[i] & ~later_wins);
      }
      later.value[i] = Math::template extreme<is_max, Config::propagate_nan>(value[i], later.value[i]);
    }
    return later;
  }

  KM_DEVICE Words<T, width> result(const Wide<T> (& /*taps*/)[width]) const {
    const auto empty = Math::splat(is_max ? -infinity : infinity);
    typename Math::Lane values[lanes];
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      values[i] = Config::propagate_nan ? value[i] : Math::template extreme<is_max, false>(value[i], empty);
    }
    return Math::pack(values);
  }

  KM_DEVICE unsigned tag(int channel) const { return field(tags[channel / in_a_lane], channel); }

  KM_DEVICE bool is_empty(int channel) const {
    return !Config::propagate_nan && field(Math::is_nan(value[channel / in_a_lane]), channel) != 0;
  }

 private:
  static KM_DEVICE unsigned field(unsigned word, int channel) {
    return word >> channel % in_a_lane * 16 & 0xffff;
  }
};

template <class Config>
inline constexpr bool is_sum = Config::reduce_op == "avg" || Config::reduce_op == "sum";

template <class Config, int Width = Config::thread_tile_m>
using Channels = Select<is_sum<Config>, Sums<Config, Width>, Extremes<Config, Width>>;

}  // namespace km::pooling
