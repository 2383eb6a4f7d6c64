// PyTorch's headers name these, whether or not an extension uses the library.
#pragma once

typedef void* hipblasLtHandle_t;
