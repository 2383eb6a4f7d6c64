// D = A B + C for a 2:4 sparse A, on the v_smfmac_* instructions. docs/smfmac.md gives the register layout.
// One wave makes one tile of D. A arrives in full, zeros included, and each lane compresses its own part.
#include <kernelmatrix/device.hpp>

namespace km::sparse {

// A row-major matrix that reads as zero outside its bounds.
template <class T>
struct Matrix {
  const T* data;
  int rows, columns;

  KM_DEVICE T operator()(int row, int column) const {
    return row < rows && column < columns ? data[int64(row) * columns + column] : T(0);
  }
};

template <class T, int N>
using Registers = T __attribute__((ext_vector_type(N)));

// A lane's share of one instruction: eight columns of a row of A, kept as four, and eight rows of B.
struct Operands {
  Registers<short, 4> a;
  Registers<short, 8> b;
};

template <class Config>
struct Instruction {
  static constexpr int size = Config::size;  // M and N
  static constexpr int depth = 512 / size;   // K
  static constexpr int results = size * size / 64;
  using Sums = Registers<float, results>;

  // With CBSZ 0, ABID picks the byte of `indices` that places the kept values.
  template <int Abid>
  static KM_DEVICE Sums issue(const Operands& in, Sums sums, unsigned indices) {
    if constexpr (is_same<typename Config::dtype, fp16>) {
      const auto a = bit_cast<Registers<_Float16, 4>>(in.a);
      const auto b = bit_cast<Registers<_Float16, 8>>(in.b);
      if constexpr (size == 16) {
        return __builtin_amdgcn_smfmac_f32_16x16x32_f16(a, b, sums, indices, 0, Abid);
      } else {
        return __builtin_amdgcn_smfmac_f32_32x32x16_f16(a, b, sums, indices, 0, Abid);
      }
    } else if constexpr (size == 16) {
      return __builtin_amdgcn_smfmac_f32_16x16x32_bf16(in.a, in.b, sums, indices, 0, Abid);
    } else {
      return __builtin_amdgcn_smfmac_f32_32x32x16_bf16(in.a, in.b, sums, indices, 0, Abid);
    }
  }
};

// The two positions to keep of a group of four, in rising order. Zeros fill up a group with fewer non-zeros.
struct Kept {
  int first, second;
};

KM_DEVICE Kept positions(const Registers<short, 4>& group) {
  const auto zero = [&](int at) { return (group[at] & 0x7fff) == 0; };  // of either sign
  const int first = !zero(0) ? 0 : !zero(1) ? 1 : 2;
  const int second = first < 1 && !zero(1) ? 1 : first < 2 && !zero(2) ? 2 : 3;
  return {first, second};
}

// Loads the operands that start at `start` along K, and returns their index byte.
KM_DEVICE unsigned load(Matrix<short> a, Matrix<short> b, int row, int column, int start, Operands& out) {
  unsigned byte = 0;
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    Registers<short, 4> group;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int at = start + 4 * r + i;
      group[i] = a(row, at);
      out.b[4 * r + i] = b(at, column);
    }
    const Kept kept = positions(group);
    out.a[2 * r] = group[kept.first];
    out.a[2 * r + 1] = group[kept.second];
    byte |= (kept.first | kept.second << 2) << 4 * r;
  }
  return byte;
}

}  // namespace km::sparse

// A is m x k and B is k x n, both moved as 16-bit words. C and D are m x n.
template <class Config>
__global__ void __launch_bounds__(64)
    smfmac(const short* a, const short* b, const float* c, float* d, int m, int n, int k) {
  using namespace km::sparse;
  using I = Instruction<Config>;
  const int tiles_across = (n + I::size - 1) / I::size;
  const int top = km::block_id() / tiles_across * I::size;
  const int left = km::block_id() % tiles_across * I::size;
  const int p = km::thread_id() % I::size;
  const int g = km::thread_id() / I::size;
  const auto result_row = [&](int r) { return top + 8 * (r / 4) + 4 * g + r % 4; };

  typename I::Sums sums;
#pragma unroll
  for (int r = 0; r < I::results; ++r) sums[r] = Matrix<float>{c, m, n}(result_row(r), left + p);

  // One index register serves four instructions, a byte each.
  for (int start = 0; start < k; start += 4 * I::depth) {
    Operands in[4];
    unsigned indices = 0;
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      indices |= load({a, m, k}, {b, k, n}, top + p, left + p, start + step * I::depth + 8 * g, in[step])
                 << 8 * step;
    }
    sums = I::template issue<0>(in[0], sums, indices);
    sums = I::template issue<1>(in[1], sums, indices);
    sums = I::template issue<2>(in[2], sums, indices);
    sums = I::template issue<3>(in[3], sums, indices);
  }

#pragma unroll
  for (int r = 0; r < I::results; ++r) {
    const int row = result_row(r);
    if (row < m && left + p < n) d[km::int64(row) * n + left + p] = sums[r];
  }
}
