/* What the runtime offers beyond HIP, to a Python process that is its own `kernelmatrix`, and to PyTorch's
 * device there. Python reads this file with cffi. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct {
  /* In place of the socket. It gives the answer and its size, or null to be asked again. */
  const char* (*converse)(uint32_t topic, const char* question, uint32_t size, uint64_t* answer_size);
  bool (*should_stop)(void);
  /* A call into what is absent returns an error, and does not end the process. */
  bool outlives_errors;
} km_embedder;

/* False if the process has used the socket already. After null, nothing may be launched. */
bool km_embed(const km_embedder*);
/* Python raises this exception, to which it has given a reference, as soon as the call of HIP has returned.
 */
void km_raise_later(void* exception);
/* Ends the sticky error of a kernel's fault, and says whether there was one. */
bool km_clear_fault(void);
/* For this thread's next launch: more flags, and km_launch's `views`. */
void km_describe_launch(uint32_t flags, const uint64_t* views, uint64_t view_words);

/* Neither waits for a stream, nor is a free ever a race: PyTorch's allocator keeps what it frees mapped. */
int km_allocate_tensor(void** result, uint64_t size, bool is_pinned);
void km_free_tensor(void* address);

/* Elements that an operation touches are given as words: the address of the first, the bytes of each run, 1
 * if they are written, km_touch's `filler`, and a number of axes. The count and the stride of each then
 * follow. */
enum { KM_ELEMENT_WORDS = 5 };

/* Has the host run a function as work of the stream, or as a node of its capture. The function returns false
 * if it has failed. Unless it is captured, it has run when this returns, and yet the host has not waited for
 * the stream. `name` must last. */
int km_operate(void* stream, const char* name, const uint64_t* elements, uint64_t words, bool (*run)(void*),
               void* data);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
