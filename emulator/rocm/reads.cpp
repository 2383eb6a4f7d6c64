// Preloaded into the tests of a matrix, this tells the run which files they read, so that --reuse can tell
// when a pass no longer holds. Each entry of the log is a case and a path, and each of those ends in a zero.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace {

// As the process started, since it may change its environment. A longer name is cut, and then matches no
// case.
char log_path[PATH_MAX], own_case[PATH_MAX];

void note(int folder, const char* path) {
  if (!*log_path || !path) return;
  const int kept = errno;
  char start[PATH_MAX] = "", link[32] = "/proc/self/cwd", slash = '/';
  if (folder != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
  const bool is_relative = *path != '/' && readlink(link, start, sizeof start - 1) > 0;
  const iovec parts[] = {{own_case, strlen(own_case) + 1},
                         {start, strlen(start)},
                         {&slash, is_relative},
                         {const_cast<char*>(path), strlen(path) + 1}};
  // It is opened each time, as a program may close or count its descriptors.
  if (const int log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC); log >= 0) {
    syscall(SYS_writev, log, parts, 4);
    syscall(SYS_close, log);
  }
  errno = kept;
}

void note_unless_written(int folder, const char* path, int flags) {
  if ((flags & O_ACCMODE) != O_WRONLY && !(flags & (O_TRUNC | O_EXCL))) note(folder, path);
}

[[gnu::constructor]] void start() {
  const char *const log = getenv("_KERNELMATRIX_READS"), *const name = getenv("_KERNELMATRIX_CASE");
  if (!log || !name) return;
  snprintf(log_path, sizeof log_path, "%s", log);
  snprintf(own_case, sizeof own_case, "%s", name);
  if (char program[PATH_MAX] = ""; readlink("/proc/self/exe", program, sizeof program - 1) > 0)
    note(AT_FDCWD, program);
}

}  // namespace

// Each has a name of its own in C++, as the headers redirect some of libc's, and declare them without the
// mode.
#define WRAP(Result, name, parameters, arguments, noting)                           \
  extern "C" [[gnu::visibility("default")]] Result km_##name parameters asm(#name); \
  Result km_##name parameters {                                                     \
    static Result(*next) parameters;                                                \
    if (!next) next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, #name));    \
    noting;                                                                         \
    return next arguments;                                                          \
  }
#define OPEN(name)                                                              \
  WRAP(int, name, (const char* path, int flags, int mode), (path, flags, mode), \
       note_unless_written(AT_FDCWD, path, flags))
#define OPEN_AT(name)                                                                               \
  WRAP(int, name, (int folder, const char* path, int flags, int mode), (folder, path, flags, mode), \
       note_unless_written(folder, path, flags))
#define FOPEN(name)                                                     \
  WRAP(FILE*, name, (const char* path, const char* mode), (path, mode), \
       if (*mode == 'r') note(AT_FDCWD, path))
#define FREOPEN(name)                                                                     \
  WRAP(FILE*, name, (const char* path, const char* mode, FILE* file), (path, mode, file), \
       if (*mode == 'r') note(AT_FDCWD, path))
#define ALL_SIZES(kind, name) kind(name) kind(name##64)

ALL_SIZES(OPEN, open)
ALL_SIZES(OPEN_AT, openat)
ALL_SIZES(FOPEN, fopen)
ALL_SIZES(FREOPEN, freopen)
OPEN(__open_2)
OPEN(__open64_2)
OPEN_AT(__openat_2)
OPEN_AT(__openat64_2)
WRAP(DIR*, opendir, (const char* path), (path), note(AT_FDCWD, path))
