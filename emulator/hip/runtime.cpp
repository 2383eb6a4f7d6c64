#include "runtime.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "channel.h"
#include "guards.h"
#include "linked_release.h"
#include "python.h"
#include "reports.h"

Runtime runtime;

namespace {

constexpr char kLacks[] = "the program needs %s, which kernelmatrix's HIP runtime lacks";

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t sleepers = PTHREAD_COND_INITIALIZER;
u64 entries;
thread_local bool is_locked;
thread_local const char* function_name = "";
thread_local Error last_error, last_result;
// The refusals that this call's result and the last error stand for. 0 is none.
thread_local km_subject this_refusal, unread_refusal;

void lock() {
  if (pthread_mutex_trylock(&mutex)) {
    release_gil();
    pthread_mutex_lock(&mutex);
  }
  is_locked = true;
}

void unlock() {
  raise_guards();
  is_locked = false;
  pthread_mutex_unlock(&mutex);
  retake_gil();
}

// The emulator stands for whichever GPU such a list names first. One that starts with no GPU hides them all.
bool hides_device(const char* variable) {
  const char* const list = getenv(variable);
  return list && *list && !isdigit(*list) && strncmp(list, "GPU-", 4);
}

void open_device() {
  Message hello;
  hello.ask(KM_HELLO);
  runtime.settings = hello.take<km_hello>();
  runtime.device = km_open(&runtime.settings.card);
  runtime.version = linked_release();
  runtime.is_hidden =
      hides_device("ROCR_VISIBLE_DEVICES") ||
      hides_device(getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
  runtime.has_xnack = runtime.settings.card.major == 9 && !strcmp(getenv("HSA_XNACK") ?: "", "1");
  runtime.stack_bytes = KM_USUAL_STACK;
  // A child goes on with a copy of the device.
  pthread_atfork(lock, unlock, [] {
    sleepers = PTHREAD_COND_INITIALIZER;
    unlock();
    reconnect();
  });
}

struct ErrorWords {
  Error error;
  const char *name, *text;
};

const ErrorWords* words_for(Error error) {
  static constexpr ErrorWords kWords[] = {
      {kSuccess, "hipSuccess", "no error"},
#define HIP_ERROR(name, number, text) {k##name, "hipError" #name, text},
#include "errors.inc"
#undef HIP_ERROR
  };
  for (const ErrorWords& words : kWords)
    if (words.error == error) return &words;
  return nullptr;
}

Error take(Error& kept) {
  const Lock lock;
  const Error error = runtime.fault ? runtime.fault : kept;
  if (kept && unread_refusal.number) Message().put(unread_refusal).tell(KM_ERROR_READ);
  if (kept) unread_refusal = {};
  kept = kSuccess;
  return error;
}

}  // namespace

Lock::Lock() { lock(); }
Lock::~Lock() { unlock(); }
Unlock::Unlock() { unlock(); }
Unlock::~Unlock() { lock(); }
bool holds_lock() { return is_locked; }

void sleep_unlocked(u64 nanoseconds) {
  constexpr u64 kSecond = 1'000'000'000;
  timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  nanoseconds += until.tv_nsec;
  until = {until.tv_sec + i64(nanoseconds / kSecond), i64(nanoseconds % kSecond)};
  release_gil();
  raise_guards();
  is_locked = false;
  pthread_cond_timedwait(&sleepers, &mutex, &until);
  is_locked = true;
}

void wake_sleepers() { pthread_cond_broadcast(&sleepers); }
u64 count_of_entries() { return entries; }

Call::Call(const char* function) {
  lock();
  ++entries;
  function_name = function;
  if (!runtime.device) open_device();
}

Call::~Call() { unlock(); }

// Up to HIP 6 each call's result replaces the last error. From 7 on, an error stays until it is read.
Error Call::finish(Error error) {
  last_result = error;
  if ((error && error != kNotReady) || runtime.version < 7) {
    last_error = error;
    unread_refusal = this_refusal;
  }
  this_refusal = {};
  return error;
}

void await_reading(km_subject refusal) { this_refusal = refusal; }

const char* current_function() { return function_name; }

void lack(const char* what) {
  fflush(nullptr);
  report_call("unsupported-call", kLacks, what);
  _exit(1);
}

HIP_API Error km_call_absent(const char* function, const char* library) {
  const Call entered(function);
  fflush(nullptr);
  if (library)
    report_call("unsupported-call", "the program calls %s, and %s is not installed", function, library);
  else
    report_call("unsupported-call", kLacks, function);
  if (!embedder() || !embedder()->outlives_errors) _exit(1);
  return kNotSupported;
}

HIP_API Error hipGetLastError() { return take(last_error); }
HIP_API Error hipExtGetLastError() { return take(last_result); }

HIP_API Error hipPeekAtLastError() {
  Error copy = last_error;
  return take(copy);
}

HIP_API const char* hipGetErrorName(Error error) { return (words_for(error) ?: words_for(kUnknown))->name; }
HIP_API const char* hipGetErrorString(Error error) { return (words_for(error) ?: words_for(kUnknown))->text; }

HIP_API Error hipDrvGetErrorName(Error error, const char** name) {
  return words_for(error) ? give(name, words_for(error)->name) : kInvalidValue;
}

HIP_API Error hipDrvGetErrorString(Error error, const char** text) {
  return words_for(error) ? give(text, words_for(error)->text) : kInvalidValue;
}
