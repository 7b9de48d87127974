/* The caller's pool, and many threads on one kernel. */

#include "Support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { Threads = 6 };

typedef struct {
  void (*task)(void *, int);
  void *context;
  int number;
  pthread_t thread;
} Job;

static void *runJob(void *argument) {
  Job *job = argument;
  job->task(job->context, job->number);
  return NULL;
}

/* A pool that gives each task a new thread. It adds their number to the int at `pool`. */
static void runAtOnce(void *pool, int count, void (*task)(void *, int), void *context) {
  Job *jobs = allocate(count, sizeof *jobs);
  *(int *)pool += count;
  for (int n = 0; n < count; ++n) {
    jobs[n] = (Job){.task = task, .context = context, .number = n};
    CHECK(pthread_create(&jobs[n].thread, NULL, runJob, &jobs[n]) == 0);
  }
  for (int n = 0; n < count; ++n)
    CHECK(pthread_join(jobs[n].thread, NULL) == 0);
  free(jobs);
}

static void runAtMostFour(void *pool, int count, void (*task)(void *, int), void *context) {
  /* The threads that start here must not inherit a mode that flushes denormals. */
  volatile double tiny = 1e-310;
  CHECK(tiny * 1.5 > 0);
  CHECK(count >= 1 && count <= 4);
  runAtOnce(pool, count, task, context);
}

/* A sum, and gradients on both sides, whose threads depend on each other the most. */
static void testPool(void (*parallelFor)(void *, int, void (*)(void *, int), void *)) {
  const int64_t sizes[][2] = {{1500, 1500}, {3, 200000}};
  const size_t wrt[] = {0, 1};
  kred_kernel *kernel = compileFormula(GAUSSIAN, NULL, 0), *vjp = NULL;
  OK(kred_vjp(kernel, wrt, 2, &vjp));
  for (unsigned n = 0; n < COUNT(sizes); ++n) {
    Problem p = makeProblem(sizes[n][0], sizes[n][1], n);
    int tasks = 0;
    kred_options alone = defaultOptions(), pooled = defaultOptions();
    alone.threads = 1;
    pooled.threads = 4;
    pooled.parallel_for = parallelFor;
    pooled.pool = &tasks;
    runGaussian(kernel, &p, &pooled);
    CHECK(tasks > 1);

    int64_t count = 3 * (p.rows + p.columns);
    double *gradients[] = {allocate(count, sizeof(double)), allocate(count, sizeof(double))};
    p.arguments[4] = kred_matrix(p.want, KRED_FLOAT64, p.rows, 2);
    tasks = 0;
    for (int run = 0; run < 2; ++run) {
      kred_array results[] = {kred_matrix(gradients[run], KRED_FLOAT64, p.rows, 3),
                              kred_matrix(gradients[run] + 3 * p.rows, KRED_FLOAT64, p.columns, 3)};
      OK(kred_run(vjp, p.arguments, 5, results, 2, run ? &pooled : &alone));
    }
    CHECK(tasks > 1);
    CLOSE(gradients[1], gradients[0], count, 1e-9);
    free(gradients[0]);
    free(gradients[1]);
    freeProblem(&p);
  }
  kred_release(vjp);
  kred_release(kernel);
}

/* The kernel is cold, so the threads also race to compile it. */
static void useSharedKernel(void *kernel, int number) {
  Problem p = makeProblem(number % 2 ? 500 : 3, 400 + number, (unsigned)number);
  kred_options options = defaultOptions();
  const char *ir = NULL;
  const size_t wrt = (size_t)number % 4;
  kred_kernel *vjp = NULL;
  if (number % 3 == 0) {
    OK(kred_workspace_size(kernel, p.arguments, 4, &p.result, 1, &options,
                           &options.workspace_bytes));
    options.workspace = allocate((int64_t)options.workspace_bytes, 1);
  }
  for (int round = 0; round < 20; ++round)
    runGaussian(kernel, &p, &options);
  OK(kred_get_ir(kernel, &ir));
  CHECK(strstr(ir, "kred.reduce"));
  OK(kred_vjp(kernel, &wrt, 1, &vjp));
  kred_release(vjp);
  free(options.workspace);
  freeProblem(&p);
}

static void failInOwnWay(void *unused, int number) {
  char formula[] = "SqDist(x, unknown0)";
  const char *name = strstr(formula, "unknown");
  kred_formula described = describeFormula(formula, NULL);
  kred_kernel *kernel = NULL;
  (void)unused;
  CHECK(strcmp(kred_last_error(), "") == 0);
  formula[sizeof formula - 3] = (char)('0' + number);
  for (int round = 0; round < 5; ++round)
    FAILS(kred_compile(&described, &kernel), KRED_BAD_VALUE, name);
}

void testThreads(void) {
  int tasks = 0;
  kred_kernel *kernel = compileFormula("b * Exp(-SqDist(y, x) * g)", NULL, 0);
  runAtOnce(&tasks, Threads, useSharedKernel, kernel);
  kred_release(kernel);

  FAILS(kred_check_abi(KRED_ABI_VERSION + 1), KRED_UNSUPPORTED, "ABI");
  runAtOnce(&tasks, Threads, failInOwnWay, NULL);
  CHECK(strstr(kred_last_error(), "ABI"));

  testPool(runBackwards);
  testPool(runAtMostFour);
}
