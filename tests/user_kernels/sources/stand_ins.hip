// Each stand-in on 256 pairs of numbers, a row of the output for each. stand_ins.py says what a row must
// hold.
#include <assert.h>
#include <hip/hip_bf16.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <array>
#include <bit>

static_assert(std::numeric_limits<int16_t>::min() == SHRT_MIN &&
              std::numeric_limits<int>::lowest() == INT_MIN);
static_assert(std::numeric_limits<uint64_t>::max() == UINT64_MAX &&
              std::numeric_limits<uint8_t>::max() == 255);
static_assert(std::numeric_limits<float>::lowest() == -FLT_MAX && std::numeric_limits<double>::digits == 53);
static_assert(
    std::is_same_v<std::conditional_t<std::is_signed_v<int8_t>, std::make_unsigned_t<int>, void>, unsigned>);
static_assert(alignof(float4) == 16 && sizeof(int3) == 12 && alignof(__half2) == 4 &&
              std::clamp(5, 1, 3) == 3);

template <class Config>
__global__ void stand_ins(const float* x, double* rows, int* totals, float* sum) {
  extern __shared__ float mirror[];
  __shared__ float counts[4];
  const int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int i = blockIdx.y * 128 + t;
  assert(gridDim.x == 1 && gridDim.y == 2 && gridDim.z == 1 && blockDim.z == 2);
  const float a = x[i], b = x[256 + i];
  const int n = __float_as_int(a);
  std::array<float, 2> copy;
  memcpy(&copy[1], &n, sizeof n);
  const __half2 pair = __floats2half2_rn(a, b);
  const __hip_bfloat16 brain = __float2bfloat16(a);
  const float4 vector = make_float4(a, b, 1, 2);

  mirror[127 - t] = a;
  if (t < 4) counts[t] = 0;
  __syncthreads();
  atomicAdd(&counts[t % 4], float(t));
  atomicAdd(sum, i / 2.f);
  atomicMax(&totals[0], n);
  atomicAdd(&totals[1], i);
  atomicXor(&totals[2], n);
  atomicCAS(&totals[3], i + 1000, -i);
  __syncthreads();

  const double values[] = {
      mirror[t],
      double(counts[t % 4]),
      double(__lane_id()),
      __shfl(a, 3, 16),
      __shfl_xor(a, 5),
      __shfl_xor(a, 8, 8),
      __shfl_up(a, 2, 16),
      __shfl_down(double(a), 3, 16),
      double(__popcll(__ballot(a > 0))),
      double(__any(i == 70)),
      double(__all(i != 70)),
      double(__all_sync(~0ull, i != 70)),
      double(__popcll(__activemask()) + warpSize),
      double(__popc(n)),
      double(__clz(n)),
      double(__ffs(n)),
      double(__umulhi(n, n)),
      fmaxf(a, b),
      min(a, b),
      max(a, b),
      std::abs(a),
      floorf(a),
      roundf(a),
      double(isnan(a) + 2 * isinf(a)),
      __half2float(__low2half(pair)),
      __high2float(__hmul2(pair, pair)),
      __half2float(pair.x + pair.y),
      __half2float(__hmax(pair.x, pair.y)),
      __half2float(__hmin_nan(pair.x, pair.y)),
      __bfloat162float(brain * brain),
      vector.y,
      copy[1],
      std::bit_cast<float>(n),
      expf(a),
      logf(a),
      sqrtf(a),
      rsqrtf(a),
      exp2f(a),
      tanhf(a),
      expm1f(a),
      log1pf(a),
      powf(a, b),
      __expf(a),
      exp(double(a)),
      std::log(double(a)),
      sqrt(double(a)),
  };
  int row = 0;
  for (double value : values) rows[256 * row++ + i] = value;
}
