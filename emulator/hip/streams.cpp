// Streams, events, and the capture of a stream's work as a graph.
#include "streams.h"

#include "channel.h"

struct Event {
  u32 flags = 0;
  u64 time = 0;     // 0 until it is recorded
  u64 capture = 0;  // the id of the capture that recorded it last, if one did
  std::vector<Node*> tail = {};
};

namespace {

constexpr u64 kLegacyStream = 1, kPerThreadStream = 2;
constexpr u32 kDisableTiming = 2;

Handles<Stream> streams;
Handles<Event> events;
std::vector<std::unique_ptr<Capture>> captures;
u64 captures_begun;
Stream null_stream;
thread_local Stream own_stream;
thread_local bool null_is_own;  // the program was compiled with a default stream for each thread

Error on_stream(const char* function, Stream* handle, auto body) {
  return call(function, [&] {
    Stream* const stream = find_stream(handle);
    return stream ? body(*stream) : kContextIsDestroyed;
  });
}

Error create_stream(Stream** result, u32 flags, int priority) {
  if (!result || flags > 1) return kInvalidValue;
  return give(result, streams.add({flags, min(max(priority, -1), 1)}));
}

Error synchronise(Stream& stream) {
  if (!stream.capture) return runtime.fault;
  stream.capture->invalidated = true;
  return kStreamCaptureUnsupported;
}

void join(Stream& stream, Capture& capture) {
  stream.capture = &capture;
  stream.tail.clear();
  capture.streams.push_back(&stream);
}

// Whether the origin has waited for all that the other streams did.
bool is_joined(const Capture& capture) {
  std::unordered_set<const Node*> reached;
  std::vector<Node*> waiting = capture.origin->tail;
  while (!waiting.empty()) {
    Node* const node = waiting.back();
    waiting.pop_back();
    if (reached.insert(node).second)
      waiting.insert(waiting.end(), node->dependencies.begin(), node->dependencies.end());
  }
  bool joined = true;
  for (const Stream* stream : capture.streams)
    for (Node* node : stream->tail) joined &= reached.contains(node);
  return joined;
}

Graph* end_capture(Capture* capture) {
  Graph* const graph = capture->graph;
  for (Stream* stream : capture->streams) stream->capture = nullptr;
  std::erase_if(captures, [&](const auto& other) { return other.get() == capture; });
  return graph;
}

int capture_status(const Stream& stream) { return !stream.capture ? 0 : stream.capture->invalidated ? 2 : 1; }

struct Callback {
  void (*function)(Stream*, Error, void*);
  Stream* stream;
  void* data;
};

}  // namespace

Stream* find_stream(Stream* handle) {
  if (u64(handle) == kPerThreadStream || (!handle && null_is_own)) return &own_stream;
  if (!handle || u64(handle) == kLegacyStream) return &null_stream;
  return streams.has(handle) ? handle : nullptr;
}

bool is_capturing(Stream* handle) { return find_stream(handle)->capture; }

Error submit(Stream* handle, Work work) {
  Stream* const stream = find_stream(handle);
  if (stream && stream->capture && !stream->capture->invalidated) {
    Node* const node =
        add_node(*stream->capture->graph, std::move(work), stream->tail.data(), stream->tail.size());
    stream->tail = {node};
    return kSuccess;
  }
  return !stream ? kContextIsDestroyed : stream->capture ? kStreamCaptureInvalidated : perform(work);
}

// Streams

HIP_API Error hipStreamCreate(Stream** result) {
  return call(__func__, [&] { return create_stream(result, 0, 0); });
}

HIP_API Error hipStreamCreateWithFlags(Stream** result, u32 flags) {
  return call(__func__, [&] { return create_stream(result, flags, 0); });
}

HIP_API Error hipStreamCreateWithPriority(Stream** result, u32 flags, int priority) {
  return call(__func__, [&] { return create_stream(result, flags, priority); });
}

HIP_API Error hipStreamDestroy(Stream* handle) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!streams.has(handle)) return kInvalidHandle;
    if (stream.capture && stream.capture->origin == handle) destroy_graph(end_capture(stream.capture));
    if (stream.capture) std::erase(stream.capture->streams, handle);
    streams.destroy(handle);
    return kSuccess;
  });
}

HIP_API Error hipStreamSynchronize(Stream* handle) { return on_stream(__func__, handle, synchronise); }

HIP_API Error hipStreamGetFlags(Stream* handle, u32* result) {
  return on_stream(__func__, handle, [&](Stream& stream) { return give(result, stream.flags); });
}

HIP_API Error hipStreamGetPriority(Stream* handle, int* result) {
  return on_stream(__func__, handle, [&](Stream& stream) { return give(result, stream.priority); });
}

HIP_API Error hipStreamGetDevice(Stream* handle, int* result) {
  return on_stream(__func__, handle, [&](Stream&) { return give(result, 0); });
}

HIP_API int hipGetStreamDeviceId(Stream* handle) {
  const Lock lock;
  return find_stream(handle) ? 0 : -1;
}

// One bit for each compute unit, all of which every stream may use.
HIP_API Error hipExtStreamGetCUMask(Stream* handle, u32 words, u32* mask) {
  return on_stream(__func__, handle, [&](Stream&) {
    const u32 units = runtime.settings.card.compute_units;
    if (!mask || words < divide_up(units, 32)) return kInvalidValue;
    for (u32 i = 0; 32 * i < units; ++i) mask[i] = ones(units - 32 * i);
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
    Callback callback = {function, handle, data};
    const auto run = [](void* given) {
      const auto [function, stream, data] = *static_cast<Callback*>(given);
      function(stream, runtime.fault, data);
    };
    call_unlocked({run, &callback});
    return kSuccess;
  });
}

// Events

bool is_event(const Event* event) { return events.has(event); }

// No two have one time, since programs divide by the difference.
void stamp_event(Event* event) {
  if (is_event(event)) event->time = runtime.nanoseconds += 1000;
}

Error record_event(Event* event, Stream* handle) {
  if (!is_event(event)) return kInvalidHandle;
  Stream* const stream = find_stream(handle);
  if (!stream) return kContextIsDestroyed;
  event->capture = stream->capture ? stream->capture->id : 0;
  if (!stream->capture) return perform({.type = kRecordEventNode, .event = event});
  event->tail = stream->tail;
  return kSuccess;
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
  constexpr u32 kExternal = 1;
  return call(__func__, [&] {
    if (flags > kExternal) return kInvalidValue;
    if (!flags || !is_event(event)) return record_event(event, stream);
    return submit(stream, {.type = kRecordEventNode, .event = event});
  });
}

HIP_API Error hipEventSynchronize(Event* event) {
  return call(__func__, [&] { return is_event(event) ? runtime.fault : kInvalidHandle; });
}

HIP_API Error hipEventElapsedTime(f32* milliseconds, Event* start, Event* stop) {
  return call(__func__, [&] {
    if (!milliseconds) return kInvalidValue;
    if (runtime.fault) return runtime.fault;
    for (const Event* event : (Event*[]){start, stop})
      if (!is_event(event) || !event->time || event->flags & kDisableTiming) return kInvalidHandle;
    static bool told;
    if (!told) Message().tell(KM_TIMED);
    told = true;
    *milliseconds = i64(stop->time - start->time) / 1e6;
    return kSuccess;
  });
}

// Waiting for an event of a capture draws the stream into that capture.
HIP_API Error hipStreamWaitEvent(Stream* handle, Event* event, u32 flags) {
  return call(__func__, [&] {
    Stream* const stream = find_stream(handle);
    if (!stream || !is_event(event)) return kInvalidHandle;
    for (const auto& capture : captures) {
      if (capture->id != event->capture) continue;
      if (stream == &null_stream) return kInvalidHandle;
      if (stream->capture && stream->capture != capture.get()) return kStreamCaptureMerge;
      if (!stream->capture) join(*stream, *capture);
      for (Node* node : event->tail) {
        std::erase(stream->tail, node);
        stream->tail.push_back(node);
      }
      return kSuccess;
    }
    return flags ? kInvalidValue : runtime.fault;
  });
}

// Captures

HIP_API Error hipStreamBeginCapture(Stream* handle, u32 mode) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (&stream == &null_stream) return kStreamCaptureUnsupported;
    if (mode > 2) return kInvalidValue;
    if (stream.capture) return kIllegalState;
    join(stream, *captures.emplace_back(new Capture{new_graph(), &stream, ++captures_begun}));
    return kSuccess;
  });
}

HIP_API Error hipStreamBeginCapture_spt(Stream* handle, u32 mode) {
  null_is_own = true;
  return hipStreamBeginCapture(handle, mode);
}

HIP_API Error hipStreamEndCapture(Stream* handle, Graph** result) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!result) return kInvalidValue;
    Capture* const capture = stream.capture;
    if (!capture) return kIllegalState;
    if (capture->origin != &stream) return kStreamCaptureUnmatched;
    const Error error = capture->invalidated  ? kStreamCaptureInvalidated
                        : is_joined(*capture) ? kSuccess
                                              : kStreamCaptureUnjoined;
    Graph* const graph = end_capture(capture);
    if (error) destroy_graph(graph);
    *result = error ? nullptr : graph;
    return error;
  });
}

HIP_API Error hipStreamIsCapturing(Stream* handle, int* result) {
  return on_stream(__func__, handle, [&](Stream& stream) { return give(result, capture_status(stream)); });
}

HIP_API Error hipStreamGetCaptureInfo_v2(Stream* handle, int* status, u64* id, Graph** graph, Node*** tail,
                                         u64* tail_size) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (stream.capture) {
      if (id) *id = stream.capture->id;
      if (graph) *graph = stream.capture->graph;
      if (tail) *tail = stream.tail.data();
      if (tail_size) *tail_size = stream.tail.size();
    }
    return give(status, capture_status(stream));
  });
}

HIP_API Error hipStreamGetCaptureInfo(Stream* handle, int* status, u64* id) {
  return hipStreamGetCaptureInfo_v2(handle, status, id, nullptr, nullptr, nullptr);
}

HIP_API Error hipStreamUpdateCaptureDependencies(Stream* handle, Node** nodes, u64 count, u32 replaces) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!stream.capture) return kIllegalState;
    if (replaces > 1 || !are_nodes_of(*stream.capture->graph, nodes, count)) return kInvalidValue;
    if (replaces) stream.tail.clear();
    for (u64 i = 0; i < count; ++i) stream.tail.push_back(nodes[i]);
    return kSuccess;
  });
}

// The mode says which calls HIP refuses during a capture. This runtime refuses only a wait for the stream.
HIP_API Error hipThreadExchangeStreamCaptureMode(u32* mode) {
  static thread_local u32 current;
  return call(__func__, [&] {
    if (!mode || *mode > 2) return kInvalidValue;
    const u32 earlier = current;
    current = *mode;
    return give(mode, earlier);
  });
}
