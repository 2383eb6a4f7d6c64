// What a program can ask about a kernel: its resources and its occupancy.
#include "modules.h"

namespace {

// hipFuncAttributes.
struct Attributes {
  int binaryVersion, cacheModeCA;
  u64 constSizeBytes, localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
  u64 sharedSizeBytes;
};

Attributes attributes_of(const Function& function) {
  const int version = 10 * runtime.settings.card.major + runtime.settings.card.minor;
  return {.binaryVersion = version,
          .cacheModeCA = 0,
          .constSizeBytes = 0,
          .localSizeBytes = function.facts.scratch,
          .maxDynamicSharedSizeBytes = int(runtime.settings.card.lds_bytes - function.facts.lds),
          .maxThreadsPerBlock = int(function.facts.kernel.max_threads),
          .numRegs = int(function.facts.registers),
          .preferredShmemCarveout = 0,
          .ptxVersion = version,
          .sharedSizeBytes = function.facts.lds};
}

Error about(const char* name, const void* handle, auto body) {
  return call(name, [&] {
    Function* function;
    const Error error = find_function(handle, function);
    return error ? error : body(*function);
  });
}

u32 workgroups_per_unit(const Function& function, u32 threads, u64 dynamic_lds) {
  return threads > 1024 ? 0 : km_occupancy(runtime.device, &function.facts.kernel, threads, dynamic_lds);
}

}  // namespace

HIP_API Error hipFuncGetAttributes(Attributes* result, const void* handle) {
  return about(__func__, handle,
               [&](const Function& function) { return give(result, attributes_of(function)); });
}

HIP_API Error hipFuncGetAttribute(int* result, u32 which, const void* handle) {
  return about(__func__, handle, [&](const Function& function) {
    const Attributes all = attributes_of(function);
    // In the order of hipFunction_attribute.
    const int values[] = {all.maxThreadsPerBlock,
                          int(all.sharedSizeBytes),
                          int(all.constSizeBytes),
                          int(all.localSizeBytes),
                          all.numRegs,
                          all.ptxVersion,
                          all.binaryVersion,
                          all.cacheModeCA,
                          all.maxDynamicSharedSizeBytes,
                          all.preferredShmemCarveout};
    return which < sizeof values / sizeof *values ? give(result, values[which]) : kInvalidValue;
  });
}

// These are hints, which AMD's GPUs do not act on either. Up to 6.3, HIP does not even look at this one.
HIP_API Error hipFuncSetAttribute(const void* handle, int which, int value) {
  if (call(__func__, [] { return kSuccess; }) == kSuccess && runtime.version < 7) return kSuccess;
  return about(__func__, handle, [&](const Function& function) {
    constexpr int kMaxDynamicLds = 8, kCarveout = 9;
    const int most = attributes_of(function).maxDynamicSharedSizeBytes;
    const bool valid = which == kMaxDynamicLds ? 0 <= value && value <= most
                                               : which == kCarveout && -1 <= value && value <= 100;
    return valid ? kSuccess : kInvalidValue;
  });
}

HIP_API Error hipFuncSetCacheConfig(const void* handle, u32 choice) {
  return about(__func__, handle, [&](const Function&) { return choice <= 3 ? kSuccess : kInvalidValue; });
}

HIP_API Error hipFuncSetSharedMemConfig(const void* handle, u32 choice) {
  return about(__func__, handle, [&](const Function&) { return choice <= 2 ? kSuccess : kInvalidValue; });
}

HIP_API Error hipOccupancyMaxActiveBlocksPerMultiprocessor(int* result, const void* handle, int threads,
                                                           u64 dynamic_lds) {
  return about(__func__, handle, [&](const Function& function) {
    return threads > 0 ? give<int>(result, workgroups_per_unit(function, threads, dynamic_lds))
                       : kInvalidValue;
  });
}

// The most dynamic LDS with which so many workgroups share a compute unit.
HIP_API Error hipOccupancyAvailableDynamicSMemPerBlock(u64* result, const void* handle, int workgroups,
                                                       int threads) {
  return about(__func__, handle, [&](const Function& function) {
    if (workgroups <= 0 || threads <= 0) return kInvalidValue;
    const u32 fitting = min<u32>(workgroups, max(workgroups_per_unit(function, threads, 0), 1u));
    return give<u64>(result,
                     max(runtime.settings.card.lds_bytes / fitting, function.facts.lds) - function.facts.lds);
  });
}

HIP_API Error hipKernelGetName(const char** result, const void* handle) {
  return about(__func__, handle,
               [&](const Function& function) { return give(result, function.name.data()); });
}

HIP_API Error hipKernelGetLibrary(Module** result, const void* handle) {
  return about(__func__, handle, [&](const Function& function) { return give(result, function.module); });
}

HIP_API Error hipKernelGetParamInfo(const void* handle, u64 index, u64* offset, u64* size) {
  return about(__func__, handle, [&](const Function& function) {
    if (index >= function.parameters.size()) return kInvalidValue;
    give<u64>(size, function.parameters[index].size);
    return give<u64>(offset, function.parameters[index].offset);
  });
}

// The largest workgroup that fits, and the grid that fills the card with it.
HIP_API Error hipOccupancyMaxPotentialBlockSize(int* grid, int* block, const void* handle, u64 dynamic_lds,
                                                int limit) {
  return about(__func__, handle, [&](const Function& function) {
    if (!grid || !block) return kInvalidValue;
    const u32 wave = function.facts.wave_lanes, most = function.facts.kernel.max_threads;
    u32 threads = limit > 0 ? min<u32>(round_up(limit, wave), most) : most;
    while (threads > wave && !workgroups_per_unit(function, threads, 0)) threads -= wave;
    *block = threads;
    *grid = runtime.settings.card.compute_units * workgroups_per_unit(function, threads, dynamic_lds);
    return kSuccess;
  });
}

ALIAS(hipKernelGetAttribute, hipFuncGetAttribute);
ALIAS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, hipOccupancyMaxActiveBlocksPerMultiprocessor);
ALIAS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      hipOccupancyMaxActiveBlocksPerMultiprocessor);
ALIAS(hipModuleOccupancyMaxPotentialBlockSize, hipOccupancyMaxPotentialBlockSize);
ALIAS(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, hipOccupancyMaxPotentialBlockSize);
ALIAS(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, hipOccupancyMaxActiveBlocksPerMultiprocessor);
