// How a patch lies along W. It reduces one row of the input to `vectors` items, one for each vector that the
// thread stores to a row of the output.
#pragma once

#include "channels.hpp"
#include "span.hpp"
#include "stream.hpp"

namespace km::pooling {

// One row of a tensor.
template <class T>
struct Pixels {
  T* first;
  unsigned bytes_apart;

  KM_DEVICE T* at(unsigned column) const { return advance(first, column, bytes_apart); }
};

// A vector holds channels of one pixel.
template <class Config>
struct ChannelRow {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Columns = Span<Config::patch_w, Config::window_w, Config::stride_w, Config::dilation_w>;
  static constexpr int vectors = Config::patch_w;

  const PoolArgs& args;
  const Columns columns;
  Wide<T> counts[vectors];

  KM_DEVICE ChannelRow(const PoolArgs& args, unsigned number) : args(args), columns(args.axis[2], number) {
#pragma unroll
    for (int w = 0; w < vectors; ++w) {
      counts[w] = columns.counted_taps(args.axis[2], w, args.count_include_pad);
    }
  }

  KM_DEVICE void reduce(Pixels<const T> row, bool is_real, unsigned tag, Item (&items)[vectors]) const {
    Slider<Item, Columns> slider = {};
#pragma unroll
    for (int w = 0; w < Columns::extent; ++w) {
      const T* x = row.at(columns.position(w));
      const auto data =
          load_input<Words<T, Item::width>>(x, !is_sum<Config> || (is_real && columns.is_real(w)));
      const Item item = slider.push(w, Item::of(data, tag | columns.tag(w)));
      if (Columns::ends_window(w)) items[Columns::window_ending_at(w)] = item;
    }
  }

  KM_DEVICE bool exists(int vector) const { return columns.output(vector) < args.axis[2].out; }

  template <class Element>
  KM_DEVICE Element* output(Pixels<Element> row, int vector) const {
    return row.at(columns.output(vector));
  }

  KM_DEVICE Wide<T> counted_taps(int vector, int /*element*/) const { return counts[vector]; }
};

}  // namespace km::pooling
