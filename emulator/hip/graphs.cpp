// The shape of graphs, and running them. graph_nodes.cpp has what the nodes hold.
#include "graphs.h"

namespace {

Handles<Graph> graphs;
Handles<Node> nodes;

void destroy_node(Node* node) {
  node->work.release();
  node->dependencies.release();
  node->parameters.release();
  nodes.destroy(node);
}

bool depends_on(const Node& node, const Node* other) {
  for (const Node* earlier : node.dependencies)
    if (earlier == other) return true;
  return false;
}

// Each node after those that it depends on. The list is short if they form a cycle.
List<const Node*> in_order(const Graph& graph) {
  struct Step {
    const Node* node;
    u64 next;
  };
  List<const Node*> order;
  List<Step> path;
  Table<bool> placed;  // false while on the path
  bool cycle = false;
  const auto enter = [&](const Node* node) {
    if (const bool* known = placed.find(node)) {
      cycle |= !*known;
      return;
    }
    placed.put(node, false);
    path.add({node, 0});
  };
  for (const Node* start : graph.nodes) {
    enter(start);
    while (path.size && !cycle) {
      Step& step = path.end()[-1];
      if (step.next < step.node->dependencies.size) {
        enter(step.node->dependencies[step.next++]);
      } else {
        placed.put(step.node, true);
        order.add(path.pop().node);
      }
    }
  }
  path.release();
  placed.release();
  return order;
}

Error on_graph(const char* function, Graph* graph, auto body) {
  return call(function, [&] { return is_graph(graph) ? body() : kInvalidValue; });
}

Error on_node(const char* function, Node* node, auto body) {
  return call(function, [&] { return is_node(node) ? body() : kInvalidValue; });
}

// Without room for the nodes, only their count is given.
Error give_nodes(const List<Node*>& all, Node** result, u64* count, auto wanted) {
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
enum Update { kUpdated, kTopologyChanged = 2, kTypeChanged };

Update compare(const Graph& executable, const Graph& graph, Node*& culprit) {
  if (executable.nodes.size != graph.nodes.size) return kTopologyChanged;
  Table<Node*> twins;
  for (u64 i = 0; i < graph.nodes.size; ++i) twins.put(graph.nodes[i], executable.nodes[i]);
  Update result = kUpdated;
  for (u64 i = 0; i < graph.nodes.size && !result; ++i) {
    const Node &now = *graph.nodes[i], &before = *executable.nodes[i];
    if (now.dependencies.size != before.dependencies.size) result = kTopologyChanged;
    for (const Node* earlier : now.dependencies)
      if (!depends_on(before, *twins.find(earlier))) result = kTopologyChanged;
    if (now.work.type != before.work.type) result = kTypeChanged;
    if (result) culprit = graph.nodes[i];
  }
  twins.release();
  return result;
}

}  // namespace

bool is_graph(const Graph* graph) { return graphs.has(graph); }
bool is_node(const Node* node) { return nodes.has(node); }
Graph* new_graph() { return graphs.add({}); }

bool are_nodes_of(const Graph& graph, Node* const* given, u64 count) {
  for (u64 i = 0; i < count; ++i)
    if (!given || !is_node(given[i]) || given[i]->graph != &graph) return false;
  return true;
}

Node* add_node(Graph& graph, Work work, Node* const* dependencies, u64 count) {
  Node* const node = graph.nodes.add(nodes.add({&graph, work}));
  for (u64 i = 0; i < count; ++i) node->dependencies.add(dependencies[i]);
  return node;
}

Graph* clone_graph(const Graph& graph) {
  Graph* const clone = new_graph();
  Table<Node*> copies;
  for (const Node* node : graph.nodes) {
    Node* const copy =
        add_node(*clone, node->work.clone(), node->dependencies.items, node->dependencies.size);
    copy->original = node;
    copy->enabled = node->enabled;
    copies.put(node, copy);
  }
  for (Node* copy : clone->nodes)
    for (Node*& earlier : copy->dependencies) earlier = *copies.find(earlier);
  copies.release();
  return clone;
}

Node* copy_in(const Graph* clone, const Node* original) {
  if (!is_graph(clone) || !original) return nullptr;
  for (Node* node : clone->nodes)
    if (node->original == original) return node;
  return nullptr;
}

void destroy_graph(Graph* graph) {
  for (Node* node : graph->nodes) destroy_node(node);
  graph->nodes.release();
  graphs.destroy(graph);
}

Error run_graph(const Graph& graph) {
  List<const Node*> order = in_order(graph);
  Error error = order.size == graph.nodes.size ? kSuccess : kInvalidValue;
  for (const Node* node : order)
    if (!error && !runtime.fault && node->enabled) error = perform(node->work);
  order.release();
  return error;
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
  return on_graph(__func__, graph, [&] {
    List<const Node*> order = in_order(*graph);
    const bool acyclic = order.size == graph->nodes.size;
    order.release();
    return result && acyclic ? give(result, clone_graph(*graph)) : kInvalidValue;
  });
}

HIP_API Error hipGraphUpload(Graph* executable) {
  return on_graph(__func__, executable, [] { return kSuccess; });
}

// A copy runs, since a host node may change or destroy the graph.
HIP_API Error hipGraphLaunch(Graph* executable, Stream* stream) {
  return on_graph(__func__, executable,
                  [&] { return submit(stream, {.type = kGraphNode, .graph = clone_graph(*executable)}); });
}

HIP_API Error hipGraphExecUpdate(Graph* executable, Graph* graph, Node** culprit, int* result) {
  return on_graph(__func__, executable, [&] {
    if (!is_graph(graph) || !culprit || !result) return kInvalidValue;
    *culprit = nullptr;
    if ((*result = compare(*executable, *graph, *culprit))) return kGraphExecUpdateFailure;
    for (u64 i = 0; i < graph->nodes.size; ++i) {
      executable->nodes[i]->work.release();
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
      to[i]->dependencies.add(from[i]);
    }
    return kSuccess;
  });
}

HIP_API Error hipGraphRemoveDependencies(Graph* graph, Node* const* from, Node* const* to, u64 count) {
  return on_graph(__func__, graph, [&] {
    if (!are_nodes_of(*graph, from, count) || !are_nodes_of(*graph, to, count)) return kInvalidValue;
    for (u64 i = 0; i < count; ++i) {
      if (!depends_on(*to[i], from[i])) return kInvalidValue;
      to[i]->dependencies.keep_if([&](Node* earlier) { return earlier != from[i]; });
    }
    return kSuccess;
  });
}

HIP_API Error hipGraphDestroyNode(Node* node) {
  return on_node(__func__, node, [&] {
    const auto is_other = [&](Node* other) { return other != node; };
    node->graph->nodes.keep_if(is_other);
    for (Node* other : node->graph->nodes) other->dependencies.keep_if(is_other);
    destroy_node(node);
    return kSuccess;
  });
}

HIP_API Error hipGraphGetNodes(Graph* graph, Node** result, u64* count) {
  return on_graph(__func__, graph, [&] { return give_nodes(graph->nodes, result, count, any_node); });
}

HIP_API Error hipGraphGetRootNodes(Graph* graph, Node** result, u64* count) {
  return on_graph(__func__, graph, [&] {
    return give_nodes(graph->nodes, result, count, [](Node* node) { return !node->dependencies.size; });
  });
}

HIP_API Error hipGraphGetEdges(Graph* graph, Node** from, Node** to, u64* count) {
  return on_graph(__func__, graph, [&] {
    if (!count || !from != !to) return kInvalidValue;
    List<Node*> starts, ends;
    for (Node* node : graph->nodes) {
      for (Node* earlier : node->dependencies) {
        starts.add(earlier);
        ends.add(node);
      }
    }
    u64 room = *count;
    give_nodes(starts, from, &room, any_node);
    give_nodes(ends, to, count, any_node);
    starts.release();
    ends.release();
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
    return copy && copy->work.type <= kFillNode ? give<bool>(&copy->enabled, enabled) : kInvalidValue;
  });
}

HIP_API Error hipGraphNodeGetEnabled(Graph* executable, Node* original, u32* result) {
  return call(__func__, [&] {
    const Node* const copy = copy_in(executable, original);
    return copy && copy->work.type <= kFillNode ? give<u32>(result, copy->enabled) : kInvalidValue;
  });
}
