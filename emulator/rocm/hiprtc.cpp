// libhiprtc.so. It gathers what a program gives, and has matrix/_rocm/hiprtc.py do the work. The results for
// bad arguments are those of hiprtc.cpp in ROCm's clr.
//
// It is built as each user's ROCm folder is, so it does without the standard library's containers.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linked_release.h"

#define RTC_API extern "C" [[gnu::visibility("default")]]

namespace {

enum Result : unsigned {
  kSuccess,
  kCreationFailure = 2,
  kInvalidInput,
  kInvalidProgram,
  kCompilation = 6,
  kBadExpression = 10,
  kLinking = 100,
};

// The letters of the fields.
enum : char {
  kSource = 's',
  kFileName = 'f',
  kHeader = 'h',
  kHeaderName = 'n',
  kOption = 'o',
  kExpression = 'e',
  kInput = 'i',
  kRelease = 'v',
  kLog = 'l',
  kCode = 'c',
  kBitcode = 'b',
  kLowered = 'm',
};

// A list of them. A zero follows the bytes of each.
struct Field {
  Field* next;
  char letter;
  uint64_t size;
  char bytes[];
};

Field* add(Field*& list, char letter, uint64_t size) {
  Field** end = &list;
  while (*end) end = &(*end)->next;
  if (!(*end = static_cast<Field*>(calloc(1, sizeof(Field) + size + 1)))) abort();
  (*end)->letter = letter;
  (*end)->size = size;
  return *end;
}

void add(Field*& list, char letter, const void* bytes, uint64_t size) {
  memcpy(add(list, letter, size)->bytes, bytes, size);
}
void add(Field*& list, char letter, const char* text) { add(list, letter, text, strlen(text)); }

void clear(Field*& list) {
  while (Field* const first = list) {
    list = first->next;
    free(first);
  }
}

const Field* find(const Field* list, char letter, int skipped = 0) {
  while (list && (list->letter != letter || skipped--)) list = list->next;
  return list;
}

// A program to compile, or the inputs of a link.
struct Job {
  Field *asked, *answer;
};

void run_helper(FILE* input, FILE* output) {
  // Where the auditor has put this library in place, the loader has another path for it.
  Dl_info own;
  dladdr(reinterpret_cast<void*>(run_helper), &own);
  const char* const folder = getenv("_KERNELMATRIX_ROCM");
  char helper[4096];
  if (folder)
    snprintf(helper, sizeof helper, "%s/libexec/hiprtc", folder);
  else
    snprintf(helper, sizeof helper, "%.*s/../libexec/hiprtc",
             int(strrchr(own.dli_fname, '/') - own.dli_fname), own.dli_fname);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(input), 0);
  posix_spawn_file_actions_adddup2(&files, fileno(output), 1);
  char* const arguments[] = {helper, nullptr};
  pid_t process;
  if ((errno = posix_spawn(&process, helper, &files, nullptr, arguments, environ)))
    perror(helper);
  else
    while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) continue;
  posix_spawn_file_actions_destroy(&files);
}

// Returns whether there is code now.
bool work(Job& job, const Field* options) {
  FILE *const input = fdopen(memfd_create("hiprtc", MFD_CLOEXEC), "w+"), *const output =
                                                                             fdopen(memfd_create("hiprtc",
                                                                                                 MFD_CLOEXEC),
                                                                                    "w+");
  clear(job.answer);
  if (input && output) {
    for (const Field* field : (const Field*[]){job.asked, options}) {
      for (; field; field = field->next) {
        fputc(field->letter, input);
        fwrite(&field->size, sizeof field->size, 1, input);
        fwrite(field->bytes, 1, field->size, input);
      }
    }
    rewind(input);
    run_helper(input, output);
    rewind(output);
    uint64_t size;
    for (int letter; (letter = fgetc(output)) != EOF && fread(&size, sizeof size, 1, output);)
      if (fread(add(job.answer, letter, size)->bytes, 1, size, output) < size) clear(job.answer);
  }
  if (input) fclose(input);
  if (output) fclose(output);
  return find(job.answer, kCode) || find(job.answer, kBitcode);
}

Result give_size(const Job* job, char letter, size_t* size) {
  if (!job || !size) return job ? kInvalidInput : kInvalidProgram;
  const Field* const field = find(job->answer, letter);
  // A log that is not empty has its closing zero counted, as most callers expect.
  *size = field ? field->size + (letter == kLog && field->size) : 0;
  return field || letter != kBitcode ? kSuccess : kInvalidProgram;
}

Result give_bytes(const Job* job, char letter, char* bytes) {
  size_t size;
  if (const Result result = bytes ? give_size(job, letter, &size) : kInvalidInput) return result;
  if (size) memcpy(bytes, find(job->answer, letter)->bytes, size);
  return kSuccess;
}

Result destroy(Job* job) {
  if (!job) return kInvalidInput;
  clear(job->asked);
  clear(job->answer);
  free(job);
  return kSuccess;
}

// Of hiprtcJITInputType: plain bitcode, bundled bitcode, and an archive of that.
bool is_bitcode(unsigned type) { return type >= 100 && type <= 102; }

}  // namespace

RTC_API const char* hiprtcGetErrorString(Result result) {
  static constexpr const char* kNames[] = {"HIPRTC_SUCCESS",
                                           "HIPRTC_ERROR_OUT_OF_MEMORY",
                                           "HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
                                           "HIPRTC_ERROR_INVALID_INPUT",
                                           "HIPRTC_ERROR_INVALID_PROGRAM",
                                           "HIPRTC_ERROR_INVALID_OPTION",
                                           "HIPRTC_ERROR_COMPILATION",
                                           "HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
                                           "HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
                                           "HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
                                           "HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
                                           "HIPRTC_ERROR_INTERNAL_ERROR"};
  if (result == kLinking) return "HIPRTC_ERROR_LINKING";
  return result < sizeof kNames / sizeof *kNames ? kNames[result] : nullptr;
}

RTC_API Result hiprtcVersion(int* major, int* minor) {
  if (!major || !minor) return kInvalidInput;
  *major = 9;
  *minor = 0;
  return kSuccess;
}

RTC_API Result hiprtcCreateProgram(Job** program, const char* source, const char* name, int count,
                                   const char** headers, const char** names) {
  if (!program) return kInvalidProgram;
  if (!source || !*source || count < 0 || (count && (!headers || !names))) return kInvalidInput;
  for (int i = 0; i < count; ++i)
    if (!headers[i] || !names[i] || !*names[i]) return kInvalidInput;
  Job& job = *(*program = static_cast<Job*>(calloc(1, sizeof(Job))));
  add(job.asked, kSource, source);
  add(job.asked, kFileName, name ? name : "");
  add(job.asked, kRelease, linked_release() >= 7 ? "7" : "6");
  for (int i = 0; i < count; ++i) {
    add(job.asked, kHeader, headers[i]);
    add(job.asked, kHeaderName, names[i]);
  }
  return kSuccess;
}

RTC_API Result hiprtcDestroyProgram(Job** program) { return program ? destroy(*program) : kInvalidInput; }

RTC_API Result hiprtcAddNameExpression(Job* program, const char* expression) {
  if (!program) return kInvalidProgram;
  if (!expression || !*expression) return kInvalidInput;
  add(program->asked, kExpression, expression);
  return kSuccess;
}

RTC_API Result hiprtcCompileProgram(Job* program, int count, const char** given) {
  if (!program) return kInvalidProgram;
  Field* options = nullptr;
  for (int i = 0; i < count; ++i) add(options, kOption, given[i]);
  const bool worked = work(*program, options);
  clear(options);
  return worked ? kSuccess : kCompilation;
}

RTC_API Result hiprtcGetLoweredName(Job* program, const char* expression, const char** name) {
  if (!program) return kInvalidProgram;
  if (!expression || !name) return kInvalidInput;
  const auto bare = [](const char* text) { return text + (*text == '&'); };
  for (int i = 0; const Field* lowered = find(program->answer, kLowered, i); ++i) {
    if (!lowered->size || strcmp(bare(expression), bare(find(program->asked, kExpression, i)->bytes)))
      continue;
    *name = lowered->bytes;
    return kSuccess;
  }
  return kBadExpression;
}

RTC_API Result hiprtcGetProgramLogSize(Job* program, size_t* size) { return give_size(program, kLog, size); }
RTC_API Result hiprtcGetProgramLog(Job* program, char* log) { return give_bytes(program, kLog, log); }
RTC_API Result hiprtcGetCodeSize(Job* program, size_t* size) { return give_size(program, kCode, size); }
RTC_API Result hiprtcGetCode(Job* program, char* code) { return give_bytes(program, kCode, code); }
RTC_API Result hiprtcGetBitcodeSize(Job* program, size_t* size) { return give_size(program, kBitcode, size); }
RTC_API Result hiprtcGetBitcode(Job* program, char* code) { return give_bytes(program, kBitcode, code); }

// The options of a link only tune it.
RTC_API Result hiprtcLinkCreate(unsigned count, const void* options, void** values, Job** link) {
  if (!link || (count && (!options || !values))) return kInvalidInput;
  *link = static_cast<Job*>(calloc(1, sizeof(Job)));
  return kSuccess;
}

RTC_API Result hiprtcLinkAddData(Job* link, unsigned type, const void* image, size_t size) {
  if (!link || !image || !size || !is_bitcode(type)) return kInvalidInput;
  add(link->asked, kInput, image, size);
  return kSuccess;
}

RTC_API Result hiprtcLinkAddFile(Job* link, unsigned type, const char* path) {
  if (!link || !path || !is_bitcode(type)) return kInvalidInput;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const off_t size = lseek(file, 0, SEEK_END);
  void* const image = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return kCreationFailure;
  add(link->asked, kInput, image, size);
  munmap(image, size);
  return kSuccess;
}

RTC_API Result hiprtcLinkComplete(Job* link, const void** code, size_t* size) {
  if (!link || !code || !size) return kInvalidInput;
  if (!work(*link, nullptr)) {
    if (const Field* const log = find(link->answer, kLog)) fprintf(stderr, "hiprtc: %s\n", log->bytes);
    return kLinking;
  }
  *code = find(link->answer, kCode)->bytes;
  return give_size(link, kCode, size);
}

RTC_API Result hiprtcLinkDestroy(Job* link) { return destroy(link); }
