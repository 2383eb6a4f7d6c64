// PyTorch's "cuda" device on the HIP runtime. It is compiled against the user's PyTorch, as one translation
// unit.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "embedding.h"

// What Python calls through ctypes, and what extensions link to.
#define EXPORTED [[gnu::visibility("default")]]

// HIP's headers are a download, which a user of Triton does not need.
struct ihipStream_t;
struct ihipEvent_t;
extern "C" {
#pragma GCC visibility push(default)
const char* hipGetErrorString(int);
int hipGetLastError();
int hipDeviceSynchronize();
int hipGetDevicePropertiesR0600(void*, int device);
int hipDeviceGetAttribute(int*, int attribute, int device);
int hipMemcpyAsync(void* to, const void* from, size_t size, int kind, ihipStream_t*);
int hipStreamCreateWithPriority(ihipStream_t**, unsigned flags, int priority);
int hipStreamIsCapturing(ihipStream_t*, int* status);
int hipStreamQuery(ihipStream_t*);
int hipStreamSynchronize(ihipStream_t*);
int hipStreamWaitEvent(ihipStream_t*, ihipEvent_t*, unsigned flags);
int hipEventCreateWithFlags(ihipEvent_t**, unsigned flags);
int hipEventDestroy(ihipEvent_t*);
int hipEventRecord(ihipEvent_t*, ihipStream_t*);
int hipEventQuery(ihipEvent_t*);
int hipEventSynchronize(ihipEvent_t*);
int hipEventElapsedTime(float*, ihipEvent_t*, ihipEvent_t*);
#pragma GCC visibility pop
}

namespace km {

inline const c10::Device kGpu(c10::kCUDA, 0);

// streams.cpp. These two raise as PyTorch does for an error of HIP's, and for a second GPU.
void check(int error);
void check_ordinal(int device);
ihipStream_t* current_stream();
bool is_capturing();

// memory.cpp
c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
bool is_pinned(const void*);
void copy_on_stream(void* to, const void* from, size_t size);
void resize_storage(c10::StorageImpl&, size_t size);
// It lasts as long as the graph that is being captured.
void keep_for_graph(std::shared_ptr<void>);

// generator.cpp
at::Generator new_generator();
const at::Generator& default_generator();
// For one operation. It moves the device's generator on.
at::Generator host_generator_from(const at::Generator&);

}  // namespace km
