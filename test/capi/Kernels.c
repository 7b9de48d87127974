/* Making kernels, and asking about them. */

#include "Support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void testVersions(void) {
  CHECK(strchr(kred_version(), '.'));
  for (int version = 1; version <= KRED_ABI_VERSION; ++version)
    OK(kred_check_abi(version));
}

static void testSlots(void) {
  kred_kernel *kernel = compileFormula("SqDist(x, y)", "KMin_ArgKMin", 4), *restricted = NULL;
  kred_slot x, y, b, g, values, indices, ranges;
  size_t arguments = 0, results = 0;
  OK(kred_count_slots(kernel, &arguments, &results));
  CHECK(arguments == 4 && results == 2);
  OK(kred_describe_argument(kernel, 0, &x));
  OK(kred_describe_argument(kernel, 1, &y));
  OK(kred_describe_argument(kernel, 2, &b));
  OK(kred_describe_argument(kernel, 3, &g));
  OK(kred_describe_result(kernel, 0, &values));
  OK(kred_describe_result(kernel, 1, &indices));
  CHECK(strcmp(x.name, "x") == 0 && strcmp(g.name, "g") == 0 && values.name);
  CHECK(x.rank == 1 && x.shape[0] == 3 && b.shape[0] == 2 && g.shape[0] == 1 && !x.is_index);
  CHECK(x.axis >= 0 && y.axis >= 0 && x.axis != y.axis && b.axis == y.axis && g.axis == -1);
  CHECK(values.axis == x.axis && !values.is_index && indices.is_index);
  CHECK(values.shape[0] == 4 && (values.rank == 1 || values.shape[1] == 1));

  OK(kred_with_ranges(kernel, &restricted));
  OK(kred_count_slots(restricted, &arguments, &results));
  OK(kred_describe_argument(restricted, 4, &ranges));
  CHECK(arguments == 5 && results == 2 && ranges.is_index && ranges.shape[0] == 4);
  kred_release(restricted);
  kred_release(kernel);
  kred_release(NULL);
}

static void testInferReadsNoData(void) {
  kred_kernel *kernel = compileFormula("SqDist(x, y)", "Min_ArgMin", 0);
  kred_array arguments[] = {{.dtype = KRED_FLOAT32, .rank = 4, .shape = {5, 1, 7, 3}},
                            {.dtype = KRED_FLOAT32, .rank = 3, .shape = {6, 9, 3}},
                            kred_matrix(NULL, KRED_FLOAT32, 9, 2),
                            kred_vector(NULL, KRED_FLOAT32, 1)};
  kred_array results[2] = {{.data = arguments}, {.data = NULL}};
  const int64_t shape[] = {5, 6, 7, 1};
  OK(kred_infer(kernel, arguments, 4, results, 2));
  CHECK(results[0].dtype == KRED_FLOAT32 && results[1].dtype == KRED_INT64);
  for (int n = 0; n < 2; ++n)
    CHECK(results[n].rank == 4 && memcmp(results[n].shape, shape, sizeof shape) == 0);
  CHECK(results[0].data == arguments && !results[1].data);
  kred_release(kernel);
}

static void testIRRoundTrip(void) {
  kred_kernel *first = compileFormula(GAUSSIAN, NULL, 0), *second = NULL;
  Problem p = makeProblem(5, 6, 0);
  const char *ir = NULL, *again = NULL;
  OK(kred_get_ir(first, &ir));
  CHECK(strstr(ir, "kred.reduce"));

  /* No null ends the copy, and it is gone before the kernel runs. */
  size_t bytes = strlen(ir);
  char *copy = allocate((int64_t)bytes, 1);
  for (size_t n = 0; n < bytes; ++n)
    copy[n] = ir[n];
  OK(kred_compile_ir(copy, bytes, &second));
  free(copy);
  OK(kred_get_ir(second, &again));
  CHECK(strcmp(ir, again) == 0);
  kred_release(first);
  runGaussian(second, &p, NULL);
  kred_release(second);
  freeProblem(&p);
}

static void runFormula(const kred_formula *formula, Problem *p, kred_array *results, size_t count) {
  kred_kernel *kernel = NULL;
  OK(kred_compile(formula, &kernel));
  OK(kred_run(kernel, p->arguments, 4, results, count, NULL));
  kred_release(kernel);
}

static void testOverI(void) {
  Problem p = makeProblem(4, 7, 1);
  double got[7], want[7] = {0};
  kred_array result = kred_matrix(got, KRED_FLOAT64, 7, 1);
  kred_formula formula = describeFormula("SqDist(x, y)", NULL);
  formula.over_i = 1;
  formula.accumulate = "kahan";
  runFormula(&formula, &p, &result, 1);
  for (int64_t j = 0; j < 7; ++j)
    for (int64_t i = 0; i < 4; ++i)
      want[j] += squaredDistance(p.x + 3 * i, p.y + 3 * j);
  CLOSE(got, want, 7, 1e-12);
  freeProblem(&p);
}

static void testWeight(void) {
  Problem p = makeProblem(1, 9, 2);
  kred_formula formula = describeFormula("-g * SqDist(x, y)", "SumSoftMaxWeight");
  double total = 0;
  formula.weight = "b";
  runFormula(&formula, &p, &p.result, 1);
  for (int64_t j = 0; j < 9; ++j)
    total += exp(-*p.g * squaredDistance(p.x, p.y + 3 * j));
  p.want[0] /= total;
  p.want[1] /= total;
  CLOSE(p.out, p.want, 2, 1e-12);
  freeProblem(&p);
}

static void testSeveralReductionsSkipNan(void) {
  Problem p = makeProblem(1, 9, 3);
  kred_formula formula = describeFormula("SqDist(x, y)", "Min, Max");
  double got[2], want[2] = {INFINITY, 0};
  kred_array results[] = {kred_matrix(got, KRED_FLOAT64, 1, 1),
                          kred_matrix(got + 1, KRED_FLOAT64, 1, 1)};
  p.y[0] = NAN;
  runFormula(&formula, &p, results, 2);
  CHECK(isnan(got[0]) && isnan(got[1]));
  formula.skip_nan = 1;
  runFormula(&formula, &p, results, 2);
  for (int64_t j = 1; j < 9; ++j) {
    want[0] = fmin(want[0], squaredDistance(p.x, p.y + 3 * j));
    want[1] = fmax(want[1], squaredDistance(p.x, p.y + 3 * j));
  }
  CLOSE(got, want, 2, 1e-12);
  freeProblem(&p);
}

void testKernels(void) {
  testVersions();
  testSlots();
  testInferReadsNoData();
  testIRRoundTrip();
  testOverI();
  testWeight();
  testSeveralReductionsSkipNan();
}
