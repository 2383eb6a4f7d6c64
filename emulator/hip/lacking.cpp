// Each of HIP's functions is weakly defined here, so that a program loads, and ends only if it calls one that
// the runtime does not define.
extern "C" int km_call_absent(const char* function, const char* library);

#define FUNCTION(name) \
  extern "C" [[gnu::weak, gnu::visibility("default")]] int name() { return km_call_absent(#name, nullptr); }
#define RTC_FUNCTION(name)
#include "functions.inc"
