#pragma once

constexpr int in_padding = -1, past_padding = -2;

// The offset in the input of one tap of one output's window.
__device__ __attribute__((noinline)) int64_t locate(const km::PoolArgs& args, int output, int tap) {
  int64_t offset = output % args.channels, step = args.channels;
  int outside = 0;
  output /= args.channels;
  for (int a = 2; a >= 0; --a) {
    const km::PoolAxis& axis = args.axis[a];
    const int at = output % axis.out * axis.stride - axis.left + tap % axis.window * axis.dilation;
    if (at < 0 || at >= axis.in) outside = min(outside, in_padding);
    if (at >= axis.in + axis.right) outside = past_padding;
    offset += at * step;
    step *= axis.in, output /= axis.out, tap /= axis.window;
  }
  return outside ? outside : offset + output * step;
}
