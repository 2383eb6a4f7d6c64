// PyTorch's headers name these, whether or not an extension uses the library.
#pragma once

typedef void *hipsolverHandle_t, *hipsolverDnHandle_t;
typedef enum { HIPSOLVER_STATUS_SUCCESS } hipsolverStatus_t;
