// A stand-in for libamdhip64 that runs kernels on the emulator. It defines each function against HIP's own
// header, so the compiler checks the signatures, structs and error codes. fake_hip.py has the settings.
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Of the Python process that loads this library.
int PyGILState_Ensure(void);
void PyGILState_Release(int);
int PyRun_SimpleStringFlags(const char*, void*);

// ROCm 6 renames the struct and the function; the name with the suffix keeps ROCm 5's layout.
#ifdef hipGetDeviceProperties
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
#undef hipDeviceProp_t
#define hipDeviceProp_t hipDeviceProp_tR0000
#endif

static _Thread_local int current;
static hipError_t pending;
static double clock_ms;

// Calls fake_hip.NAME(*arguments), which gives a status and a number.
static hipError_t python(const char* name, const char* arguments, size_t* number) {
  size_t reply[2] = {hipErrorUnknown, 0};
  char code[4096];
  snprintf(code, sizeof code, "__import__('support.fake_hip').fake_hip.serve(%zu, '%s', %d, %s)",
           (size_t)reply, name, current, arguments);
  int state = PyGILState_Ensure();
  PyRun_SimpleStringFlags(code, NULL);
  PyGILState_Release(state);
  if (number) *number = reply[1];
  return (hipError_t)reply[0];
}

#define PYTHON(name, number, ...)                       \
  ({                                                    \
    char arguments[2048];                               \
    snprintf(arguments, sizeof arguments, __VA_ARGS__); \
    python(name, arguments, (size_t*)(number));         \
  })

static const char* arch_of(int device) {
  const char* at = getenv("FAKE_HIP_GPUS");
  for (; at && device > 0; --device) at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL;
  return device == 0 && at && *at ? at : NULL;
}

const char* hipGetErrorName(hipError_t error) {
  switch (error) {
    case hipErrorOutOfMemory:
      return "hipErrorOutOfMemory";
    case hipErrorInsufficientDriver:
      return "hipErrorInsufficientDriver";
    case hipErrorIllegalAddress:
      return "hipErrorIllegalAddress";
    default:
      return "hipErrorUnknown";
  }
}

hipError_t hipGetDeviceCount(int* count) {
  if (getenv("FAKE_HIP_BROKEN")) return hipErrorInsufficientDriver;
  for (*count = 0; arch_of(*count);) ++*count;
  return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = 60443482;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  const char* arch = arch_of(device);
  if (!arch) return hipErrorInvalidDevice;
  memset(properties, 0x55, sizeof *properties);
  snprintf(properties->name, sizeof properties->name, "Test card");
  snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%.*s", (int)strcspn(arch, ","), arch);
  return hipSuccess;
}

size_t properties_size(void) { return sizeof(hipDeviceProp_t); }

void reset(void) { current = 0, pending = hipSuccess; }

hipError_t hipGetDevice(int* device) {
  *device = current;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  if (!arch_of(device)) return hipErrorInvalidDevice;
  current = device;
  return hipSuccess;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  *total = (size_t)1 << 40;
  return python("free_memory", "", free);
}

hipError_t hipMalloc(void** pointer, size_t size) {
  return PYTHON("allocate", pointer, "%zu", size) ? hipErrorOutOfMemory : hipSuccess;
}

hipError_t hipFree(void* pointer) { return PYTHON("free", NULL, "%zu", (size_t)pointer); }

hipError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  *pointer = malloc(size);
  return flags == hipHostMallocDefault ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind kind, hipStream_t stream) {
  if (kind != hipMemcpyDefault) return hipErrorInvalidMemcpyDirection;
  memcpy(to, from, size);
  clock_ms += 1e-9 * (double)size;
  return hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream) { return pending; }

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return PYTHON("load", module, "%zu", (size_t)image) ? hipErrorInvalidImage : hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return PYTHON("function", function, "%zu, %zu", (size_t)module, (size_t)name) ? hipErrorNotFound
                                                                                : hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned lds, hipStream_t stream,
                                 void** parameters, void** extra) {
  if (parameters || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != HIP_LAUNCH_PARAM_END)
    return hipErrorInvalidValue;
  size_t instructions;
  enum { done, refused, faulted, hung };
  switch ((int)PYTHON("launch", &instructions, "%zu, (%u, %u, %u), (%u, %u, %u), %u, %zu, %zu, %zu",
                      (size_t)function, gx, gy, gz, bx, by, bz, lds, (size_t)stream, (size_t)extra[1],
                      *(size_t*)extra[3])) {
    case done:
      clock_ms += 1e-6 * (double)instructions;
      return hipSuccess;
    case faulted:
      if (getenv("FAKE_HIP_ABORTS")) abort();
      pending = hipErrorIllegalAddress;
      return hipSuccess;
    case hung:
      pending = hipErrorNotReady;
      return hipSuccess;
    default:
      return hipErrorInvalidConfiguration;
  }
}

hipError_t hipEventCreate(hipEvent_t* event) {
  *event = calloc(1, sizeof clock_ms);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  *(double*)event = clock_ms;
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
  *ms = (float)(*(double*)stop - *(double*)start);
  return hipSuccess;
}
