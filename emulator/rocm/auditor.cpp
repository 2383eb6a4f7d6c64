// Through LD_AUDIT, the loader asks this library where a program's libraries are (see rtld-audit(7)).
//
// - HIP's library, by whatever name or path, is the runtime that is preloaded.
// - Where the loader finds no hiprtc, it gets ours.
// - Where it lacks another of ROCm's that an object is linked against, the object loads all the same. Its
//   imports from there lead to the runtime's km_NAME, or else to a function that ends the run with their
//   name.
//
// A folder in LD_LIBRARY_PATH could not do this: it would hide the real libraries that a RUNPATH leads to.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "linked_release.h"

#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace {

struct Library {
  const char *name, *prefix;  // of its file, and of its functions
};

// A prefix comes before those that it starts with.
constexpr Library kLibraries[] = {
    {"libhipblaslt.so", "hipblasLt"},     {"libhipblaslt.so", "_ZN13hipblaslt_ext"},
    {"libhipblas.so", "hipblas"},         {"libhipfft.so", "hipfft"},
    {"libhiprand.so", "hiprand"},         {"libhipsolver.so", "hipsolver"},
    {"libhipsparselt.so", "hipsparseLt"}, {"libhipsparse.so", "hipsparse"},
    {"libhiptensor.so", "hiptensor"},     {"librocblas.so", "rocblas_"},
    {"librocfft.so", "rocfft_"},          {"librocrand.so", "rocrand_"},
    {"librocsolver.so", "rocsolver_"},    {"librocsparse.so", "rocsparse_"},
    {"libMIOpen.so", "miopen"},           {"librccl.so", "nccl"},
    {"libroctx64.so", "roctx"},           {"librocprofiler-sdk-roctx.so", "roctx"},
    {"libroctracer64.so", "roctracer_"},  {"librocm_smi64.so", "rsmi_"},
    {"libamd_smi.so", "amdsmi_"},         {"libamd_comgr.so", "amd_comgr_"},
    {"libhsa-runtime64.so", "hsa_"},
};
constexpr int kCount = sizeof kLibraries / sizeof *kLibraries;

link_map* runtime;
bool is_absent[kCount];

bool starts_with(const char* text, const char* start) { return !strncmp(text, start, strlen(start)); }

const char* file_name(const char* path) {
  const char* const slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// Each import gets a function of its own, which knows its name. Those past the last share that.
constexpr int kMostImports = 1024;
struct Import {
  const char *function, *library;
} imports[kMostImports];
int import_count;

[[gnu::noinline]] int end_run(int number) {
  void* const loaded = dlmopen(LM_ID_BASE, runtime->l_name, RTLD_LAZY | RTLD_NOLOAD);
  const auto end = reinterpret_cast<int (*)(const char*, const char*)>(dlsym(loaded, "km_call_absent"));
  return end(imports[number].function, imports[number].library);
}

template <int Number>
int call_import() {
  return end_run(Number);
}

template <class, int... Numbers>
struct Calls {
  static constexpr int (*kAll[])() = {call_import<Numbers>...};
};

// 0 if the runtime has none.
ElfW(Addr) stand_in_for(const char* function) {
  const DynamicSection dynamic = {runtime->l_addr, runtime->l_ld};
  for (ElfW(Word) i = 0, symbols = dynamic.table<ElfW(Word)>(DT_HASH)[1]; i < symbols; ++i) {
    const auto& symbol = dynamic.table<ElfW(Sym)>(DT_SYMTAB)[i];
    const char* const name = dynamic.table<char>(DT_STRTAB) + symbol.st_name;
    if (starts_with(name, "km_") && !strcmp(name + 3, function)) return runtime->l_addr + symbol.st_value;
  }
  return 0;
}

ElfW(Addr) address_for(Import import) {
  if (const ElfW(Addr) address = stand_in_for(import.function)) return address;
  if (import_count == kMostImports - 1) import = {"a function", "one of ROCm's libraries"};
  imports[import_count] = import;
  const int number = import_count < kMostImports - 1 ? import_count++ : import_count;
  return ElfW(Addr)(__make_integer_seq<Calls, int, kMostImports>::kAll[number]);
}

// The loader looks for a hidden symbol nowhere but in its own object, so this must come before it relocates.
void redirect(link_map& object, ElfW(Sym) & symbol, const Library& library, const char* name) {
  const uintptr_t page = getpagesize(), start = uintptr_t(&symbol) & -page;
  // What else lies in that page may be code or data.
  if (mprotect(reinterpret_cast<void*>(start), uintptr_t(&symbol + 1) - start,
               PROT_READ | PROT_WRITE | PROT_EXEC))
    return;
  symbol.st_value = address_for({name, library.name}) - object.l_addr;
  symbol.st_other = STV_HIDDEN;
  symbol.st_shndx = 1;
}

void redirect_imports(link_map& object, const Library& library) {
  const DynamicSection dynamic = {object.l_addr, object.l_ld};
  const auto needs = [&](const Library& one) {
    return dynamic.needs([&](const char* name) { return starts_with(name, one.name); });
  };
  if (!needs(library)) return;
  constexpr int kRelocations[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
  for (const auto& [table, size] : kRelocations) {
    for (size_t i = 0; i < dynamic.value(size) / sizeof(ElfW(Rela)); ++i) {
      auto& symbol =
          dynamic.table<ElfW(Sym)>(DT_SYMTAB)[ELF64_R_SYM(dynamic.table<ElfW(Rela)>(table)[i].r_info)];
      const char* const name = dynamic.table<char>(DT_STRTAB) + symbol.st_name;
      if (symbol.st_shndx || ELF64_ST_BIND(symbol.st_info) == STB_WEAK) continue;
      const Library* owner = kLibraries;
      while (owner < kLibraries + kCount && !starts_with(name, owner->prefix)) ++owner;
      if (owner == kLibraries + kCount) continue;
      // An object may leave it to hipBLAS to bring rocBLAS, and so with their like.
      constexpr int kStart = sizeof "libhip" - 1;
      if (!strcmp(owner->prefix, library.prefix) || !strcmp(owner->name, library.name) ||
          (!strcmp(owner->name + kStart, library.name + kStart) && !needs(*owner)))
        redirect(object, symbol, *owner, name);
    }
  }
}

// Whether the loader is about to try the last of its own folders, in vain.
bool is_last_try(const char* path, unsigned stage) {
  const size_t folder = file_name(path) - path;
  const auto lies_in = [&](const char* name) { return folder == strlen(name) && starts_with(path, name); };
  return stage == LA_SER_DEFAULT && (lies_in("/usr/lib/") || lies_in("/usr/lib64/")) && access(path, F_OK);
}

char hiprtc[4096];

}  // namespace

EXPORTED unsigned la_version(unsigned version) {
  if (const char* const folder = getenv("_KERNELMATRIX_ROCM"))
    snprintf(hiprtc, sizeof hiprtc, "%s/lib/libhiprtc.so", folder);
  return version;
}

EXPORTED unsigned la_objopen(link_map* object, Lmid_t space, uintptr_t*) {
  const DynamicSection dynamic = {object->l_addr, object->l_ld};
  if (!runtime && space == LM_ID_BASE && dynamic.value(DT_SONAME) &&
      !strcmp(dynamic.table<char>(DT_STRTAB) + dynamic.value(DT_SONAME), "libamdhip64.so"))
    runtime = object;
  for (int i = 0; i < kCount; ++i)
    if (is_absent[i]) redirect_imports(*object, kLibraries[i]);
  return 0;
}

// The loader knows a file that it has loaded already, and gives it the name that was asked for too.
EXPORTED char* la_objsearch(const char* path, uintptr_t* asker, unsigned stage) {
  const char* const name = file_name(path);
  // The loader would forget a bare name that is changed before its search, and then miss it among the
  // versions.
  const bool is_path = stage != LA_SER_ORIG || name != path;
  if (runtime && is_path && starts_with(name, "libamdhip64.so")) return runtime->l_name;
  if (!runtime || !is_last_try(path, stage)) return const_cast<char*>(path);
  if (starts_with(name, "libhiprtc.so") && *hiprtc) return hiprtc;
  // A library that is only opened by name may be optional, and stays absent.
  link_map* const object = reinterpret_cast<link_map*>(*asker);
  if (!DynamicSection{object->l_addr, object->l_ld}.needs(
          [&](const char* needed) { return !strcmp(needed, name); }))
    return const_cast<char*>(path);
  for (int i = 0; i < kCount; ++i) {
    if (!starts_with(name, kLibraries[i].name)) continue;
    is_absent[i] = true;
    for (link_map* each = object; each; each = each->l_next) redirect_imports(*each, kLibraries[i]);
    return runtime->l_name;
  }
  return const_cast<char*>(path);
}
