// Puts the device into PyTorch. In a CUDA build it takes the place of what is there.
#include <ATen/TensorIterator.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/Copy.h>
#include <ATen/native/transformers/attention.h>
#include <torch/library.h>

#include <set>

#include "host_call.h"

namespace at {

// PyTorch chooses its hooks once, so these are registered as the library loads, which is before `torch._C`
// does.
struct KernelmatrixHooks final : CUDAHooksInterface {
  KernelmatrixHooks(CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasROCM() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  int getNumGPUs() const override { return 1; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex current_device() const override { return 0; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  void setCurrentDevice(DeviceIndex device) const override { km::check_ordinal(device); }
  void deviceSynchronize(DeviceIndex) const override { km::check(hipDeviceSynchronize()); }
  std::string showConfig() const override { return "  - kernelmatrix's emulator as the \"cuda\" device\n"; }
  Device getDeviceFromPtr(void*) const override { return km::kGpu; }
  bool isPinnedPtr(const void* address) const override { return km::is_pinned(address); }
  Allocator* getPinnedMemoryAllocator() const override { return km::pinned_allocator(); }
  Allocator* getCUDADeviceAllocator() const override { return km::device_allocator(); }
  const Generator& getDefaultGenerator(DeviceIndex) const override { return km::default_generator(); }
  Generator getNewGenerator(DeviceIndex) const override { return km::new_generator(); }
};

C10_REGISTER_CLASS_WITH_PRIORITY(CUDAHooksRegistry, CUDAHooks, c10::REGISTRY_PREFERRED, KernelmatrixHooks)

// Or a CUDA build would print that its own hooks are passed over.
[[gnu::constructor]] static void silence_registry() {
  const_cast<bool&>(CUDAHooksRegistry()->warning_) = false;
}

}  // namespace at

namespace km {
namespace {

using c10::DispatchKey;

// Other composite operations work through the dispatcher, where a library may have replaced their parts.
// These ask for the device's own kernels.
const std::set<std::string_view> kNotForEveryDevice = {"aten::convolution", "aten::convolution_backward",
                                                       "aten::linalg_lstsq"};

// The CPU's kernel touches no element, so it serves as it is.
void change_layout(const c10::OperatorHandle& op, Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

void resize(const c10::OperatorHandle& op, Stack* stack) {
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  const at::Tensor& tensor = arguments[0].toTensor();
  const std::vector<int64_t> sizes = arguments[1].toIntVector();
  const size_t size =
      at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(), tensor.storage_offset());
  if (c10::multiply_integers(sizes) > 0 && size > tensor.storage().nbytes())
    resize_storage(*tensor.storage().unsafeGetStorageImpl(), size);
  change_layout(op, stack);
}

void copy(at::TensorIterator& tensors, bool non_blocking) {
  static const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", "");
  Stack stack = {tensors.tensor(0), tensors.tensor(1), non_blocking};
  operate(op, &stack);
}

at::Tensor& set_to_nothing(at::Tensor& tensor) {
  return tensor.set_(c10::Storage({}, 0, device_allocator(), true), 0, {0}, {});
}

void lack(const c10::OperatorHandle& op, Stack*) {
  TORCH_CHECK_NOT_IMPLEMENTED(false, op.operator_name(),
                              " is missing from kernelmatrix's device: PyTorch has no CPU kernel for it");
}

bool changes_only_layout(const c10::OperatorHandle& op) {
  const auto& results = op.schema().returns();
  return op.schema().name() == "aten::set_" || op.schema().name() == "aten::is_set_to" ||
         (!results.empty() && results[0].alias_info() && !results[0].alias_info()->isWrite());
}

void register_kernel(torch::Library& library, const c10::OperatorHandle& op) {
  const auto has = [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); };
  const bool is_composite = has(DispatchKey::CompositeExplicitAutograd) ||
                            has(DispatchKey::CompositeImplicitAutograd) ||
                            has(DispatchKey::CompositeExplicitAutogradNonFunctional);
  const std::string name = toString(op.operator_name());
  using Kernel = torch::CppFunction;
  if (name == "aten::empty.memory_format")
    library.impl(name.c_str(), empty);
  else if (name == "aten::empty_strided")
    library.impl(name.c_str(), empty_strided);
  else if (name == "aten::set_")
    library.impl(name.c_str(), set_to_nothing);
  else if (name == "aten::record_stream")  // no memory is used twice
    library.impl(name.c_str(), [](at::Tensor&, c10::Stream) {});
  else if (name == "aten::resize_")
    library.impl(name.c_str(), Kernel::makeFromBoxedFunction<resize>());
  else if (!has(DispatchKey::CPU) && !is_composite)
    library.impl(name.c_str(), Kernel::makeFromBoxedFunction<lack>());
  else if (!has(DispatchKey::CPU) && !has(DispatchKey::CUDA) && !kNotForEveryDevice.count(op.schema().name()))
    return;
  else if (changes_only_layout(op) || name == "aten::_efficientzerotensor")
    library.impl(name.c_str(), Kernel::makeFromBoxedFunction<change_layout>());
  else
    library.impl(name.c_str(), Kernel::makeFromBoxedFunction<operate>());
}

}  // namespace

extern "C" EXPORTED void km_torch_register() {
  c10::SetAllocator(c10::kCUDA, device_allocator(), UINT8_MAX);
  c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, new Guard);
  at::native::copy_stub.set_cuda_dispatch_ptr(copy);
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(
      nullptr);  // attention then takes its plain formula

  struct : c10::WarningHandler {
    void process(const c10::Warning&) override {}
  } silence;  // on replacing a kernel
  const c10::WarningUtils::WarningHandlerGuard silenced(&silence);
  static torch::Library library(torch::Library::IMPL, "aten", DispatchKey::CUDA, __FILE__, __LINE__);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames())
    if (const auto op = c10::Dispatcher::singleton().findSchema(name); op && name.getNamespace() == "aten")
      register_kernel(library, *op);
}

// False if there is no room.
extern "C" EXPORTED bool km_torch_resize_storage(c10::StorageImpl* storage, size_t size) try {
  return resize_storage(*storage, size), true;
} catch (const c10::Error&) {
  return false;
}

}  // namespace km
