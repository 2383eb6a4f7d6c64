// Where an output's window lies in the input.
#pragma once

#include <kernelmatrix/pool.hpp>

namespace km::pooling {

// The first of PoolArgs::axis that the instance uses.
template <class Config>
inline constexpr int first_axis = Config::pooling_dim == "3d" ? 0 : 1;

// Takes the lowest digit off a whole number of up to 50 bits. See PoolAxis for `per_base`.
KM_DEVICE int take_digit(double& number, int base, double per_base) {
  const double rest = __builtin_floor(number * per_base);
  const int digit = int(__builtin_fma(-rest, double(base), number));
  number = rest;
  return digit;
}

KM_DEVICE unsigned take_digit(unsigned& number, const Radix& radix) {
  const unsigned rest = uint64(number) * radix.multiplier >> radix.shift;
  const unsigned digit = number - rest * radix.base;
  number = rest;
  return digit;
}

// The input ends early where the right pad is negative.
KM_DEVICE int input_end(const PoolAxis& axis) { return axis.in + min(axis.right, 0); }

// How many taps of the window that begins at `start` lie before position `limit`.
KM_DEVICE int taps_before(const PoolAxis& axis, int start, int limit) {
  const int taps = __builtin_fma(double(limit - 1 - start), axis.per_dilation, 1.0);
  return min(max(taps, 0), axis.window);
}

// The taps on one axis that avg divides by.
KM_DEVICE int counted_taps(const PoolAxis& axis, int start, bool count_include_pad) {
  const int end = count_include_pad ? axis.in + axis.right : input_end(axis);
  return taps_before(axis, start, end) - (count_include_pad ? 0 : taps_before(axis, start, 0));
}

template <class Config>
struct Window {
  static constexpr int first = first_axis<Config>;

  int image, channel;
  int start[3];  // of the first tap; negative in the left padding

  KM_DEVICE Window(const PoolArgs& args, double output) {
    channel = take_digit(output, args.channels, args.per_channels);
#pragma unroll
    for (int a = 2; a >= first; --a) {
      const PoolAxis& axis = args.axis[a];
      start[a] = take_digit(output, axis.out, axis.per_out) * axis.stride - axis.left;
    }
    image = int(output);
  }

  // The offset in x of a position inside the input.
  KM_DEVICE int64 offset(const PoolArgs& args, const int (&position)[3]) const {
    uint64 pixel = unsigned(image);
#pragma unroll
    for (int a = first; a < 3; ++a) pixel = pixel * unsigned(args.axis[a].in) + unsigned(position[a]);
    return pixel * unsigned(args.channels) + unsigned(channel);
  }

  // At least 1, so that an empty window gives 0.
  template <class Value>
  KM_DEVICE Value divisor(const PoolArgs& args) const {
    Value taps = 1;
#pragma unroll
    for (int a = first; a < 3; ++a)
      taps *= max(counted_taps(args.axis[a], start[a], args.count_include_pad), 1);
    return taps;
  }
};

// A tap, counted from the window's end, as one digit an axis: stepping needs carries but no division.
template <class Config>
struct Tap {
  static constexpr int first = first_axis<Config>;

  unsigned digit[3];

  KM_DEVICE Tap(const PoolArgs& args, double number) {
#pragma unroll
    for (int a = 2; a > first; --a)
      digit[a] = take_digit(number, args.axis[a].window, args.axis[a].per_window);
    digit[first] = number;
  }

  KM_DEVICE void advance(const PoolArgs& args, const Tap& by) {
    bool carry = false;
#pragma unroll
    for (int a = 2; a >= first; --a) {
      digit[a] += by.digit[a] + carry;
      carry = a > first && digit[a] >= unsigned(args.axis[a].window);
      if (carry) digit[a] -= args.axis[a].window;
    }
  }

  KM_DEVICE bool is_in_window(const PoolArgs& args) const {
    return digit[first] < unsigned(args.axis[first].window);
  }

  // Negative in the padding and past the window.
  KM_DEVICE int64 offset(const PoolArgs& args, const Window<Config>& window) const {
    int position[3];
    bool is_real = is_in_window(args);
#pragma unroll
    for (int a = first; a < 3; ++a) {
      const PoolAxis& axis = args.axis[a];
      position[a] = window.start[a] + (axis.window - 1 - digit[a]) * axis.dilation;
      is_real &= position[a] >= 0 && position[a] < input_end(axis);
    }
    return is_real ? window.offset(args, position) : -1;
  }
};

}  // namespace km::pooling
