#include "host_call.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>

#include <set>

namespace km {
namespace {

// A GPU sums 16-bit floats in fp32 for these. The CPU's kernels lose digits in them, or take minutes.
const std::set<std::string_view> kProducts = {"aten::mm",          "aten::bmm",
                                              "aten::addmm",       "aten::addmm_",
                                              "aten::baddbmm",     "aten::baddbmm_",
                                              "aten::addbmm",      "aten::addbmm_",
                                              "aten::addmv",       "aten::addmv_",
                                              "aten::dot",         "aten::_addmm_activation",
                                              "aten::convolution", "aten::convolution_backward"};
// Some arguments of a norm may be fp32 already. These keep their statistics in fp32.
const std::set<std::string_view> kWithStatistics = {"aten::native_layer_norm", "aten::native_batch_norm",
                                                    "aten::_native_batch_norm_legit",
                                                    "aten::_batch_norm_with_update"};
const std::set<std::string_view> kOtherSums = {
    "aten::nll_loss_forward",           "aten::nll_loss2d_forward",
    "aten::native_group_norm",          "aten::native_group_norm_backward",
    "aten::native_layer_norm_backward", "aten::native_batch_norm_backward"};

bool is_narrow(const at::Tensor& tensor) {
  return tensor.scalar_type() == c10::kHalf || tensor.scalar_type() == c10::kBFloat16;
}

void call_cpu_kernel(const c10::OperatorHandle& op, Stack& stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

void run_in_fp32(const c10::OperatorHandle& op, Stack& stack, c10::ScalarType narrow) {
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  c10::ScalarType later_results = kWithStatistics.count(op.schema().name()) ? c10::kFloat : narrow;
  for (size_t i = 0; i < stack.size(); ++i)
    stack[i] = with_tensors(stack[i], [&](const at::Tensor& tensor) {
      const c10::Argument& argument = op.schema().arguments()[i];
      if (argument.name() == "weight" && tensor.scalar_type() == c10::kFloat) later_results = c10::kFloat;
      const at::Tensor wide = is_narrow(tensor) ? tensor.to(c10::kFloat) : tensor;
      if (is_written(argument)) written.emplace_back(tensor, wide);
      return wide;
    });
  call_cpu_kernel(op, stack);
  for (const auto& [tensor, wide] : written)
    (tensor.sizes() == wide.sizes() ? tensor : tensor.resize_(wide.sizes())).copy_(wide);
  for (size_t i = 0; i < stack.size(); ++i)
    stack[i] = with_tensors(stack[i], [&](const at::Tensor& result) {
      for (const auto& [tensor, wide] : written)
        if (result.is_same(wide)) return tensor;
      return result.scalar_type() == c10::kFloat ? result.to(i ? later_results : narrow) : result;
    });
}

}  // namespace

void run_cpu_kernel(const c10::OperatorHandle& op, Stack& stack) {
  // A replay of a graph comes from anywhere, with any mode on.
  const c10::impl::ForceDispatchKeyGuard plain(
      c10::default_included_set,
      c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  std::optional<c10::ScalarType> narrow;
  const std::string& name = op.schema().name();
  bool is_mixed = false;
  for (const c10::IValue& argument : stack)
    each_tensor(argument, [&](const at::Tensor& tensor) {
      if (!narrow && is_narrow(tensor)) narrow = tensor.scalar_type();
      TORCH_CHECK(!c10::isIntegralType(tensor.scalar_type(), true) || !kProducts.count(name), '"', name,
                  "\" not implemented for '", tensor.scalar_type(), "' on a GPU");
      is_mixed |= tensor.scalar_type() != narrow;
    });
  if (!narrow) return call_cpu_kernel(op, stack);
  if ((kProducts.count(name) && !is_mixed) || kWithStatistics.count(name) || kOtherSums.count(name))
    return run_in_fp32(op, stack, *narrow);
  const Stack arguments = stack;
  try {
    call_cpu_kernel(op, stack);
  } catch (const c10::Error& error) {
    // A GPU has most kernels for 16 bits that the CPU lacks, but for those of linear algebra.
    if (!strstr(error.what_without_backtrace(), "not implemented for '") || name.find("linalg") != name.npos)
      throw;
    run_in_fp32(op, stack = arguments, *narrow);
  }
}

at::Tensor tensor_like(const at::Tensor& model, c10::Storage storage) {
  const c10::DispatchKeySet keys(c10::computeDispatchKey({}, c10::kStrided, storage.device()));
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  impl._set_conj(model.is_conj());
  impl._set_neg(model.is_neg());
  if (model.unsafeGetTensorImpl()->is_wrapped_number()) impl.set_wrapped_number(true);
  return tensor;
}

c10::IValue StandIns::of(const c10::IValue& argument) {
  if (argument.isDevice() && argument.toDevice().is_cuda())
    return check_ordinal(argument.toDevice().index()), device_;
  return with_tensors(argument, [&](const at::Tensor& tensor) { return of(tensor); });
}

at::Tensor StandIns::of(const at::Tensor& tensor) {
  if (!tensor.is_cuda() && (device_.is_cpu() || !tensor.dim())) return tensor;
  for (const auto& [own, stand_in] : tensors_)
    if (own.is_same(tensor)) return stand_in;
  const c10::Storage& storage = tensor.storage();
  auto found =
      std::ranges::find_if(storages_, [&](const auto& pair) { return pair.first.is_alias_of(storage); });
  if (found == storages_.end()) {
    c10::DataPtr data(device_.is_cpu() ? const_cast<void*>(storage.data()) : nullptr, device_);
    const c10::Storage stand_in({}, storage.nbytes(), std::move(data), c10::GetAllocator(device_.type()),
                                true);
    found = storages_.emplace(found, storage, stand_in);
  }
  return tensors_.emplace_back(tensor, tensor_like(tensor, found->second)).second;
}

void StandIns::take_back(Stack& results) {
  for (const auto& [own, stand_in] : tensors_) {
    const bool has_moved = stand_in.storage().nbytes() > own.storage().nbytes() ||
                           (device_.is_cpu() && stand_in.storage().data() != own.storage().data());
    if (!has_moved && own.sizes() == stand_in.sizes() && own.strides() == stand_in.strides()) continue;
    if (stand_in.storage().nbytes() > own.storage().nbytes())
      resize_storage(*own.storage().unsafeGetStorageImpl(), stand_in.storage().nbytes());
    own.unsafeGetTensorImpl()->set_sizes_and_strides(stand_in.sizes(), stand_in.strides(),
                                                     stand_in.storage_offset());
    if (has_moved) made.emplace_back(stand_in, own);
  }
  for (c10::IValue& result : results)
    result = with_tensors(result, [&](const at::Tensor& tensor) { return result_for(tensor); });
}

at::Tensor StandIns::result_for(const at::Tensor& result) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      result.layout() == c10::kStrided && !result.is_quantized() && !result.is_nested(),
      "kernelmatrix's device has no sparse, quantized or nested tensors");
  for (const auto& [own, stand_in] : tensors_)
    if (stand_in.is_same(result)) return own;
  auto found = std::ranges::find_if(
      storages_, [&](const auto& pair) { return pair.second.is_alias_of(result.storage()); });
  const bool is_new = found == storages_.end();
  if (is_new)
    found = storages_.emplace(found, c10::Storage({}, result.storage().nbytes(), device_allocator(), true),
                              result.storage());
  const at::Tensor own = tensor_like(result, found->first);
  if (result.storage().data() != own.storage().data()) made.emplace_back(result, own);
  return own;
}

}  // namespace km
