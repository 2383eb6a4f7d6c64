// Streams and events are the runtime's. A stream's id in PyTorch is its handle, and the default one is HIP's
// null.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "device.h"

namespace km {
namespace {

constexpr int kNotReady = 600;
constexpr unsigned kNonBlocking = 1, kWithoutTiming = 2;

thread_local ihipStream_t* thread_stream;

// Benchmarks size their loops by the time between events, so that is the host's.
std::mutex times_mutex;
std::map<void*, std::chrono::steady_clock::time_point> times;

ihipStream_t* handle_of(c10::Stream stream) { return reinterpret_cast<ihipStream_t*>(stream.id()); }
ihipEvent_t* as_event(void* event) { return static_cast<ihipEvent_t*>(event); }

c10::Stream stream_for(ihipStream_t* handle) {
  return c10::Stream(c10::Stream::UNSAFE, kGpu, reinterpret_cast<c10::StreamId>(handle));
}

bool is_ready(int error) {
  error == kNotReady ? void(hipGetLastError()) : check(error);
  return !error;
}

bool captures(ihipStream_t* stream) {
  int status = 0;
  return !hipStreamIsCapturing(stream, &status) && status;
}

// As on a GPU, each priority has 32 streams, which are handed out in turn.
c10::Stream stream_from_pool(int priority) {
  constexpr int kStreams = 32;
  static std::atomic<ihipStream_t*> pools[2][kStreams];
  static std::atomic<unsigned> turns[2];
  const bool is_urgent = priority < 0;
  std::atomic<ihipStream_t*>& slot = pools[is_urgent][turns[is_urgent]++ % kStreams];
  if (ihipStream_t* made = nullptr; !slot) {
    check(hipStreamCreateWithPriority(&made, kNonBlocking, -is_urgent));
    slot = made;
  }
  return stream_for(slot);
}

extern "C" EXPORTED double km_torch_milliseconds(void* start, void* end) {
  const std::lock_guard lock(times_mutex);
  return std::chrono::duration<double, std::milli>(times[end] - times[start]).count();
}

// A function without `override` is one that older releases lack.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  using Device = c10::Device;
  using Stream = c10::Stream;

  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return kGpu; }
  Device exchangeDevice(Device device) const override { return setDevice(device), kGpu; }
  void setDevice(Device device) const override { check_ordinal(device.index()); }
  void uncheckedSetDevice(Device) const noexcept override {}
  void synchronizeDevice(c10::DeviceIndex) const override { check(hipDeviceSynchronize()); }

  Stream getStream(Device) const noexcept override { return stream_for(thread_stream); }
  Stream getDefaultStream(Device) const override { return stream_for(nullptr); }
  Stream getStreamFromGlobalPool(Device, bool is_urgent) const override {
    return stream_from_pool(-is_urgent);
  }
  Stream getNewStream(Device, int priority) const override { return stream_from_pool(priority); }
  Stream exchangeStream(Stream stream) const noexcept override {
    return stream_for(std::exchange(thread_stream, handle_of(stream)));
  }
  void* getStreamNativeHandle(const Stream stream) const { return handle_of(stream); }
  bool isStreamCapturing(const Stream& stream) const { return captures(handle_of(stream)); }
  bool queryStream(const Stream& stream) const override {
    return is_ready(hipStreamQuery(handle_of(stream)));
  }
  void synchronizeStream(const Stream& stream) const override {
    check(hipStreamSynchronize(handle_of(stream)));
  }

  void record(void** event, const Stream& stream, c10::DeviceIndex, c10::EventFlag flag) const override {
    const unsigned flags = flag == c10::EventFlag::PYTORCH_DEFAULT ? kWithoutTiming : 0;
    if (!*event) check(hipEventCreateWithFlags(reinterpret_cast<ihipEvent_t**>(event), flags));
    check(hipEventRecord(as_event(*event), handle_of(stream)));
    const std::lock_guard lock(times_mutex);
    times[*event] = std::chrono::steady_clock::now();
  }

  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    if (event) hipEventDestroy(as_event(event));
    const std::lock_guard lock(times_mutex);
    times.erase(event);
  }

  void block(void* event, const Stream& stream) const override {
    if (event) check(hipStreamWaitEvent(handle_of(stream), as_event(event), 0));
  }

  bool queryEvent(void* event) const override { return !event || is_ready(hipEventQuery(as_event(event))); }

  void synchronizeEvent(void* event) const override {
    if (event) check(hipEventSynchronize(as_event(event)));
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    float emulated;
    check(hipEventElapsedTime(&emulated, as_event(start), as_event(end)));
    return km_torch_milliseconds(start, end);
  }
};

}  // namespace

void check(int error) {
  if (error) hipGetLastError();
  TORCH_CHECK(!error, "HIP error: ", hipGetErrorString(error));
}

void check_ordinal(int device) {
  TORCH_CHECK(device <= 0,
              "HIP error: invalid device ordinal. The emulator has one GPU, and no cuda:", device);
}

ihipStream_t* current_stream() { return thread_stream; }
bool is_capturing() { return thread_stream && captures(thread_stream); }

extern "C" EXPORTED ihipStream_t* km_torch_stream() { return thread_stream; }
extern "C" EXPORTED void km_torch_set_stream(ihipStream_t* stream) { thread_stream = stream; }

}  // namespace km
