// The rest of what HIP's library exports, so that a program loads, and ends only if it calls one.
#include "runtime.h"

#define LACK(name)                                      \
  HIP_API Error name() {                                \
    return call(#name, []() -> Error { lack(#name); }); \
  }
#include "lacking.inc"
