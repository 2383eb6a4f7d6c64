// The patch variants: window, stride and dilation are constants, and a thread computes a patch of outputs
// for one vector of channels. It loads each input of the patch once and reduces an axis at a time, so
// overlapping windows share their loads and most of their arithmetic, all in registers.
#pragma once

#include "flat_row.hpp"
#include "layout.hpp"
#include "row.hpp"

namespace km::pooling {

template <class Config>
struct Patch {
  using T = typename Config::dtype;
  using Item = Channels<Config>;
  using Depth = Span<Config::patch_d, Config::window_d, Config::stride_d, Config::dilation_d>;
  using Height = Span<Config::patch_h, Config::window_h, Config::stride_h, Config::dilation_h>;
  using Row = Select<Config::channels == 0, ChannelRow<Config>, FlatRow<Config>>;
  static constexpr bool is_3d = Config::pooling_dim == "3d";
  // An index tag is a tap's place in the patch, with this many bits for each axis.
  static constexpr int tag_bits = is_3d ? 5 : 8;

  const PoolArgs& args;
  unsigned image, channel;
  Depth depth;
  Height height;
  Row row;

  // The thread's channels in one row of the input or the output. Only a row's bytes must fit 32 bits.
  template <class Element>
  KM_DEVICE Pixels<Element> row_at(Element* tensor, int PoolAxis::* size, int d, int h) const {
    const unsigned pixel_bytes = args.channels * sizeof(Element);
    const unsigned number = (is_3d ? image * args.axis[0].*size + d : image) * args.axis[1].*size + h;
    return {advance(tensor + channel, number, args.axis[2].*size * pixel_bytes),
            unshared(pixel_bytes, number)};
  }

  KM_DEVICE void reduce_row(int d, int h, Item (&items)[Row::vectors]) const {
    const auto x =
        row_at(static_cast<const T*>(args.x), &PoolAxis::in, depth.position(d), height.position(h));
    const unsigned tag = (is_3d ? depth.tag(d) : 0) << 2 * tag_bits | height.tag(h) << tag_bits;
    row.reduce(x, (!is_3d || depth.is_real(d)) && height.is_real(h), tag, items);
  }

  KM_DEVICE Vector<int, Item::width> indices(const Item& item) const {
    constexpr unsigned mask = (1 << tag_bits) - 1;
    const unsigned pixel = args.channels, line = args.axis[2].in * pixel, plane = args.axis[1].in * line;
    const unsigned corner = (is_3d ? image * args.axis[0].in + depth.position(0) : image) * plane +
                            height.position(0) * line + row.columns.position(0) * pixel + channel;
    Vector<int, Item::width> indices;
#pragma unroll
    for (int i = 0; i < Item::width; ++i) {
      const unsigned tag = item.tag(i);
      const unsigned index = corner + i + (tag >> 2 * tag_bits) * (Config::dilation_d * plane) +
                             (tag >> tag_bits & mask) * (Config::dilation_h * line) +
                             (tag & mask) * (Config::dilation_w * pixel);
      indices.at[i] = item.is_empty(i) ? -1 : int(index);
    }
    return indices;
  }

  KM_DEVICE void store_row(int d, int h, const Item (&items)[Row::vectors]) const {
    const int od = depth.output(d), oh = height.output(h);
    const bool has_row = (!is_3d || od < args.axis[0].out) && oh < args.axis[1].out;
    const auto y = row_at(static_cast<T*>(args.y), &PoolAxis::out, od, oh);
    const auto index = row_at(args.index, &PoolAxis::out, od, oh);
    const Wide<T> rows = (is_3d ? depth.counted_taps(args.axis[0], d, args.count_include_pad) : 1) *
                         height.counted_taps(args.axis[1], h, args.count_include_pad);
#pragma unroll
    for (int vector = 0; vector < Row::vectors; ++vector) {
      Wide<T> taps[Item::width];
#pragma unroll
      for (int i = 0; i < Item::width; ++i) taps[i] = rows * row.counted_taps(vector, i);
      const bool exists = has_row && row.exists(vector);
      store_if(exists, row.output(y, vector), items[vector].result(taps));
      if constexpr (Config::output_index) store_if(exists, row.output(index, vector), indices(items[vector]));
    }
  }

  KM_DEVICE void run() const {
    Slider<Item, Depth> planes[Height::patch][Row::vectors] = {};
#pragma unroll
    for (int d = 0; d < Depth::extent; ++d) {
      Slider<Item, Height> rows[Row::vectors] = {};
#pragma unroll
      for (int h = 0; h < Height::extent; ++h) {
        Item items[Row::vectors] = {};
        reduce_row(d, h, items);
#pragma unroll
        for (int vector = 0; vector < Row::vectors; ++vector)
          items[vector] = rows[vector].push(h, items[vector]);
        if (!Height::ends_window(h)) continue;
        const int place = Height::window_ending_at(h);
#pragma unroll
        for (int vector = 0; vector < Row::vectors; ++vector) {
          items[vector] = planes[place][vector].push(d, items[vector]);
        }
        if (Depth::ends_window(d)) store_row(Depth::window_ending_at(d), place, items);
      }
    }
  }
};

// Threads count through a group of channel vectors, then the patches along W, H and D, then the groups and
// the images. With small groups a workgroup covers more of the image, and finds its overlaps in the L1 cache.
template <class Config>
KM_DEVICE void patch(const PoolArgs& args) {
  using P = Patch<Config>;
  const auto& [in_group, along_w, along_h, along_d, groups] = args.radices;
  if constexpr (Config::prefetch) prefetch_ahead(args);
  unsigned number = block_id() * Layout<Config>::threads + thread_id();
  const unsigned member = take_digit(number, in_group);
  const unsigned w = take_digit(number, along_w), h = take_digit(number, along_h);
  const unsigned d = P::is_3d ? take_digit(number, along_d) : 0;
  const unsigned channel = (take_digit(number, groups) * in_group.base + member) * Config::thread_tile_m;
  if (number >= unsigned(args.batch)) return;
  P{args, number, channel, {args.axis[0], d}, {args.axis[1], h}, {args, w}}.run();
}

}  // namespace km::pooling
