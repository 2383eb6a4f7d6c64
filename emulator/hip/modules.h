// The program's code objects, with their kernels and variables. Each is loaded when it is first needed.
#pragma once

#include "runtime.h"

struct Module;

struct Function {
  Module* module;
  std::vector<char> name;      // with its closing zero
  const void* stub = nullptr;  // the host function that stands for it
  bool described = false;

  // As the server gives them.
  km_function facts = {};
  std::vector<km_parameter> parameters = {};
};

struct Variable {
  Module* module;
  const char* name;
  const void* shadow;
  u64 size;
  bool managed;  // then `shadow` is its memory, and the module holds a pointer to that
  u64 offset = 0;
};

struct Module {
  const void* image = nullptr;  // a bundle or a code object; null if that is in a kpack archive
  km_module* loaded = nullptr;
  Error error = kSuccess;  // why it cannot be loaded
  u64 address = 0;
  u32 kernel_count = 0;
  km_subject number = {};  // the server's
  std::vector<std::unique_ptr<Function>> functions = {};
  std::vector<std::unique_ptr<Variable>> variables = {};
};

// Each takes the host's stub, or a hipFunction_t.
Error find_function(const void* handle, Function*&);
// The host's shadow of a `__device__` variable.
Error find_variable(const void* symbol, u8*& address, u64& size);
// The next use of each registered module starts from the first values of its variables.
void reset_modules();
