// One axis of a patch: where its windows lie, and how they share their arithmetic.
#pragma once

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

}  // namespace km::pooling
