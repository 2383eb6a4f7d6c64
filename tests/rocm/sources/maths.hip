// Prints the bits of each function of mathematics, on hard inputs.
#include <hip/hip_runtime.h>

#include <complex>
#include <vector>

// clang-format off
#define OF_ONE(F) F(acos) F(acosh) F(asin) F(asinh) F(atan) F(atanh) F(cbrt) F(ceil) F(cos) F(cosh) F(cospi) \
  F(cyl_bessel_i0) F(cyl_bessel_i1) F(erf) F(erfc) F(erfcinv) F(erfcx) F(erfinv) F(exp) F(exp10) F(exp2) F(expm1) \
  F(fabs) F(floor) F(ilogb) F(j0) F(j1) F(lgamma) F(log) F(log10) F(log1p) F(log2) F(logb) F(nearbyint) F(normcdf) \
  F(normcdfinv) F(rcbrt) F(rint) F(round) F(rsqrt) F(sin) F(sinh) F(sinpi) F(sqrt) F(tan) F(tanh) F(tgamma) F(trunc) \
  F(y0) F(y1) F(__finite) F(__isinf) F(__isnan) F(__signbit)
#define OF_TWO(F) F(atan2) F(copysign) F(fdim) F(fmax) F(fmin) F(fmod) F(hypot) F(nextafter) F(pow) F(remainder) F(rhypot)
// clang-format on

struct Results {
  double* next;

  __device__ void operator()(auto... values) { ((*next++ = values), ...); }
  template <class T>
  __device__ void operator()(std::complex<T> z) {
    (*this)(z.real(), z.imag());
  }
};

template <class T>
__device__ void overloaded(Results& put, T x, T y, int n) {
  int whole;
  T part;
  put(sin(x), std::exp(x), abs(x), std::pow(x, y), pow(x, n), pow(n, x), fma(x, y, n), max(x, y), min(x, n),
      sqrt(n));
  put(sizeof sin(x), sizeof pow(n, x), sizeof fmax(x, 1.0f), sizeof max(n, 1u), sizeof abs(x),
      sizeof std::floor(n));
  put(isnan(x), isinf(x), isfinite(x), signbit(x), isnormal(x), fpclassify(x), isless(x, n),
      isunordered(x, y));
  put(ldexp(x, n), scalbn(x, n), scalbln(x, 1l << n + 20), lrint(T(n) / 2), llround(T(n) / 2));
  put(frexp(x, &whole)), put(whole), put(modf(x, &part)), put(part), put(remquo(x, y, &whole)), put(whole);
  const std::complex<T> z(x, y), w(y, n);
  put(z * w), put(w * w), put(z / w), put(w / z), put(abs(z));
}

constexpr int kRoom = 400;

__global__ void compute(double* results, const double* inputs, int count) {
  const double x = inputs[blockIdx.x], y = inputs[threadIdx.x], parts[] = {x, y};
  const float a = x, b = y;
  const int n = threadIdx.x - 3;
  Results put = {results + (blockIdx.x * count + threadIdx.x) * kRoom};
#define ONE(name) put(name(x), name##f(a));
#define TWO(name) put(name(x, y), name##f(a, b));
  OF_ONE(ONE)
  OF_TWO(TWO)
  put(norm3d(x, y, 2), rnorm3df(a, b, 2), norm4df(a, b, 1, 2), rnorm4d(x, y, 1, 2), norm(2, parts),
      rnorm(2, parts));
  put(jn(n + 3, x), ynf(n + 3, a), powi(x, n), nan("0x1f"), nanf("12"), nanf("x"));
  put(__expf(a), __exp10f(a), __logf(a), __log2f(a), __log10f(a), __powf(a, b), __sinf(a), __cosf(a),
      __tanf(a));
  put(__fdividef(a, b), __saturatef(a), __fsqrt_rn(a), __frsqrt_rn(a), __frcp_rn(a), __dsub_rn(x, y),
      __fmaf_rn(a, b, 1));
  float sine, cosine;
  sincosf(a, &sine, &cosine), put(sine, cosine), sincospif(a, &sine, &cosine), put(sine, cosine);
  overloaded(put, x, y, n), overloaded(put, a, b, n);
}

int main() {
  const std::vector<double> hard = {0.0, -0.0, 0.3, 1, -1.5, 2.5, 77.7, 1e-40, -3e38, 1e300, INFINITY, NAN};
  const int count = hard.size();
  double *results, *inputs;
  hipMallocManaged(&results, count * count * kRoom * sizeof(double));
  hipMallocManaged(&inputs, count * sizeof(double));
  std::fill_n(results, count * count * kRoom, 0);
  std::copy(hard.begin(), hard.end(), inputs);
  compute<<<count, count>>>(results, inputs, count);
  if (hipDeviceSynchronize()) return 1;
  for (int i = 0; i < count * count * kRoom; ++i)
    printf("%d of %g, %g: %a\n", i % kRoom, hard[i / kRoom / count], hard[i / kRoom % count],
           std::isnan(results[i]) ? NAN : results[i]);
}
