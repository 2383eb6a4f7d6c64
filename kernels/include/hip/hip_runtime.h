// Stands in for the device side of HIP, so that an ordinary kernel compiles without ROCm, and with nvcc.
// Every source but the shipped ones gets it, included or not. docs/matrix.md lists what it holds.
#pragma once

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <kernelmatrix/device.hpp>
#include <limits>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#include "nvidia.hpp"
#else
// Read now, before the source can define a macro such as N that would break them.
#include <array>
#include <bit>

#include "amd/atomics.hpp"
#include "amd/halves.hpp"
#include "amd/intrinsics.hpp"
#include "amd/threads.hpp"
#include "amd/vectors.hpp"
#endif

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

using hip_bfloat16 = __hip_bfloat16;

namespace km {

// HIP's name for a Config's dtype, which has the same bits: __half for fp16, __hip_bfloat16 for bf16.
template <class T>
using HipType = Select<is_same<T, fp16>, __half, Select<is_same<T, bf16>, __hip_bfloat16, T>>;

}  // namespace km
