#include "Support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check(int holds, const char *text, const char *file, int line) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  exit(1);
}

void checkStatus(kred_status got, kred_status want, const char *words, const char *text,
                 const char *file, int line) {
  const char *message = kred_last_error();
  if (got == want && (got == KRED_OK || (*message && strstr(message, words))))
    return;
  fprintf(stderr, "wanted status %d with \"%s\", but got %d with \"%s\"\n", want, words, got,
          got == KRED_OK ? "" : message);
  check(0, text, file, line);
}

void checkClose(const double *got, const double *want, int64_t count, double tolerance,
                const char *file, int line) {
  for (int64_t n = 0; n < count; ++n) {
    if (fabs(got[n] - want[n]) <= tolerance * (1 + fabs(want[n])))
      continue;
    fprintf(stderr, "element %ld is %.17g, not %.17g\n", (long)n, got[n], want[n]);
    check(0, "the values agree", file, line);
  }
}

void *allocate(int64_t count, size_t size) {
  void *memory = calloc(count > 0 ? (size_t)count : 1, size);
  if (!memory)
    abort();
  return memory;
}

double *makeUniform(int64_t count, unsigned seed) {
  double *values = allocate(count, sizeof *values);
  uint64_t state = 0x9e3779b97f4a7c15U * (seed + 1U);
  for (int64_t n = 0; n < count; ++n) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    values[n] = ldexp((double)(state >> 11), -53);
  }
  return values;
}

double squaredDistance(const double *x, const double *y) {
  double sum = 0;
  for (int d = 0; d < 3; ++d)
    sum += (x[d] - y[d]) * (x[d] - y[d]);
  return sum;
}

kred_options defaultOptions(void) {
  kred_options options = {.size = sizeof options};
  return options;
}

void runBackwards(void *pool, int count, void (*task)(void *, int), void *context) {
  *(int *)pool += count;
  while (count-- > 0)
    task(context, count);
}

kred_formula describeFormula(const char *formula, const char *reduction) {
  static const char *const aliases[] = {"x = Vi(3)", "y = Vj(3)", "b = Vj(2)", "g = Pm(1)"};
  kred_formula described = {.size = sizeof described,
                            .formula = formula,
                            .aliases = aliases,
                            .alias_count = COUNT(aliases),
                            .reduction = reduction};
  return described;
}

kred_kernel *compileFormula(const char *formula, const char *reduction, int64_t k) {
  kred_formula described = describeFormula(formula, reduction);
  kred_kernel *kernel = NULL;
  described.k = k;
  OK(kred_compile(&described, &kernel));
  return kernel;
}

Problem makeProblem(int64_t rows, int64_t columns, unsigned seed) {
  const int64_t everything[] = {0, rows, 0, columns};
  Problem p = {.rows = rows, .columns = columns};
  p.x = makeUniform(rows * 3, 4 * seed);
  p.y = makeUniform(columns * 3, 4 * seed + 1);
  p.b = makeUniform(columns * 2, 4 * seed + 2);
  p.g = allocate(1, sizeof(double));
  *p.g = 2.5;
  p.out = allocate(rows * 2, sizeof(double));
  p.want = allocate(rows * 2, sizeof(double));
  p.arguments[0] = kred_matrix(p.x, KRED_FLOAT64, rows, 3);
  p.arguments[1] = kred_matrix(p.y, KRED_FLOAT64, columns, 3);
  p.arguments[2] = kred_matrix(p.b, KRED_FLOAT64, columns, 2);
  p.arguments[3] = kred_vector(p.g, KRED_FLOAT64, 1);
  p.result = kred_matrix(p.out, KRED_FLOAT64, rows, 2);
  addGaussianBlock(&p, everything, p.want);
  return p;
}

void freeProblem(Problem *p) {
  double *arrays[] = {p->x, p->y, p->b, p->g, p->out, p->want};
  for (size_t n = 0; n < COUNT(arrays); ++n)
    free(arrays[n]);
}

void addGaussianBlock(const Problem *p, const int64_t *block, double *sums) {
  for (int64_t i = block[0]; i < block[1]; ++i)
    for (int64_t j = block[2]; j < block[3]; ++j) {
      double weight = exp(-*p->g * squaredDistance(p->x + 3 * i, p->y + 3 * j));
      sums[2 * i] += weight * p->b[2 * j];
      sums[2 * i + 1] += weight * p->b[2 * j + 1];
    }
}

void runGaussian(const kred_kernel *kernel, Problem *p, const kred_options *options) {
  memset(p->out, 0xff, (size_t)p->rows * 2 * sizeof(double));
  OK(kred_run(kernel, p->arguments, 4, &p->result, 1, options));
  CLOSE(p->out, p->want, p->rows * 2, 1e-11);
}
