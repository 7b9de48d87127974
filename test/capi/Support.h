/* What the tests of the C API share: checks, and a Gaussian sum with its plain loop. */

#ifndef KRED_TEST_CAPI_SUPPORT_H
#define KRED_TEST_CAPI_SUPPORT_H

#include <kred.h>

/* Each of these ends the program if it does not hold. */
#define CHECK(condition) check((condition) != 0, #condition, __FILE__, __LINE__)
#define OK(call) checkStatus((call), KRED_OK, "", #call, __FILE__, __LINE__)
/* The message must hold `words`. */
#define FAILS(call, status, words) checkStatus((call), (status), (words), #call, __FILE__, __LINE__)
#define CLOSE(got, want, count, tolerance)                                                         \
  checkClose((got), (want), (count), (tolerance), __FILE__, __LINE__)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

void check(int holds, const char *text, const char *file, int line);
void checkStatus(kred_status got, kred_status want, const char *words, const char *text,
                 const char *file, int line);
void checkClose(const double *got, const double *want, int64_t count, double tolerance,
                const char *file, int line);

/* Zeroed, and never null. */
void *allocate(int64_t count, size_t size);
/* The same numbers in [0, 1) for the same seed. */
double *makeUniform(int64_t count, unsigned seed);
double squaredDistance(const double *x, const double *y);
kred_options defaultOptions(void);
/* A caller's pool that runs the tasks on the calling thread, last first. It adds their number to
 * the int at `pool`. */
void runBackwards(void *pool, int count, void (*task)(void *, int), void *context);

/* Its arguments are x = Vi(3), y = Vj(3), b = Vj(2) and g = Pm(1). */
kred_formula describeFormula(const char *formula, const char *reduction);
kred_kernel *compileFormula(const char *formula, const char *reduction, int64_t k);
#define GAUSSIAN "Exp(-g * SqDist(x, y)) * b"

/* Data for those arguments, and room for a result of width 2. */
typedef struct {
  int64_t rows, columns;
  double *x, *y, *b, *g, *out;
  /* The Gaussian sum, by a plain loop. */
  double *want;
  /* One is spare, for a cotangent, a tangent or ranges. */
  kred_array arguments[5];
  kred_array result;
} Problem;

Problem makeProblem(int64_t rows, int64_t columns, unsigned seed);
void freeProblem(Problem *problem);
/* Adds the terms of a block (first i, end of i, first j, end of j) to `sums`. */
void addGaussianBlock(const Problem *problem, const int64_t *block, double *sums);
/* Runs the Gaussian sum into a spoiled result, and checks it. */
void runGaussian(const kred_kernel *kernel, Problem *problem, const kred_options *options);

void testKernels(void);
void testValues(void);
void testWorkspaces(void);
void testThreads(void);
void testErrors(void);

#endif /* KRED_TEST_CAPI_SUPPORT_H */
