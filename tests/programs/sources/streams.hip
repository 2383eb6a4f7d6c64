// Programs of several streams. It takes the name of one, and then any word to leave out the line that makes
// it right.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>

#define CHECK(condition) \
  if (!(condition)) printf("line %d\n", __LINE__), exit(9)
#define CASE(name) const bool name##_is_listed = (cases[#name] = name, true)
#define PROGRAM(name) \
  void name();        \
  CASE(name);         \
  void name()

constexpr int N = 256;
std::map<std::string, void (*)()> cases;
bool right;
hipStream_t one, two;
hipEvent_t event;
int *a, *b, *pinned, host[N];
__constant__ int factors[4];

__global__ void fill(int* y, int value) { y[threadIdx.x] = value; }                   // fill
__global__ void twice(const int* x, int* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }  // twice
__global__ void scale(int* y) { y[threadIdx.x] = factors[1]; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void decide(const int* flag, int* y) {
  if (*flag) *y = 1;
}
__global__ void await(volatile int* flag, int value) {
  while (*flag != value) {
  }
}
__global__ void await_counting(volatile int* flag, int* tries) {
  while (!*flag) ++*tries, __threadfence();
}
__global__ void await_a_while(volatile int* flag, int* seen) {
  for (auto end = wall_clock64() + 20'000'000'000; !*flag && wall_clock64() < end;) {
  }
  *seen = *flag;
}
__global__ void publish(int* y, volatile int* flag) {
  y[threadIdx.x] = 5;
  __threadfence_system();
  __syncthreads();
  if (!threadIdx.x) *flag = 1;
}
__global__ void echo(volatile int* flags, int rounds) {
  for (int round = 1; round <= rounds; flags[1] = round++)
    while (flags[0] != round) {
    }
}
__global__ void pause_for(unsigned long long ticks) {
  for (auto end = wall_clock64() + ticks; wall_clock64() < end;) __builtin_amdgcn_s_sleep(10);
}

__global__ void doze(int times) {
  for (int i = 0; i < times; ++i) __builtin_amdgcn_s_sleep(127);
}

void order(hipStream_t first, hipStream_t second) {
  hipEventRecord(event, first);
  hipStreamWaitEvent(second, event, 0);
}

void launch_captured(hipStream_t stream) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(!hipStreamEndCapture(stream, &graph) &&
        !hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK(!hipGraphLaunch(executable, stream) && !hipGraphLaunch(executable, two));
}

// Races

PROGRAM(two_kernels) {
  fill<<<1, N, 0, one>>>(a, 1);  // first launch
  if (right) order(one, two);
  twice<<<1, N, 0, two>>>(a, b);  // second launch
}

PROGRAM(halves) {
  fill<<<1, 100, 0, one>>>(a, 1);
  fill<<<1, 100, 0, two>>>(a + 99 + right, 2);
}

PROGRAM(null_stream_set) {
  hipMemsetAsync(a, 0, 4, right ? one : nullptr);
  count<<<4, 64, 0, one>>>(a);
}

PROGRAM(late_stream) {
  fill<<<1, N>>>(a, 1);
  hipStream_t late;
  hipStreamCreateWithFlags(&late, right ? 0 : hipStreamNonBlocking);
  twice<<<1, N, 0, late>>>(a, b);
}

PROGRAM(constant) {
  hipMemcpyToSymbol(factors, host, sizeof factors);
  scale<<<1, N, 0, one>>>(a);
  if (right) hipStreamSynchronize(one);
  hipMemcpyToSymbol(factors, host, sizeof factors);
}

PROGRAM(early_read) {
  fill<<<1, N, 0, one>>>(a, 3);
  hipMemcpyAsync(pinned, a, sizeof host, hipMemcpyDeviceToHost, one);  // download
  while (right && hipStreamQuery(one)) {
  }
  CHECK(pinned[9] == 3);  // early read
}

PROGRAM(refill) {
  hipMemcpyAsync(a, pinned, sizeof host, hipMemcpyHostToDevice, one);
  CHECK(!pinned[0]);
  memset(pinned + N - !right, 1, sizeof host);
}

PROGRAM(managed_counter) {
  int* total;
  hipMallocManaged(&total, 4);
  *total = 0;
  count<<<1, 64>>>(total);
  if (right) hipDeviceSynchronize();
  CHECK(*total == 64);
}

PROGRAM(registered) {
  int* const own = static_cast<int*>(aligned_alloc(4096, 8192));
  hipHostRegister(own, 8192, 0);
  fill<<<1, N, 0, one>>>(own, 7);
  if (right) hipStreamSynchronize(one);
  CHECK(own[1] == 7);
}

PROGRAM(file_into_staging) {
  hipMemcpyAsync(a, pinned, sizeof host, hipMemcpyHostToDevice, one);
  CHECK(read(open("/dev/zero", O_RDONLY), pinned + N * right, sizeof host) == sizeof host);
}

PROGRAM(allocated_elsewhere) {
  int* fresh;
  hipMallocAsync(&fresh, sizeof host, one);
  if (right) order(one, two);
  fill<<<1, N, 0, two>>>(fresh, 1);
}

PROGRAM(freed_early) {
  fill<<<1, N, 0, one>>>(a, 1);
  hipFreeAsync(a, right ? one : two);
}

PROGRAM(graph_branches) {
  hipStreamBeginCapture(one, hipStreamCaptureModeGlobal);
  if (!right) order(one, two);
  fill<<<1, N, 0, one>>>(a, 1);
  if (right) order(one, two);
  twice<<<1, N, 0, two>>>(a, b);
  order(two, one);
  launch_captured(one);
}

PROGRAM(threads) {
  std::thread([] {
    fill<<<1, N, 0, hipStreamPerThread>>>(a, 1);
    if (right) hipStreamSynchronize(hipStreamPerThread);
  }).join();
  twice<<<1, N, 0, hipStreamPerThread>>>(a, b);
}

PROGRAM(behind_a_sleep) {
  pause_for<<<1, 1, 0, one>>>(60'000'000'000);
  fill<<<1, N, 0, one>>>(pinned, 1);
  CHECK(hipStreamQuery(one) == hipErrorNotReady && !hipStreamQuery(two));
  while (right && hipStreamQuery(one)) {
  }
  CHECK(pinned[0] == 1);
}

PROGRAM(behind_a_doze) {
  doze<<<1, 1, 0, one>>>(2'000'000);
  hipMemcpyAsync(a, pinned, sizeof host, hipMemcpyHostToDevice, one);
  CHECK(hipStreamQuery(one) == hipErrorNotReady);
  if (right) hipStreamSynchronize(one);
  pinned[0] = 1;
}

// What the host initialises

void decide_by(int* flags) {
  flags[1] = 0;
  if (right) flags[2] = 0;
  decide<<<1, 1>>>(flags + 2, a);
}

PROGRAM(host_fills_pinned) { decide_by((hipHostMalloc(&b, 1 << 20), b)); }
PROGRAM(host_fills_managed) { decide_by((hipMallocManaged(&b, 16), b)); }
PROGRAM(host_fills_device) { decide_by((hipMalloc(&b, 16), b)); }

PROGRAM(host_fills_much) {
  hipMalloc(&b, 8 << 20);
  memset(b, 0, (right ? 2 : 1) << 20);
  decide<<<1, 1>>>(b + 300'000, a);
  hipDeviceSynchronize();
  b[1'000'000] = 256;
  decide<<<1, 1>>>(b + 1'000'000, a);
}

PROGRAM(uploads_what_is_unset) {
  hipHostMalloc(&pinned, 16);
  if (right) pinned[0] = 0;
  hipMemcpy(b, pinned, 16, hipMemcpyHostToDevice);
  decide<<<1, 1>>>(b, a);
}

// Waits that end, or never do

PROGRAM(host_releases) {
  await<<<2, 64, 0, one>>>(pinned, 1);
  fill<<<1, N, 0, one>>>(a, 4);
  CHECK(hipStreamQuery(one) == hipErrorNotReady);
  if (right) *(volatile int*)pinned = 1;
  CHECK(hipStreamSynchronize(one) == (right ? hipSuccess : hipErrorLaunchFailure));
}

PROGRAM(stream_releases) {
  await<<<1, 1, 0, one>>>(b, 1);
  twice<<<1, N, 0, one>>>(a, pinned);
  publish<<<1, N, 0, right ? two : one>>>(a, b);
  hipDeviceSynchronize();
  CHECK(!right || pinned[3] == 10);
}

PROGRAM(left_waiting) {
  await<<<1, 1, 0, one>>>(pinned, 1);
  if (right) *(volatile int*)pinned = 1;
}

PROGRAM(value) {
  fill<<<1, N, 0, two>>>(a, 6);
  hipStreamWaitValue32(one, b, 2, hipStreamWaitValueGte, ~0u);
  twice<<<1, N, 0, one>>>(a, pinned);
  CHECK(hipStreamQuery(one) == hipErrorNotReady);
  hipStreamWriteValue32(two, b, 1 + right, 0);
  CHECK(hipStreamSynchronize(one) ? !right : pinned[0] == 12);
}

PROGRAM(callback_waits) {
  static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  fill<<<1, N, 0, one>>>(a, 1);
  pthread_mutex_lock(&gate);
  hipLaunchHostFunc(one, [](void*) { pthread_mutex_lock(&gate); }, nullptr);
  CHECK(hipStreamQuery(one) == hipErrorNotReady);
  if (right) pthread_mutex_unlock(&gate);
  hipStreamSynchronize(one);
}

// These are only right.

PROGRAM(ping_pong) {
  volatile int* const flags = pinned;
  echo<<<1, 1, 0, one>>>(flags, 20);
  for (int round = 1; round <= 20; ++round)
    for (flags[0] = round; flags[1] != round;) {
    }
}

PROGRAM(host_polls) {
  publish<<<1, N, 0, one>>>(pinned, pinned + N);
  while (!*(volatile int*)(pinned + N)) {
  }
  CHECK(pinned[7] == 5);
}

PROGRAM(thread_releases) {
  await_counting<<<1, 1, 0, one>>>(pinned, a);
  await_a_while<<<1, 1, 0, two>>>(pinned, pinned + N);
  std::thread later([] { usleep(50'000), *(volatile int*)pinned = 1; });
  CHECK(!hipDeviceSynchronize() && pinned[N] == 1);
  later.join();
}

PROGRAM(callback_tells) {
  static std::atomic<bool> done;
  fill<<<1, N, 0, one>>>(pinned, 8);
  hipLaunchHostFunc(one, [](void*) { done = true; }, nullptr);
  while (!done) {
  }
  CHECK(pinned[0] == 8);
}

PROGRAM(pageable_source) {
  await<<<1, 1, 0, one>>>(pinned, 1);
  host[0] = 3;
  hipMemcpyAsync(a, host, sizeof host, hipMemcpyHostToDevice, one);
  host[0] = *(volatile int*)pinned = 1;
  hipMemcpyAsync(host, a, sizeof host, hipMemcpyDeviceToHost, one);
  CHECK(host[0] == 3);
}

PROGRAM(own_handler) {
  signal(SIGSEGV, [](int) { _exit(0); });
  fill<<<1, N, 0, one>>>(pinned, 1);
  pinned[N] = 1;
  *(volatile int*)8 = 1;
  exit(9);
}

int lone_value();
PROGRAM(only_variables) { CHECK(lone_value() == 5); }

PROGRAM(graph_parts) {
  static int destroyed;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipGraphNode_t set, freeing;
  hipUserObject_t object;
  hipGraphCreate(&graph, 0);
  hipGraphNodeParams given = {hipGraphNodeTypeMemset};
  given.memset = {pinned, 4, 1, 0, 7, 2};
  CHECK(!hipGraphAddNode(&set, graph, nullptr, 0, &given));
  void* freed;
  CHECK(!hipGraphAddMemFreeNode(&freeing, graph, &set, 1, b) &&
        !hipGraphMemFreeNodeGetParams(freeing, &freed));
  CHECK(freed == b && hipGraphInstantiateWithFlags(&executable, graph, 10) == hipErrorInvalidValue);
  hipUserObjectCreate(&object, nullptr, [](void*) { ++destroyed; }, 1, hipUserObjectNoDestructorSync);
  hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove);
  CHECK(!hipGraphInstantiateWithFlags(&executable, graph, 0) && !hipGraphDestroy(graph));
  const unsigned mask = 6;
  unsigned masks[16];
  CHECK(!hipExtStreamCreateWithCUMask(&one, 1, &mask) && !hipExtStreamGetCUMask(one, 16, masks) &&
        *masks == 6);
  CHECK(!hipGraphLaunch(executable, one) && !hipStreamSynchronize(one) && pinned[1] == 7 && !pinned[2]);
  CHECK(!destroyed && !hipGraphExecDestroy(executable) && destroyed == 1);
}

// Captures

PROGRAM(escapes) {
  hipStreamBeginCapture(one, hipStreamCaptureModeGlobal);
  fill<<<1, N, 0, right ? one : nullptr>>>(a, 1);
  hipStreamSynchronize(nullptr);
  twice<<<1, N, 0, one>>>(a, b);
  launch_captured(one);
}

// Prints the errors of a call and of the capture's end: by mode, in the capturing thread and then in another.
void try_in_captures(const char* name, hipError_t (*call)()) {
  printf("%s", name);
  for (auto mode :
       {hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal, hipStreamCaptureModeRelaxed}) {
    for (const bool is_apart : {false, true}) {
      hipGraph_t graph;
      hipStreamBeginCapture(one, mode);
      hipEventRecord(event, one);
      hipError_t error;
      is_apart ? std::thread([&] { error = call(); }).join() : void(error = call());
      CHECK(hipStreamEndCapture(one, &graph) == (error ? hipErrorStreamCaptureInvalidated : hipSuccess));
      printf(" %d", error);
    }
  }
  puts("");
}

PROGRAM(forbidden) {
  fill<<<1, N>>>(a, 1);
  try_in_captures("malloc", [] { return hipMalloc(&b, 4); });
  try_in_captures("free", [] { return hipFree(nullptr); });
  try_in_captures("relaxed_malloc", [] {
    auto mode = hipStreamCaptureModeRelaxed;
    hipThreadExchangeStreamCaptureMode(&mode);
    const hipError_t error = hipMalloc(&b, 4);
    hipThreadExchangeStreamCaptureMode(&mode);
    return error;
  });
  try_in_captures("memset", [] { return hipMemset(a, 0, 4); });
  try_in_captures("memcpy", [] { return hipMemcpy(host, a, 4, hipMemcpyDeviceToHost); });
  try_in_captures("device_sync", [] { return hipDeviceSynchronize(); });
  try_in_captures("own_sync", [] { return hipStreamSynchronize(one); });
  try_in_captures("other_sync", [] { return hipStreamSynchronize(two); });
  try_in_captures("event_query", [] { return hipEventQuery(event); });
}

int main(int count, char** words) {
  right = count == 2;
  hipStreamCreateWithFlags(&one, hipStreamNonBlocking);
  hipStreamCreateWithFlags(&two, hipStreamNonBlocking);
  hipEventCreate(&event);
  for (int** buffer : {&a, &b}) hipMalloc(buffer, sizeof host), hipMemset(*buffer, 0, sizeof host);
  hipHostMalloc(&pinned, 2 * sizeof host);
  memset(pinned, 0, 2 * sizeof host);
  fill<<<1, 1>>>(a, 0);
  hipDeviceSynchronize();
  cases.at(words[1])();
}
