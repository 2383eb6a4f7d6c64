// Graphs of work. An executable graph is a copy of one.
#pragma once

#include "tasks.h"

// hipMemAllocNodeParams.
struct Allocation {
  struct {
    int allocType, handleTypes, locationType, locationId;
    u8 rest[72];
  } poolProps;
  const void* accessDescs;
  u64 accessDescCount, bytesize;
  void* dptr;
};

// hipAccessPolicyWindow.
struct AccessWindow {
  void* base_ptr;
  int hitProp;
  f32 hitRatio;
  int missProp;
  u64 num_bytes;
};

struct UserObject;

struct Node {
  Graph* graph;
  Work work;
  std::vector<Node*> dependencies = {};
  const Node* original = nullptr;  // that it is a copy of
  bool enabled = true;
  std::vector<void*> parameters = {};  // for hipGraphKernelNodeGetParams

  // These are only kept, to be given back.
  AccessWindow window = {};
  int priority = 0;
  Allocation allocation = {};  // of a node that allocates or frees
};

struct Graph {
  std::vector<Node*> nodes = {};                      // in the order in which they were added
  TaskRef last_launch = {};                           // of an executable one
  u64 flags = 0;                                      // with which it was made executable
  std::unordered_map<UserObject*, u64> objects = {};  // with the references that it holds
};

Graph* new_graph();
Graph* clone_graph(const Graph&);
void destroy_graph(Graph*);
Node* add_node(Graph&, Work, Node* const* dependencies, u64 count);
// Returns a task that follows all of them.
TaskRef add_graph_tasks(const Graph&, Origin, const Tasks& after);

void retain(UserObject*, u64 count);
void release(UserObject*, u64 count);

bool is_graph(const Graph*);
bool is_node(const Node*);
bool are_nodes_of(const Graph&, Node* const* nodes, u64 count);
bool have_one_shape(const Graph&, const Graph&);
// Null if there is none.
Node* copy_in(const Graph* clone, const Node* original);
