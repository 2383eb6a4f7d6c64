// Memory that a stream allocates and frees. A pool keeps nothing back, so its settings change nothing, and it
// has reserved just what is in use. In a captured graph the memory is allocated once, at the capture, and is
// never freed.
#include "memory.h"
#include "streams.h"

namespace {

// Of hipMemPoolAttr. Those before the threshold have 32 bits.
enum { kThreshold = 4, kReserved, kMostReserved, kUsed, kMostUsed };

struct Pool {
  u64 attributes[kMostUsed + 1] = {0, 1, 1, 1};
  u32 access = AccessRight::kReadWrite;

  void count(i64 bytes) {
    for (const int now : {kReserved, kUsed})
      attributes[now + 1] = max(attributes[now + 1], attributes[now] += bytes);
  }
} default_pool;
Handles<Pool> pools;
Pool* current_pool = &default_pool;

struct Share {
  Pool* pool;
  u64 size;
};
Lasting<std::unordered_map<const void*, Share>> shares;

bool is_pool(const Pool* handle) { return handle == &default_pool || pools.has(handle); }

Error on_pool(const char* function, Pool* handle, auto body) {
  return call(function, [&] { return is_pool(handle) ? body(*handle) : kInvalidValue; });
}

Error allocate_on_stream(void** result, u64 size, Pool& pool, Stream* stream) {
  if (!find_stream(stream)) return kContextIsDestroyed;
  if (const Error error = allocate(result, size, MemoryKind::Device)) return error;
  if (find_stream(stream)->capture) return submit(stream, {.type = kAllocateNode, .memory = nullptr});
  if (size) (*shares)[*result] = {&pool, size};
  pool.count(size);
  return submit(stream, {.type = kAllocateNode, .memory = *result});
}

}  // namespace

void leave_pool(const void* address) {
  if (const auto share = shares->extract(address)) share.mapped().pool->count(-share.mapped().size);
}

HIP_API Error hipMallocAsync(void** result, u64 size, Stream* stream) {
  return call(__func__, [&] { return allocate_on_stream(result, size, *current_pool, stream); });
}

HIP_API Error hipMallocFromPoolAsync(void** result, u64 size, Pool* from, Stream* stream) {
  return on_pool(__func__, from, [&](Pool& pool) { return allocate_on_stream(result, size, pool, stream); });
}

HIP_API Error hipFreeAsync(void* address, Stream* stream) {
  return call(__func__, [&] {
    if (!find_stream(stream)) return kInvalidHandle;
    if (find_stream(stream)->capture) return submit(stream, {.type = kFreeNode, .memory = nullptr});
    if (!is_allocation(address)) return address ? release(address, note_site()) : kInvalidValue;
    return submit(stream, {.type = kFreeNode, .memory = address});
  });
}

HIP_API Error hipDeviceGetDefaultMemPool(Pool** result, int device) {
  return call(__func__, [&] { return device ? kInvalidDevice : give(result, &default_pool); });
}

HIP_API Error hipDeviceGetMemPool(Pool** result, int device) {
  return call(__func__, [&] { return device ? kInvalidValue : give(result, current_pool); });
}

HIP_API Error hipDeviceSetMemPool(int device, Pool* handle) {
  return on_pool(__func__, handle,
                 [&](Pool&) { return device ? kInvalidValue : give(&current_pool, handle); });
}

HIP_API Error hipDeviceGraphMemTrim(int device) {
  return call(__func__, [&] { return device ? kInvalidDevice : kSuccess; });
}

HIP_API Error hipMemPoolCreate(Pool** result, const void* properties) {
  return call(__func__, [&] { return result && properties ? give(result, pools.add({})) : kInvalidValue; });
}

HIP_API Error hipMemPoolDestroy(Pool* handle) {
  return call(__func__, [&] {
    if (!pools.has(handle)) return kInvalidValue;
    if (handle == current_pool) current_pool = &default_pool;
    std::erase_if(*shares, [&](const auto& share) { return share.second.pool == handle; });
    pools.destroy(handle);
    return kSuccess;
  });
}

HIP_API Error hipMemPoolTrimTo(Pool* handle) {
  return on_pool(__func__, handle, [](Pool&) { return kSuccess; });
}

// Of the counts, only the highest ones can be set, and only to 0.
HIP_API Error hipMemPoolSetAttribute(Pool* handle, int which, void* given) {
  return on_pool(__func__, handle, [&](Pool& pool) {
    if (!given || which < 1 || which > kMostUsed || which == kReserved || which == kUsed)
      return kInvalidValue;
    const u64 value = which < kThreshold ? peek<u32>(given) : peek<u64>(given);
    return which > kThreshold && value ? kInvalidValue : give(&pool.attributes[which], value);
  });
}

HIP_API Error hipMemPoolGetAttribute(Pool* handle, int which, void* result) {
  return on_pool(__func__, handle, [&](Pool& pool) {
    if (!result || which < 1 || which > kMostUsed) return kInvalidValue;
    memcpy(result, &pool.attributes[which], which < kThreshold ? 4 : 8);
    return kSuccess;
  });
}

HIP_API Error hipMemPoolSetAccess(Pool* handle, const AccessRight* rights, u64 count) {
  return on_pool(__func__, handle, [&](Pool& pool) {
    if (!rights || !count) return rights ? kSuccess : kInvalidValue;
    if (count > 1 || rights->location.id || !rights->flags) return kInvalidDevice;
    const bool is_valid = rights->location.is_the_device() && rights->flags <= AccessRight::kReadWrite;
    return is_valid ? give(&pool.access, rights->flags) : kInvalidValue;
  });
}

HIP_API Error hipMemPoolGetAccess(u32* result, Pool* handle, const Location* place) {
  return on_pool(__func__, handle, [&](Pool& pool) {
    return place && place->is_the_device() ? give(result, pool.access) : kInvalidValue;
  });
}
