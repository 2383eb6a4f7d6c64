// PyTorch's headers name these, whether or not an extension uses the library.
#pragma once

typedef void* hipsparseHandle_t;
typedef enum { HIPSPARSE_STATUS_SUCCESS } hipsparseStatus_t;
