// PyTorch's headers name these, whether or not an extension uses the library.
#pragma once

typedef void* hipblasHandle_t;
typedef enum { HIPBLAS_STATUS_SUCCESS } hipblasStatus_t;
