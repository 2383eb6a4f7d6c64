#include "work.h"

#include "graphs.h"

Work Work::clone() const {
  Work copied = {type, {},      arguments, OwnedGraph(graph ? clone_graph(*graph) : nullptr),
                 site, capture, is_atomic, views};
  static_assert(sizeof copy > sizeof kernel);
  memcpy(&copied.copy, &copy, sizeof copy);
  return copied;
}

void DestroyGraph::operator()(Graph* graph) const { destroy_graph(graph); }
