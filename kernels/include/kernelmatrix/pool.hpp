// The argument of a pooling kernel: `template <class Config> __global__ void pool(km::PoolArgs args)`.
// matrix/_ops/pool/launch.py packs it.
#pragma once

#include "device.hpp"

namespace km {

// One spatial axis. Output o covers the inputs o * stride - left + k * dilation, for k below window.
//
// Each `per_x` is 1 / x rounded up, so that floor(a * per_x) is exactly a / x for any a below 2**50:
// a division in two instructions, where a GPU takes dozens.
struct PoolAxis {
  int in, out, window, stride, dilation, left, right;
  double per_out, per_window, per_dilation;
};

// One digit of a mixed-radix number: for any a below 2**31, a / base is (a * multiplier) >> shift.
struct Radix {
  unsigned base, multiplier, shift;
};

// Tensors are channels last, and need only the alignment of one element.
struct PoolArgs {
  const void* x;
  void* y;
  int* index;     // null unless Config::output_index
  int64 outputs;  // the elements of y
  int batch, channels;
  int count_include_pad;
  double per_channels;
  PoolAxis axis[3];  // depth, height, width; a 2D problem has a depth of 1

  // The rest is for the built-in variants only.
  int64 input_bytes;
  unsigned input_share;  // a workgroup's, in bytes
  Radix radices[5];
};

}  // namespace km
