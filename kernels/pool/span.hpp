// One axis of a patch: where its windows lie, and how they share their arithmetic.
#pragma once

#include "window.hpp"

namespace km::pooling {

// One axis of a thread's patch. Its outputs lie `Dilation` apart, so that all their taps fall on one grid
// of `extent` points, on which the windows are dense.
template <int Patch, int Window, int Stride, int Dilation>
struct Span {
  static constexpr int patch = Patch, window = Window, stride = Stride, dilation = Dilation;
  static constexpr int extent = (Patch - 1) * Stride + Window;

  int first_output;
  int start;            // of the grid in the input
  int lowest, highest;  // the input's first and last positions that are in step with the grid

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
  static constexpr KM_DEVICE int last_start(int point) { return min(point / Stride, Patch - 1) * Stride; }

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
template <class Item, class Axis>
struct Slider {
  static constexpr int window = Axis::window;

  Item prefix, suffix[window];  // a suffix for each place of the block at which a window starts

  // Returns the window that ends at `point`, if one does.
  KM_DEVICE Item push(int point, const Item& item) {
    const int place = point % window, block = point - place;
    prefix = place == 0 ? item : prefix + item;
    // Until the block ends, a suffix runs only as far as the next one.
    if (const int open = Axis::last_start(point) - block; open >= 0) {
      suffix[open] = open == place ? item : suffix[open] + item;
    }
    if (place < window - 1) return block == 0 ? prefix : suffix[place + 1] + prefix;
#pragma unroll
    for (int i = window - 1 - Axis::stride; i >= 0; --i) {
      const int next = i + Axis::stride;
      if (Axis::last_start(block + next) == block + next) suffix[i] = suffix[i] + suffix[next];
    }
    return block == 0 ? suffix[0] : prefix;  // no window needs the first block's prefixes
  }
};

}  // namespace km::pooling
