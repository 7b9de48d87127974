/* A workspace of exactly the queried size is enough, wherever it lies and whatever it holds. */

#include "Calls.h"

#include <stdlib.h>
#include <string.h>

enum { Guard = 64, Fill = 0xff };

static int refusals;

static size_t countBytes(const kred_array *result) { return (size_t)countElements(result) * 8; }

static void checkResults(const Call *call, void *const *want) {
  for (size_t n = 0; n < call->resultCount; ++n) {
    const kred_array *result = &call->results[n];
    if (result->dtype == KRED_INT64)
      CHECK(memcmp(result->data, want[n], countBytes(result)) == 0);
    else
      CLOSE(result->data, want[n], countElements(result), 1e-11);
  }
}

static void runAt(Call *call, size_t offset, size_t bytes, void *const *want) {
  unsigned char *memory = allocate((int64_t)(offset + bytes + Guard), 1);
  memset(memory, Fill, offset + bytes + Guard);
  for (size_t n = 0; n < call->resultCount; ++n)
    memset(call->results[n].data, Fill, countBytes(&call->results[n]));
  call->options.workspace = memory + offset;
  call->options.workspace_bytes = bytes;
  OK(runCall(call));
  checkResults(call, want);
  for (size_t n = 0; n < offset; ++n)
    CHECK(memory[n] == Fill);
  for (size_t n = 0; n < Guard; ++n)
    CHECK(memory[offset + bytes + n] == Fill);
  free(memory);
}

/* The queried size may be more than a call needs, so a smaller one either works or is refused. */
static void runShort(Call *call, size_t bytes, void *const *want) {
  call->options.workspace = allocate((int64_t)bytes, 1);
  call->options.workspace_bytes = bytes;
  kred_status status = runCall(call);
  if (status == KRED_OK) {
    checkResults(call, want);
  } else {
    FAILS(status, KRED_SHORT_WORKSPACE, "workspace");
    ++refusals;
  }
  free(call->options.workspace);
}

static void visit(Call *call) {
  const size_t offsets[] = {1, 37, 64}, bytes = queryWorkspace(call), count = call->resultCount;
  void *want[COUNT(call->results)] = {NULL};
  OK(runCall(call));
  for (size_t n = 0; n < count; ++n) {
    want[n] = allocate(countElements(&call->results[n]), 8);
    memcpy(want[n], call->results[n].data, countBytes(&call->results[n]));
  }
  for (size_t n = 0; n < COUNT(offsets); ++n)
    runAt(call, offsets[n], bytes, want);
  runShort(call, bytes / 2, want);
  runShort(call, 1, want);
  for (size_t n = 0; n < count; ++n)
    free(want[n]);
}

void testWorkspaces(void) {
  forEachCall(visit);
  CHECK(refusals > 0);
}
