// The patch variants: window, stride and dilation are constants, and a thread computes a patch of outputs
// for one vector of channels. It loads each input of the patch once and reduces an axis at a time, so
// overlapping windows share their loads and most of their arithmetic, all in registers.
#pragma once

#include "channels.hpp"
#include "layout.hpp"
#include "stream.hpp"
#include "window.hpp"

namespace km::pooling {

// One axis of a thread's patch. Its outputs lie `Dilation` apart, so that all their taps fall on one grid
// of `extent` points, on which the windows are dense.
template <int Patch, int Window, int Stride, int Dilation>
struct Span {
  static constexpr int patch = Patch, window = Window, dilation = Dilation;
  static constexpr int extent = (Patch - 1) * Stride + Window;

  int first_output;
  int start;            // of the grid in the input
  int lowest, highest;  // the grid's outermost positions inside the input, were it endless

  KM_DEVICE Span(const PoolAxis& axis, unsigned number) {
    first_output = number / Dilation * (Patch * Dilation) + number % Dilation;
    start = first_output * Stride - axis.left;
    lowest = unsigned(start + Window * Dilation) % Dilation;
    highest = lowest + unsigned(input_end(axis) - 1 - lowest) / Dilation * Dilation;
  }

  static constexpr KM_DEVICE bool ends_window(int point) {
    return point >= Window - 1 && (point - Window + 1) % Stride == 0;
  }
  static constexpr KM_DEVICE int window_ending_at(int point) { return (point - Window + 1) / Stride; }

  KM_DEVICE int output(int place) const { return first_output + place * Dilation; }

  // A point in the padding moves to the nearest real one. That is a tap of the same windows, so to take it
  // twice changes neither a maximum nor its index.
  KM_DEVICE int position(int point) const { return min(max(start + point * Dilation, lowest), highest); }
  KM_DEVICE bool is_real(int point) const { return position(point) == start + point * Dilation; }
  KM_DEVICE unsigned tag(int point) const { return unsigned(position(point) - position(0)) / Dilation; }

  KM_DEVICE int counted_taps(const PoolAxis& axis, int place, bool count_include_pad) const {
    const int first = start + place * Stride * Dilation;
    const int from = count_include_pad ? first : max(first, lowest);
    const int to =
        min(first + (Window - 1) * Dilation, count_include_pad ? axis.in + axis.right - 1 : highest);
    return unsigned(to - from) / Dilation + 1;
  }
};

// Reduces the windows of a row of items in at most three operations an item, whatever the window (van Herk,
// Gil and Werman). The row is cut into blocks of `Window`, so a window is one block's suffix and the next
// one's prefix. `point` is a constant once the loops are unrolled, and what no output needs is dropped.
template <class Item, int Window>
struct Slider {
  Item prefix, suffix[Window];

  // Returns the window that ends at `point`, if one does.
  KM_DEVICE Item push(int point, const Item& item) {
    const int place = point % Window;
    prefix = place == 0 ? item : prefix + item;
    suffix[place] = item;
    if (place < Window - 1) return point < Window ? prefix : suffix[place + 1] + prefix;
#pragma unroll
    for (int i = Window - 2; i > 0; --i) suffix[i] = suffix[i] + suffix[i + 1];
    return prefix;
  }
};

template <class Config>
struct Patch {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Depth = Span<Config::patch_d, Config::window_d, Config::stride_d, Config::dilation_d>;
  using Height = Span<Config::patch_h, Config::window_h, Config::stride_h, Config::dilation_h>;
  using Width = Span<Config::patch_w, Config::window_w, Config::stride_w, Config::dilation_w>;
  static constexpr int vector = Config::thread_tile_m;
  static constexpr bool is_3d = Config::pooling_dim == "3d";
  static constexpr int tag_bits = is_3d ? 5 : 8;  // for each axis

  const PoolArgs& args;
  unsigned image, channel;
  Depth depth;
  Height height;
  Width width;

  // Offsets within one image fit 32 bits.
  KM_DEVICE unsigned offset(int PoolAxis::* size, int d, int h, int w) const {
    const unsigned row = unsigned(args.axis[2].*size) * args.channels, plane = args.axis[1].*size * row;
    return (is_3d ? d * plane : 0) + h * row + w * unsigned(args.channels);
  }

  KM_DEVICE int64 origin(int PoolAxis::* size) const {
    return uint64(image) * offset(size, args.axis[0].*size, is_3d ? 0 : args.axis[1].*size, 0) + channel;
  }

  KM_DEVICE Item load(int d, int h, int w) const {
    const T* row = static_cast<const T*>(args.x) + origin(&PoolAxis::in) +
                   offset(&PoolAxis::in, depth.position(d), height.position(h), 0);
    auto data = load_input<Vector<T, vector>>(row + offset(&PoolAxis::in, 0, 0, width.position(w)));
    if (is_sum<Config> && !((!is_3d || depth.is_real(d)) && height.is_real(h) && width.is_real(w))) data = {};
    return Item::of(data,
                    ((is_3d ? depth.tag(d) : 0) << tag_bits | height.tag(h)) << tag_bits | width.tag(w));
  }

  KM_DEVICE Vector<int, vector> indices(const Item& item) const {
    constexpr unsigned mask = (1 << tag_bits) - 1;
    const unsigned corner = origin(&PoolAxis::in) +
                            offset(&PoolAxis::in, depth.position(0), height.position(0), width.position(0));
    Vector<int, vector> indices;
#pragma unroll
    for (int i = 0; i < vector; ++i) {
      const unsigned tag = item.tag(i);
      const unsigned within =
          offset(&PoolAxis::in, (tag >> 2 * tag_bits) * Depth::dilation,
                 (tag >> tag_bits & mask) * Height::dilation, (tag & mask) * Width::dilation);
      indices.at[i] = item.is_empty(i) ? -1 : int(corner + within + i);
    }
    return indices;
  }

  KM_DEVICE void store(int d, int h, int w, const Item& item) const {
    const auto& [along_d, along_h, along_w] = args.axis;
    const bool exists = (!is_3d || depth.output(d) < along_d.out) && height.output(h) < along_h.out &&
                        width.output(w) < along_w.out;
    const int64 output =
        origin(&PoolAxis::out) + offset(&PoolAxis::out, depth.output(d), height.output(h), width.output(w));
    const int taps = (is_3d ? depth.counted_taps(along_d, d, args.count_include_pad) : 1) *
                     height.counted_taps(along_h, h, args.count_include_pad) *
                     width.counted_taps(along_w, w, args.count_include_pad);
    store_if(exists, static_cast<T*>(args.y) + output, item.result(taps));
    if constexpr (Config::output_index) store_if(exists, args.index + output, indices(item));
  }

  KM_DEVICE void run() const {
    Slider<Item, Depth::window> planes[Height::patch][Width::patch] = {};
#pragma unroll
    for (int d = 0; d < Depth::extent; ++d) {
      Slider<Item, Height::window> rows[Width::patch] = {};
#pragma unroll
      for (int h = 0; h < Height::extent; ++h) {
        Slider<Item, Width::window> columns = {};
#pragma unroll
        for (int w = 0; w < Width::extent; ++w) {
          const Item line = columns.push(w, load(d, h, w));
          if (!Width::ends_window(w)) continue;
          const int column = Width::window_ending_at(w);
          const Item square = rows[column].push(h, line);
          if (!Height::ends_window(h)) continue;
          const int row = Height::window_ending_at(h);
          const Item box = planes[row][column].push(d, square);
          if (Depth::ends_window(d)) store(Depth::window_ending_at(d), row, column, box);
        }
      }
    }
  }
};

KM_DEVICE unsigned take_digit(unsigned& number, const Radix& radix) {
  const unsigned rest = uint64(number) * radix.multiplier >> radix.shift;
  const unsigned digit = number - rest * radix.base;
  number = rest;
  return digit;
}

// Threads count through a group of channel vectors, then the patches along W, H and D, then the groups and
// the images. With small groups a workgroup covers more of the image, and finds its overlaps in the L1 cache.
template <class Config>
KM_DEVICE void patch(const PoolArgs& args) {
  using P = Patch<Config>;
  const auto& [in_group, along_w, along_h, along_d, groups] = args.patches;
  unsigned number = block_id() * Layout<Config>::threads + thread_id();
  const unsigned member = take_digit(number, in_group);
  const unsigned w = take_digit(number, along_w), h = take_digit(number, along_h);
  const unsigned d = P::is_3d ? take_digit(number, along_d) : 0;
  const unsigned channel = (take_digit(number, groups) * in_group.base + member) * P::vector;
  if (number >= unsigned(args.batch)) return;
  P{args, number, channel, {args.axis[0], d}, {args.axis[1], h}, {args.axis[2], w}}.run();
}

}  // namespace km::pooling
