// C = A * B^T in fp16 with f32 sums, tiled through LDS as library kernels are: four waves share a 128 x 128 tile
// of C, and each computes 64 x 64 of it with 32x32x8 MFMA.
#include <hip/hip_runtime.h>

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using Eight = Vector<_Float16, 8>;

constexpr int kTile = 128, kDepth = 32, kPitch = kDepth / 8 + 1;

extern "C" __global__ __launch_bounds__(256) void gemm(const Eight* a, const Eight* b, float* c, int n, int k) {
  __shared__ Eight tiles[2][kTile][kPitch];
  const int lane = threadIdx.x % 64, wave = threadIdx.x / 64;
  const int rows = wave / 2 * 64 + lane % 32, columns = wave % 2 * 64 + lane % 32;
  Vector<float, 16> sums[2][2] = {};
  for (int start = 0; start < k; start += kDepth) {
    for (int line = threadIdx.x / 4, part = threadIdx.x % 4; line < kTile; line += 64) {
      tiles[0][line][part] = a[((blockIdx.y * kTile + line) * k + start) / 8 + part];
      tiles[1][line][part] = b[((blockIdx.x * kTile + line) * k + start) / 8 + part];
    }
    __syncthreads();
    for (int part = lane / 32; part < kDepth / 8; part += 2) {
      for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 2; ++j) {
          const Eight left = tiles[0][rows + 32 * i][part], right = tiles[1][columns + 32 * j][part];
          sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(left.lo, right.lo, sums[i][j], 0, 0, 0);
          sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(left.hi, right.hi, sums[i][j], 0, 0, 0);
        }
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j) {
      for (int r = 0; r < 16; ++r) {
        const int row = wave / 2 * 64 + 32 * i + r / 4 * 8 + lane / 32 * 4 + r % 4;
        c[(blockIdx.y * kTile + row) * n + blockIdx.x * kTile + columns + 32 * j] = sums[i][j][r];
      }
    }
  }
}

extern "C" __global__ void empty() {}
