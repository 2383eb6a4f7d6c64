// The two ways for a patch to lie along W. Each reduces one row of the input to `vectors` items, one for
// each vector that the thread stores to a row of the output.
#pragma once

#include "channels.hpp"
#include "span.hpp"
#include "stream.hpp"

namespace km::pooling {

// A vector holds channels of one pixel.
template <class Config>
struct ChannelRow {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Columns = Span<Config::patch_w, Config::window_w, Config::stride_w, Config::dilation_w>;
  static constexpr int vectors = Config::patch_w;

  const PoolArgs& args;
  const Columns columns;

  KM_DEVICE ChannelRow(const PoolArgs& args, unsigned number) : args(args), columns(args.axis[2], number) {}

  KM_DEVICE void reduce(const T* row, bool is_real, unsigned tag, Item (&items)[vectors]) const {
    Slider<Item, Columns::window> slider = {};
#pragma unroll
    for (int w = 0; w < Columns::extent; ++w) {
      const T* x = advance(row, columns.position(w), args.channels * sizeof(T));
      const auto data =
          load_input<Words<T, Item::width>>(x, !is_sum<Config> || (is_real && columns.is_real(w)));
      const Item item = slider.push(w, Item::of(data, tag | columns.tag(w)));
      if (Columns::ends_window(w)) items[Columns::window_ending_at(w)] = item;
    }
  }

  KM_DEVICE bool exists(int vector) const { return columns.output(vector) < args.axis[2].out; }

  template <class Element>
  KM_DEVICE Element* output(Element* row, int vector) const {
    return advance(row, columns.output(vector), args.channels * sizeof(Element));
  }

  KM_DEVICE int counted_taps(int vector, int /*element*/) const {
    return columns.counted_taps(args.axis[2], vector, args.count_include_pad);
  }
};

// For a tiny C, a vector runs across pixels. C and the left pad are constants, so each tap of each output is
// a known element of the vectors that the thread loads. Rows are whole vectors long, so a vector is either
// all input or all padding.
template <class Config>
struct PixelRow {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Data = Vector<T, Item::width>;
  static constexpr int width = Item::width, channels = Config::channels, pixels = Config::patch_w;
  static constexpr int vectors = pixels * channels / width;

  const PoolArgs& args;
  const unsigned first_pixel;

  KM_DEVICE PixelRow(const PoolArgs& args, unsigned number) : args(args), first_pixel(number * pixels) {}

  KM_DEVICE void reduce(const T* row, bool is_real, unsigned /*tag*/, Item (&items)[vectors]) const {
    constexpr int loads = source(vectors * width - 1, Config::window_w - 1) / width + 1;
    Data padding, data[loads];
#pragma unroll
    for (T& each : padding.at)
      each = T(is_sum<Config> ? 0 : Config::reduce_op == "max" ? -infinity : infinity);
    const int start = first_pixel * Config::stride_w * channels - lead;
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const bool is_inside = unsigned(start + i * width) < unsigned(args.axis[2].in * channels);
      data[i] = load_input(row + start + i * width, is_inside && (is_real || !is_sum<Config>), padding);
    }
#pragma unroll
    for (int vector = 0; vector < vectors; ++vector) {
#pragma unroll
      for (int tap = 0; tap < Config::window_w; ++tap) {
        Data taps;
#pragma unroll
        for (int i = 0; i < width; ++i) {
          const int from = source(vector * width + i, tap);
          taps.at[i] = data[from / width].at[from % width];
        }
        const Item item = Item::of(bit_cast<Words<T, width>>(taps), 0);
        items[vector] = tap == 0 ? item : items[vector] + item;
      }
    }
  }

  KM_DEVICE bool exists(int vector) const { return pixel(vector, 0) < args.axis[2].out; }
  KM_DEVICE T* output(T* row, int vector) const { return row + first_pixel * channels + vector * width; }

  KM_DEVICE int counted_taps(int vector, int element) const {
    const Span<1, Config::window_w, Config::stride_w, Config::dilation_w> span(args.axis[2],
                                                                               pixel(vector, element));
    return span.counted_taps(args.axis[2], 0, args.count_include_pad);
  }

 private:
  // The left pad, in elements and rounded up to whole vectors.
  static constexpr int lead = (Config::left * channels + width - 1) / width * width;

  // Which of the elements that the thread loads is a tap of one that it stores.
  static constexpr KM_DEVICE int source(int output, int tap) {
    const int pixel = output / channels * Config::stride_w + tap * Config::dilation_w - Config::left;
    return lead + pixel * channels + output % channels;
  }

  KM_DEVICE int pixel(int vector, int element) const {
    return first_pixel + (vector * width + element) / channels;
  }
};

}  // namespace km::pooling
