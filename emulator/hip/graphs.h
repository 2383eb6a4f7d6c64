// Graphs of work. An executable graph is a copy of one.
#pragma once

#include "tasks.h"

struct Node {
  Graph* graph;
  Work work;
  std::vector<Node*> dependencies = {};
  const Node* original = nullptr;  // that it is a copy of
  bool enabled = true;
  std::vector<void*> parameters = {};  // for hipGraphKernelNodeGetParams
};

struct Graph {
  std::vector<Node*> nodes = {};  // in the order in which they were added
  TaskRef last_launch = {};       // of an executable one
};

Graph* new_graph();
Graph* clone_graph(const Graph&);
void destroy_graph(Graph*);
Node* add_node(Graph&, Work, Node* const* dependencies, u64 count);
// Returns a task that follows all of them.
TaskRef add_graph_tasks(const Graph&, Origin, const Tasks& after);

bool is_graph(const Graph*);
bool is_node(const Node*);
bool are_nodes_of(const Graph&, Node* const* nodes, u64 count);
// Null if there is none.
Node* copy_in(const Graph* clone, const Node* original);
