// What every HIP function shares: the one device, its lock, and the last error.
//
// The library has no constructors: a program's own may call it first.
#pragma once

#include "abi.h"
#include "base/text.h"
#include "handles.h"
#include "messages.h"

struct Runtime {
  km_device* device;
  km_hello settings;
  int version;      // the major one that the program is linked against
  bool is_hidden;   // by HIP_VISIBLE_DEVICES or the like
  bool has_xnack;   // kernels reach all of the host's memory
  u32 stack_bytes;  // hipLimitStackSize
  Error fault;      // of a kernel that did not reach its end. It stays until hipDeviceReset
  u64 nanoseconds;  // for events. It counts an instruction as one, so that a run repeats exactly
};
extern Runtime runtime;

// Holds the lock while a HIP function runs.
class Call {
 public:
  explicit Call(const char* function);
  ~Call();
  Error finish(Error);
};

inline Error call(const char* function, auto body) {
  Call entered(function);
  return entered.finish(runtime.is_hidden ? kNoDevice : body());
}

// For a function that only gives a value.
template <class T>
Error give(T* place, T value) {
  if (!place) return kInvalidValue;
  *place = value;
  return kSuccess;
}

// Takes the lock and opens nothing, for what the compiler's code calls before main().
struct Lock {
  Lock();
  ~Lock();
};
struct Unlock {
  Unlock();
  ~Unlock();
};
bool holds_lock();
// Lets other threads in for so long, or until `wake_sleepers`.
void sleep_unlocked(u64 nanoseconds);
void wake_sleepers();
// How many calls of HIP have begun.
u64 count_of_entries();
// The error that this call is about to return stands for that refusal, which the program may yet read.
void await_reading(km_subject refusal);
// The HIP function that this thread is in.
const char* current_function();

// By its name in HIP. Null if there is none.
void* own_function(const char* name);

// A function that does here what another of its file does. It may have more parameters, which change nothing.
#define ALIAS(name, of) asm(".globl " #name "\n.type " #name ", %function\n.set " #name ", " #of)

// Ends the process: a missing function must never seem to have worked.
[[noreturn]] void lack(const char* what);
// The same for a call into a library that is not installed. Without `library`, it is a function of HIP's.
HIP_API Error km_call_absent(const char* function, const char* library);
