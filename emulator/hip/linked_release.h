// What the objects of this process were linked against.
#pragma once

#include <link.h>
#include <stdio.h>

// The dynamic section of a loaded object.
struct DynamicSection {
  ElfW(Addr) base;
  const ElfW(Dyn) * entries;

  // 0 if it has no such entry.
  ElfW(Xword) value(ElfW(Sxword) tag) const {
    for (const auto* entry = entries; entry && entry->d_tag; ++entry)
      if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
  }

  // The loader has relocated some of the addresses.
  template <class T>
  T* table(ElfW(Sxword) tag) const {
    const ElfW(Addr) address = value(tag);
    return reinterpret_cast<T*>(address < base ? address + base : address);
  }

  // Whether `test` holds for the name of some library that it needs.
  bool needs(auto test) const {
    for (const auto* entry = entries; entry && entry->d_tag; ++entry)
      if (entry->d_tag == DT_NEEDED && test(table<char>(DT_STRTAB) + entry->d_un.d_val)) return true;
    return false;
  }
};

// The N of a libamdhip64.so.N that some object needs, or else 6.
inline int linked_release() {
  int release = 6;
  const auto look = [](dl_phdr_info* object, size_t, void* found) -> int {
    const auto is_hip = [&](const char* name) {
      return sscanf(name, "libamdhip64.so.%d", static_cast<int*>(found)) == 1;
    };
    for (int i = 0; i < object->dlpi_phnum; ++i) {
      const auto* const entries =
          reinterpret_cast<ElfW(Dyn)*>(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
      if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
        return DynamicSection{object->dlpi_addr, entries}.needs(is_hip);
    }
    return false;
  };
  dl_iterate_phdr(look, &release);
  return release;
}
