// What the nodes of a graph hold. For each kind, HIP has one function that adds a node, one that changes it,
// and one that changes its copy in an executable graph.
#include "memory.h"
#include "streams.h"

namespace {

// hipGraphNodeParams.
struct AnyParameters {
  NodeType type;
  int reserved[3];
  union {
    KernelParameters kernel;
    struct {
      int flags[4];
      Copy copyParams;
    } memcpy;
    Fill memset;
    HostCall host;
    Graph* graph;
    Event* event;
    Allocation alloc;
    void* dptr;
  };
};

// A node's work, or why there is none.
struct Made {
  Error error;
  Work work = {};
};

Made kernel_node(const KernelParameters* given) {
  if (!given) return {kInvalidValue};
  Work work = launch_of(given->func, given->gridDim, given->blockDim, given->sharedMemBytes);
  const Error error = note_refusal(check_launch(work, given->kernelParams, given->extra));
  return {error, std::move(work)};
}

// HIP refuses a node that leaves its allocation.
Error check_bounds(const void* address, u64 size) {
  km_span span;
  if (!km_find(runtime.device, u64(address), &span) || lies_in_allocation(address, size)) return kSuccess;
  report_call("out-of-bounds", "a graph's node of %llu bytes does not lie within its buffer of %llu",
              (unsigned long long)size, (unsigned long long)span.size);
  return kInvalidValue;
}

Made copy_node(const Copy* given) {
  return given ? Made{check_copy(*given), {.type = kCopyNode, .copy = *given}} : Made{kInvalidValue};
}

Made copy_node(void* to, const void* from, u64 size, CopyKind kind) {
  Work work = copy_of(to, from, size, kind);
  Error error = check_copy(work.copy);
  if (!error) error = check_bounds(to, size);
  return {error ? error : check_bounds(from, size), std::move(work)};
}

Made to_symbol_node(const void* symbol, const void* from, u64 size, u64 offset, CopyKind kind) {
  u8* address;
  const Error error = check_symbol(symbol, size, offset, address);
  return error ? Made{error} : copy_node(address, from, size, kind);
}

Made from_symbol_node(void* to, const void* symbol, u64 size, u64 offset, CopyKind kind) {
  u8* address;
  const Error error = check_symbol(symbol, size, offset, address);
  return error ? Made{error} : copy_node(to, address, size, kind);
}

Made fill_node(const Fill* given) {
  if (!given || !given->width || !given->height || check_fill(*given)) return {kInvalidValue};
  const u64 size = (given->height - 1) * given->pitch + given->width * given->elementSize;
  return {check_bounds(given->dst, size), {.type = kFillNode, .fill = *given}};
}

Made host_node(const HostCall* given) {
  return given && given->fn ? Made{kSuccess, {.type = kHostNode, .host = *given}} : Made{kInvalidValue};
}

Made graph_node(const Graph* child) {
  if (!is_graph(child)) return {kInvalidValue};
  return {kSuccess, {.type = kGraphNode, .kernel = {}, .graph = OwnedGraph(clone_graph(*child))}};
}

Made event_node(NodeType type, Event* event) {
  return {is_event(event) ? kSuccess : kInvalidValue, {.type = type, .event = event}};
}

Error add(Node** result, Graph* graph, Node* const* dependencies, u64 count, Made made) {
  if (!result || !is_graph(graph) || !are_nodes_of(*graph, dependencies, count)) made.error = kInvalidValue;
  made.work.site = note_site();
  if (!made.error) return give(result, add_node(*graph, std::move(made.work), dependencies, count));
  return made.error;
}

Error change(Node* node, Made made) {
  if (!made.error && (!is_node(node) || node->work.type != made.work.type)) made.error = kInvalidValue;
  if (!made.error && made.work.type == kCopyNode && !made.work.copy.extent.width) made.error = kInvalidValue;
  made.work.site = note_site();
  if (!made.error) node->work = std::move(made.work);
  return made.error;
}

Made node_of_any_type(const AnyParameters* given) {
  switch (given ? given->type : kWaitValue) {
    case kKernelNode:
      return kernel_node(&given->kernel);
    case kCopyNode:
      return copy_node(&given->memcpy.copyParams);
    case kFillNode:
      return fill_node(&given->memset);
    case kHostNode:
      return host_node(&given->host);
    case kGraphNode:
      return graph_node(given->graph);
    case kWaitEventNode:
    case kRecordEventNode:
      return event_node(given->type, given->event);
    default:
      return {given && given->type == kEmptyNode ? kSuccess : kInvalidValue};
  }
}

// As in a capture, the memory is allocated once, and is never freed.
Error add_allocation(Node** result, Graph* graph, Node* const* dependencies, u64 count, Allocation* given) {
  constexpr int kPinned = 1, kOnDevice = 1;
  if (!given || !given->bytesize || given->poolProps.allocType != kPinned ||
      given->poolProps.locationType != kOnDevice || given->poolProps.locationId)
    return kInvalidValue;
  const Error error = add(result, graph, dependencies, count,
                          {allocate(&given->dptr, given->bytesize, MemoryKind::Device), {kAllocateNode, {}}});
  return error ? error : give(&(*result)->allocation, *given);
}

Error add_free(Node** result, Graph* graph, Node* const* dependencies, u64 count, void* address) {
  if (kind_at(address) != MemoryKind::Device) return kInvalidValue;
  const Error error = add(result, graph, dependencies, count, {kSuccess, {kFreeNode, {}}});
  return error ? error : give(&(*result)->allocation.dptr, address);
}

// Of a kernel's node, by hipKernelNodeAttrID.
enum Attribute { kWindow = 1, kCooperative, kPriority = 8 };

Error on_kernel_node(const char* function, Node* node, const void* value, auto body) {
  return call(function, [&] {
    return is_node(node) && node->work.type == kKernelNode && value ? body() : kInvalidValue;
  });
}

bool is_valid(const AccessWindow& window) {
  constexpr int kPersisting = 2;
  // As on AMD's cards, no window may have a size.
  return window.hitRatio >= 0 && window.hitRatio <= 1 && window.missProp != kPersisting && !window.num_bytes;
}

template <class T>
Error get(const char* function, Node* node, NodeType type, T* result, T Work::* member) {
  return call(function, [&] {
    return is_node(node) && node->work.type == type ? give(result, node->work.*member) : kInvalidValue;
  });
}

}  // namespace

#define EXPAND(...) __VA_ARGS__
#define NODE_KIND(adds, changes, changes_copy, parameters, made)                                             \
  HIP_API Error adds(Node** result, Graph* graph, Node* const* dependencies, u64 count, EXPAND parameters) { \
    return call(__func__, [&] { return add(result, graph, dependencies, count, made); });                    \
  }                                                                                                          \
  HIP_API Error changes(Node* node, EXPAND parameters) {                                                     \
    return call(__func__, [&] { return change(node, made); });                                               \
  }                                                                                                          \
  HIP_API Error changes_copy(Graph* executable, Node* node, EXPAND parameters) {                             \
    return call(__func__, [&] { return change(copy_in(executable, node), made); });                          \
  }

NODE_KIND(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
          (const KernelParameters* given), kernel_node(given))
NODE_KIND(hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams,
          (const Copy* given), copy_node(given))
NODE_KIND(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D, hipGraphExecMemcpyNodeSetParams1D,
          (void* to, const void* from, u64 size, CopyKind kind), copy_node(to, from, size, kind))
NODE_KIND(hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol,
          hipGraphExecMemcpyNodeSetParamsToSymbol,
          (const void* symbol, const void* from, u64 size, u64 offset, CopyKind kind),
          to_symbol_node(symbol, from, size, offset, kind))
NODE_KIND(hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol,
          hipGraphExecMemcpyNodeSetParamsFromSymbol,
          (void* to, const void* symbol, u64 size, u64 offset, CopyKind kind),
          from_symbol_node(to, symbol, size, offset, kind))
NODE_KIND(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams,
          (const Fill* given), fill_node(given))
NODE_KIND(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams,
          (const HostCall* given), host_node(given))
NODE_KIND(hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent, hipGraphExecEventRecordNodeSetEvent,
          (Event * event), event_node(kRecordEventNode, event))
NODE_KIND(hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent, hipGraphExecEventWaitNodeSetEvent,
          (Event * event), event_node(kWaitEventNode, event))

HIP_API Error hipGraphAddEmptyNode(Node** result, Graph* graph, Node* const* dependencies, u64 count) {
  return call(__func__, [&] { return add(result, graph, dependencies, count, {kSuccess}); });
}

HIP_API Error hipGraphAddMemAllocNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                      Allocation* given) {
  return call(__func__, [&] { return add_allocation(result, graph, dependencies, count, given); });
}

HIP_API Error hipGraphAddMemFreeNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                     void* address) {
  return call(__func__, [&] { return add_free(result, graph, dependencies, count, address); });
}

HIP_API Error hipGraphAddNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                              AnyParameters* given) {
  return call(__func__, [&] {
    if (given && given->type == kAllocateNode)
      return add_allocation(result, graph, dependencies, count, &given->alloc);
    if (given && given->type == kFreeNode) return add_free(result, graph, dependencies, count, given->dptr);
    return add(result, graph, dependencies, count, node_of_any_type(given));
  });
}

HIP_API Error hipGraphNodeSetParams(Node* node, const AnyParameters* given) {
  return call(__func__, [&] { return change(node, node_of_any_type(given)); });
}

HIP_API Error hipGraphExecNodeSetParams(Graph* executable, Node* node, const AnyParameters* given) {
  return call(__func__, [&] { return change(copy_in(executable, node), node_of_any_type(given)); });
}

HIP_API Error hipGraphMemAllocNodeGetParams(Node* node, Allocation* result) {
  return call(__func__, [&] {
    return is_node(node) && node->work.type == kAllocateNode ? give(result, node->allocation) : kInvalidValue;
  });
}

HIP_API Error hipGraphMemFreeNodeGetParams(Node* node, void** result) {
  return call(__func__, [&] {
    return is_node(node) && node->work.type == kFreeNode ? give(result, node->allocation.dptr)
                                                         : kInvalidValue;
  });
}

HIP_API Error hipGraphKernelNodeSetAttribute(Node* node, Attribute which, const void* value) {
  return on_kernel_node(__func__, node, value, [&] {
    const int number = peek<int>(value);
    if (which == kCooperative) return give<bool>(&node->work.kernel.cooperative, number);
    if (which == kPriority && number >= -1 && number <= 1) return give(&node->priority, number);
    const bool is_window = which == kWindow && is_valid(peek<AccessWindow>(value));
    return is_window ? give(&node->window, peek<AccessWindow>(value)) : kInvalidValue;
  });
}

HIP_API Error hipGraphKernelNodeGetAttribute(Node* node, Attribute which, void* value) {
  return on_kernel_node(__func__, node, value, [&] {
    if (which == kWindow) return give(static_cast<AccessWindow*>(value), node->window);
    if (which != kCooperative && which != kPriority) return kInvalidValue;
    return give<int>(static_cast<int*>(value),
                     which == kPriority ? node->priority : node->work.kernel.cooperative);
  });
}

HIP_API Error hipGraphKernelNodeCopyAttributes(Node* from, Node* to) {
  return on_kernel_node(__func__, from, to, [&] {
    if (!is_node(to) || to->work.type != kKernelNode) return kInvalidValue;
    to->window = from->window;
    to->priority = from->priority;
    return give(&to->work.kernel.cooperative, from->work.kernel.cooperative);
  });
}

HIP_API Error hipGraphAddChildGraphNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                        const Graph* child) {
  return call(__func__, [&] { return add(result, graph, dependencies, count, graph_node(child)); });
}

HIP_API Error hipGraphExecChildGraphNodeSetParams(Graph* executable, Node* node, const Graph* child) {
  return call(__func__, [&] {
    Node* const copy = copy_in(executable, node);
    const bool fits =
        copy && copy->work.graph && is_graph(child) && have_one_shape(*copy->work.graph, *child);
    return fits ? change(copy, graph_node(child)) : kInvalidValue;
  });
}

HIP_API Error hipGraphMemcpyNodeGetParams(Node* node, Copy* result) {
  return get(__func__, node, kCopyNode, result, &Work::copy);
}

HIP_API Error hipGraphMemsetNodeGetParams(Node* node, Fill* result) {
  return get(__func__, node, kFillNode, result, &Work::fill);
}

HIP_API Error hipGraphHostNodeGetParams(Node* node, HostCall* result) {
  return get(__func__, node, kHostNode, result, &Work::host);
}

HIP_API Error hipGraphChildGraphNodeGetGraph(Node* node, Graph** result) {
  return call(__func__, [&] {
    return is_node(node) && node->work.graph ? give(result, node->work.graph.get()) : kInvalidValue;
  });
}

HIP_API Error hipGraphEventRecordNodeGetEvent(Node* node, Event** result) {
  return get(__func__, node, kRecordEventNode, result, &Work::event);
}

HIP_API Error hipGraphEventWaitNodeGetEvent(Node* node, Event** result) {
  return get(__func__, node, kWaitEventNode, result, &Work::event);
}

HIP_API Error hipGraphKernelNodeGetParams(Node* node, KernelParameters* result) {
  return call(__func__, [&] {
    Function* function;
    if (!is_node(node) || node->work.type != kKernelNode ||
        find_function(node->work.kernel.function, function))
      return kInvalidValue;
    node->parameters.clear();
    for (const km_parameter& parameter : function->parameters)
      node->parameters.push_back(node->work.arguments.data() + parameter.offset);
    const auto& [handle, threads, block, lds, cooperative, number, cluster, flags] = node->work.kernel;
    const Dim3 grid = {u32(threads[0] / block[0]), u32(threads[1] / block[1]), u32(threads[2] / block[2])};
    return give(result, {{u32(block[0]), u32(block[1]), u32(block[2])},
                         nullptr,
                         handle,
                         grid,
                         node->parameters.data(),
                         u32(lds)});
  });
}
