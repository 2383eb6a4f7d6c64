#include "base/pages.h"

#include <sys/mman.h>

void Unmap::operator()(u8* pages) const { munmap(pages, bytes); }

Pages map_pages(u64 bytes, u64 preferred_address) {
  void* const pages = mmap(reinterpret_cast<void*>(preferred_address), bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<u8*>(pages), Unmap{bytes}};
}

void prefer_huge_pages(void* start, u64 bytes) {
  const u64 first = round_up(u64(start), kHugePage), end = (u64(start) + bytes) / kHugePage * kHugePage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}
