// The libamdhip64.so that programs are linked against. Under `kernelmatrix run` the runtime takes its place.
// Elsewhere a program can start, as it must to list its tests, and ends at its first call.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED extern "C" [[gnu::visibility("default")]]

// By this, kernelmatrix does not take it for a real GPU's.
EXPORTED void kernelmatrix_link_library() {}

static void* enter(const char* function) {
  if (!strncmp(function, "__hipRegister", 13) || !strncmp(function, "__hipUnregister", 15)) return nullptr;
  fflush(nullptr);
  fprintf(stderr, "kernelmatrix: %s needs a GPU. To use the emulator: kernelmatrix run -- PROGRAM\n",
          function);
  _Exit(1);
}

#define FUNCTION(name) \
  EXPORTED void* name() { return enter(#name); }
#define RTC_FUNCTION FUNCTION
#include "functions.inc"
