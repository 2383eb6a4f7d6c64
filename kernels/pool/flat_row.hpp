// ChannelRow's counterpart for a C that would leave narrow vectors: they run across pixels.
#pragma once

#include "row.hpp"

namespace km::pooling {

// C and the left pad are constants, so each tap of each output is a known element of the vectors that the
// thread loads. That needs a thread to start on a pixel, except at stride 1, where every output is as far
// from its taps as any other. Rows are whole vectors long, so a vector is either all input or all padding.
template <class Config>
struct FlatRow {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Data = Vector<T, Item::width>;
  static constexpr int width = Item::width, channels = Config::channels;
  static constexpr int vectors = Config::patch_w, outputs = vectors * width;
  // How many adjacent outputs are known to be of one pixel.
  static constexpr int together = outputs % channels == 0 ? channels : 1;

  const PoolArgs& args;
  const unsigned first_output;
  Wide<T> counts[outputs / together];

  KM_DEVICE FlatRow(const PoolArgs& args, unsigned number) : args(args), first_output(number * outputs) {
    using OneWindow = Span<1, Config::window_w, Config::stride_w, Config::dilation_w>;
#pragma unroll
    for (int i = 0; i < outputs / together; ++i) {
      const OneWindow span(args.axis[2], (first_output + i * together) / channels);
      counts[i] = span.counted_taps(args.axis[2], 0, args.count_include_pad);
    }
  }

  KM_DEVICE void reduce(Pixels<const T> row, bool is_real, unsigned /*tag*/, Item (&items)[vectors]) const {
    Data padding;
#pragma unroll
    for (T& each : padding.at)
      each = T(is_sum<Config> ? 0 : Config::reduce_op == "max" ? -infinity : infinity);
    const int start = first_output * Config::stride_w - lead;
    Words<T, width> data[loads];  // the compiler drops those that hold no tap
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const bool is_inside = unsigned(start + i * width) < unsigned(args.axis[2].in * channels);
      data[i] = load_input(row.first + start + i * width, is_inside && (is_real || !is_sum<Config>),
                           bit_cast<Words<T, width>>(padding));
    }
    if constexpr (Config::dilation_w == 1 && (is_sum<Config> || sizeof(T) >= 4)) {
      slide(data, items);
    } else {
      gather(data, items);
    }
  }

  KM_DEVICE bool exists(int vector) const {
    return first_output + vector * width < unsigned(args.axis[2].out * channels);
  }
  KM_DEVICE T* output(Pixels<T> row, int vector) const { return row.first + first_output + vector * width; }
  KM_DEVICE Wide<T> counted_taps(int vector, int element) const {
    return counts[(vector * width + element) / together];
  }

 private:
  // The left pad, in elements and rounded up to whole vectors.
  static constexpr int lead = (Config::left * channels + width - 1) / width * width;

  // Which of the elements that the thread loads is a tap of one that it stores.
  static constexpr KM_DEVICE int source(int output, int tap) {
    const int pixel = output / channels * Config::stride_w + tap * Config::dilation_w - Config::left;
    return lead + pixel * channels + output % channels;
  }

  static constexpr int loads = source(outputs - 1, Config::window_w - 1) / width + 1;

  // Where each element has a register of its own, the windows of a channel share their arithmetic.
  static KM_DEVICE void slide(const Words<T, width> (&data)[loads], Item (&items)[vectors]) {
    using Columns = Span<(outputs + channels - 1) / channels, Config::window_w, Config::stride_w, 1>;
    using One = Channels<Config, 1>;
    Item inputs[loads];
#pragma unroll
    for (int i = 0; i < loads; ++i) inputs[i] = Item::of(data[i], 0);
#pragma unroll
    for (int channel = 0; channel < min(channels, outputs); ++channel) {
      Slider<One, Columns> slider = {};
#pragma unroll
      for (int w = 0; w < Columns::extent; ++w) {
        // The last channels may have one window fewer, whose last point is then not loaded.
        const int from = min(source(channel, w), loads * width - 1);
        const One one = slider.push(w, One{{inputs[from / width].value[from % width]}});
        const int to = Columns::window_ending_at(w) * channels + channel;
        if (Columns::ends_window(w) && to < outputs) items[to / width].value[to % width] = one.value[0];
      }
    }
  }

  // Else each tap of a vector of outputs is gathered into a vector, which Hopper compares in pairs.
  static KM_DEVICE void gather(const Words<T, width> (&data)[loads], Item (&items)[vectors]) {
#pragma unroll
    for (int vector = 0; vector < vectors; ++vector) {
#pragma unroll
      for (int tap = 0; tap < Config::window_w; ++tap) {
        Data taps;
#pragma unroll
        for (int i = 0; i < width; ++i) {
          const int from = source(vector * width + i, tap);
          taps.at[i] = bit_cast<Data>(data[from / width]).at[from % width];
        }
        const Item item = Item::of(bit_cast<Words<T, width>>(taps), 0);
        items[vector] = tap == 0 ? item : items[vector] + item;
      }
    }
  }
};

}  // namespace km::pooling
