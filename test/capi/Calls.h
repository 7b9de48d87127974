/* Calls that need working memory for different reasons. */

#ifndef KRED_TEST_CAPI_CALLS_H
#define KRED_TEST_CAPI_CALLS_H

#include "Support.h"

typedef struct {
  const char *name;
  const kred_kernel *kernel;
  const kred_array *arguments;
  size_t argumentCount;
  kred_array results[3];
  size_t resultCount;
  kred_options options;
} Call;

/* Visits each kind of call, at several shapes, on one thread, on kred's pool and on a caller's. */
void forEachCall(void (*visit)(Call *call));

kred_status runCall(const Call *call);
size_t queryWorkspace(const Call *call);
/* Each result has elements of 8 bytes. */
int64_t countElements(const kred_array *array);

#endif /* KRED_TEST_CAPI_CALLS_H */
