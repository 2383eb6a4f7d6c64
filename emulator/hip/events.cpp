#include "captures.h"
#include "channel.h"

namespace {

constexpr u32 kDisableTiming = 2;
// For the record of an event, or a wait for one: in a capture it is a node of the graph.
constexpr u32 kExternal = 1;

Handles<Event> events;

Error on_event(const char* function, Event* event, auto body) {
  return call(function, [&] {
    if (!is_event(event)) return kInvalidHandle;
    Capture* const capture = capture_of(*event);
    if (capture) capture->invalidated = true;
    return capture ? kCapturedEvent : body();
  });
}

}  // namespace

bool is_event(const Event* event) { return events.has(event); }

Error record_event(Event* event, Stream* handle) {
  if (!is_event(event)) return kInvalidHandle;
  Stream* const stream = find_stream(handle);
  if (!stream) return kContextIsDestroyed;
  event->is_of_null_stream = stream->is_null();
  event->capture = stream->capture ? stream->capture->id : 0;
  if (!stream->capture) return submit(handle, {.type = kRecordEventNode, .event = event});
  event->tail = stream->tail;
  return stream->capture->invalidated ? kStreamCaptureInvalidated : kSuccess;
}

HIP_API Error hipEventCreateWithFlags(Event** result, u32 flags) {
  constexpr u32 kInterprocess = 4, kReleases = 0xe000'0000, kKnown = 7 | kReleases;
  return call(__func__, [&] {
    const bool illegal = flags & ~kKnown || __builtin_popcount(flags & kReleases) > 1 ||
                         (flags & kInterprocess && !(flags & kDisableTiming));
    return !result || illegal ? kInvalidValue : give(result, events.add({flags}));
  });
}

HIP_API Error hipEventCreate(Event** result) { return hipEventCreateWithFlags(result, 0); }

HIP_API Error hipEventDestroy(Event* event) {
  return call(__func__, [&] {
    if (!is_event(event)) return event ? kContextIsDestroyed : kInvalidHandle;
    events.destroy(event);
    return kSuccess;
  });
}

HIP_API Error hipEventRecord(Event* event, Stream* stream) {
  return call(__func__, [&] { return record_event(event, stream); });
}

HIP_API Error hipEventRecordWithFlags(Event* event, Stream* stream, u32 flags) {
  return call(__func__, [&] {
    if (flags > kExternal) return kInvalidValue;
    if (!flags || !is_event(event)) return record_event(event, stream);
    return submit(stream, {.type = kRecordEventNode, .event = event});
  });
}

HIP_API Error hipEventSynchronize(Event* event) {
  return on_event(__func__, event, [&] {
    if (const Error error = refuse_wait_for_event(*event)) return error;
    wait_for({event->record});
    return runtime.fault;
  });
}

HIP_API Error hipEventQuery(Event* event) {
  return on_event(__func__, event, [&] { return are_ready({event->record}) ? runtime.fault : kNotReady; });
}

HIP_API Error hipEventElapsedTime(f32* milliseconds, Event* start, Event* stop) {
  return call(__func__, [&] {
    if (!milliseconds) return kInvalidValue;
    if (runtime.fault) return runtime.fault;
    for (const Event* event : (Event*[]){start, stop})
      if (!is_event(event) || !event->record || event->flags & kDisableTiming) return kInvalidHandle;
    const Tasks records = {start->record, stop->record};
    if (!are_ready(records)) return kNotReady;
    static bool told;
    if (!std::exchange(told, true)) Message().tell(KM_TIMED);
    *milliseconds = i64(records[1]->event_time - records[0]->event_time) / 1e6;
    return kSuccess;
  });
}

HIP_API Error hipStreamWaitEvent(Stream* handle, Event* event, u32 flags) {
  return call(__func__, [&] {
    Stream* const stream = find_stream(handle);
    if (!stream || !is_event(event)) return kInvalidHandle;
    if (Capture* const capture = capture_of(*event)) return wait_in_capture(*stream, *capture, *event);
    if (flags && (flags != kExternal || !stream->capture)) return kInvalidValue;
    // Without the flag it is no part of a capture, but holds up what the stream does after that.
    Capture* const capture = flags ? nullptr : std::exchange(stream->capture, nullptr);
    const Error error = submit(handle, {.type = kWaitEventNode, .event = event});
    if (capture) stream->capture = capture;
    return error;
  });
}
