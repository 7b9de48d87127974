/* A warm call with a workspace allocates nothing. This replaces glibc's malloc, as sanitizers do,
 * so it is a program of its own: link it with Calls.c and Support.c. */

#include "Calls.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static long allocations;

static long countAllocations(void) { return __atomic_load_n(&allocations, __ATOMIC_SEQ_CST); }

static void *counted(void *memory) {
  __atomic_add_fetch(&allocations, 1, __ATOMIC_SEQ_CST);
  return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *memory, size_t size) { return counted(__libc_realloc(memory, size)); }
void *memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void **memory, size_t alignment, size_t size) {
  *memory = memalign(alignment, size);
  return *memory ? 0 : ENOMEM;
}

static int failures;

static void visit(Call *call) {
  call->options.workspace_bytes = queryWorkspace(call);
  call->options.workspace = allocate((int64_t)call->options.workspace_bytes, 1);
  /* This one may start kred's threads. */
  OK(runCall(call));
  long before = countAllocations();
  for (int n = 0; n < 3; ++n)
    OK(runCall(call));
  long made = countAllocations() - before;
  if (made != 0) {
    const kred_array *y = &call->arguments[1];
    fprintf(stderr, "%s, %ld columns, %d threads: %ld allocations\n", call->name, (long)y->shape[0],
            call->options.threads, made);
    ++failures;
  }
  free(call->options.workspace);
}

int main(void) {
  /* Zero would mean nothing if the library's allocations were not seen. */
  long before = countAllocations();
  kred_release(compileFormula(GAUSSIAN, NULL, 0));
  CHECK(countAllocations() > before);

  forEachCall(visit);
  CHECK(failures == 0);
  puts("allocations: passed");
  return 0;
}
