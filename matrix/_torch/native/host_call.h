// One call of PyTorch's CPU kernel on the device's memory.
//
// Each tensor of the device gets a stand-in, which is a CPU tensor over the same bytes. The tensors
// themselves stay as they are meanwhile, so other threads may use them.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "device.h"

namespace km {

using Stack = torch::jit::Stack;

// TorchScript gives such a list a type of its own.
inline bool lists_tensors(const c10::IValue& value) {
  return value.isList() && std::ranges::any_of(value.toListRef(), &c10::IValue::isTensor);
}

// With each defined tensor in the value replaced.
c10::IValue with_tensors(const c10::IValue& value, auto&& replace) {
  if (value.isTensor()) return value.toTensor().defined() ? c10::IValue(replace(value.toTensor())) : value;
  if (!lists_tensors(value)) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& member : value.toListRef()) list.push_back(with_tensors(member, replace));
  return list;
}

void each_tensor(const c10::IValue& value, auto&& visit) {
  if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
  if (lists_tensors(value))
    for (const c10::IValue& member : value.toListRef()) each_tensor(member, visit);
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

// The stack has the arguments alone, and then the results.
void run_cpu_kernel(const c10::OperatorHandle&, Stack&);

class StandIns {
 public:
  // Of the CPU or, to learn only the shapes of the results, Meta.
  explicit StandIns(c10::Device device) : device_(device) {}

  c10::IValue of(const c10::IValue& argument);
  // Gives the device's tensors the shapes of their stand-ins, and makes one for each result that is new.
  void take_back(Stack& results);
  // What the kernel has made in the host's memory, and where that belongs.
  std::vector<std::pair<at::Tensor, at::Tensor>> made;

 private:
  at::Tensor of(const at::Tensor&);
  at::Tensor result_for(const at::Tensor&);

  c10::Device device_;
  // The device's first.
  std::vector<std::pair<c10::Storage, c10::Storage>> storages_;
  std::vector<std::pair<at::Tensor, at::Tensor>> tensors_;
};

// A tensor of `storage`, whose layout and type are those of `model`.
at::Tensor tensor_like(const at::Tensor& model, c10::Storage storage);

}  // namespace km
