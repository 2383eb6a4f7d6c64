// D = A B + C for a 2:4 sparse A, on CDNA's v_smfmac_* or RDNA4's v_swmmac_*.
// A arrives in full, zeros included, and each lane compresses its own part.
//
// A kernel that stands in for this one has the same signature. It is launched with one wave for each M x M
// tile of D, in row-major order, where M is Config::size. Config::dtype is km::fp16 or km::bf16, and all
// matrices are row major.
//
// The layouts are those of AMD's Matrix Instruction Calculator. M is 16 (K = 32) or 32 (K = 16). For lane l,
// let p = l % M and g = l / M; r is the register and s its 16-bit half.
// - A holds kept value s of row p, from columns 8g + 4r to 8g + 4r + 3. Its column is 8g + 4r + (byte >> (4r
//   + 2s) & 3), where `byte` is byte ABID of the index register.
// - B holds B[8g + 2r + s][p], and D holds D[8 (r / 4) + 4g + r % 4][p].
//
// v_swmmac has M = 16, `index_key` for ABID, and D[8 (g % 2) + 4 (g / 2) + r][p]. In a wave of 32, a lane has
// twice the registers of A and B, the second half 16 further along K, and `index_key` picks a byte for each
// half.
#include <kernelmatrix/device.hpp>

namespace km::sparse {

using amdgcn::wave_size;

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

// A lane's share of one instruction comes in runs: eight columns of a row of A, kept as four, eight rows of
// B, and one byte of indices.
inline constexpr int runs = 64 / wave_size;

struct Operands {
  Registers<short, 4 * runs> a;
  Registers<short, 8 * runs> b;
};

template <class Config>
struct Instruction {
  static constexpr int size = Config::size;  // M and N
  static constexpr int depth = 512 / size;   // K
  static constexpr int results = size * size / wave_size;
  static constexpr bool is_fp16 = is_same<typename Config::dtype, fp16>;
  using Sums = Registers<float, results>;

  // `Step` counts the instructions that share the register `indices`.
  template <int Step>
  static KM_DEVICE Sums issue(const Operands& in, Sums sums, unsigned indices) {
    const auto a = bit_cast<Registers<Select<is_fp16, _Float16, short>, 4 * runs>>(in.a);
    const auto b = bit_cast<Registers<Select<is_fp16, _Float16, short>, 8 * runs>>(in.b);
#ifdef __GFX12__
    // The compiler turns this shift into the instruction's index_key.
    const unsigned own = indices >> 8 * runs * Step;
    if constexpr (wave_size == 32 && is_fp16) {
      return __builtin_amdgcn_swmmac_f32_16x16x32_f16_w32(a, b, sums, own);
    } else if constexpr (wave_size == 32) {
      return __builtin_amdgcn_swmmac_f32_16x16x32_bf16_w32(a, b, sums, own);
    } else if constexpr (is_fp16) {
      return __builtin_amdgcn_swmmac_f32_16x16x32_f16_w64(a, b, sums, own);
    } else {
      return __builtin_amdgcn_swmmac_f32_16x16x32_bf16_w64(a, b, sums, own);
    }
#else
    // With CBSZ 0, ABID picks the byte.
    if constexpr (size == 16 && is_fp16) {
      return __builtin_amdgcn_smfmac_f32_16x16x32_f16(a, b, sums, indices, 0, Step);
    } else if constexpr (size == 16) {
      return __builtin_amdgcn_smfmac_f32_16x16x32_bf16(a, b, sums, indices, 0, Step);
    } else if constexpr (is_fp16) {
      return __builtin_amdgcn_smfmac_f32_32x32x16_f16(a, b, sums, indices, 0, Step);
    } else {
      return __builtin_amdgcn_smfmac_f32_32x32x16_bf16(a, b, sums, indices, 0, Step);
    }
#endif
  }

  // The row of D in register `r` of the `g`th group of `size` lanes.
  static KM_DEVICE int row(int g, int r) {
#ifdef __GFX12__
    return 8 * (g % 2) + 4 * (g / 2) + r;
#else
    return 8 * (r / 4) + 4 * g + r % 4;
#endif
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

// Loads the operands that start at `start` along K, and returns their indices. A second run lies 16 further
// on.
KM_DEVICE unsigned load(Matrix<short> a, Matrix<short> b, int row, int column, int start, Operands& out) {
  unsigned indices = 0;
#pragma unroll
  for (int r = 0; r < 2 * runs; ++r) {
    Registers<short, 4> group;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int at = start + 16 * (r / 2) + 4 * (r % 2) + i;
      group[i] = a(row, at);
      out.b[4 * r + i] = b(at, column);
    }
    const Kept kept = positions(group);
    out.a[2 * r] = group[kept.first];
    out.a[2 * r + 1] = group[kept.second];
    indices |= (kept.first | kept.second << 2) << 4 * r;
  }
  return indices;
}

}  // namespace km::sparse

// A is m x k and B is k x n, both moved as 16-bit words. C and D are m x n.
template <class Config>
__global__ void __launch_bounds__(Config::wave)
    smfmac(const short* a, const short* b, const float* c, float* d, int m, int n, int k) {
  using namespace km::sparse;
  using I = Instruction<Config>;
  const int tiles_across = (n + I::size - 1) / I::size;
  const int top = km::block_id() / tiles_across * I::size;
  const int left = km::block_id() % tiles_across * I::size;
  const int p = km::thread_id() % I::size;
  const int g = km::thread_id() / I::size;
  const auto result_row = [&](int r) { return top + I::row(g, r); };

  typename I::Sums sums;
#pragma unroll
  for (int r = 0; r < I::results; ++r) sums[r] = Matrix<float>{c, m, n}(result_row(r), left + p);

  // One index register serves four runs.
  constexpr int steps = 4 / runs;
  for (int start = 0; start < k; start += steps * I::depth) {
    Operands in[steps];
    unsigned indices = 0;
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      indices |= load({a, m, k}, {b, k, n}, top + p, left + p, start + step * I::depth + 8 * g, in[step])
                 << 8 * runs * step;
    }
    sums = I::template issue<0>(in[0], sums, indices);
    sums = I::template issue<1>(in[1], sums, indices);
    if constexpr (steps == 4) {
      sums = I::template issue<2>(in[2], sums, indices);
      sums = I::template issue<3>(in[3], sums, indices);
    }
  }

#pragma unroll
  for (int r = 0; r < I::results; ++r) {
    const int row = result_row(r);
    if (row < m && left + p < n) d[km::int64(row) * n + left + p] = sums[r];
  }
}
