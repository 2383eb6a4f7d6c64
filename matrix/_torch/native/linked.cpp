// What extensions and prebuilt wheels link to in the libraries of a ROCm build. PyTorch declares these in
// headers that need HIP's. Only a function's name and parameters make its symbol, so some results have
// plainer types here.
#include <ATen/dlpack.h>

#include <atomic>

#include "device.h"

#pragma GCC visibility push(default)
#include <ATen/cuda/PhiloxCudaState.h>

// Older releases have "hip" in these names.
#define DEVICE_FUNCTIONS(cuda, CUDA)                                                                 \
  namespace c10::cuda {                                                                              \
  struct CUDA##Stream {                                                                              \
    Stream own;                                                                                      \
    ihipStream_t* stream() const;                                                                    \
    bool query() const;                                                                              \
    void synchronize() const;                                                                        \
  };                                                                                                 \
  ihipStream_t* CUDA##Stream::stream() const { return km::handle_of(own); }                          \
  bool CUDA##Stream::query() const { return own.query(); }                                           \
  void CUDA##Stream::synchronize() const { own.synchronize(); }                                      \
  Stream getDefault##CUDA##Stream(DeviceIndex) { return km::stream_for(nullptr); }                   \
  Stream getCurrent##CUDA##Stream(DeviceIndex) { return km::stream_for(km::current_stream()); }      \
  Stream getStreamFromPool(bool is_urgent, DeviceIndex) { return km::stream_from_pool(-is_urgent); } \
  Stream getStreamFromPool(int priority, DeviceIndex) { return km::stream_from_pool(priority); }     \
  Stream getStreamFromExternal(ihipStream_t* stream, DeviceIndex) { return km::stream_for(stream); } \
  void setCurrent##CUDA##Stream(CUDA##Stream stream) { km::km_torch_set_stream(stream.stream()); }   \
  DeviceIndex device_count() noexcept { return 1; }                                                  \
  DeviceIndex device_count_ensure_non_zero() { return 1; }                                           \
  DeviceIndex current_device() { return 0; }                                                         \
  void set_device(DeviceIndex device, bool) { km::check_ordinal(device); }                           \
  void device_synchronize() { km::check(hipDeviceSynchronize()); }                                   \
  void warn_or_error_on_sync() {}                                                                    \
  int GetDevice(DeviceIndex* device) { return *device = 0; }                                         \
  int SetDevice(DeviceIndex device, bool) { return km::check_ordinal(device), 0; }                   \
  int SetDevice(DeviceIndex device) { return SetDevice(device, false); }                             \
  int MaybeSetDevice(DeviceIndex device) { return SetDevice(device); }                               \
  DeviceIndex ExchangeDevice(DeviceIndex device) { return SetDevice(device); }                       \
  DeviceIndex MaybeExchangeDevice(DeviceIndex device) { return SetDevice(device); }                  \
  void c10_##cuda##_check_implementation(int error, const char*, const char*, int, bool) {           \
    km::check(error);                                                                                \
  }                                                                                                  \
  void c10_##cuda##_check_implementation(int error, const char*, const char*, unsigned, bool) {      \
    km::check(error);                                                                                \
  }                                                                                                  \
  namespace CUDA##CachingAllocator {                                                                 \
    std::atomic<void*> allocator = km::device_allocator();                                           \
  }                                                                                                  \
  }
DEVICE_FUNCTIONS(cuda, CUDA)
DEVICE_FUNCTIONS(hip, HIP)

namespace c10::cuda {
struct CUDAErrorLogCapture {
  CUDAErrorLogCapture() noexcept;
  std::string get_error_log_suffix() noexcept;
};
CUDAErrorLogCapture::CUDAErrorLogCapture() noexcept {}
std::string CUDAErrorLogCapture::get_error_log_suffix() noexcept { return {}; }
void c10_cuda_check_implementation(int error, const char*, const char*, unsigned, bool,
                                   CUDAErrorLogCapture*) {
  km::check(error);
}
}  // namespace c10::cuda

namespace at {

// An extension casts the device's generator to this.
struct CUDAGeneratorImpl {
  static DeviceType device_type();
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t steps);
  PhiloxCudaState philox_cuda_state(uint64_t steps);
};

DeviceType CUDAGeneratorImpl::device_type() { return kCUDA; }

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t steps) {
  const auto [seed, offset] = reinterpret_cast<km::GeneratorImpl*>(this)->advance(steps);
  return {seed, offset};
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t steps) {
  const auto [seed, offset] = philox_engine_inputs(steps);
  return {seed, offset};
}

namespace cuda {

void* getDeviceProperties(DeviceIndex) {
  alignas(16) static char properties[4096];  // a hipDeviceProp_t
  if (!*properties) km::check(hipGetDevicePropertiesR0600(properties, 0));
  return properties;
}

void* getCurrentDeviceProperties() { return getDeviceProperties(0); }
Allocator* getCUDADeviceAllocator() { return km::device_allocator(); }

int warp_size() {
  constexpr int kWarpSize = 87;  // of hipDeviceAttribute_t
  int lanes = 0;
  return km::check(hipDeviceGetAttribute(&lanes, kWarpSize, 0)), lanes;
}

namespace detail {
const Generator& getDefaultCUDAGenerator(DeviceIndex) { return km::default_generator(); }
}  // namespace detail

}  // namespace cuda

// These two take the place of PyTorch's own, as DLPack has a type of its own for ROCm.
DLDevice torchDeviceToDLDevice(Device device) {
  TORCH_CHECK(device.is_cuda() || device.is_cpu(), "Cannot pack tensors on ", device);
  return {device.is_cuda() ? kDLROCM : kDLCPU, 0};
}

Device dlDeviceToTorchDevice(DLDeviceType type, DeviceIndex, void*) {
  TORCH_CHECK(type == kDLROCM || type == kDLCPU || type == kDLROCMHost,
              "Unsupported device_type: ", int(type));
  return type == kDLROCM ? km::kGpu : Device(kCPU);
}

}  // namespace at

// Of the stable ABI. Each gives 0 for success.
extern "C" {
int aoti_torch_get_current_cuda_stream(int, void** stream) { return *stream = km::current_stream(), 0; }
int aoti_torch_create_cuda_guard(int device, void** guard) { return *guard = nullptr, device > 0; }
int aoti_torch_cuda_guard_set_index(void*, int device) { return device > 0; }
int aoti_torch_delete_cuda_guard(void*) { return 0; }
int aoti_torch_create_cuda_stream_guard(ihipStream_t* stream, int, ihipStream_t** guard) {
  return *guard = km::current_stream(), km::km_torch_set_stream(stream), 0;
}
int aoti_torch_delete_cuda_stream_guard(ihipStream_t* guard) { return km::km_torch_set_stream(guard), 0; }
}

#pragma GCC visibility pop
