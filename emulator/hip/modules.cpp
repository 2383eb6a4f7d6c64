#include "modules.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel.h"
#include "memory.h"
#include "streams.h"
#include "work.h"

namespace {

Handles<Module> modules;
std::vector<Module*> registered;
Lasting<std::unordered_map<const void*, Function*>> functions;  // by stub, and by their own address
Lasting<std::unordered_map<const void*, Variable*>> variables;  // by shadow

bool find_symbol(const Module& module, const char* name, u64& offset, u64& size) {
  Message message;
  message.put(module.number).print(name).ask(KM_SYMBOL);
  if (!message.has_more()) return false;
  const auto found = message.take<km_segment>();
  offset = found.offset;
  size = found.size;
  return true;
}

// `size` is unknown unless the image came from a file.
Error load(Module& module, u64 size = ~u64{0}) {
  if (module.loaded || module.error) return module.error;
  if (!module.image) lack("a kernel from a kpack archive");
  module.address = km_module_address(runtime.device);
  Message message;
  message.put(km_bundle{u64(module.image), size, module.address, runtime.has_xnack}).ask(KM_LOAD);
  auto [error, number, kernel_count, image] = message.take<km_loaded>();
  if ((module.error = Error(error))) return module.error;
  module.number = {number};
  module.kernel_count = kernel_count;
  image.segments =
      reinterpret_cast<const km_segment*>(message.take(image.segment_count * sizeof(km_segment)));
  image.bytes = message.take(image.size);
  image.formats = reinterpret_cast<const char*>(message.take(image.formats_size));
  module.loaded = km_load(runtime.device, &image);
  if (!module.loaded) {
    report_call("bad-code-object", "a code object's segments overlap, or the host has no memory for them");
    return module.error = kInvalidImage;
  }
  for (const auto& variable : module.variables) {
    u64 offset, bytes;
    if (variable->managed && find_symbol(module, variable->name, offset, bytes))
      km_write(runtime.device, module.address + offset, &variable->shadow, sizeof variable->shadow);
  }
  return kSuccess;
}

void unload(Module& module) {
  if (module.loaded) km_unload(runtime.device, module.loaded);
  module.loaded = nullptr;
  for (const auto& function : module.functions) function->described = false;
}

void destroy(Module* module) {
  unload(*module);
  for (const auto& function : module->functions) {
    functions->erase(function->stub);
    functions->erase(function.get());
  }
  for (const auto& variable : module->variables) variables->erase(variable->shadow);
  modules.destroy(module);
}

Error describe(Function& function) {
  if (function.described) return kSuccess;
  if (const Error error = load(*function.module)) return error;
  Message message;
  message.put(function.module->number).print(function.name.data()).ask(KM_KERNEL);
  if (!message.has_more()) return kInvalidDeviceFunction;
  function.facts = message.take<km_function>();
  function.facts.kernel.module = function.module->loaded;
  function.parameters.clear();
  while (message.has_more()) function.parameters.push_back(message.take<km_parameter>());
  function.described = true;
  return kSuccess;
}

Function* add_function(Module* module, const char* name, const void* stub) {
  Function* const function =
      module->functions.emplace_back(new Function{module, {name, name + strlen(name) + 1}, stub}).get();
  (*functions)[function] = function;
  if (stub) (*functions)[stub] = function;
  return function;
}

// A template's stub or shadow is registered by each source file that has it. The first counts.
void add_variable(const Variable& variable) {
  Variable*& known = (*variables)[variable.shadow];
  if (!known) known = variable.module->variables.emplace_back(new Variable(variable)).get();
}

Error load_for_program(Module** handle, const void* image, u64 size) {
  if (!handle || !image) return kInvalidValue;
  Module* const module = modules.add({image});
  const Error error = load(*module, size);
  if (error)
    destroy(module);
  else
    *handle = module;
  return error;
}

}  // namespace

Error find_function(const void* handle, Function*& function) {
  Function* const found = find_in(*functions, handle);
  return found ? describe(*(function = found)) : kInvalidDeviceFunction;
}

Error find_variable(const void* symbol, u8*& address, u64& size) {
  Variable* const found = find_in(*variables, symbol);
  if (!found) return kInvalidSymbol;
  Variable& variable = *found;
  size = variable.size;
  address = static_cast<u8*>(const_cast<void*>(variable.shadow));
  if (variable.managed) return kSuccess;
  if (const Error error = load(*variable.module)) return error;
  if (!variable.offset && !find_symbol(*variable.module, variable.name, variable.offset, size))
    return kInvalidSymbol;
  address = reinterpret_cast<u8*>(variable.module->address + variable.offset);
  return kSuccess;
}

void reset_modules() {
  for (Module* module : registered) unload(*module);
}

// What the compiler's code calls before and after main().

HIP_API Module* __hipRegisterFatBinary(const void* wrapper) {
  struct Wrapper {
    u32 magic, version;
    const void* bundle;
  };
  constexpr u32 kHipf = 0x4849'5046, kHipk = 0x4b50'4948;
  const auto [magic, version, bundle] = peek<Wrapper>(wrapper);
  if (magic != kHipk && (magic != kHipf || version != 1))
    call(__func__, []() -> Error { lack("a fat binary of another kind than clang's"); });
  const Lock lock;
  return registered.emplace_back(modules.add({magic == kHipf ? bundle : nullptr}));
}

HIP_API void __hipRegisterFunction(Module* module, const void* stub, char*, const char* name) {
  const Lock lock;
  if (!functions->contains(stub)) add_function(module, name, stub);
}

HIP_API void __hipRegisterVar(Module* module, void* shadow, char*, const char* name, int, u64 size) {
  const Lock lock;
  add_variable({module, name, shadow, size, false});
}

HIP_API void __hipRegisterManagedVar(Module* module, void** pointer, void* first_value, const char* name,
                                     u64 size) {
  call("a __managed__ variable", [&] {
    if (allocate(pointer, size, MemoryKind::Managed, kLastingVariable)) lack("more memory than the host has");
    memcpy(*pointer, first_value, size);
    add_variable({module, name, *pointer, size, true});
    return kSuccess;
  });
}

// A program may have these and never use them. Binding one is what ends the run.
HIP_API void __hipRegisterTexture() {}
HIP_API void __hipRegisterSurface() {}

HIP_API void __hipUnregisterFatBinary(Module* module) {
  // If a program skips its tests, it helps to know which targets it has code for.
  static bool surveyed;
  finish_all_streams();
  const Lock lock;
  if (!modules.has(module)) return;
  if (module->image && !std::exchange(surveyed, true) && !has_launched())
    Message().put(km_bundle{u64(module->image), ~u64{0}, 0, runtime.has_xnack}).ask(KM_SURVEY);
  std::erase(registered, module);
  destroy(module);
}

// Modules

HIP_API Error hipModuleLoadData(Module** module, const void* image) {
  return call(__func__, [&] { return load_for_program(module, image, ~u64{0}); });
}

HIP_API Error hipModuleLoad(Module** module, const char* path) {
  return call(__func__, [&] {
    if (!module || !path) return kInvalidValue;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return kFileNotFound;
    struct stat found;
    void* const image =
        fstat(file, &found) ? MAP_FAILED : mmap(nullptr, found.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED) return kInvalidImage;
    const Error error = load_for_program(module, image, found.st_size);
    munmap(image, found.st_size);
    return error;
  });
}

HIP_API Error hipModuleUnload(Module* module) {
  return call(__func__, [&] {
    if (!modules.has(module)) return module ? kNotFound : kInvalidHandle;
    wait_for_device();
    destroy(module);
    return kSuccess;
  });
}

HIP_API Error hipModuleGetFunction(Function** result, Module* module, const char* name) {
  return call(__func__, [&] {
    if (!result || !name || !*name) return kInvalidValue;
    if (!modules.has(module)) return module ? kNotFound : kInvalidHandle;
    Function* found = nullptr;
    for (const auto& function : module->functions)
      if (!strcmp(function->name.data(), name)) found = function.get();
    if (!found) found = add_function(module, name, nullptr);
    return describe(*found) ? kNotFound : give(result, found);
  });
}

HIP_API Error hipModuleGetGlobal(u64* address, u64* bytes, Module* module, const char* name) {
  return call(__func__, [&] {
    if ((!address && !bytes) || !name || !*name) return kInvalidValue;
    if (!modules.has(module)) return module ? kNotFound : kInvalidHandle;
    u64 offset, size;
    if (!find_symbol(*module, name, offset, size)) return kNotFound;
    if (address) *address = module->address + offset;
    if (bytes) *bytes = size;
    return kSuccess;
  });
}

HIP_API Error hipModuleGetFunctionCount(u32* result, Module* module) {
  return call(__func__,
              [&] { return modules.has(module) ? give(result, module->kernel_count) : kInvalidHandle; });
}

HIP_API Error hipGetFuncBySymbol(Function** result, const void* stub) {
  return call(__func__,
              [&] { return !result || find_function(stub, *result) ? kInvalidDeviceFunction : kSuccess; });
}

HIP_API const char* hipKernelNameRef(const void* handle) {
  const Lock lock;
  const Function* const found = find_in(*functions, handle);
  return found ? found->name.data() : nullptr;
}

HIP_API Error hipGetSymbolAddress(u8** result, const void* symbol) {
  return call(__func__, [&] {
    u64 size;
    return result ? find_variable(symbol, *result, size) : kInvalidValue;
  });
}

HIP_API Error hipGetSymbolSize(u64* result, const void* symbol) {
  return call(__func__, [&] {
    u8* address;
    return result ? find_variable(symbol, address, *result) : kInvalidValue;
  });
}

ALIAS(hipKernelGetFunction, hipGetFuncBySymbol);
ALIAS(hipKernelNameRefByPtr, hipKernelNameRef);
ALIAS(hipLibraryGetGlobal, hipModuleGetGlobal);
ALIAS(hipLibraryGetKernel, hipModuleGetFunction);
ALIAS(hipLibraryGetKernelCount, hipModuleGetFunctionCount);
ALIAS(hipLibraryLoadData, hipModuleLoadData);
ALIAS(hipLibraryLoadFromFile, hipModuleLoad);
ALIAS(hipLibraryUnload, hipModuleUnload);
ALIAS(hipModuleLoadDataEx, hipModuleLoadData);
ALIAS(hipModuleLoadFatBinary, hipModuleLoadData);
