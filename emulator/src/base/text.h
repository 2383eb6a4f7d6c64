// Short pieces of text for reports and names.
#pragma once

#include <stdarg.h>

#include "base/numbers.h"

// A short formatted string.
struct Name {
  char text[64];
  [[gnu::format(printf, 2, 3)]] explicit Name(const char* format, ...);
  operator const char*() const { return text; }
};

// A limit on this process's memory, as the end of a sentence. Empty if there is none.
Name host_limit();
