// The shape of graphs, and running them. graph_nodes.cpp has what the nodes hold.
#include "streams.h"

namespace {

Handles<Graph> graphs;
Handles<Node> nodes;

bool depends_on(const Node& node, const Node* other) {
  for (const Node* earlier : node.dependencies)
    if (earlier == other) return true;
  return false;
}

// Each node after those that it depends on. The list is short if they form a cycle.
std::vector<const Node*> in_order(const Graph& graph) {
  struct Step {
    const Node* node;
    u64 next;
  };
  std::vector<const Node*> order;
  std::vector<Step> path;
  std::unordered_map<const Node*, bool> placed;  // false while on the path
  bool cycle = false;
  const auto enter = [&](const Node* node) {
    const auto [known, is_new] = placed.emplace(node, false);
    if (is_new) path.push_back({node, 0});
    cycle |= !is_new && !known->second;
  };
  for (const Node* start : graph.nodes) {
    enter(start);
    while (!path.empty() && !cycle) {
      Step& step = path.back();
      if (step.next < step.node->dependencies.size()) {
        enter(step.node->dependencies[step.next++]);
      } else {
        placed[step.node] = true;
        order.push_back(step.node);
        path.pop_back();
      }
    }
  }
  return order;
}

Error on_graph(const char* function, Graph* graph, auto body) {
  return call(function, [&] { return is_graph(graph) ? body() : kInvalidValue; });
}

Error on_node(const char* function, Node* node, auto body) {
  return call(function, [&] { return is_node(node) ? body() : kInvalidValue; });
}

// Without room for the nodes, only their count is given.
Error give_nodes(const std::vector<Node*>& all, Node** result, u64* count, auto wanted) {
  if (!count) return kInvalidValue;
  u64 found = 0;
  for (Node* node : all) {
    if (!wanted(node) || (result && found == *count)) continue;
    if (result) result[found] = node;
    ++found;
  }
  for (u64 i = found; result && i < *count; ++i) result[i] = nullptr;
  return give(count, found);
}

bool any_node(const Node*) { return true; }

// hipGraphExecUpdateResult.
enum Update { kUpdated, kTopologyChanged = 2, kTypeChanged, kParametersChanged = 5 };

Update compare(const Graph& executable, const Graph& graph, Node*& culprit) {
  if (executable.nodes.size() != graph.nodes.size()) return kTopologyChanged;
  std::unordered_map<const Node*, Node*> twins;
  for (u64 i = 0; i < graph.nodes.size(); ++i) twins[graph.nodes[i]] = executable.nodes[i];
  Update result = kUpdated;
  for (u64 i = 0; i < graph.nodes.size() && !result; ++i) {
    const Node &now = *graph.nodes[i], &before = *executable.nodes[i];
    if (now.dependencies.size() != before.dependencies.size()) result = kTopologyChanged;
    for (const Node* earlier : now.dependencies)
      if (!depends_on(before, twins[earlier])) result = kTopologyChanged;
    if (now.work.type != before.work.type)
      result = kTypeChanged;
    else if (now.work.type == kCopyNode && now.work.copy.kind != before.work.copy.kind)
      result = kParametersChanged;
    if (result) culprit = graph.nodes[i];
  }
  return result;
}

// hipGraphInstantiateParams.
struct Instantiation {
  Node* errNode_out;
  u64 flags;
  int result_out;
};

Error instantiate(Graph** result, Graph* graph, u64 flags = 0) {
  if (!result || !is_graph(graph) || in_order(*graph).size() != graph->nodes.size()) return kInvalidValue;
  *result = clone_graph(*graph);
  return give(&(*result)->flags, flags);
}

}  // namespace

bool have_one_shape(const Graph& one, const Graph& other) {
  Node* culprit;
  return !compare(one, other, culprit);
}

bool is_graph(const Graph* graph) { return graphs.has(graph); }
bool is_node(const Node* node) { return nodes.has(node); }
Graph* new_graph() { return graphs.add({}); }

bool are_nodes_of(const Graph& graph, Node* const* given, u64 count) {
  for (u64 i = 0; i < count; ++i)
    if (!given || !is_node(given[i]) || given[i]->graph != &graph) return false;
  return true;
}

Node* add_node(Graph& graph, Work work, Node* const* dependencies, u64 count) {
  return graph.nodes.emplace_back(nodes.add({&graph, std::move(work), {dependencies, dependencies + count}}));
}

Graph* clone_graph(const Graph& graph) {
  Graph* const clone = new_graph();
  std::unordered_map<const Node*, Node*> copies;
  for (const Node* node : graph.nodes) {
    Node* const copy =
        add_node(*clone, node->work.clone(), node->dependencies.data(), node->dependencies.size());
    copy->original = node;
    copy->enabled = node->enabled;
    copy->allocation = node->allocation;
    copies[node] = copy;
  }
  clone->objects = graph.objects;
  for (const auto& [object, count] : graph.objects) retain(object, count);
  for (Node* copy : clone->nodes)
    for (Node*& earlier : copy->dependencies) earlier = copies[earlier];
  return clone;
}

Node* copy_in(const Graph* clone, const Node* original) {
  if (!is_graph(clone) || !original) return nullptr;
  for (Node* node : clone->nodes)
    if (node->original == original) return node;
  return nullptr;
}

void destroy_graph(Graph* graph) {
  for (Node* node : graph->nodes) nodes.destroy(node);
  for (const auto& [object, count] : graph->objects)
    if (count) release(object, count);
  graphs.destroy(graph);
}

TaskRef add_graph_tasks(const Graph& graph, Origin origin, const Tasks& after) {
  origin.in_graph = true;
  Tasks all = after;
  all.push_back(graph.last_launch);
  all = {add_task({}, origin, all)};
  std::unordered_map<const Node*, TaskRef> tasks;
  for (const Node* node : in_order(graph)) {
    Tasks earlier = {all[0]};
    for (const Node* dependency : node->dependencies) earlier.push_back(tasks[dependency]);
    all.push_back(tasks[node] = add_tasks(node->enabled ? node->work.clone() : Work{}, origin, earlier));
  }
  return add_task({}, origin, all);
}

HIP_API Error hipGraphCreate(Graph** result, u32 flags) {
  return call(__func__, [&] { return !result || flags ? kInvalidValue : give(result, new_graph()); });
}

HIP_API Error hipGraphDestroy(Graph* graph) {
  return on_graph(__func__, graph, [&] {
    destroy_graph(graph);
    return kSuccess;
  });
}

HIP_API Error hipGraphClone(Graph** result, Graph* graph) {
  return on_graph(__func__, graph,
                  [&] { return result ? give(result, clone_graph(*graph)) : kInvalidValue; });
}

HIP_API Error hipGraphInstantiate(Graph** result, Graph* graph) {
  return call(__func__, [&] { return instantiate(result, graph); });
}

HIP_API Error hipGraphInstantiateWithFlags(Graph** result, Graph* graph, u64 flags) {
  constexpr u64 kAutoFree = 1, kNodePriority = 8;
  return call(__func__, [&] {
    return flags && flags != kAutoFree && flags != kNodePriority ? kInvalidValue
                                                                 : instantiate(result, graph, flags);
  });
}

HIP_API Error hipGraphInstantiateWithParams(Graph** result, Graph* graph, Instantiation* given) {
  return call(__func__, [&] {
    if (!given) return kInvalidValue;
    const bool is_one_flag = given->flags <= 8 && __builtin_popcountll(given->flags) <= 1;
    const Error error = is_one_flag ? instantiate(result, graph, given->flags) : kInvalidValue;
    given->errNode_out = nullptr;
    given->result_out = error != kSuccess;
    return error;
  });
}

HIP_API Error hipGraphExecGetFlags(Graph* executable, u64* result) {
  return on_graph(__func__, executable, [&] { return give(result, executable->flags); });
}

HIP_API Error hipGraphUpload(Graph* executable) {
  return on_graph(__func__, executable, [] { return kSuccess; });
}

// The launches of one executable graph follow one another, whatever their streams.
HIP_API Error hipGraphLaunch(Graph* executable, Stream* handle) {
  return on_graph(__func__, executable, [&] {
    const Stream* const stream = find_stream(handle);
    if (!stream) return kContextIsDestroyed;
    Work work = {.type = kGraphNode, .kernel = {}, .graph = OwnedGraph(clone_graph(*executable))};
    const bool is_captured = stream->capture;
    if (!is_captured) work.graph->last_launch = executable->last_launch;
    const Error error = submit(handle, std::move(work));
    // Another thread may have destroyed either meanwhile.
    if (!is_captured && is_graph(executable) && find_stream(handle)) executable->last_launch = stream->last;
    return error;
  });
}

HIP_API Error hipGraphExecUpdate(Graph* executable, Graph* graph, Node** culprit, int* result) {
  return on_graph(__func__, executable, [&] {
    if (!is_graph(graph) || !culprit || !result) return kInvalidValue;
    *culprit = nullptr;
    if ((*result = compare(*executable, *graph, *culprit))) return kGraphExecUpdateFailure;
    for (u64 i = 0; i < graph->nodes.size(); ++i) {
      executable->nodes[i]->work = graph->nodes[i]->work.clone();
    }
    return kSuccess;
  });
}

HIP_API Error hipGraphAddDependencies(Graph* graph, Node* const* from, Node* const* to, u64 count) {
  return on_graph(__func__, graph, [&] {
    if (!are_nodes_of(*graph, from, count) || !are_nodes_of(*graph, to, count)) return kInvalidValue;
    for (u64 i = 0; i < count; ++i) {
      if (from[i] == to[i] || depends_on(*to[i], from[i])) return kInvalidValue;
      to[i]->dependencies.push_back(from[i]);
    }
    return kSuccess;
  });
}

HIP_API Error hipGraphRemoveDependencies(Graph* graph, Node* const* from, Node* const* to, u64 count) {
  return on_graph(__func__, graph, [&] {
    if (!are_nodes_of(*graph, from, count) || !are_nodes_of(*graph, to, count)) return kInvalidValue;
    for (u64 i = 0; i < count; ++i) {
      if (!depends_on(*to[i], from[i])) return kInvalidValue;
      std::erase(to[i]->dependencies, from[i]);
    }
    return kSuccess;
  });
}

HIP_API Error hipGraphDestroyNode(Node* node) {
  return on_node(__func__, node, [&] {
    std::erase(node->graph->nodes, node);
    for (Node* other : node->graph->nodes) std::erase(other->dependencies, node);
    nodes.destroy(node);
    return kSuccess;
  });
}

HIP_API Error hipGraphGetNodes(Graph* graph, Node** result, u64* count) {
  return on_graph(__func__, graph, [&] { return give_nodes(graph->nodes, result, count, any_node); });
}

HIP_API Error hipGraphGetRootNodes(Graph* graph, Node** result, u64* count) {
  return on_graph(__func__, graph, [&] {
    return give_nodes(graph->nodes, result, count, [](Node* node) { return node->dependencies.empty(); });
  });
}

HIP_API Error hipGraphGetEdges(Graph* graph, Node** from, Node** to, u64* count) {
  return on_graph(__func__, graph, [&] {
    if (!count || !from != !to) return kInvalidValue;
    std::vector<Node*> starts, ends;
    for (Node* node : graph->nodes) {
      for (Node* earlier : node->dependencies) {
        starts.push_back(earlier);
        ends.push_back(node);
      }
    }
    u64 room = *count;
    give_nodes(starts, from, &room, any_node);
    give_nodes(ends, to, count, any_node);
    return kSuccess;
  });
}

HIP_API Error hipGraphNodeGetDependencies(Node* node, Node** result, u64* count) {
  return on_node(__func__, node, [&] { return give_nodes(node->dependencies, result, count, any_node); });
}

HIP_API Error hipGraphNodeGetDependentNodes(Node* node, Node** result, u64* count) {
  return on_node(__func__, node, [&] {
    return give_nodes(node->graph->nodes, result, count,
                      [&](Node* other) { return depends_on(*other, node); });
  });
}

HIP_API Error hipGraphNodeGetType(Node* node, NodeType* result) {
  return on_node(__func__, node, [&] { return give(result, node->work.type); });
}

HIP_API Error hipGraphNodeFindInClone(Node** result, Node* original, Graph* clone) {
  return call(__func__, [&] {
    Node* const copy = copy_in(clone, original);
    return copy ? give(result, copy) : kInvalidValue;
  });
}

HIP_API Error hipGraphNodeSetEnabled(Graph* executable, Node* original, u32 enabled) {
  return call(__func__, [&] {
    Node* const copy = copy_in(executable, original);
    return copy && is_node(original) && copy->work.type <= kFillNode ? give<bool>(&copy->enabled, enabled)
                                                                     : kInvalidValue;
  });
}

HIP_API Error hipGraphNodeGetEnabled(Graph* executable, Node* original, u32* result) {
  return call(__func__, [&] {
    const Node* const copy = copy_in(executable, original);
    return copy && is_node(original) && copy->work.type <= kFillNode ? give<u32>(result, copy->enabled)
                                                                     : kInvalidValue;
  });
}

ALIAS(hipGraphExecDestroy, hipGraphDestroy);
