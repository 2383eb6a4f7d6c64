// hipBLASLt's product between two kernels. The argument names what goes wrong, if anything does.
#include <hip/hip_runtime.h>

#include <string_view>
#include <vector>

#include "../../programs/sources/expect.h"

extern "C" {
int hipblasLtCreate(void**);
int hipblasLtMatrixLayoutCreate(void**, hipDataType, uint64_t, uint64_t, int64_t);
int hipblasLtMatrixLayoutSetAttribute(void*, int, const void*, size_t);
int hipblasLtMatmulDescCreate(void**, int, hipDataType);
int hipblasLtMatmulDescSetAttribute(void*, int, const void*, size_t);
int hipblasLtMatmul(void*, void*, const void*, void*, void*, void*, void*, const void*, void*, void*, void*,
                    void*, void*, void*, size_t, hipStream_t);
}

constexpr int kM = 5, kN = 3, kK = 4, kLeading = 6, kEach = kLeading * kLeading, kBatches = 2;
std::string_view mistake;

__host__ __device__ int number(int matrix, int at) { return (at * 7 + matrix * 3) % 11 - 5; }

template <class T>
__global__ void fill(T* x, int matrix) {
  x[threadIdx.x] = T(number(matrix, threadIdx.x));
}

template <class T>
T* filled(int matrix, hipStream_t stream) {
  T* x;
  OK(hipMalloc(&x, sizeof(T) * kEach * kBatches));
  if (matrix || mistake != "unset") fill<<<1, kEach * kBatches, 0, stream>>>(x, matrix);
  return x;
}

void* layout(hipDataType type, int rows, int columns, bool is_transposed) {
  void* made;
  const int64_t stride = mistake == "overrun" ? 2 * kEach : kEach;
  EXPECT(!hipblasLtMatrixLayoutCreate(&made, type, is_transposed ? columns : rows,
                                      is_transposed ? rows : columns, kLeading));
  EXPECT(!hipblasLtMatrixLayoutSetAttribute(made, 0, &kBatches, sizeof kBatches));
  EXPECT(!hipblasLtMatrixLayoutSetAttribute(made, 1, &stride, sizeof stride));
  return made;
}

template <class In, class Out, class Scale>
void check(hipDataType in, hipDataType out, hipDataType scale, bool turns_a, bool turns_b, bool is_captured) {
  hipStream_t stream, other;
  OK(hipStreamCreate(&stream));
  OK(hipStreamCreate(&other));
  In *a = filled<In>(0, mistake == "race" ? other : stream), *b = filled<In>(1, stream);
  Out *c = filled<Out>(2, stream), *d = filled<Out>(3, stream);
  void *handle, *description, *of_c = layout(out, kM, kN, false);
  EXPECT(!hipblasLtCreate(&handle) && !hipblasLtMatmulDescCreate(&description, 2, scale));
  const int attributes[] = {111 + turns_a, 111 + turns_b, mistake == "epilogue" ? 2 : 1};
  for (int i = 0; i < 3; ++i) EXPECT(!hipblasLtMatmulDescSetAttribute(description, i, &attributes[i], 4));
  const Scale alpha = 2, beta = -3;
  const auto multiply = [&](int depth_of_b) {
    return hipblasLtMatmul(handle, description, &alpha, a, layout(in, kM, kK, turns_a), b,
                           layout(in, depth_of_b, kN, turns_b), &beta, c, of_c, d, of_c, nullptr, nullptr, 0,
                           stream);
  };
  EXPECT(multiply(kK + 1) == 3);
  if (is_captured) OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  EXPECT(!multiply(kK));
  if (is_captured) {
    hipGraph_t graph;
    hipGraphExec_t instance;
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    OK(hipGraphLaunch(instance, stream));
  }
  std::vector<Out> got(kEach * kBatches);
  OK(hipMemcpy(got.data(), d, sizeof(Out) * got.size(), hipMemcpyDeviceToHost));
  if (mistake == "unset") {
    EXPECT(sizeof(In) == 1 || got[0] != got[0]);
    return;
  }
  for (int at = 0; at < kEach * kBatches; ++at) {
    const int first = at / kEach * kEach, row = at % kLeading, column = at % kEach / kLeading;
    int sum = 0;
    for (int k = 0; k < kK; ++k)
      sum += number(0, first + (turns_a ? row * kLeading + k : k * kLeading + row)) *
             number(1, first + (turns_b ? k * kLeading + column : column * kLeading + k));
    EXPECT(got[at] == Out(row < kM && column < kN ? 2 * sum - 3 * number(2, at) : number(3, at)));
  }
}

int main(int count, char** words) {
  mistake = count > 1 ? words[1] : "";
  check<int8_t, int, int>(HIP_R_8I, HIP_R_32I, HIP_R_32I, true, false, false);
  check<_Float16, _Float16, float>(HIP_R_16F, HIP_R_16F, HIP_R_32F, false, false, false);
  check<_Float16, float, float>(HIP_R_16F, HIP_R_32F, HIP_R_32F, false, true, true);
  check<double, double, double>(HIP_R_64F, HIP_R_64F, HIP_R_64F, true, true, false);
}
