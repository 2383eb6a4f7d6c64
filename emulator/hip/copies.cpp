// Copies and fills. The device checks each as it checks a kernel's accesses.
#include "captures.h"
#include "memory.h"

namespace {

constexpr u64 kBytesPerNanosecond = 1000;

// Freed memory and the gaps between allocations count, so that the device gets to report them.
bool is_on_device(const void* address) {
  const MemoryKind kind = kind_at(address);
  return kind == MemoryKind::None ? km_owns(runtime.device, u64(address)) : kind == MemoryKind::Device;
}

bool is_known(const void* address) { return is_on_device(address) || kind_at(address) != MemoryKind::None; }

// As in HIP, the pointers decide the direction. `kind` matters only if neither is known.
km_status copy_row(u8* to, const u8* from, u64 size, CopyKind kind) {
  km_device* const device = runtime.device;
  const bool knows_to = is_known(to), knows_from = is_known(from);
  if (knows_to && knows_from) return km_copy(device, u64(to), u64(from), size);
  if (knows_from) return km_read(device, to, u64(from), size);
  if (knows_to) return km_write(device, u64(to), from, size);
  if (kind == kDeviceToHost) return km_read(device, to, u64(from), size);
  if (kind != kHostToHost && kind != kAnyDirection) return km_write(device, u64(to), from, size);
  memmove(to, from, size);
  return KM_OK;
}

u8* row_at(const PitchedPointer& base, Position start, u64 y, u64 z) {
  return static_cast<u8*>(base.ptr) + ((start.z + z) * base.ysize + start.y + y) * base.pitch + start.x;
}

void warn_of_uninitialised(const u8* from, u64 missing, u64 size) {
  km_report report = blank_report("uninitialised-copy");
  report.is_warning = true;
  report.address = u64(from);
  km_find(runtime.device, report.address, &report.near);
  snprintf(report.message, sizeof report.message,
           "%llu of the %llu bytes copied to the host were never initialised", (unsigned long long)missing,
           (unsigned long long)size);
  send_report(report);
}

// How a call names its stream.
struct Asked {
  Stream* stream;
  enum : u8 { Async, Sync, SyncInStream } form;

  Error refusal() const { return form == Sync ? refuse_in_any_capture(kStreamCaptureImplicit) : kSuccess; }
};

// Which copies the host waits for is as in ihipMemcpy, in ROCm's clr.
Error queue_copy(Asked asked, Work work) {
  constexpr u64 kMostStaged = 1 << 20;
  const Copy& copy = work.copy;
  if (const Error error = asked.refusal()) return error;
  if (const Error error = check_copy(copy)) return error;
  const Stream* const stream = find_stream(asked.stream);
  if (!stream || stream->capture) return submit(asked.stream, std::move(work));
  const auto [width, height, depth] = copy.extent;
  if (!width || !height || !depth) return runtime.fault;
  const void *const to = copy.dstPtr.ptr, *const from = copy.srcPtr.ptr;
  const bool is_staged = asked.form == Asked::Async && is_known(to) && !is_known(from) &&
                         height * depth == 1 && width <= kMostStaged;
  const bool waits = asked.form == Asked::Async ? !is_staged && !(is_known(to) && is_known(from))
                                                : !is_on_device(to) || !is_on_device(from);
  if (is_staged && !blocked_tasks().empty()) stage_source(work);
  return submit(asked.stream, std::move(work), waits);
}

Error copy(const char* function, Work work, Asked asked) {
  return call(function, [&] { return queue_copy(asked, std::move(work)); });
}

Work copy_of(void* to, u64 to_pitch, const void* from, u64 from_pitch, u64 width, u64 height, CopyKind kind) {
  const PitchedPointer source = {const_cast<void*>(from), from_pitch, width, height};
  const Copy copy = {nullptr, {}, source, nullptr, {}, {to, to_pitch, width, height}, {width, height, 1},
                     kind};
  return {.type = kCopyNode, .copy = copy};
}

Error copy_3d(const char* function, const Copy* given, Asked stream) {
  if (!given) return call(function, [] { return kInvalidValue; });
  return copy(function, {.type = kCopyNode, .copy = *given}, stream);
}

// One side of a hip_Memcpy2D.
struct Side {
  u64 x, y;
  int type;
  void *host, *device, *array;
  u64 pitch;

  void* start() const {
    const int kHost = runtime.version < 6 ? 0 : 1;
    return static_cast<u8*>(type == kHost ? host : device) + y * pitch + x;
  }
};
struct Copy2D {
  Side from, to;
  u64 width, height;
};

Error copy_2d(const char* function, const Copy2D* given, Asked stream) {
  return call(function, [&] {
    if (!given) return kInvalidValue;
    const auto& [from, to, width, height] = *given;
    Work work = copy_of(to.start(), to.pitch ?: width, from.start(), from.pitch ?: width, width, height,
                        kAnyDirection);
    return queue_copy(stream, std::move(work));
  });
}

// One side of a HIP_MEMCPY3D.
struct DeepSide {
  Position start;
  u64 level;
  int type;
  void *host, *device, *array;
  u64 pitch, height;

  PitchedPointer pointer(Extent extent) const {
    return {Side{0, 0, type, host, device, array, 0}.start(), pitch ?: extent.width, extent.width,
            height ?: extent.height};
  }
};
struct DriverCopy3D {
  DeepSide from, to;
  Extent extent;
};

Error copy_3d(const char* function, const DriverCopy3D* given, Asked stream) {
  return call(function, [&] {
    if (!given) return kInvalidValue;
    const auto& [from, to, extent] = *given;
    const Copy copy = {from.array,         from.start, from.pointer(extent), to.array, to.start,
                       to.pointer(extent), extent,     kAnyDirection};
    return queue_copy(stream, {.type = kCopyNode, .copy = copy});
  });
}

// hipMemcpy3DPeerParms.
struct PeerCopy {
  struct {
    void* array;
    Position start;
    PitchedPointer pointer;
    int device;
  } from, to;
  Extent extent;
};

Error copy_3d(const char* function, const PeerCopy* given, Asked stream) {
  if (!given || given->from.device || given->to.device)
    return call(function, [&] { return given ? kInvalidDevice : kInvalidValue; });
  const auto& [from, to, extent] = *given;
  const Copy copy = {from.array, from.start, from.pointer, to.array,
                     to.start,   to.pointer, extent,       kDeviceToDevice};
  return copy_3d(function, &copy, stream);
}

// `work` has the host's shadow of the variable on one side.
Error copy_symbol(const char* function, const void* symbol, u64 offset, Work work, Asked stream) {
  return call(function, [&] {
    Copy& copy = work.copy;
    const bool to_symbol = copy.dstPtr.ptr == symbol;
    if (copy.kind == kHostToHost || copy.kind == (to_symbol ? kDeviceToHost : kHostToDevice))
      return kInvalidMemcpyDirection;
    u8* address;
    if (const Error error = check_symbol(symbol, copy.extent.width, offset, address)) return error;
    (to_symbol ? copy.dstPtr : copy.srcPtr).ptr = address;
    return queue_copy(stream, std::move(work));
  });
}

// The host waits for a set, unless that is of device memory from the start of an allocation (ihipMemset).
Error fill_on(Asked asked, const Fill& fill) {
  if (const Error error = asked.refusal()) return error;
  if (const Error error = check_fill(fill)) return error;
  km_span span;
  const bool is_whole = km_find(runtime.device, u64(fill.dst), &span) && span.address == u64(fill.dst);
  const bool waits = asked.form != Asked::Async && !(is_whole && is_on_device(fill.dst));
  return submit(asked.stream, {.type = kFillNode, .fill = fill}, waits && fill.width && fill.height);
}

Error fill(const char* function, void* to, u32 value, u32 bytes, u64 count, Asked stream) {
  return call(function, [&] { return fill_on(stream, {to, bytes, 1, count * bytes, value, count}); });
}

Error fill_2d(const char* function, const Fill& fill, Asked stream) {
  return call(function, [&] { return fill_on(stream, fill); });
}

Error fill_3d(const char* function, PitchedPointer to, int value, Extent extent, Asked stream) {
  return call(function, [&] {
    for (u64 z = 0; z < extent.depth; ++z) {
      const Fill slice = {row_at(to, {}, 0, z), 1, extent.height, to.pitch, u32(value), extent.width};
      if (const Error error = fill_on(stream, slice)) return error;
    }
    return kSuccess;
  });
}

}  // namespace

Work copy_of(void* to, const void* from, u64 size, CopyKind kind) {
  return copy_of(to, size, from, size, size, 1, kind);
}

Error check_copy(const Copy& copy) {
  if (copy.srcArray || copy.dstArray) lack("a copy to or from a hipArray");
  if (!copy.extent.width || !copy.extent.height || !copy.extent.depth) return kSuccess;
  if (!copy.srcPtr.ptr || !copy.dstPtr.ptr) return kInvalidValue;
  if (copy.kind > kAnyDirection && copy.kind != kDeviceToDeviceNoCu) return kInvalidMemcpyDirection;
  return copy.extent.width > min(copy.srcPtr.pitch, copy.dstPtr.pitch) ? kInvalidPitchValue : kSuccess;
}

void stage_source(Work& work) {
  const u8* const from = row_at(work.copy.srcPtr, std::exchange(work.copy.srcPos, {}), 0, 0);
  work.arguments.assign(from, from + work.copy.extent.width);
}

Error run_copy(const Work& work) {
  Copy copy = work.copy;
  if (!work.arguments.empty()) copy.srcPtr.ptr = const_cast<u8*>(work.arguments.data());
  const auto [width, height, depth] = copy.extent;
  u64 missing = 0;
  for (u64 z = 0; width && z < depth; ++z) {
    for (u64 y = 0; y < height; ++y) {
      u8 *const to = row_at(copy.dstPtr, copy.dstPos, y, z), *const from =
                                                                 row_at(copy.srcPtr, copy.srcPos, y, z);
      if (copy_row(to, from, width, copy.kind)) {
        send_reports();
        return kInvalidValue;
      }
      if (runtime.settings.limits.flags & KM_SANITIZE && !is_on_device(to))
        missing += km_count_uninitialised(runtime.device, u64(from), width);
    }
  }
  if (missing) warn_of_uninitialised(row_at(copy.srcPtr, copy.srcPos, 0, 0), missing, width * height * depth);
  runtime.nanoseconds += width * height * depth / kBytesPerNanosecond;
  return kSuccess;
}

Error check_symbol(const void* symbol, u64 size, u64 offset, u8*& address) {
  u64 whole;
  if (const Error error = find_variable(symbol, address, whole)) return error;
  address += offset;
  if (offset <= whole && size <= whole - offset) return kSuccess;
  report_call("out-of-bounds", "a copy of %llu bytes from offset %llu does not lie within a variable of %llu",
              (unsigned long long)size, (unsigned long long)offset, (unsigned long long)whole);
  return kInvalidValue;
}

Error check_fill(const Fill& fill) {
  if (!fill.width || !fill.height) return kSuccess;
  const bool sized = fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4;
  const bool fits =
      fill.width < u64{1} << 61 && (fill.height == 1 || fill.width * fill.elementSize <= fill.pitch);
  return fill.dst && sized && fits ? kSuccess : kInvalidValue;
}

Error run_fill(const Fill& fill) {
  const u64 row = fill.width * fill.elementSize;
  for (u64 y = 0; row && y < fill.height; ++y) {
    if (km_fill(runtime.device, u64(fill.dst) + y * fill.pitch, &fill.value, fill.elementSize, row)) {
      send_reports();
      return kInvalidValue;
    }
  }
  runtime.nanoseconds += row * fill.height / kBytesPerNanosecond;
  return kSuccess;
}

// HIP has each of these twice: for the null stream, and with a stream as its last parameter.
#define EXPAND(...) __VA_ARGS__
#define WITH_ASYNC(name, parameters, result)                     \
  HIP_API Error name##Async(EXPAND parameters, Stream* handle) { \
    const Asked stream = {handle, Asked::Async};                 \
    return result;                                               \
  }                                                              \
  HIP_API Error name parameters {                                \
    const Asked stream = {nullptr, Asked::Sync};                 \
    return result;                                               \
  }

WITH_ASYNC(hipMemcpy, (void* to, const void* from, u64 size, CopyKind kind),
           copy(__func__, copy_of(to, from, size, kind), stream))
WITH_ASYNC(hipMemcpyHtoD, (void* to, const void* from, u64 size),
           copy(__func__, copy_of(to, from, size, kHostToDevice), stream))
WITH_ASYNC(hipMemcpyDtoH, (void* to, const void* from, u64 size),
           copy(__func__, copy_of(to, from, size, kDeviceToHost), stream))
WITH_ASYNC(hipMemcpyDtoD, (void* to, const void* from, u64 size),
           copy(__func__, copy_of(to, from, size, kDeviceToDevice), stream))
WITH_ASYNC(hipMemcpyPeer, (void* to, int to_device, const void* from, int from_device, u64 size),
           to_device || from_device ? call(__func__, [] { return kInvalidDevice; })
                                    : copy(__func__, copy_of(to, from, size, kDeviceToDevice), stream))
WITH_ASYNC(hipMemcpy2D,
           (void* to, u64 to_pitch, const void* from, u64 from_pitch, u64 width, u64 height, CopyKind kind),
           copy(__func__, copy_of(to, to_pitch, from, from_pitch, width, height, kind), stream))
WITH_ASYNC(hipMemcpyParam2D, (const Copy2D* given), copy_2d(__func__, given, stream))
WITH_ASYNC(hipMemcpy3D, (const Copy* given), copy_3d(__func__, given, stream))
WITH_ASYNC(hipDrvMemcpy3D, (const DriverCopy3D* given), copy_3d(__func__, given, stream))
WITH_ASYNC(hipMemcpy3DPeer, (const PeerCopy* given), copy_3d(__func__, given, stream))
WITH_ASYNC(hipMemcpyToSymbol, (void* symbol, const void* from, u64 size, u64 offset, CopyKind kind),
           copy_symbol(__func__, symbol, offset, copy_of(symbol, from, size, kind), stream))
WITH_ASYNC(hipMemcpyFromSymbol, (void* to, const void* symbol, u64 size, u64 offset, CopyKind kind),
           copy_symbol(__func__, symbol, offset, copy_of(to, symbol, size, kind), stream))

WITH_ASYNC(hipMemset, (void* to, int value, u64 size), fill(__func__, to, value, 1, size, stream))
WITH_ASYNC(hipMemsetD8, (void* to, u8 value, u64 count), fill(__func__, to, value, 1, count, stream))
WITH_ASYNC(hipMemsetD16, (void* to, u16 value, u64 count), fill(__func__, to, value, 2, count, stream))
WITH_ASYNC(hipMemsetD32, (void* to, u32 value, u64 count), fill(__func__, to, value, 4, count, stream))
WITH_ASYNC(hipMemset2D, (void* to, u64 pitch, int value, u64 width, u64 height),
           fill_2d(__func__, {to, 1, height, pitch, u32(value), width}, stream))
WITH_ASYNC(hipMemset3D, (PitchedPointer to, int value, Extent extent),
           fill_3d(__func__, to, value, extent, stream))
WITH_ASYNC(hipMemsetD2D8, (void* to, u64 pitch, u8 value, u64 width, u64 height),
           fill_2d(__func__, {to, 1, height, pitch, value, width}, stream))
WITH_ASYNC(hipMemsetD2D16, (void* to, u64 pitch, u16 value, u64 width, u64 height),
           fill_2d(__func__, {to, 2, height, pitch, value, width}, stream))
WITH_ASYNC(hipMemsetD2D32, (void* to, u64 pitch, u32 value, u64 width, u64 height),
           fill_2d(__func__, {to, 4, height, pitch, value, width}, stream))

HIP_API Error hipMemcpyWithStream(void* to, const void* from, u64 size, CopyKind kind, Stream* stream) {
  return copy(__func__, copy_of(to, from, size, kind), {stream, Asked::SyncInStream});
}

// The attributes are hints.
HIP_API Error hipMemcpyBatchAsync(void** to, void** from, u64* sizes, u64 count, void*, u64*, u64,
                                  u64* failed, Stream* stream) {
  return call(__func__, [&] {
    if (!to || !from || !sizes || !count) return kInvalidValue;
    for (u64 i = 0; i < count; ++i) {
      give(failed, i);
      if (const Error error =
              queue_copy({stream, Asked::Async}, copy_of(to[i], from[i], sizes[i], kAnyDirection)))
        return error;
    }
    give(failed, ~u64{0});
    return kSuccess;
  });
}

ALIAS(hipDrvMemcpy2DUnaligned, hipMemcpyParam2D);
