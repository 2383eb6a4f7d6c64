// The C library's functions that hand a buffer to the system, which would fail on a guard's pages.
#include <dlfcn.h>

#include "guards.h"

// Each takes at most six words, and returns how many items of `item_size` bytes it has moved.
#define GUARDED(name, buffer, item_size, writes)                                 \
  HIP_API i64 guarded_##name(u64, u64, u64, u64, u64, u64) asm(#name);           \
  HIP_API i64 guarded_##name(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {         \
    static decltype(&guarded_##name) real;                                       \
    if (!real) real = reinterpret_cast<decltype(real)>(dlsym(RTLD_NEXT, #name)); \
    const Unguarded unguarded(buffer);                                           \
    const i64 count = real(a, b, c, d, e, f);                                    \
    unguarded.finish(#name, count > 0 ? count * (item_size) : 0, writes);        \
    return count;                                                                \
  }

// clang-format off
GUARDED(read, b, 1, true)              GUARDED(write, b, 1, false)
GUARDED(pread, b, 1, true)             GUARDED(pwrite, b, 1, false)
GUARDED(pread64, b, 1, true)           GUARDED(pwrite64, b, 1, false)
GUARDED(recv, b, 1, true)              GUARDED(send, b, 1, false)
GUARDED(fread, a, b, true)             GUARDED(fwrite, a, b, false)
GUARDED(fread_unlocked, a, b, true)    GUARDED(fwrite_unlocked, a, b, false)
GUARDED(__read_chk, b, 1, true)        GUARDED(__fread_chk, a, c, true)
    // clang-format on
