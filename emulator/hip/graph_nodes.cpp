// What the nodes of a graph hold. For each kind, HIP has one function that adds a node, one that changes it,
// and one that changes its copy in an executable graph.
#include "memory.h"
#include "streams.h"

namespace {

// hipMemAllocNodeParams.
struct Allocation {
  u8 poolProps[88];
  const void* accessDescs;
  u64 accessDescCount, bytesize;
  void* dptr;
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

Made copy_node(const Copy* given) {
  return given ? Made{check_copy(*given), {.type = kCopyNode, .copy = *given}} : Made{kInvalidValue};
}

Made copy_node(void* to, const void* from, u64 size, CopyKind kind) {
  Work work = copy_of(to, from, size, kind);
  return {check_copy(work.copy), std::move(work)};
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
  return given ? Made{check_fill(*given), {.type = kFillNode, .fill = *given}} : Made{kInvalidValue};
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
  made.work.site = note_site();
  if (!made.error) node->work = std::move(made.work);
  return made.error;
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

// As in a capture, the memory is allocated once, and is never freed.
HIP_API Error hipGraphAddMemAllocNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                      Allocation* given) {
  return call(__func__, [&] {
    const Error error = given ? allocate(&given->dptr, given->bytesize, MemoryKind::Device) : kInvalidValue;
    return add(result, graph, dependencies, count, {error, {kAllocateNode, {}}});
  });
}

HIP_API Error hipGraphAddMemFreeNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                     void* address) {
  return call(__func__, [&] {
    const Error error = kind_at(address) == MemoryKind::Device ? kSuccess : kInvalidValue;
    return add(result, graph, dependencies, count, {error, {kFreeNode, {}}});
  });
}

HIP_API Error hipGraphAddChildGraphNode(Node** result, Graph* graph, Node* const* dependencies, u64 count,
                                        const Graph* child) {
  return call(__func__, [&] { return add(result, graph, dependencies, count, graph_node(child)); });
}

HIP_API Error hipGraphExecChildGraphNodeSetParams(Graph* executable, Node* node, const Graph* child) {
  return call(__func__, [&] { return change(copy_in(executable, node), graph_node(child)); });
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
    const auto& [handle, threads, block, lds, cooperative, number] = node->work.kernel;
    const Dim3 grid = {u32(threads[0] / block[0]), u32(threads[1] / block[1]), u32(threads[2] / block[2])};
    return give(result, {{u32(block[0]), u32(block[1]), u32(block[2])},
                         nullptr,
                         handle,
                         grid,
                         node->parameters.data(),
                         u32(lds)});
  });
}
