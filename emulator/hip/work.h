// One piece of work for a stream: what becomes a task, or is kept as a node of a graph.
#pragma once

#include "modules.h"
#include "reports.h"

struct Event;
struct Graph;
struct Stream;

struct KernelLaunch {
  const void* function;  // as the program named it
  u64 threads[3], block[3], dynamic_lds;
  bool cooperative;
  i32 number = kNoKernel;  // the server's
  u32 cluster[3] = {};
  u32 flags = 0;  // beside those of every launch
};

struct StreamCallback {
  void (*function)(Stream*, Error, void*);
  Stream* stream;
  void* data;
};

struct ValueWait {
  const void* address;
  u64 value, mask;
  u32 condition, size;
};

// Of km_operate.
struct Operation {
  bool (*run)(void*);
  void* data;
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
    StreamCallback callback;
    ValueWait wait;
    Operation operation;
    void* memory;  // that is allocated or freed; null in a graph
  };
  std::vector<u8> arguments = {};  // of a kernel; the bytes of a staged copy; the elements of an operation
  OwnedGraph graph = nullptr;
  i64 site = 0;     // of the call that made it
  u64 capture = 0;  // that it comes from
  bool is_atomic = false;
  std::vector<u64> views = {};  // as in km_launch

  Work clone() const;
};

// Where a kernel runs, from its start to its end.
struct Queue {
  km_device* device;
  i32 number;
  bool is_busy;
  u64 instructions = 0;  // of its kernel so far
};

// Each `check` gives the error that HIP gives before it queues anything.
Error check_launch(Work&, void** parameters, void** extra);
// Tells of a launch that gets this error, if it is one, and returns it.
Error note_refusal(Error);
// Each returns the device's last status. The kernel keeps its queue while that is one of a pause.
km_status start_kernel(const Work&, Queue*&);
km_status resume_kernel(const Work&, Queue&, u64 nanoseconds, bool gives_up);
Work launch_of(const void* function, Dim3 grid, Dim3 block, u64 dynamic_lds);
bool has_launched();

Work copy_of(void* to, const void* from, u64 size, CopyKind);
Error check_copy(const Copy&);
// Reads the source of a copy of one row now, as HIP does if that is not pinned.
void stage_source(Work&);
Error run_copy(const Work&);
// Finds the `size` bytes at `offset` in a variable.
Error check_symbol(const void* symbol, u64 size, u64 offset, u8*& address);

Error check_fill(const Fill&);
Error run_fill(const Fill&);

Error run_operation(const Work&);
bool is_met(const ValueWait&);
