// Each storage is an allocation of the HIP runtime's, of exactly its size. Nothing is cached or used twice.
#include <ATen/EmptyTensor.h>

#include <map>
#include <mutex>

#include "device.h"

namespace km {
namespace {

constexpr int kOutOfMemory = 2, kDeviceToDevice = 3;

struct Block {
  size_t size;
  bool is_pinned;
  // It frees the memory. A graph shares it.
  std::shared_ptr<void> owner;
};

std::mutex blocks_mutex;
std::map<const void*, Block> blocks;
int64_t bytes_now, most_bytes;
std::vector<std::shared_ptr<void>> kept_for_graph;

// PyTorch counts in these steps.
int64_t counted(const Block& block) { return block.is_pinned ? 0 : (block.size + 511) / 512 * 512; }

void release(void* address) {
  std::shared_ptr<void> owner;  // it ends after the lock, as HIP may wait for the GIL
  const std::lock_guard lock(blocks_mutex);
  if (auto found = blocks.extract(address)) {
    bytes_now -= counted(found.mapped());
    owner = std::move(found.mapped().owner);
  }
}

struct Allocator : c10::Allocator {
  bool pins = false;

  c10::DataPtr allocate(size_t size) override {
    void* address = nullptr;
    if (size) {
      const int error = km_allocate_tensor(&address, size, pins);
      TORCH_CHECK_WITH(OutOfMemoryError, error != kOutOfMemory || !hipGetLastError(),
                       "HIP out of memory. Tried to allocate ", size, " bytes");
      check(error);
      const Block block = {size, pins, {address, km_free_tensor}};
      if (is_capturing()) keep_for_graph(block.owner);
      const std::lock_guard lock(blocks_mutex);
      blocks[address] = block;
      most_bytes = std::max(most_bytes, bytes_now += counted(block));
    }
    return {address, address, release, pins ? c10::Device(c10::kCPU) : kGpu};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t size) const override {
    pins ? default_copy_data(to, from, size) : copy_on_stream(to, from, size);
  }
};

// An extension may take it for the caching allocator, whose further virtual functions differ by release.
template <int Count>
struct WithLackingFunctions : WithLackingFunctions<Count - 1> {
  virtual void lack(std::integral_constant<int, Count>) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "kernelmatrix's device has no caching allocator, only allocate()");
  }
};
template <>
struct WithLackingFunctions<0> : Allocator {};

}  // namespace

c10::Allocator* device_allocator() {
  static WithLackingFunctions<80> allocator;
  return &allocator;
}

c10::Allocator* pinned_allocator() {
  static Allocator allocator;
  allocator.pins = true;
  return &allocator;
}

bool is_pinned(const void* address) {
  const std::lock_guard lock(blocks_mutex);
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return false;
  const auto& [start, block] = *--found;
  return block.is_pinned && address < static_cast<const char*>(start) + block.size;
}

// The copy has the same bytes initialised.
void copy_on_stream(void* to, const void* from, size_t size) {
  if (size) check(hipMemcpyAsync(to, from, size, kDeviceToDevice, current_stream()));
}

void keep_for_graph(std::shared_ptr<void> thing) {
  const std::lock_guard lock(blocks_mutex);
  kept_for_graph.push_back(std::move(thing));
}

void resize_storage(c10::StorageImpl& storage, size_t size) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr data = device_allocator()->allocate(size);
  copy_on_stream(data.get(), storage.data(), std::min(size, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(size);
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype, std::optional<c10::Layout>,
                 std::optional<c10::Device> device, std::optional<bool> pins,
                 std::optional<c10::MemoryFormat> format) {
  check_ordinal(device.value_or(kGpu).index());
  TORCH_CHECK(!pins.value_or(false), "Only dense CPU tensors can be pinned");
  return at::detail::empty_generic(sizes, device_allocator(), c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<c10::ScalarType> dtype, std::optional<c10::Layout>,
                         std::optional<c10::Device> device, std::optional<bool>) {
  check_ordinal(device.value_or(kGpu).index());
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(),
                                           c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                           c10::dtype_or_default(dtype));
}

extern "C" {

EXPORTED int64_t km_torch_bytes(bool most) { return most ? most_bytes : bytes_now; }
EXPORTED void km_torch_forget_most_bytes() { most_bytes = bytes_now; }

// What the capture that has just ended needs for its replays.
EXPORTED void* km_torch_take_graph_memory() {
  const std::lock_guard lock(blocks_mutex);
  return new auto(std::exchange(kept_for_graph, {}));
}

EXPORTED void km_torch_free_graph_memory(decltype(kept_for_graph)* taken) { delete taken; }

}  // extern "C"
}  // namespace km
