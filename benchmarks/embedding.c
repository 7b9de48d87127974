/* Times kred_run, or a function from kred-compile, with no Python in the loop. */

#include <kred.h>

#include <stdlib.h>
#include <time.h>

typedef kred_status (*Ahead)(const kred_array *, size_t, const kred_array *, size_t,
                             const kred_options *);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The seconds of one Gaussian sum in float32, on one thread and with a workspace; or -1. `data` is
 * x, y, b, g and the result. It calls `ahead` in place of `kernel`, unless that is null. */
double timeCalls(const kred_kernel *kernel, Ahead ahead, void *const *data, int64_t side,
                 int calls) {
  const kred_array arguments[] = {
      kred_matrix(data[0], KRED_FLOAT32, side, 3), kred_matrix(data[1], KRED_FLOAT32, side, 3),
      kred_matrix(data[2], KRED_FLOAT32, side, 1), kred_vector(data[3], KRED_FLOAT32, 1)};
  const kred_array result = kred_matrix(data[4], KRED_FLOAT32, side, 1);
  kred_options options = {.size = sizeof options, .threads = 1};
  kred_status status =
      kred_workspace_size(kernel, arguments, 4, &result, 1, &options, &options.workspace_bytes);
  options.workspace = malloc(options.workspace_bytes);
  double start = now();
  for (int call = 0; call < calls && status == KRED_OK; ++call)
    status = ahead ? ahead(arguments, 4, &result, 1, &options)
                   : kred_run(kernel, arguments, 4, &result, 1, &options);
  double seconds = (now() - start) / calls;
  free(options.workspace);
  return status == KRED_OK ? seconds : -1;
}
