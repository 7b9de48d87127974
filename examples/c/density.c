/* Climbs a kernel density estimate to its modes, with a kernel and its gradient.
 *
 * The samples lie around (-1, 0) and (1, 2). It prints where each start ends, and the logarithm of
 * the density there, up to a constant. */

#include <kred.h>

#include <stdio.h>
#include <stdlib.h>

enum { Side = 20, Samples = 2 * Side * Side, Starts = 2, Steps = 50 };

static void check(kred_status status) {
  if (status == KRED_OK)
    return;
  fprintf(stderr, "kred: %s\n", kred_last_error());
  exit(1);
}

/* Two square grids of side 1. */
static void placeSamples(double samples[Samples][2]) {
  for (int n = 0; n < Samples; ++n) {
    int cluster = n / (Side * Side), row = n / Side % Side, column = n % Side;
    samples[n][0] = 2 * cluster - 1 + (column + 0.5) / Side - 0.5;
    samples[n][1] = 2 * cluster + (row + 0.5) / Side - 0.5;
  }
}

int main(void) {
  check(kred_check_abi(KRED_ABI_VERSION));

  const char *aliases[] = {"x = Vi(2)", "y = Vj(2)", "g = Pm(1)"};
  kred_formula formula = {.size = sizeof formula,
                          .formula = "-g * SqDist(x, y)",
                          .aliases = aliases,
                          .alias_count = 3,
                          .reduction = "LogSumExp"};
  const size_t wrt[] = {0};
  kred_kernel *logDensity, *gradient;
  check(kred_compile(&formula, &logDensity));
  check(kred_vjp(logDensity, wrt, 1, &gradient));

  static double y[Samples][2];
  double x[Starts][2] = {{-2, 0.5}, {0.5, 3}}, g = 2, ones[Starts] = {1, 1};
  double slopes[Starts][2], heights[Starts];
  placeSamples(y);
  /* The gradient takes the kernel's arguments, then a cotangent. */
  kred_array arguments[] = {
      kred_matrix(x, KRED_FLOAT64, Starts, 2), kred_matrix(y, KRED_FLOAT64, Samples, 2),
      kred_vector(&g, KRED_FLOAT64, 1), kred_matrix(ones, KRED_FLOAT64, Starts, 1)};
  kred_array slope = kred_matrix(slopes, KRED_FLOAT64, Starts, 2);
  kred_array height = kred_matrix(heights, KRED_FLOAT64, Starts, 1);

  /* With a workspace, the loop allocates nothing. */
  kred_options options = {.size = sizeof options};
  check(kred_workspace_size(gradient, arguments, 4, &slope, 1, &options, &options.workspace_bytes));
  options.workspace = malloc(options.workspace_bytes);
  for (int step = 0; step < Steps; ++step) {
    check(kred_run(gradient, arguments, 4, &slope, 1, &options));
    /* This step size makes it mean shift. */
    for (int i = 0; i < Starts; ++i)
      for (int d = 0; d < 2; ++d)
        x[i][d] += slopes[i][d] / (2 * g);
  }
  free(options.workspace);

  check(kred_run(logDensity, arguments, 3, &height, 1, NULL));
  for (int i = 0; i < Starts; ++i)
    printf("mode %.6f %.6f, log-density %.6f\n", x[i][0], x[i][1], heights[i]);
  kred_release(gradient);
  kred_release(logDensity);
  return 0;
}
