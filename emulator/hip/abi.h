// HIP's types and numbers, as programs built for HIP 5, 6 and 7 pass them. The names are HIP's where a field
// has one. tests/programs holds each against the headers of all three.
#pragma once

#include "base/numbers.h"

#define HIP_API extern "C" [[gnu::visibility("default")]]

enum Error : int {
#define HIP_ERROR(name, number, text) k##name = number,
#include "errors.inc"
#undef HIP_ERROR
  kSuccess = 0,
};

struct Dim3 {
  u32 x, y, z;
};

enum CopyKind : u32 {
  kHostToHost,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kAnyDirection,
  kDeviceToDeviceNoCu = 1024,
};

struct Extent {
  u64 width, height, depth;
};

struct Position {
  u64 x, y, z;
};

struct PitchedPointer {
  void* ptr;
  u64 pitch, xsize, ysize;
};

// hipMemLocation.
struct Location {
  static constexpr int kOnDevice = 1;
  int type, id;

  bool is_the_device() const { return type == kOnDevice && !id; }
};

// hipMemAccessDesc.
struct AccessRight {
  enum : u32 { kNone, kRead, kReadWrite = 3 };
  Location location;
  u32 flags;
};

// hipMemcpy3DParms. Every copy is put in this form.
struct Copy {
  void* srcArray;
  Position srcPos;
  PitchedPointer srcPtr;
  void* dstArray;
  Position dstPos;
  PitchedPointer dstPtr;
  Extent extent;
  CopyKind kind;
};

// hipMemsetParams.
struct Fill {
  void* dst;
  u32 elementSize;
  u64 height, pitch;
  u32 value;
  u64 width;  // in elements
};

// hipHostNodeParams.
struct HostCall {
  void (*fn)(void*);
  void* userData;
};

// hipKernelNodeParams.
struct KernelParameters {
  Dim3 blockDim;
  void** extra;
  const void* func;
  Dim3 gridDim;
  void** kernelParams;
  u32 sharedMemBytes;
};

// hipGraphNodeType, from HIP 5.3 on.
enum NodeType : int {
  kKernelNode,
  kCopyNode,
  kFillNode,
  kHostNode,
  kGraphNode,
  kEmptyNode,
  kWaitEventNode,
  kRecordEventNode,
  kAllocateNode = 10,
  kFreeNode,
  // Our own, for work that no graph holds.
  kOperation = 13,
  kCallback,
  kWaitValue,
};
