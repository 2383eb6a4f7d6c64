#include "captures.h"
#include "reports.h"

namespace {

constexpr u64 kLegacyStream = 1, kPerThreadStream = 2;

Handles<Stream> streams;
u64 streams_made;
Lasting<Stream> null_stream;
std::vector<Stream*> busy_streams;
thread_local Stream* own_stream;
thread_local bool null_is_own;

Error create_stream(Stream** result, u32 flags, int priority) {
  if (!result || flags > 1) return kInvalidValue;
  const u64 number = Origin::kFirstStream + streams_made++ % (Origin::kStreams - Origin::kFirstStream);
  return give(result, streams.add({flags, min(max(priority, -1), 1), number}));
}

// The last task of each stream that the host may yet have to wait for.
Tasks last_tasks(bool only_blocking) {
  Tasks found;
  std::erase_if(busy_streams, [&](Stream* stream) {
    const Task& last = *stream->last;
    stream->is_busy = last.outcome != Outcome::Done || last.ready_at > host_time() ||
                      !precedes(last.place.clock, host_clock());
    if (stream->is_busy && (stream->is_blocking() || !only_blocking)) found.push_back(stream->last);
    return !stream->is_busy;
  });
  return found;
}

// What a wait for the stream waits for.
Tasks work_of(const Stream& stream) {
  const bool is_alone = !stream.is_null() || !has_streams();
  return is_alone ? Tasks{stream.last} : last_tasks(true);
}

}  // namespace

PerThreadDefault::PerThreadDefault() { null_is_own = true; }
PerThreadDefault::~PerThreadDefault() { null_is_own = false; }
bool is_null_stream_own() { return null_is_own; }

bool has_streams() { return streams_made || !streams.is_empty(); }

Stream* find_stream(Stream* handle) {
  const bool is_null = !handle || u64(handle) == kLegacyStream;
  if (u64(handle) == kPerThreadStream || (is_null && null_is_own))
    return own_stream ?: own_stream = streams.add({.number = Origin::kThreadsStream});
  if (is_null) return &*null_stream;
  return streams.has(handle) ? handle : nullptr;
}

TaskRef add_tasks(Work work, Origin origin, Tasks after) {
  if (work.type == kGraphNode) return add_graph_tasks(*work.graph, origin, after);
  const bool has_event =
      (work.type == kRecordEventNode || work.type == kWaitEventNode) && is_event(work.event);
  if (has_event && work.type == kWaitEventNode) after.push_back(work.event->record);
  const TaskRef task = add_task(std::move(work), origin, after);
  if (has_event && task->work.type == kRecordEventNode) task->work.event->record = task;
  return task;
}

Error submit(Stream* handle, Work work, bool waits) {
  Stream* const stream = find_stream(handle);
  if (!stream) return kContextIsDestroyed;
  work.site = work.type == kOperation ? name_site() : note_site();
  if (stream->capture) return add_to_capture(*stream, std::move(work));
  Tasks after = work_of(*stream);
  if (stream->is_blocking() && !stream->is_null()) after.push_back(null_stream->last);
  const Error earlier_fault = runtime.fault;
  const TaskRef task = stream->last =
      add_tasks(std::move(work), {.stream = stream->number}, std::move(after));
  if (!std::exchange(stream->is_busy, true)) busy_streams.push_back(stream);
  run_tasks();
  if (waits) wait_for({task});
  // As on a GPU, a kernel's fault shows in the calls that follow.
  if (task->work.type == kCallback) return kSuccess;
  return waits || task->error != runtime.fault ? task->error : earlier_fault;
}

void wait_for_device() { wait_for(last_tasks(false)); }

void finish_all_streams() {
  if (!holds_lock() && runtime.device) call("exit", [] { return wait_for_device(), kSuccess; });
}

HIP_API Error hipStreamCreate(Stream** result) {
  return call(__func__, [&] { return create_stream(result, 0, 0); });
}

HIP_API Error hipStreamCreateWithFlags(Stream** result, u32 flags) {
  return call(__func__, [&] { return create_stream(result, flags, 0); });
}

HIP_API Error hipStreamCreateWithPriority(Stream** result, u32 flags, int priority) {
  return call(__func__, [&] { return create_stream(result, flags, priority); });
}

HIP_API Error hipExtStreamCreateWithCUMask(Stream** result, u32 words, const u32* mask) {
  return call(__func__, [&] {
    if (!result) return kInvalidHandle;
    if (!words || !mask) return kInvalidValue;
    create_stream(result, 0, 0);
    (*result)->units.assign(mask, mask + words);
    return kSuccess;
  });
}

// ROCm waits for the stream's work here.
HIP_API Error hipStreamDestroy(Stream* handle) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!streams.has(handle)) return kInvalidHandle;
    leave_capture(stream);
    wait_for({stream.last});
    std::erase(busy_streams, handle);
    streams.destroy(handle);
    return kSuccess;
  });
}

HIP_API Error hipStreamSynchronize(Stream* handle) {
  return on_stream(__func__, handle, [](Stream& stream) {
    if (const Error error = refuse_wait_for(stream)) return error;
    wait_for(work_of(stream));
    return runtime.fault;
  });
}

HIP_API Error hipStreamQuery(Stream* handle) {
  return on_stream(__func__, handle, [](Stream& stream) {
    if (const Error error = refuse_wait_for(stream)) return error;
    return are_ready(work_of(stream)) ? runtime.fault : kNotReady;
  });
}

HIP_API Error hipDeviceSynchronize() {
  return call(__func__, [] {
    if (const Error error = refuse_in_any_capture(kStreamCaptureUnsupported)) return error;
    wait_for_device();
    return runtime.fault;
  });
}

HIP_API Error hipStreamGetFlags(Stream* handle, u32* result) {
  return on_stream(__func__, handle, [&](Stream& stream) { return give(result, stream.flags); });
}

HIP_API Error hipStreamGetPriority(Stream* handle, int* result) {
  return on_stream(__func__, handle, [&](Stream& stream) { return give(result, stream.priority); });
}

HIP_API Error hipStreamGetId(Stream* handle, u64* result) {
  static u64 last_id;
  return on_stream(__func__, handle,
                   [&](Stream& stream) { return give(result, stream.id = stream.id ?: ++last_id); });
}

HIP_API Error hipStreamGetDevice(Stream* handle, int* result) {
  return on_stream(__func__, handle, [&](Stream&) { return give(result, 0); });
}

HIP_API int hipGetStreamDeviceId(Stream* handle) {
  const Lock lock;
  return find_stream(handle) ? 0 : -1;
}

// One bit for each compute unit. A stream that was given none has all.
HIP_API Error hipExtStreamGetCUMask(Stream* handle, u32 words, u32* mask) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    const u32 units = runtime.settings.card.compute_units;
    if (!mask || words < divide_up(units, 32)) return kInvalidValue;
    u32 any = 0;
    for (u32 i = 0; 32 * i < units && i < stream.units.size(); ++i)
      any |= mask[i] = stream.units[i] & ones(units - 32 * i);
    for (u32 i = 0; 32 * i < units && !any; ++i) mask[i] = ones(units - 32 * i);
    return kSuccess;
  });
}

HIP_API Error hipLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
  return call(__func__, [&] {
    return function ? submit(stream, {.type = kHostNode, .host = {function, data}}) : kInvalidValue;
  });
}

HIP_API Error hipStreamAddCallback(Stream* handle, void (*function)(Stream*, Error, void*), void* data,
                                   u32 flags) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!function || flags) return kInvalidValue;
    if (stream.capture) return kStreamCaptureUnsupported;
    return submit(handle, {.type = kCallback, .callback = {function, handle, data}});
  });
}
