#include "base/text.h"

#include <sys/resource.h>

Name::Name(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
}

Name host_limit() {
  rlimit addresses, data;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const u64 least = min(addresses.rlim_cur, data.rlim_cur);
  if (least == RLIM_INFINITY) return Name("%s", "");
  return Name(", within `ulimit -%c %llu`", least == data.rlim_cur ? 'd' : 'v',
              (unsigned long long)least >> 10);
}
