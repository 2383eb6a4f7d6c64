// Objects of the program's that a graph keeps alive.
#include "graphs.h"

struct UserObject {
  HostCall destructor;
  u64 references;
};

namespace {

constexpr u32 kMostReferences = (1u << 31) - 1, kNoDestructorSync = 1, kMove = 1;

Handles<UserObject> objects;

// HIP passes over an object that is gone.
Error on_object(const char* function, UserObject* object, u32 count, auto body) {
  return call(function, [&] {
    return !object || !count || count > kMostReferences ? kInvalidValue
           : objects.has(object)                        ? body()
                                                        : kSuccess;
  });
}

}  // namespace

void retain(UserObject* object, u64 count) {
  if (objects.has(object)) object->references += count;
}

void release(UserObject* object, u64 count) {
  if (!objects.has(object) || count > object->references || (object->references -= count)) return;
  const HostCall destructor = object->destructor;
  objects.destroy(object);
  destructor.fn(destructor.userData);  // it may not call HIP
}

HIP_API Error hipUserObjectCreate(UserObject** result, void* data, void (*destroy)(void*), u32 count,
                                  u32 flags) {
  return call(__func__, [&] {
    if (!result || !destroy || !count || count > kMostReferences || flags != kNoDestructorSync)
      return kInvalidValue;
    return give(result, objects.add({{destroy, data}, count}));
  });
}

HIP_API Error hipUserObjectRetain(UserObject* object, u32 count) {
  return on_object(__func__, object, count, [&] { return retain(object, count), kSuccess; });
}

HIP_API Error hipUserObjectRelease(UserObject* object, u32 count) {
  return on_object(__func__, object, count, [&] { return release(object, count), kSuccess; });
}

HIP_API Error hipGraphRetainUserObject(Graph* graph, UserObject* object, u32 count, u32 flags) {
  return on_object(__func__, graph && flags <= kMove ? object : nullptr, count, [&] {
    if (!is_graph(graph)) return kInvalidValue;
    if (flags != kMove) retain(object, count);
    graph->objects[object] += count;
    return kSuccess;
  });
}

HIP_API Error hipGraphReleaseUserObject(Graph* graph, UserObject* object, u32 count) {
  return on_object(__func__, graph ? object : nullptr, count, [&] {
    if (!is_graph(graph)) return kInvalidValue;
    u64& held = graph->objects[object];
    const u64 released = min<u64>(held, count);
    held -= released;
    if (released) release(object, released);
    return kSuccess;
  });
}
