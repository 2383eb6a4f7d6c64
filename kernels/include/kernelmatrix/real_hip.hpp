// What comes before a source that is compiled against a HIP installation: its runtime header, and `km`.
#pragma once

#include <hip/hip_runtime.h>

#include "device.hpp"

// A source that uses them includes <hip/hip_fp16.h> or <hip/hip_bf16.h>.
struct __half;
struct __hip_bfloat16;

namespace km {

template <class T>
using HipType = Select<is_same<T, fp16>, __half, Select<is_same<T, bf16>, __hip_bfloat16, T>>;

}  // namespace km
