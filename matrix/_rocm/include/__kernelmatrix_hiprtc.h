// What hiprtc puts before a source: HIP's device side, and nothing of the standard library. The headers
// include none of each other under __HIPCC_RTC__, so their order is that of ROCm's hiprtc.
#pragma clang system_header

// In HIP 7 the traits that the headers need are no longer in std, so that a source may include the real ones.
#if __HIP_NO_STD_DEFS__
#define std __hip_std
#define int32_t __hip_int32_t
#define uint32_t __hip_uint32_t
#define int64_t __hip_int64_t
#define uint64_t __hip_uint64_t
#endif
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
namespace std {
using ::clock_t;
using ::ptrdiff_t;
}  // namespace std

#define CHAR_BIT __CHAR_BIT__
#define INT_MAX __INT_MAX__
#define NULL __null

// clang-format off
#include <__clang_hip_runtime_wrapper.h>
#include <hip/hip_runtime.h>
#include <hip/hip_bfloat16.h>
#include <hip/amd_detail/device_library_decls.h>
#include <hip/amd_detail/hip_assert.h>
#include <hip/library_types.h>
#include <hip/driver_types.h>
#include <hip/surface_types.h>
#include <hip/amd_detail/amd_channel_descriptor.h>
#include <hip/texture_types.h>
#include <hip/amd_detail/ockl_image.h>
#include <hip/amd_detail/texture_fetch_functions.h>
#include <hip/amd_detail/texture_indirect_functions.h>
#include <hip/amd_detail/amd_surface_functions.h>
#include <hip/amd_detail/amd_hip_complex.h>
#include <hip/amd_detail/amd_hip_math_constants.h>
#include <hip/amd_detail/math_fwd.h>
#include <hip/amd_detail/amd_warp_functions.h>
#include <hip/amd_detail/amd_device_functions.h>
#include <hip/amd_detail/amd_warp_sync_functions.h>
#include <hip/amd_detail/hip_cooperative_groups_helper.h>
#include <hip/amd_detail/amd_hip_cooperative_groups.h>
#include <hip/amd_detail/amd_hip_unsafe_atomics.h>
#include <hip/amd_detail/amd_hip_atomic.h>
#include <hip/amd_detail/hip_fp16_math_fwd.h>
#include <hip/amd_detail/amd_hip_fp16.h>
#include <hip/amd_detail/amd_math_functions.h>
// clang-format on

#undef CHAR_BIT
#undef INT_MAX
#undef NULL
#undef std
#undef int32_t
#undef uint32_t
#undef int64_t
#undef uint64_t
