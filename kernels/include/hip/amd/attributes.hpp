#pragma once

#include <kernelmatrix/base.hpp>

#define __HIP_PLATFORM_AMD__ 1
#define __align__(bytes) __attribute__((aligned(bytes)))

// A stand-in has no line table of its own, so a sanitizer's report names the line that called it.
#define KM_STAND_IN KM_DEVICE __attribute__((nodebug))
