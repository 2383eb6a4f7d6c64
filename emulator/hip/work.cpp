#include "work.h"

#include "graphs.h"

Work Work::clone() const {
  Work copied = {.type = type, .kernel = {}, .arguments = arguments};
  if (type == kKernelNode) copied.kernel = kernel;
  if (type == kCopyNode) copied.copy = copy;
  if (type == kFillNode) copied.fill = fill;
  if (type == kHostNode) copied.host = host;
  if (type == kRecordEventNode || type == kWaitEventNode) copied.event = event;
  if (graph) copied.graph.reset(clone_graph(*graph));
  return copied;
}

void DestroyGraph::operator()(Graph* graph) const { destroy_graph(graph); }

Error perform(const Work& work) {
  if (runtime.fault) return runtime.fault;
  switch (work.type) {
    case kKernelNode:
      return run_kernel(work);
    case kCopyNode:
      return run_copy(work.copy);
    case kFillNode:
      return run_fill(work.fill);
    case kGraphNode:
      return run_graph(*work.graph);
    case kHostNode:
      call_unlocked(work.host);
      return kSuccess;
    case kRecordEventNode:
      stamp_event(work.event);
      return kSuccess;
    default:
      return kSuccess;
  }
}
