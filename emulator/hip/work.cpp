#include "work.h"

#include "graphs.h"

Work Work::clone() const {
  Work copied = *this;
  copied.arguments = {};
  if (arguments.size) memcpy(copied.arguments.extend(arguments.size), arguments.items, arguments.size);
  if (type == kGraphNode) copied.graph = clone_graph(*graph);
  return copied;
}

void Work::release() {
  arguments.release();
  if (type == kGraphNode) destroy_graph(graph);
  type = kEmptyNode;
}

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
