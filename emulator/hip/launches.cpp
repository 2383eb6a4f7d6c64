// Launches in each of HIP's forms. The errors are those of hip_module.cpp and hip_platform.cpp in ROCm's clr.
#include "channel.h"
#include "memory.h"
#include "python.h"
#include "streams.h"

HIP_API const char* hipGetErrorString(Error);

namespace {

bool launched;
std::vector<std::unique_ptr<Queue>> queues;
// The kernel that was last checked, and what the emulator said against its launch.
thread_local i32 current_kernel = kNoKernel;
thread_local char objection[sizeof km_report::message];

// `f<<<...>>>(...)` pushes this, and then evaluates arguments that may launch kernels themselves.
struct Configuration {
  Dim3 grid, block;
  u64 dynamic_lds;
  Stream* stream;
  std::vector<u8> arguments;  // of hipSetupArgument
};
constexpr int kMaxNesting = 16;
thread_local Configuration configurations[kMaxNesting];
thread_local int nesting;
// The launch that comes next is that of a `<<<...>>>`, whose result nothing reads.
thread_local bool is_from_chevrons;
// Of km_describe_launch.
thread_local u32 next_flags;
thread_local std::vector<u64> next_views;

km_launch request_for(const Work& work) {
  const KernelLaunch& kernel = work.kernel;
  km_launch request = {};
  for (int axis = 0; axis < 3; ++axis) {
    request.threads[axis] = kernel.threads[axis];
    request.block[axis] = kernel.block[axis];
    request.cluster[axis] = kernel.cluster[axis];
  }
  request.dynamic_lds = kernel.dynamic_lds;
  request.time_limit = runtime.settings.limits.seconds;
  request.budget = runtime.settings.limits.budget;
  request.views = work.views.data();
  request.view_words = work.views.size();
  request.arguments = work.arguments.data();
  request.argument_size = work.arguments.size();
  request.flags =
      runtime.settings.limits.flags | kernel.flags | KM_MAY_PAUSE | (kernel.cooperative ? KM_COOPERATIVE : 0);
  request.stack_bytes = runtime.stack_bytes;
  if (runtime.has_xnack) request.find_region = find_pageable_memory;
  request.should_stop = was_embedded() ? python_says_stop : exit_if_abandoned;
  if (runtime.settings.limits.has_known_faults)
    request.accepts = [](const km_report* report) -> bool {
      return ask_about(KM_ACCEPTS, {*report, current_kernel, kNoKernel, false}).number;
    };
  return request;
}

Error error_for(km_status refusal, const KernelLaunch& kernel) {
  if (refusal == KM_OVER_LAUNCH_BOUNDS) return kLaunchFailure;
  if (refusal == KM_TOO_LARGE_TO_COOPERATE) return kCooperativeLaunchTooLarge;
  const u64 block = kernel.block[0] * kernel.block[1] * kernel.block[2];
  const bool empty = !kernel.threads[0] || !kernel.threads[1] || !kernel.threads[2];
  if (kernel.cooperative && block > 1024) return kInvalidConfiguration;
  if (runtime.version >= 7 && (empty || block > 1024)) return kInvalidConfiguration;
  return empty || refusal == KM_BAD_VALUE ? kInvalidValue : kInvalidConfiguration;
}

Error pack_arguments(Work& work, const Function& function, void** parameters, void** extra) {
  if (parameters && extra) return kInvalidValue;
  if (function.parameters.empty()) return kSuccess;
  constexpr u64 kPointerFollows = 1, kSizeFollows = 2, kEnd = 3;
  if (!parameters &&
      (!extra || u64(extra[0]) != kPointerFollows || u64(extra[2]) != kSizeFollows || u64(extra[4]) != kEnd))
    return kInvalidValue;
  const u32 size = function.facts.kernel.argument_size;
  work.arguments.assign(size, 0);
  u8* const packed = work.arguments.data();
  for (u64 i = 0; i < function.parameters.size(); ++i) {
    const auto [offset, bytes] = function.parameters[i];
    memcpy(packed + offset, parameters ? parameters[i] : static_cast<u8*>(extra[1]) + offset, bytes);
  }
  return kSuccess;
}

Error launch(Work work, void** parameters, void** extra, Stream* stream, Event* start = nullptr,
             Event* stop = nullptr) {
  work.kernel.flags = std::exchange(next_flags, 0);
  work.views.swap(next_views);
  Error error = check_launch(work, parameters, extra);
  if (!error && start) error = record_event(start, stream);
  if (error) return error;
  error = submit(stream, std::move(work));
  return !error && stop && !runtime.fault ? record_event(stop, stream) : error;
}

Error launch_call(const char* function, auto body) {
  return call(function, [&] { return note_refusal(body()); });
}

Work cooperating(Work work) {
  work.kernel.cooperative = true;
  return work;
}

Error launch_from_module(Work work, void** parameters, void** extra, Stream* stream) {
  const KernelLaunch& kernel = work.kernel;
  if (!kernel.function) return kInvalidHandle;
  constexpr u64 kMostWorkgroups[] = {(u64{1} << 31) - 1, 1 << 16, 1 << 16};
  for (int axis = 0; axis < 3; ++axis)
    if (kernel.threads[axis] > kMostWorkgroups[axis] * kernel.block[axis]) return kInvalidValue;
  const Error error = launch(std::move(work), parameters, extra, stream);
  return error == kInvalidConfiguration && runtime.version >= 7 ? kInvalidValue : error;
}

Error launch_by_threads(const void* function, Dim3 threads, Dim3 block, u64 lds, Stream* stream,
                        void** parameters, void** extra, Event* start, Event* stop) {
  if (!function) return kInvalidHandle;
  const KernelLaunch kernel = {
      function, {threads.x, threads.y, threads.z}, {block.x, block.y, block.z}, lds, false};
  return launch({.type = kKernelNode, .kernel = kernel}, parameters, extra, stream, start, stop);
}

// hipLaunchConfig_t, of HIP 7.
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};
struct LaunchConfiguration {
  Dim3 gridDim, blockDim;
  u64 dynamicSmemBytes;
  Stream* stream;
  const LaunchAttribute* attrs;
  u32 numAttrs;
};

// hipLaunchParams.
struct DeviceLaunch {
  const void* func;
  Dim3 gridDim, blockDim;
  void** args;
  u64 sharedMem;
  Stream* stream;
};

Work launch_of(const void* function, const LaunchConfiguration& given) {
  constexpr int kCooperative = 2, kClusterSize = 4;
  Work work = ::launch_of(function, given.gridDim, given.blockDim, given.dynamicSmemBytes);
  for (u32 i = 0; i < given.numAttrs; ++i) {
    if (given.attrs[i].id == kCooperative) work.kernel.cooperative = *given.attrs[i].value;
    if (given.attrs[i].id == kClusterSize)
      memcpy(work.kernel.cluster, given.attrs[i].value, sizeof work.kernel.cluster);
  }
  return work;
}

Error launch_on_each(const DeviceLaunch* each, int devices, bool cooperative) {
  if (!each || devices != 1) return kInvalidValue;
  Work work = ::launch_of(each->func, each->gridDim, each->blockDim, each->sharedMem);
  work.kernel.cooperative = cooperative;
  return launch(std::move(work), each->args, nullptr, each->stream);
}

Queue* take_queue() {
  u64 first = 0;
  while (first < queues.size() && queues[first]->is_busy) ++first;
  if (first == queues.size()) {
    km_device* const device = km_open_queue(runtime.device);
    if (!device) {
      report_call("host-memory", "the host has no memory for this launch%s", host_limit().text);
      runtime.fault = kOutOfMemory;
      return nullptr;
    }
    queues.emplace_back(new Queue{device, i32(first), false});
  }
  queues[first]->is_busy = true;
  return queues[first].get();
}

void end_kernel(i32 kernel, Queue& queue, km_status status) {
  // A kernel that is ended by another's fault has not looped for ever.
  const bool is_cut_short = runtime.fault;
  for (u32 i = 0; const km_report* report = km_report_at(queue.device, i); ++i) {
    if (is_cut_short && !km_report_at(queue.device, i + 1)) break;
    send_report(*report, kernel);
    if (status == KM_STOPPED &&
        (!strcmp(report->kind, "out-of-bounds") || !strcmp(report->kind, "use-after-free")))
      runtime.fault = kIllegalAddress;
  }
  if (status == KM_STOPPED && !runtime.fault) runtime.fault = kLaunchFailure;
  Message launch;
  launch.put(km_running{kernel, queue.number, queue.instructions, status == KM_STOPPED});
  u64& budget = runtime.settings.limits.budget;
  budget -= min(budget, std::exchange(queue.instructions, 0));
  if (runtime.settings.limits.flags & KM_PROFILE) {
    const km_profile& profile = *km_take_profile(queue.device);
    launch.put(profile.limits);
    for (u64 i = 0; i < profile.step_count; ++i) launch.put(profile.steps[i]);
  }
  launch.tell(KM_LAUNCHED);
  if (embedder() && launch.has_more()) runtime.fault = kSuccess;
  queue.is_busy = false;
}

km_status go_on(i32 kernel, Queue& queue, auto run) {
  const i32 checked = std::exchange(current_kernel, kernel);
  const u64 started = km_clock(runtime.device), slept = km_slept(runtime.device);
  release_gil();
  const km_status status = run();
  runtime.nanoseconds += km_clock(runtime.device) - started;
  queue.instructions += km_clock(runtime.device) - started - (km_slept(runtime.device) - slept);
  if (status != KM_WAITING && status != KM_STUCK) end_kernel(kernel, queue, status);
  current_kernel = checked;
  return status;
}

}  // namespace

bool has_launched() { return launched; }

Work launch_of(const void* function, Dim3 grid, Dim3 block, u64 dynamic_lds) {
  const KernelLaunch kernel = {function,
                               {u64{grid.x} * block.x, u64{grid.y} * block.y, u64{grid.z} * block.z},
                               {block.x, block.y, block.z},
                               dynamic_lds,
                               false};
  return {.type = kKernelNode, .kernel = kernel};
}

Error check_launch(Work& work, void** parameters, void** extra) {
  KernelLaunch& kernel = work.kernel;
  Function* function;
  if (const Error error = find_function(kernel.function, function)) return error;
  kernel.number = current_kernel = function->facts.number;
  const km_launch request = request_for(work);
  if (const km_status refusal = km_check_launch(runtime.device, &function->facts.kernel, &request)) {
    strcpy(objection, km_report_at(runtime.device, 0)->message);
    return error_for(refusal, kernel);
  }
  for (int axis = 0; axis < 3; ++axis) {
    kernel.block[axis] = min(kernel.block[axis], kernel.threads[axis]);
    if (function->facts.whole_workgroups && kernel.threads[axis] % kernel.block[axis]) return kInvalidValue;
  }
  return pack_arguments(work, *function, parameters, extra);
}

Error note_refusal(Error error) {
  const bool is_told = runtime.fault || error == kNoBinaryForGpu || error == kInvalidImage;
  if (error && !is_told) {
    km_told told = {blank_report("refused-launch"), current_kernel, kNoKernel, !is_from_chevrons};
    told.report.is_warning = true;
    snprintf(told.report.message, sizeof told.report.message, "%s",
             *objection ? objection : hipGetErrorString(error));
    await_reading(ask_about(KM_REFUSED, told));
  }
  current_kernel = kNoKernel;
  *objection = is_from_chevrons = 0;
  return error;
}

km_status start_kernel(const Work& work, Queue*& queue) {
  Function* function;
  if (find_function(work.kernel.function, function)) {
    report_call("bad-launch", "a graph launches a kernel whose module has been unloaded");
    runtime.fault = kLaunchFailure;
    return KM_STOPPED;
  }
  if (!(queue = take_queue())) return KM_STOPPED;
  Message message;
  message.put(km_running{function->facts.number, queue->number, 0, false}).tell(KM_LAUNCHING);
  if (message.has_more()) runtime.settings.limits = message.take<km_limits>();
  const km_launch request = request_for(work);
  launched = true;
  return go_on(function->facts.number, *queue,
               [&] { return km_run(queue->device, &function->facts.kernel, &request); });
}

km_status resume_kernel(const Work& work, Queue& queue, u64 nanoseconds, bool gives_up) {
  return go_on(work.kernel.number, queue, [&] { return km_resume(queue.device, nanoseconds, gives_up); });
}

void km_describe_launch(u32 flags, const u64* views, u64 view_words) {
  next_flags = flags;
  next_views.assign(views, views + view_words);
}

HIP_API Error __hipPushCallConfiguration(Dim3 grid, Dim3 block, u64 dynamic_lds, Stream* stream) {
  if (nesting == kMaxNesting) call(__func__, []() -> Error { lack("launches nested over 16 deep"); });
  configurations[nesting++] = {grid, block, dynamic_lds, stream, {}};
  return kSuccess;
}

HIP_API Error __hipPopCallConfiguration(Dim3* grid, Dim3* block, u64* dynamic_lds, Stream** stream) {
  if (!nesting) return kMissingConfiguration;
  const Configuration& top = configurations[--nesting];
  *grid = top.grid;
  *block = top.block;
  *dynamic_lds = top.dynamic_lds;
  *stream = top.stream;
  is_from_chevrons = true;
  return kSuccess;
}

HIP_API Error hipSetupArgument(const void* argument, u64 size, u64 offset) {
  if (!nesting) return kMissingConfiguration;
  std::vector<u8>& packed = configurations[nesting - 1].arguments;
  if (offset + size > packed.size()) packed.resize(offset + size);
  memcpy(packed.data() + offset, argument, size);
  return kSuccess;
}

HIP_API Error hipLaunchByPtr(const void* function) {
  return launch_call(__func__, [&] {
    if (!nesting) return kMissingConfiguration;
    const Configuration top = std::move(configurations[--nesting]);
    const u64 size = top.arguments.size();
    const u64 extra[] = {1, u64(top.arguments.data()), 2, u64(&size), 3};
    return launch(launch_of(function, top.grid, top.block, top.dynamic_lds), nullptr,
                  reinterpret_cast<void**>(const_cast<u64*>(extra)), top.stream);
  });
}

HIP_API Error hipLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** parameters, u64 lds,
                              Stream* stream) {
  return launch_call(
      __func__, [&] { return launch(launch_of(function, grid, block, lds), parameters, nullptr, stream); });
}

HIP_API Error hipExtLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** parameters, u64 lds,
                                 Stream* stream, Event* start, Event* stop) {
  return launch_call(__func__, [&] {
    return launch(launch_of(function, grid, block, lds), parameters, nullptr, stream, start, stop);
  });
}

HIP_API Error hipLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block, void** parameters,
                                         u32 lds, Stream* stream) {
  return launch_call(__func__, [&] {
    return launch(cooperating(launch_of(function, grid, block, lds)), parameters, nullptr, stream);
  });
}

HIP_API Error hipLaunchKernelExC(const LaunchConfiguration* given, const void* function, void** parameters) {
  return launch_call(__func__, [&] {
    return given ? launch(launch_of(function, *given), parameters, nullptr, given->stream) : kInvalidValue;
  });
}

HIP_API Error hipDrvLaunchKernelEx(const LaunchConfiguration* given, const void* function, void** parameters,
                                   void** extra) {
  return launch_call(__func__, [&] {
    if (!given) return kInvalidValue;
    LaunchConfiguration narrowed = *given;  // HIP_LAUNCH_CONFIG has only 32 bits for the LDS
    narrowed.dynamicSmemBytes = u32(narrowed.dynamicSmemBytes);
    return launch_from_module(launch_of(function, narrowed), parameters, extra, given->stream);
  });
}

HIP_API Error hipExtLaunchMultiKernelMultiDevice(const DeviceLaunch* each, int devices) {
  return launch_call(__func__, [&] { return launch_on_each(each, devices, false); });
}

HIP_API Error hipLaunchCooperativeKernelMultiDevice(const DeviceLaunch* each, int devices) {
  return launch_call(__func__, [&] { return launch_on_each(each, devices, true); });
}

HIP_API Error hipModuleLaunchKernel(const void* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                                    u32 block_y, u32 block_z, u32 lds, Stream* stream, void** parameters,
                                    void** extra) {
  return launch_call(__func__, [&] {
    Work work = launch_of(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds);
    return launch_from_module(std::move(work), parameters, extra, stream);
  });
}

HIP_API Error hipModuleLaunchCooperativeKernel(const void* function, u32 grid_x, u32 grid_y, u32 grid_z,
                                               u32 block_x, u32 block_y, u32 block_z, u32 lds, Stream* stream,
                                               void** parameters) {
  return launch_call(__func__, [&] {
    Work work = launch_of(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds);
    return launch_from_module(cooperating(std::move(work)), parameters, nullptr, stream);
  });
}

HIP_API Error hipExtModuleLaunchKernel(const void* function, u32 threads_x, u32 threads_y, u32 threads_z,
                                       u32 block_x, u32 block_y, u32 block_z, u64 lds, Stream* stream,
                                       void** parameters, void** extra, Event* start, Event* stop) {
  return launch_call(__func__, [&] {
    return launch_by_threads(function, {threads_x, threads_y, threads_z}, {block_x, block_y, block_z}, lds,
                             stream, parameters, extra, start, stop);
  });
}

ALIAS(hipConfigureCall, __hipPushCallConfiguration);
ALIAS(hipHccModuleLaunchKernel, hipExtModuleLaunchKernel);
// hip_ext.h declares these two in C++.
ALIAS(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
      hipExtModuleLaunchKernel);
ALIAS(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_,
      hipExtModuleLaunchKernel);
