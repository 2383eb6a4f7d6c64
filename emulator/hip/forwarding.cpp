// Functions that pass their arguments on: to their plain form, or to hiprtc.
#include <dlfcn.h>

#include "streams.h"

// For programs that are compiled with a default stream for each thread.
// Each passes on sixteen words, in registers and on the stack, of which the function takes the first.
#define WORDS(type)                                                                                       \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, type m, \
      type n, type o, type p
#define PER_THREAD(name)                                                        \
  HIP_API Error name##_spt(WORDS(u64)) {                                        \
    static decltype(&name##_spt) plain;                                         \
    if (!plain) plain = reinterpret_cast<decltype(plain)>(own_function(#name)); \
    const PerThreadDefault own;                                                 \
    return plain(WORDS());                                                      \
  }

// Up to HIP 6 its library has hiprtc too. Only a program that was linked so asks for this version of them, so
// they hide no libhiprtc.
#define FUNCTION(name)
#define RTC_FUNCTION(name)                                                         \
  HIP_API u64 km_##name(WORDS(u64)) {                                              \
    return reinterpret_cast<decltype(&km_##name)>(find_in_hiprtc(#name))(WORDS()); \
  }                                                                                \
  asm(".symver km_" #name ", " #name "@hip_4.2");

static void* find_in_hiprtc(const char* name) {
  if (void* const linked = dlsym(RTLD_DEFAULT, name)) return linked;
  void* const library = dlopen("libhiprtc.so.6", RTLD_NOW);
  if (!library) _Exit((km_call_absent(name, "libhiprtc.so"), 1));
  return dlsym(library, name);
}
#include "functions.inc"

// clang-format off
PER_THREAD(hipEventRecord) PER_THREAD(hipGraphLaunch) PER_THREAD(hipLaunchCooperativeKernel)
PER_THREAD(hipLaunchHostFunc) PER_THREAD(hipLaunchKernel) PER_THREAD(hipMemcpy) PER_THREAD(hipMemcpy2D)
PER_THREAD(hipMemcpy2DAsync) PER_THREAD(hipMemcpy3D) PER_THREAD(hipMemcpy3DAsync) PER_THREAD(hipMemcpyAsync)
PER_THREAD(hipMemcpyFromSymbol) PER_THREAD(hipMemcpyFromSymbolAsync) PER_THREAD(hipMemcpyToSymbol)
PER_THREAD(hipMemcpyToSymbolAsync) PER_THREAD(hipMemset) PER_THREAD(hipMemset2D) PER_THREAD(hipMemset2DAsync)
PER_THREAD(hipMemset3D) PER_THREAD(hipMemset3DAsync) PER_THREAD(hipMemsetAsync) PER_THREAD(hipStreamAddCallback)
PER_THREAD(hipStreamEndCapture) PER_THREAD(hipStreamGetCaptureInfo) PER_THREAD(hipStreamGetCaptureInfo_v2)
PER_THREAD(hipStreamGetFlags) PER_THREAD(hipStreamGetPriority) PER_THREAD(hipStreamIsCapturing)
PER_THREAD(hipStreamQuery) PER_THREAD(hipStreamSynchronize) PER_THREAD(hipStreamWaitEvent)
PER_THREAD(hipStreamBeginCapture) PER_THREAD(hipGetDriverEntryPoint) PER_THREAD(hipGetProcAddress)
    // clang-format on
