#include "captures.h"

namespace {

std::vector<std::unique_ptr<Capture>> captures;
u64 captures_begun;
thread_local CaptureMode threads_mode;

void enter_capture(Stream& stream, Capture& capture) {
  stream.capture = &capture;
  stream.tail.clear();
  capture.streams.push_back(&stream);
}

// Whether the origin has waited for all that the other streams did.
bool is_joined(const Capture& capture) {
  std::unordered_set<const void*> reached;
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

bool is_global(const Capture& capture) { return capture.mode == kGlobalMode; }

bool is_own(const Capture& capture) {
  return capture.mode != kRelaxedMode && pthread_equal(capture.thread, pthread_self());
}

Error spoil(Error error, auto forbids) {
  Error result = kSuccess;
  for (const auto& capture : captures) {
    if (!forbids(*capture)) continue;
    capture->invalidated = true;
    result = error;
  }
  return result;
}

// For a wait that does not involve a capture itself.
Error refuse_other_wait() {
  if (threads_mode == kRelaxedMode) return kSuccess;
  const Error error = spoil(kStreamCaptureUnsupported, is_global);
  return error ? error : spoil(kStreamCaptureUnsupported, is_own);
}

Error begin_capture(Stream& stream, u32 mode, Graph* graph) {
  if (stream.is_null()) return kStreamCaptureUnsupported;
  if (mode > kRelaxedMode) return kInvalidValue;
  if (stream.capture) return kIllegalState;
  const auto capture = new Capture{graph ?: new_graph(), &stream, ++captures_begun, CaptureMode(mode)};
  enter_capture(stream, *captures.emplace_back(capture));
  return kSuccess;
}

Error give_status(const Stream& stream, int* result) {
  for (const auto& capture : captures)
    if (result && stream.is_null() && capture->origin->is_blocking()) return kStreamCaptureImplicit;
  return give(result, capture_status(stream));
}

}  // namespace

u64 open_capture() { return captures.empty() ? 0 : captures.back()->id; }

Error add_to_capture(Stream& stream, Work work) {
  if (stream.capture->invalidated) return kStreamCaptureInvalidated;
  work.capture = stream.capture->id;
  stream.tail = {add_node(*stream.capture->graph, std::move(work), stream.tail.data(), stream.tail.size())};
  return kSuccess;
}

Capture* capture_of(const Event& event) {
  for (const auto& capture : captures)
    if (capture->id == event.capture) return capture.get();
  return nullptr;
}

// Waiting for an event of a capture draws the stream into that capture.
Error wait_in_capture(Stream& stream, Capture& capture, const Event& event) {
  if (stream.is_null()) return kInvalidHandle;
  if (stream.capture && stream.capture != &capture) return kStreamCaptureMerge;
  if (!stream.capture) enter_capture(stream, capture);
  for (Node* node : event.tail) {
    std::erase(stream.tail, node);
    stream.tail.push_back(node);
  }
  return kSuccess;
}

void leave_capture(Stream& stream) {
  if (stream.capture && stream.capture->origin == &stream) destroy_graph(end_capture(stream.capture));
  if (stream.capture) std::erase(stream.capture->streams, &stream);
}

Error refuse_allocation() {
  if (threads_mode == kRelaxedMode) return kSuccess;
  const Error error = spoil(kStreamCaptureUnsupported, is_own);
  return error || threads_mode != kGlobalMode ? error : spoil(kStreamCaptureUnsupported, is_global);
}

Error refuse_wait_for(Stream& stream) {
  if (!stream.capture) return stream.is_null() ? kSuccess : refuse_other_wait();
  stream.capture->invalidated = true;
  return kStreamCaptureUnsupported;
}

Error refuse_wait_for_event(const Event& event) {
  return event.is_of_null_stream ? kSuccess : refuse_other_wait();
}

Error refuse_in_any_capture(Error error) {
  return spoil(error, [](const Capture&) { return true; });
}

HIP_API Error hipStreamBeginCapture(Stream* handle, u32 mode) {
  return on_stream(__func__, handle, [&](Stream& stream) { return begin_capture(stream, mode, nullptr); });
}

HIP_API Error hipStreamBeginCaptureToGraph(Stream* handle, Graph* graph, Node* const* nodes,
                                           const void* edges, u64 count, u32 mode) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (edges) return kNotSupported;
    if (!is_graph(graph) || !nodes != !count || !are_nodes_of(*graph, nodes, count)) return kInvalidValue;
    const Error error = begin_capture(stream, mode, graph);
    if (!error) stream.tail.assign(nodes, nodes + count);
    return error;
  });
}

HIP_API Error hipStreamEndCapture(Stream* handle, Graph** result) {
  return on_stream(__func__, handle, [&](Stream& stream) {
    if (!result) return kInvalidValue;
    Capture* const capture = stream.capture;
    if (!capture) return kIllegalState;
    if (capture->origin != &stream) return kStreamCaptureUnmatched;
    if (capture->mode != kRelaxedMode && !is_own(*capture)) return kStreamCaptureWrongThread;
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
  return on_stream(__func__, handle, [&](Stream& stream) { return give_status(stream, result); });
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
    return give_status(stream, status);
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

HIP_API Error hipThreadExchangeStreamCaptureMode(u32* mode) {
  return call(__func__, [&] {
    if (!mode || *mode > kRelaxedMode) return kInvalidValue;
    return give<u32>(mode, std::exchange(threads_mode, CaptureMode(*mode)));
  });
}
