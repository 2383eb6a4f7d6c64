// 2-D pooling of an NCHW tensor, a thread to an output. nchw_pool.py checks it.
#include <hip/hip_runtime.h>

struct Axis {
  int in, out, window, stride, dilation, left, right;
};

template <class T, bool average>
__global__ void pool_nchw(const T* x, T* y, int outputs, bool count_padding, Axis h, Axis w) {
  const int output = blockIdx.x * blockDim.x + threadIdx.x;
  if (output >= outputs) return;
  const T* plane = x + int64_t(output / w.out / h.out) * h.in * w.in;
  const int top = output / w.out % h.out * h.stride - h.left, left = output % w.out * w.stride - w.left;

  float result = average ? 0 : -INFINITY;
  int taps = 0;
  for (int i = 0, row = top; i < h.window && row < h.in + h.right; ++i, row += h.dilation) {
    for (int j = 0, column = left; j < w.window && column < w.in + w.right; ++j, column += w.dilation) {
      const bool inside = row >= 0 && row < h.in && column >= 0 && column < w.in;
      taps += inside || count_padding;
      if (!inside) continue;
      const float value = plane[row * w.in + column];
      if (average) {
        result += value;
      } else if (isnan(value) || value > result) {
        result = value;
      }
    }
  }
  y[output] = T(average && taps ? result / taps : result);
}
