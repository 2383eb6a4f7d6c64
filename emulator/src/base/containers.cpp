#include "base/containers.h"

#include <sys/mman.h>
#include <sys/resource.h>

Name host_limit() {
  rlimit addresses, data;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const u64 least = min(addresses.rlim_cur, data.rlim_cur);
  if (least == RLIM_INFINITY) return Name("%s", "");
  return Name(", within `ulimit -%c %llu`", least == data.rlim_cur ? 'd' : 'v',
              (unsigned long long)least >> 10);
}

void* reallocate(void* memory, u64 bytes) {
  if (void* moved = realloc(memory, bytes)) return moved;
  fprintf(stderr, "kernelmatrix: the host has no memory left for the emulator%s\n", host_limit().text);
  abort();
}

void* map_pages(u64 bytes, u64 preferred_address) {
  void* pages = mmap(reinterpret_cast<void*>(preferred_address), bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void unmap_pages(void* pages, u64 bytes) {
  if (pages) munmap(pages, bytes);
}

Name::Name(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
}

void Hash::add(const void* data, u64 size) {
  const u8* bytes = static_cast<const u8*>(data);
  for (; size >= 8; size -= 8, bytes += 8) add_word(peek<u64>(bytes));
  for (; size; --size, ++bytes) add_word(*bytes);
}
