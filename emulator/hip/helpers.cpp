// What HIP's library exports that needs no device.
#include <dlfcn.h>

#include "streams.h"

void* own_function(const char* name) {
  return dlsym(dlopen("libamdhip64.so", RTLD_LAZY | RTLD_NOLOAD), name);
}

// Clang calls these for `_Float16` on the host.
HIP_API f32 __gnu_h2f_ieee(u16 half) { return from_bits<f16>(half); }
HIP_API u16 __gnu_f2h_ieee(f32 value) { return bits_of(f16(value)); }

// The constructor of a texture reference calls this before main(), even if the texture is never used.
struct ChannelFormat {
  int x, y, z, w, kind;
};
HIP_API ChannelFormat hipCreateChannelDesc(int x, int y, int z, int w, int kind) {
  return {x, y, z, w, kind};
}

// `version` is 100 times the major one, plus the minor one.
HIP_API Error hipGetProcAddress(const char* name, void** result, int version, u64 flags, int* not_found) {
  if (!name || !result) return kInvalidValue;
  if (version >= 600 && !strcmp(name, "hipGetDeviceProperties")) name = "hipGetDevicePropertiesR0600";
  constexpr u64 kPerThread = 2;
  *result = (flags == kPerThread || is_null_stream_own() ? own_function(Name("%s_spt", name)) : nullptr)
                ?: own_function(name);
  if (not_found) *not_found = !*result;
  return *result ? kSuccess : kInvalidValue;
}

HIP_API Error hipGetDriverEntryPoint(const char* name, void** result, u64 flags, int* not_found) {
  return flags > 2 ? kInvalidValue : hipGetProcAddress(name, result, 700, flags, not_found);
}

// HIP itself supports none of these.
#define UNSUPPORTED(name)                                \
  HIP_API Error name() {                                 \
    return call(__func__, [] { return kNotSupported; }); \
  }
// clang-format off
UNSUPPORTED(hipCtxGetApiVersion) UNSUPPORTED(hipCtxGetCacheConfig) UNSUPPORTED(hipCtxGetFlags)
UNSUPPORTED(hipCtxSetCacheConfig) UNSUPPORTED(hipCtxSetSharedMemConfig) UNSUPPORTED(hipCtxSynchronize)
UNSUPPORTED(hipMemMapArrayAsync) UNSUPPORTED(hipProfilerStart) UNSUPPORTED(hipProfilerStop)
    // clang-format on
