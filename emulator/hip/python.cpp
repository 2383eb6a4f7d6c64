#include "python.h"

#include <dlfcn.h>

#include "runtime.h"

namespace {

km_embedder embedded;
bool has_been_embedded;
thread_local void* released_state;
thread_local void* exception_to_raise;

// A function of Python's stable interface.
#define PYTHON(name, ...)                           \
  [] {                                              \
    static void* found;                             \
    if (!found) found = dlsym(RTLD_DEFAULT, #name); \
    return reinterpret_cast<__VA_ARGS__>(found);    \
  }()

// The collector would run finalizers, which may call HIP while this thread has the lock.
auto in_python(auto body) {
  const int state = PYTHON(PyGILState_Ensure, int (*)())();
  const bool collects = PYTHON(PyGC_Disable, int (*)())();
  const auto result = body();
  if (collects) PYTHON(PyGC_Enable, int (*)())();
  PYTHON(PyGILState_Release, void (*)(int))(state);
  return result;
}

int raise_now(void* exception) {
  void* const type = PYTHON(PyObject_Type, void* (*)(void*))(exception);
  PYTHON(PyErr_SetObject, void (*)(void*, void*))(type, exception);
  for (void* reference : {type, exception}) PYTHON(Py_DecRef, void (*)(void*))(reference);
  return -1;
}

}  // namespace

const km_embedder* embedder() { return embedded.converse ? &embedded : nullptr; }
bool was_embedded() { return has_been_embedded; }

// The handler of a signal may have interrupted it.
bool converse(u32 topic, std::vector<u8>& bytes) {
  constexpr int kAttempts = 3;
  return embedder() && in_python([&] {
           for (u64 attempt = 0, size; attempt < kAttempts; ++attempt) {
             const auto* const question = reinterpret_cast<const char*>(bytes.data());
             if (const char* const answer = embedded.converse(topic, question, bytes.size(), &size))
               return bytes.assign(answer, answer + size), true;
           }
           return false;
         });
}

bool python_says_stop() { return exception_to_raise || !embedder() || in_python(embedded.should_stop); }

void release_gil() {
  if (embedder() && !released_state && PYTHON(PyGILState_Check, int (*)())())
    released_state = PYTHON(PyEval_SaveThread, void* (*)())();
}

void retake_gil() {
  if (void* const state = std::exchange(released_state, nullptr))
    PYTHON(PyEval_RestoreThread, void (*)(void*))(state);
  if (void* const exception = std::exchange(exception_to_raise, nullptr))
    PYTHON(Py_AddPendingCall, int (*)(int (*)(void*), void*))(raise_now, exception);
}

bool km_embed(const km_embedder* given) {
  const Lock lock;
  if (runtime.device && !has_been_embedded) return false;
  has_been_embedded = true;
  embedded = given ? *given : km_embedder{};
  return true;
}

void km_raise_later(void* exception) { exception_to_raise = exception; }

bool km_clear_fault() {
  const Lock lock;
  return std::exchange(runtime.fault, kSuccess);
}
