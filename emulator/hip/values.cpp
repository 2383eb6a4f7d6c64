// A stream's waits for a value in memory, and its writes of one.
#include "memory.h"
#include "streams.h"

namespace {

enum Condition : u32 { kAtLeast, kEqual, kAnyBit, kAnyClearBit };

Error wait_for_value(const char* function, Stream* handle, ValueWait wait) {
  return on_stream(function, handle, [&](Stream& stream) {
    if (!lies_in_allocation(wait.address, wait.size) || wait.condition > kAnyClearBit) return kInvalidValue;
    if (stream.capture) lack("the capture of a wait for a value");
    return submit(handle, {.type = kWaitValue, .wait = wait, .is_atomic = true});
  });
}

Error write_value(const char* function, Stream* handle, void* address, u64 value, u64 size) {
  return on_stream(function, handle, [&](Stream&) {
    if (!lies_in_allocation(address, size)) return kInvalidValue;
    Work work = copy_of(address, &value, size, kHostToDevice);
    stage_source(work);
    work.is_atomic = true;
    return submit(handle, std::move(work));
  });
}

}  // namespace

bool is_met(const ValueWait& wait) {
  u64 found = 0;
  if (km_read(runtime.device, &found, u64(wait.address), wait.size)) {
    send_reports();
    return true;
  }
  const u64 seen = found & wait.mask;
  if (wait.condition == kAtLeast) return seen >= wait.value;
  if (wait.condition == kEqual) return seen == wait.value;
  return wait.condition == kAnyBit ? seen & wait.value : ~(found | wait.value) & wait.mask;
}

HIP_API Error hipStreamWaitValue32(Stream* stream, void* address, u32 value, u32 condition, u32 mask) {
  return wait_for_value(__func__, stream, {address, value, mask, condition, 4});
}

HIP_API Error hipStreamWaitValue64(Stream* stream, void* address, u64 value, u32 condition, u64 mask) {
  return wait_for_value(__func__, stream, {address, value, mask, condition, 8});
}

HIP_API Error hipStreamWriteValue32(Stream* stream, void* address, u32 value) {
  return write_value(__func__, stream, address, value, 4);
}

HIP_API Error hipStreamWriteValue64(Stream* stream, void* address, u64 value) {
  return write_value(__func__, stream, address, value, 8);
}
