// PyTorch's own operations as work of the current stream. The runtime hears which elements each reads and
// writes, so it knows what is initialised, and finds a race between streams. None of them is a launch.
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <functional>
#include <set>

#include "host_call.h"

namespace km {
namespace {

constexpr uint64_t kNoFiller = -1;

// These do not read what they replace.
const std::set<std::string_view> kOverwriting = {"aten::copy_", "aten::fill_", "aten::zero_", "aten::normal_",
                                                 "aten::uniform_"};
// A GPU takes these arguments in the host's memory too.
const std::set<std::string_view> kFromTheHost = {"scalars", "input_lengths", "target_lengths", "batch_sizes"};

// As km_operate takes them.
struct Elements : std::vector<uint64_t> {
  // What was never initialised reads as NaN, or as -1, so that a result which depends on it is plainly wrong.
  void add(const at::Tensor& tensor, bool writes, bool reads) {
    if (!tensor.numel() || !tensor.storage().data() ||
        !(tensor.is_cuda() || is_pinned(tensor.const_data_ptr())))
      return;
    c10::SmallVector<std::pair<uint64_t, uint64_t>, 6> axes;  // each with its stride and its count
    for (int64_t axis = 0; axis < tensor.dim(); ++axis)
      if (tensor.stride(axis) && tensor.size(axis) > 1)
        axes.emplace_back(tensor.stride(axis) * tensor.itemsize(), tensor.size(axis));
    std::ranges::sort(axes, std::greater());
    uint64_t run = tensor.itemsize();
    for (; !axes.empty() && axes.back().first <= run; axes.pop_back())
      run += axes.back().first * (axes.back().second - 1);
    const uint64_t filler = !reads ? kNoFiller : tensor.scalar_type() == c10::kBool ? 1 : 0xff;
    insert(end(), {uint64_t(tensor.const_data_ptr()), run, writes, filler, axes.size()});
    for (const auto& [stride, count] : axes) insert(end(), {count, stride});
  }
};

// The runtime is locked meanwhile.
thread_local bool is_on_the_host;

struct Job {
  std::function<void()> body;
  std::exception_ptr failure;

  void submit(const c10::OperatorHandle& op, const Elements& elements) {
    const auto run = [](void* data) {
      Job& job = *static_cast<Job*>(data);
      const auto leave = c10::make_scope_exit([] { is_on_the_host = false; });
      is_on_the_host = true;
      try {
        job.body();
        return true;
      } catch (...) {
        job.failure = std::current_exception();
        return false;
      }
    };
    check(km_operate(current_stream(), op.schema().name().c_str(), elements.data(), elements.size(), run,
                     this));
    if (failure) std::rethrow_exception(failure);
  }
};

bool is_copy(const c10::OperatorHandle& op) {
  return op.schema().name() == "aten::copy_" || op.schema().name() == "aten::_foreach_copy_";
}

Elements elements_of(const c10::OperatorHandle& op, const Stack& arguments) {
  Elements elements;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    const bool writes = is_written(argument);
    const bool reads = !writes || !(argument.is_out() || kOverwriting.count(op.schema().name()));
    each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      const bool is_index =
          argument.name() == "indices" && op.schema().name().find("index") != std::string::npos;
      TORCH_CHECK(
          tensor.is_cuda() || (!tensor.dim() && !writes) || is_index || is_copy(op) ||
              kFromTheHost.count(argument.name()),
          "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and ",
          tensor.device(), "! (argument ", argument.name(), " of ", op.schema().name(), ")");
      elements.add(tensor, writes, reads);
    });
  }
  return elements;
}

// Whether the host of a GPU would wait for the stream, to get a value or the size of a result.
bool waits(const c10::OperatorHandle& op, const Stack& arguments) {
  if (op.schema().name() == "aten::copy_") {
    const at::Tensor &to = arguments[0].toTensor(), &from = arguments[1].toTensor();
    return to.is_cuda() != from.is_cuda() &&
           (!arguments[2].toBool() || (to.is_cpu() && !is_pinned(to.const_data_ptr())));
  }
  if (op.schema().name() != "aten::index")
    return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
  bool has_mask = false;
  each_tensor(arguments[1], [&](const at::Tensor& index) { has_mask |= index.itemsize() == 1; });
  return has_mask;
}

// By its place among the arguments, the generator that the operation draws from.
std::optional<std::pair<size_t, at::Generator>> generator_of(const c10::OperatorHandle& op,
                                                             const Stack& arguments) {
  if (!op.hasTag(at::Tag::nondeterministic_seeded)) return {};
  const std::optional<int> place = op.schema().argumentIndexWithName("generator");
  if (!place) return {};
  const at::Generator generator =
      arguments[*place].isNone() ? default_generator() : arguments[*place].toGenerator();
  TORCH_CHECK(generator.device().is_cuda(), "Expected a 'cuda' device type for generator but found '",
              generator.device().type(), "'");
  return {{*place, generator}};
}

Stack stand_ins_for(const Stack& arguments, StandIns& stand_ins) {
  Stack stack;
  for (const c10::IValue& argument : arguments) stack.push_back(stand_ins.of(argument));
  return stack;
}

void copy_elements(const at::Tensor& from, const at::Tensor& to) {
  const size_t size = at::detail::computeStorageNbytes(to.sizes(), to.strides(), to.itemsize());
  if (size && from.storage().data()) memcpy(to.data_ptr(), from.const_data_ptr(), size);
}

Stack run_now(const c10::OperatorHandle& op, const Stack& arguments) {
  StandIns stand_ins(c10::kCPU);
  Stack stack = stand_ins_for(arguments, stand_ins);
  if (const auto generator = generator_of(op, arguments))
    stack[generator->first] = host_generator_from(generator->second);
  Job{[&] { run_cpu_kernel(op, stack); }}.submit(op, elements_of(op, arguments));
  if (op.schema().name() == "aten::copy_") return {arguments[0]};
  stand_ins.take_back(stack);
  Elements results;
  for (const auto& [_, own] : stand_ins.made) results.add(own, true, false);
  if (!results.empty())
    Job{[&] {
      for (const auto& [made, own] : stand_ins.made) copy_elements(made, own);
    }}.submit(op, results);
  return stack;
}

// Nothing runs yet, so the Meta kernel gives the results their shapes. Like a kernel's, the node has only
// addresses.
Stack capture(const c10::OperatorHandle& op, const Stack& arguments) {
  elements_of(op, arguments);  // for its errors
  Stack results = {arguments.at(0)};
  const auto generator = generator_of(op, arguments);
  if (op.schema().name() != "aten::copy_") {
    StandIns shapes(c10::kMeta);
    results = stand_ins_for(arguments, shapes);
    if (generator) results[generator->first] = c10::IValue();
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &results);
    shapes.take_back(results);
  }
  Elements elements = elements_of(op, arguments);
  StandIns stand_ins(c10::kCPU);
  const Stack inputs = stand_ins_for(arguments, stand_ins);
  std::vector<at::Tensor> outputs;
  for (const c10::IValue& result : results)
    each_tensor(result, [&](const at::Tensor& tensor) {
      elements.add(tensor, true, false);
      outputs.push_back(stand_ins.of(c10::IValue(tensor)).toTensor());
    });
  const auto job = std::make_shared<Job>([=] {
    Stack stack = inputs;
    if (generator) stack[generator->first] = host_generator_from(generator->second);
    run_cpu_kernel(op, stack);
    const c10::InferenceMode without_autograd;
    size_t next = 0;
    for (const c10::IValue& result : stack)
      each_tensor(result, [&](const at::Tensor& tensor) {
        if (const at::Tensor& output = outputs.at(next++); output.numel() && tensor.numel())
          output.copy_(tensor);
      });
  });
  keep_for_graph(job);
  job->submit(op, elements);
  return results;
}

bool copies_bytes(const at::Tensor& to, const at::Tensor& from) {
  return to.is_cuda() && from.is_cuda() && to.dtype() == from.dtype() && to.sizes() == from.sizes() &&
         (to.strides() == from.strides() ? to.is_non_overlapping_and_dense()
                                         : to.is_contiguous() && from.is_contiguous()) &&
         to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg() && !to.is_alias_of(from) &&
         from.storage().data();
}

}  // namespace

void operate(const c10::OperatorHandle& op, Stack* stack) {
  TORCH_CHECK(!is_on_the_host, "kernelmatrix: a CPU kernel that stands in for the device's has called ",
              op.operator_name(), " on the device");
  const Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  if (op.schema().name() == "aten::copy_" && copies_bytes(arguments[0].toTensor(), arguments[1].toTensor())) {
    const at::Tensor& to = arguments[0].toTensor();
    copy_on_stream(to.data_ptr(), arguments[1].toTensor().const_data_ptr(), to.nbytes());
    return stack->push_back(to);
  }
  const bool is_captured = is_capturing(), host_waits = waits(op, arguments);
  if (is_captured && host_waits) check(hipStreamSynchronize(current_stream()));  // which HIP refuses
  for (c10::IValue& result : (is_captured ? capture : run_now)(op, arguments))
    stack->push_back(std::move(result));
  if (host_waits) check(hipStreamSynchronize(current_stream()));
}

}  // namespace km
