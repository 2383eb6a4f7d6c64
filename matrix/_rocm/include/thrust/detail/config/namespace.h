// CuPy's kernels have their own complex numbers, and take only these two macros from rocThrust. This folder
// is searched last, so a real rocThrust comes first.
#pragma once

#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
