// The memory of PyTorch's device, and its operations, which the host runs as the work of a stream.
#include <array>

#include "embedding.h"
#include "memory.h"
#include "streams.h"

namespace {

// Those that work may still use, or that were let go inside a call of HIP.
std::vector<void*> unfreed;

bool touch_runs(u64 address, const u64* elements, u64 axis) {
  const auto [_, run, writes, filler, axes] = peek<std::array<u64, KM_ELEMENT_WORDS>>(elements);
  if (axis == axes) return !km_touch(runtime.device, address, run, writes, int(filler));
  const u64 count = elements[KM_ELEMENT_WORDS + 2 * axis], stride = elements[KM_ELEMENT_WORDS + 2 * axis + 1];
  for (u64 i = 0; i < count; ++i)
    if (!touch_runs(address + i * stride, elements, axis + 1)) return false;
  return true;
}

}  // namespace

Error run_operation(const Work& work) {
  const auto* elements = reinterpret_cast<const u64*>(work.arguments.data());
  for (const u64* const end = elements + work.arguments.size() / 8; elements < end;
       elements += KM_ELEMENT_WORDS + 2 * elements[KM_ELEMENT_WORDS - 1]) {
    if (touch_runs(*elements, elements, 0)) continue;
    send_reports();
    return runtime.fault = kIllegalAddress;
  }
  if (work.operation.run(work.operation.data)) return kSuccess;
  // Where it was not captured, its caller has the exception.
  if (work.capture) report_call("trap", "%s failed as its graph was replayed", site_of(work.site).function);
  return work.capture ? runtime.fault = kLaunchFailure : kSuccess;
}

int km_allocate_tensor(void** result, u64 size, bool is_pinned) {
  return call("PyTorch", [&] {
    return allocate(result, size, is_pinned ? MemoryKind::Pinned : MemoryKind::Device, kOfTensor);
  });
}

void km_free_tensor(void* address) {
  if (holds_lock()) return unfreed.push_back(address);
  call("PyTorch", [&] {
    unfreed.push_back(address);
    if (blocked_tasks().empty())
      for (const void* each : std::exchange(unfreed, {}))
        if (is_allocation(each)) release(each, name_site());
    return kSuccess;
  });
}

int km_operate(void* stream, const char* name, const u64* elements, u64 words, bool (*run)(void*),
               void* data) {
  return on_stream(name, static_cast<Stream*>(stream), [&](Stream& found) {
    const auto* const bytes = reinterpret_cast<const u8*>(elements);
    Work work = {.type = kOperation, .operation = {run, data}, .arguments = {bytes, bytes + 8 * words}};
    const Error error = submit(static_cast<Stream*>(stream), std::move(work));
    if (error || found.capture) return error;
    const TaskRef task = found.last;
    await_end_of({task});
    return task->error;
  });
}
