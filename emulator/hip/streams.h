// Streams. One differs from another only while it captures a graph.
#pragma once

#include "graphs.h"

struct Capture {
  Graph* graph;
  Stream* origin;
  u64 id;
  bool invalidated = false;
  std::vector<Stream*> streams = {};
};

struct Stream {
  u32 flags = 0;
  int priority = 0;
  Capture* capture = nullptr;
  std::vector<Node*> tail = {};  // what its next node depends on
};

// Null unless the handle is live, or one of those that HIP predefines.
Stream* find_stream(Stream* handle);
bool is_capturing(Stream* handle);
