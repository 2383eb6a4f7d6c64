// One piece of work for a stream: what is done at once, or kept as a node of a graph.
#pragma once

#include "modules.h"

struct Event;
struct Graph;
struct Stream;

struct KernelLaunch {
  const void* function;  // as the program named it
  u64 threads[3], block[3], dynamic_lds;
  bool cooperative;
};

struct DestroyGraph {
  void operator()(Graph*) const;
};
using OwnedGraph = std::unique_ptr<Graph, DestroyGraph>;

struct Work {
  NodeType type = kEmptyNode;
  union {
    KernelLaunch kernel = {};
    Copy copy;
    Fill fill;
    HostCall host;
    Event* event;
  };
  std::vector<u8> arguments = {};  // of a kernel
  OwnedGraph graph = nullptr;

  Work clone() const;
};

// Does the work, or adds it to the graph that the stream is capturing.
Error submit(Stream*, Work);
Error perform(const Work&);

// Each `check` gives the error that HIP gives before it queues anything.
Error check_launch(Work&, void** parameters, void** extra);
// Tells of a launch that gets this error, if it is one, and returns it.
Error note_refusal(Error);
Error run_kernel(const Work&);
Work launch_of(const void* function, Dim3 grid, Dim3 block, u64 dynamic_lds);
bool has_launched();

Work copy_of(void* to, const void* from, u64 size, CopyKind);
Error check_copy(const Copy&);
Error run_copy(const Copy&);
// Finds the `size` bytes at `offset` in a variable.
Error check_symbol(const void* symbol, u64 size, u64 offset, u8*& address);

Error check_fill(const Fill&);
Error run_fill(const Fill&);

Error record_event(Event*, Stream*);
bool is_event(const Event*);
void stamp_event(Event*);
