#include "Calls.h"

#include <stdlib.h>

kred_status runCall(const Call *call) {
  return kred_run(call->kernel, call->arguments, call->argumentCount, call->results,
                  call->resultCount, &call->options);
}

size_t queryWorkspace(const Call *call) {
  size_t bytes = SIZE_MAX;
  OK(kred_workspace_size(call->kernel, call->arguments, call->argumentCount, call->results,
                         call->resultCount, &call->options, &bytes));
  return bytes;
}

int64_t countElements(const kred_array *array) {
  int64_t count = 1;
  for (int axis = 0; axis < array->rank; ++axis)
    count *= array->shape[axis];
  return count;
}

static void visitPools(void (*visit)(Call *), const char *name, const kred_kernel *kernel,
                       const kred_array *arguments) {
  Call call = {.name = name, .kernel = kernel, .arguments = arguments};
  int tasks = 0;
  OK(kred_count_slots(kernel, &call.argumentCount, &call.resultCount));
  OK(kred_infer(kernel, arguments, call.argumentCount, call.results, call.resultCount));
  for (size_t n = 0; n < call.resultCount; ++n)
    call.results[n].data = allocate(countElements(&call.results[n]), 8);
  for (int threads = 1; threads <= 3; ++threads) {
    call.options = defaultOptions();
    call.options.threads = threads;
    if (threads == 3) {
      call.options.parallel_for = runBackwards;
      call.options.pool = &tasks;
    }
    visit(&call);
  }
  for (size_t n = 0; n < call.resultCount; ++n)
    free(call.results[n].data);
}

void forEachCall(void (*visit)(Call *)) {
  /* Small; square; few rows, which splits the columns; and few columns. */
  const int64_t sizes[][2] = {{8, 8}, {600, 700}, {2, 60000}, {3000, 6}};
  const size_t wrt[] = {0, 1, 3};
  kred_kernel *sum = compileFormula(GAUSSIAN, NULL, 0), *gradients = NULL, *restricted = NULL;
  kred_kernel *nearest = compileFormula("SqDist(x, y)", "KMin_ArgKMin", 3);
  OK(kred_vjp(sum, wrt, COUNT(wrt), &gradients));
  OK(kred_with_ranges(sum, &restricted));

  for (unsigned n = 0; n < COUNT(sizes); ++n) {
    Problem p = makeProblem(sizes[n][0], sizes[n][1], n);
    const int64_t i = p.rows / 2, j = p.columns / 2;
    const int64_t blocks[][4] = {{i, p.rows, 0, j}, {0, i, j, p.columns}, {0, 1, 0, 1}};
    const int64_t byColumns[] = {8, 8 * p.columns};
    visitPools(visit, "sum", sum, p.arguments);
    visitPools(visit, "nearest", nearest, p.arguments);
    p.arguments[4] = kred_matrix(p.want, KRED_FLOAT64, p.rows, 2);
    visitPools(visit, "gradients", gradients, p.arguments);
    p.arguments[4] = kred_matrix(blocks, KRED_INT64, COUNT(blocks), 4);
    visitPools(visit, "ranges", restricted, p.arguments);
    p.arguments[1].strides = byColumns;
    visitPools(visit, "strided", sum, p.arguments);

    /* The gradients of y and g are summed over this batch axis. */
    kred_array x = {.data = p.x, .dtype = KRED_FLOAT64, .rank = 3, .shape = {2, i, 3}};
    kred_array cotangent = {.data = p.want, .dtype = KRED_FLOAT64, .rank = 3, .shape = {2, i, 2}};
    p.arguments[0] = x;
    p.arguments[4] = cotangent;
    visitPools(visit, "batched gradients", gradients, p.arguments);
    freeProblem(&p);
  }
  kred_release(sum);
  kred_release(nearest);
  kred_release(gradients);
  kred_release(restricted);
}
