// A launch from the runtime's side: what HIP refuses (hip_module.cpp in ROCm's clr), and what it hands over.
#include "machine/launch.h"

#include <fenv.h>

#include "machine/progress.h"
#include "machine/scheduler.h"

namespace {

// HSA's dispatch packet.
struct Packet {
  u16 type, dimensions, block[3], reserved;
  u32 threads[3], scratch_size, lds_size;
  u64 descriptor, arguments, reserved2, signal;
};

struct Triple {
  char text[72];
  explicit Triple(const u64* axes) {
    snprintf(text, sizeof text, "(%lld, %lld, %lld)", (long long)axes[0], (long long)axes[1],
             (long long)axes[2]);
  }
};

u64 product(const u32* axes) {
  u64 total;
  return __builtin_mul_overflow(u64{axes[0]} * axes[1], axes[2], &total) ? ~u64{0} : total;
}

u64 capacity(const Launch& launch, auto workgroups_per_unit) {
  const km_launch& request = launch.request;
  const u32 each =
      workgroups_per_unit(launch.architecture, launch.kernel, launch.threads_in_block(), request.dynamic_lds);
  return u64{launch.architecture.card.compute_units} * max(each, 1u);
}

// The launch's own size of cluster stands before the kernel's.
bool take_cluster(Launch& launch) {
  constexpr u32 kLargest = 16;
  const u32* const given =
      product(launch.request.cluster) ? launch.request.cluster : launch.described.cluster;
  if (product(given) <= 1) return true;
  memcpy(launch.cluster, given, sizeof launch.cluster);
  bool fits = launch.architecture.has(kClusters) && product(given) <= kLargest;
  for (int axis = 0; axis < 3; ++axis) fits &= launch.grid[axis] % given[axis] == 0;
  return fits;
}

}  // namespace

km_status check_shape(Launch& launch) {
  const km_kernel& kernel = launch.described;
  const km_launch& request = launch.request;
  const auto refuse = [&](km_status status, const char* format, auto... values) {
    report_call(launch.device, "bad-launch", KM_NO_ADDRESS, format, values...);
    return status;
  };
  const auto refuse_block = [&](km_status status) {
    return refuse(status, "a workgroup of %s threads; the kernel takes 1 to %u", Triple(request.block).text,
                  min<u32>(kernel.max_threads, kMaxThreads));
  };
  for (int axis = 0; axis < 3; ++axis) {
    if (!request.block[axis]) return refuse_block(KM_BAD_CONFIGURATION);
    if (request.block[axis] > kMaxThreads) return refuse_block(KM_BAD_VALUE);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!request.threads[axis] || request.threads[axis] >> 32)
      return refuse(request.threads[axis] ? KM_BAD_CONFIGURATION : KM_BAD_VALUE,
                    "a grid of %s threads; each axis takes 1 to 2**32 - 1", Triple(request.threads).text);
    launch.grid[axis] = divide_up(request.threads[axis], request.block[axis]);
  }
  if (launch.threads_in_block() > kMaxThreads) return refuse_block(KM_BAD_VALUE);
  if (launch.threads_in_block() > kernel.max_threads) return refuse_block(KM_OVER_LAUNCH_BOUNDS);
  if (!take_cluster(launch))
    return refuse(KM_BAD_CONFIGURATION, "clusters of (%u, %u, %u) workgroups; %s", launch.cluster[0],
                  launch.cluster[1], launch.cluster[2],
                  launch.architecture.has(kClusters) ? "they must divide the grid, and have at most 16"
                                                     : "the target has no clusters");
  const u32 most_lds = launch.architecture.card.lds_bytes;
  if (request.dynamic_lds > most_lds || launch.kernel.lds_size + request.dynamic_lds > most_lds)
    return refuse(KM_BAD_VALUE, "%u + %lld bytes of LDS; the target has %u", launch.kernel.lds_size,
                  (long long)request.dynamic_lds, most_lds);
  if (launch.has(KM_COOPERATIVE) && product(launch.grid) > capacity(launch, occupancy_by_hip))
    return refuse(KM_TOO_LARGE_TO_COOPERATE, "a cooperative launch of %llu workgroups; %llu can be resident",
                  (unsigned long long)product(launch.grid),
                  (unsigned long long)capacity(launch, occupancy_by_hip));
  return KM_OK;
}

namespace {

u64 hidden_argument(Launch& launch, int which) {
  const km_launch& request = launch.request;
  const int axis = which % 3;
  if (which < KM_GROUP_SIZE) return request.threads[axis] / request.block[axis];
  if (which < KM_REMAINDER) return request.block[axis];
  if (which < KM_GRID_DIMS) return request.threads[axis] % request.block[axis];
  switch (which) {
    case KM_GRID_DIMS:
      return 3;
    case KM_DYNAMIC_LDS_SIZE:
      return request.dynamic_lds;
    case KM_SHARED_BASE:
      return kLdsAperture >> 32;
    case KM_PRIVATE_BASE:
      return kScratchAperture >> 32;
    case KM_HOSTCALL_BUFFER:
      return host_call_buffer(launch);
    case KM_PRINTF_BUFFER:
      return printf_buffer(launch);
    case KM_HEAP_V1:
      return device_heap(launch);
    default:
      return launch.has(KM_COOPERATIVE) ? grid_sync_info(launch) : 0;
  }
}

void write_arguments(Launch& launch) {
  const km_kernel& kernel = launch.described;
  std::vector<u8>& block = launch.device.arguments;
  // Scalar loads are widened, so the runtime pads the block.
  const u32 size = kernel.argument_size + 64;
  block.assign(size, 0);
  if (launch.request.argument_size)
    memcpy(block.data(), launch.request.arguments, min(launch.request.argument_size, size));
  for (int which = 0; which < KM_HIDDEN_COUNT; ++which) {
    const auto [offset, bytes] = kernel.hidden[which];
    if (!bytes) continue;
    const u64 value = hidden_argument(launch, which);
    memcpy(block.data() + offset, &value, min(bytes, 8u));
  }
}

Packet packet_for(const Launch& launch) {
  constexpr u16 kKernelDispatch = 2;
  Packet packet = {kKernelDispatch,
                   3,
                   {},
                   0,
                   {},
                   launch.scratch_size,
                   launch.lds_size,
                   launch.module.address + launch.described.descriptor,
                   launch.arguments_address(),
                   0,
                   0};
  for (int axis = 0; axis < 3; ++axis) {
    packet.block[axis] = launch.request.block[axis];
    packet.threads[axis] = launch.request.threads[axis];
  }
  return packet;
}

void attach_observers(Launch& launch) {
  Device& device = launch.device;
  for (Observer* observer : device.observers)
    for (int events : Each{observer->interests(launch)}) device.listeners[events].push_back(observer);
  notify(launch.listeners(kLaunchEvents), &Observer::start_launch, launch);
}

void start_grid(Launch& launch, Packet& packet, Scheduler& scheduler) {
  write_arguments(launch);
  std::vector<u8>& arguments = launch.device.arguments;
  map_for_launch(launch, plain_region(launch.arguments_address(), arguments.size(), arguments.data(),
                                      KM_ARGUMENTS, KM_READ, true));
  map_for_launch(launch, plain_region(launch.packet_address(), sizeof packet, reinterpret_cast<u8*>(&packet),
                                      KM_RUNTIME, KM_READ, true));
  for (u32 i = 0; i < launch.request.region_count; ++i) map_for_launch(launch, launch.request.regions[i]);
  set_user_registers(launch);
  attach_observers(launch);
  constexpr u64 kFew = 8;
  const bool few = launch.has(KM_FEW_RESIDENT) && !launch.has(KM_COOPERATIVE);
  scheduler.capacity = round_up(few ? kFew : capacity(launch, occupancy), launch.cluster_size());
}

// Another library in this process may have turned on flush-to-zero.
class DefaultFloats {
 public:
  DefaultFloats() {
    fegetenv(&callers_);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloats() { fesetenv(&callers_); }

 private:
  fenv_t callers_;
};

enum class Ending : u8 { Finished, Stopped, OutOfMemory };

km_status end_launch(Launch& launch, Ending ending) {
  Device& device = launch.device;
  const auto flight = std::move(device.flight);
  device.board.clock += launch.instructions;
  const ObserverList observers = launch.listeners(kLaunchEvents);
  for (ObserverList& listeners : device.listeners) listeners.clear();
  notify(observers, &Observer::clean_up, launch);
  end_host_calls(device.board.host_calls, ending == Ending::Finished);
  for (const Buffer* buffer : launch.mapped) device.memory.free(*buffer);
  if (device.workgroups.size() > 1) device.workgroups.resize(1);
  prefer_races(launch);
  if (ending == Ending::OutOfMemory)
    report_call(device, "host-memory", KM_NO_ADDRESS, "the host has no memory for this launch%s",
                host_limit().text);
  return ending != Ending::Finished ? KM_STOPPED : device.reports.empty() ? KM_OK : KM_REPORTED;
}

// Runs `first`, and then the launch until it ends or pauses.
km_status go_on(Scheduler& scheduler, u64 instructions, auto first) {
  Launch& launch = scheduler.launch;
  Ending ending = Ending::Finished;
  try {
    const DefaultFloats floats;
    if (launch.has(KM_MAY_PAUSE)) launch.pause_at = launch.instructions + instructions;
    first();
    if (const km_status status = scheduler.run()) {
      notify(launch.listeners(kLaunchEvents), &Observer::pause_launch, launch);
      return status;
    }
    launch.running = nullptr;
    check_budget(launch);
    print_buffered(launch);
    notify(launch.listeners(kLaunchEvents), &Observer::finish_launch, launch);
  } catch (const LaunchStopped&) {
    print_buffered(launch);
    ending = Ending::Stopped;
  } catch (const std::bad_alloc&) {
    ending = Ending::OutOfMemory;
  }
  return end_launch(launch, ending);
}

}  // namespace

// All that a launch needs until it ends.
struct Flight {
  Flight(Device& device, const km_kernel& kernel, const km_launch& request)
      : kernel(kernel), request(request), launch(device, this->kernel, this->request) {}

  const km_kernel kernel;
  const km_launch request;
  Launch launch;
  Scheduler scheduler{launch};
  Packet packet;
};

void EndFlight::operator()(Flight* flight) const { delete flight; }

void map_for_launch(Launch& launch, km_region region) {
  Memory& memory = launch.device.memory;
  if (!memory.is_free(region.address, region.size)) {
    if (!region.size) return;
    fault(launch, "bad-launch", {.address = region.address}, "a buffer overlaps other memory");
  }
  if (!launch.has(KM_SANITIZE)) {
    region.initialised = true;
    region.known = nullptr;
  }
  launch.mapped.push_back(&memory.map(region));
}

km_status run_launch(Device& device, const km_kernel& kernel, const km_launch& request) {
  constexpr u64 kFirstSlice = 1 << 24;
  std::unique_ptr<Flight, EndFlight> made(new Flight(device, kernel, request));
  Flight& flight = *made;
  Launch& launch = flight.launch;
  if (const km_status refusal = check_shape(launch)) return refusal;
  launch.lds_size = launch.kernel.lds_size + request.dynamic_lds;
  launch.scratch_size = max<u32>(launch.kernel.scratch_size,
                                 launch.kernel.dynamic_stack ? round_up(request.stack_bytes, 16) : 0);
  const f64 now = seconds_now();
  launch.deadline = now + request.time_limit;
  launch.next_question = now + kSecondsBetweenQuestions;
  flight.packet = packet_for(launch);
  device.flight = std::move(made);
  return go_on(flight.scheduler, kFirstSlice, [&] { start_grid(launch, flight.packet, flight.scheduler); });
}

km_status resume_launch(Device& device, u64 nanoseconds, bool gives_up) {
  constexpr u64 kSlice = 1 << 18;
  Flight& flight = *device.flight;
  device.board.clock += nanoseconds;
  // Meanwhile memory may have changed, or been freed.
  flight.launch.note_change();
  for (const Buffer*& buffer : flight.launch.recent) buffer = nullptr;
  return go_on(flight.scheduler, kSlice, [&] {
    if (gives_up) flight.scheduler.give_up();
  });
}
