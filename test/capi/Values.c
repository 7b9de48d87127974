/* Results against plain loops. */

#include "Support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void testSizes(const kred_kernel *kernel) {
  const int64_t sizes[][2] = {{1, 1}, {8, 8}, {37, 101}, {2, 3000}, {700, 3}, {5, 0}, {0, 5}};
  for (unsigned n = 0; n < COUNT(sizes); ++n) {
    Problem p = makeProblem(sizes[n][0], sizes[n][1], n);
    if (p.columns == 0)
      p.arguments[1].data = p.arguments[2].data = NULL;
    if (p.rows == 0)
      p.arguments[0].data = p.result.data = NULL;
    runGaussian(kernel, &p, NULL);
    freeProblem(&p);
  }
}

static void testFloat32(const kred_kernel *kernel) {
  Problem p = makeProblem(19, 23, 0);
  float narrow[4][23 * 3], out[19 * 2];
  for (int n = 0; n < 4; ++n) {
    kred_array *array = &p.arguments[n];
    for (int64_t k = 0; k < array->shape[0] * (n < 3 ? array->shape[1] : 1); ++k)
      narrow[n][k] = (float)((double *)array->data)[k];
    array->data = narrow[n];
    array->dtype = KRED_FLOAT32;
  }
  p.result = kred_matrix(out, KRED_FLOAT32, 19, 2);
  OK(kred_run(kernel, p.arguments, 4, &p.result, 1, NULL));
  for (size_t k = 0; k < COUNT(out); ++k)
    p.out[k] = out[k];
  CLOSE(p.out, p.want, COUNT(out), 1e-5);
  freeProblem(&p);
}

static void testStrides(const kred_kernel *kernel) {
  enum { Rows = 21, Columns = 34 };
  Problem p = makeProblem(Rows, Columns, 1);
  const int64_t byColumns[] = {8, (int64_t)Rows * 8}, backwards[] = {-40, 8}, repeated[] = {0, 8},
                dense[] = {16, 8};
  const int64_t everything[] = {0, Rows, 0, Columns};
  double x[3][Rows], y[Columns][5];
  for (int d = 0; d < 3; ++d) {
    for (int i = 0; i < Rows; ++i)
      x[d][i] = p.x[3 * i + d];
    for (int j = 0; j < Columns; ++j)
      y[Columns - 1 - j][d] = p.y[3 * j + d];
  }
  p.arguments[0].data = x;
  p.arguments[0].strides = byColumns;
  p.arguments[1].data = y[Columns - 1];
  p.arguments[1].strides = backwards;
  p.result.strides = dense;
  runGaussian(kernel, &p, NULL);

  double first[2] = {p.b[0], p.b[1]};
  for (int k = 0; k < 2 * Columns; ++k)
    p.b[k] = first[k % 2];
  memset(p.want, 0, sizeof(double[Rows][2]));
  addGaussianBlock(&p, everything, p.want);
  p.arguments[2].data = first;
  p.arguments[2].strides = repeated;
  runGaussian(kernel, &p, NULL);
  freeProblem(&p);
}

/* x has the batch axes (2, 1), y and b have (3), and g has none. */
static void testBatches(const kred_kernel *kernel) {
  enum { Rows = 5, Columns = 11 };
  Problem p = makeProblem((int64_t)2 * Rows, (int64_t)3 * Columns, 2);
  double got[2][3][Rows][2];
  kred_array arguments[] = {
      {.data = p.x, .dtype = KRED_FLOAT64, .rank = 4, .shape = {2, 1, Rows, 3}},
      {.data = p.y, .dtype = KRED_FLOAT64, .rank = 3, .shape = {3, Columns, 3}},
      {.data = p.b, .dtype = KRED_FLOAT64, .rank = 3, .shape = {3, Columns, 2}},
      p.arguments[3]};
  kred_array result = {.data = got};
  OK(kred_infer(kernel, arguments, 4, &result, 1));
  OK(kred_run(kernel, arguments, 4, &result, 1, NULL));
  for (int64_t cloud = 0; cloud < 3; ++cloud) {
    const int64_t block[] = {0, p.rows, cloud * Columns, (cloud + 1) * Columns};
    double want[2][Rows][2] = {{{0}}};
    addGaussianBlock(&p, block, (double *)want);
    for (int half = 0; half < 2; ++half)
      CLOSE((double *)got[half][cloud], (double *)want[half], (int64_t)Rows * 2, 1e-12);
  }
  freeProblem(&p);
}

static void testRanges(const kred_kernel *kernel) {
  Problem p = makeProblem(40, 50, 3);
  /* Rows 30 to 34 are in no block. */
  const int64_t blocks[][4] = {{35, 40, 0, 50}, {0, 30, 3, 17}, {0, 0, 0, 0}, {10, 20, 40, 49}};
  double want[40 * 2] = {0};
  kred_kernel *restricted = NULL;
  OK(kred_with_ranges(kernel, &restricted));
  p.arguments[4] = kred_matrix(blocks, KRED_INT64, COUNT(blocks), 4);
  memset(p.out, 0xff, sizeof want);
  OK(kred_run(restricted, p.arguments, 5, &p.result, 1, NULL));
  for (size_t n = 0; n < COUNT(blocks); ++n)
    addGaussianBlock(&p, blocks[n], want);
  CLOSE(p.out, want, COUNT(want), 1e-12);
  kred_release(restricted);
  freeProblem(&p);
}

static void testNeighbours(void) {
  kred_kernel *kernel = compileFormula("SqDist(x, y)", "KMin_ArgKMin", 3);
  Problem p = makeProblem(9, 40, 4);
  double distances[9][3];
  int64_t indices[9][3];
  kred_array results[] = {{.data = distances}, {.data = indices}};
  OK(kred_infer(kernel, p.arguments, 4, results, 2));
  OK(kred_run(kernel, p.arguments, 4, results, 2, NULL));
  for (int64_t i = 0; i < p.rows; ++i)
    for (int place = 0; place < 3; ++place) {
      CHECK(indices[i][place] >= 0 && indices[i][place] < p.columns);
      double distance = squaredDistance(p.x + 3 * i, p.y + 3 * indices[i][place]);
      int nearer = 0;
      for (int64_t j = 0; j < p.columns; ++j)
        nearer += squaredDistance(p.x + 3 * i, p.y + 3 * j) < distance;
      CHECK(nearer == place);
      CLOSE(&distances[i][place], &distance, 1, 1e-12);
    }
  kred_release(kernel);
  freeProblem(&p);
}

static void testDerivatives(void) {
  enum { Rows = 13, Columns = 17 };
  kred_kernel *kernel = compileFormula(GAUSSIAN, NULL, 0), *vjp = NULL, *jvp = NULL;
  const size_t wrt[] = {0, 2, 3};
  OK(kred_vjp(kernel, wrt, 3, &vjp));
  OK(kred_jvp(kernel, wrt, 1, &jvp));
  /* A derivative must not need its source. */
  kred_release(kernel);

  Problem p = makeProblem(Rows, Columns, 5);
  double *cotangent = makeUniform(p.rows * 2, 98), *tangent = makeUniform(p.rows * 3, 99);
  double wantX[Rows * 3] = {0}, wantB[Columns * 2] = {0}, wantG = 0, wantTangent[Rows * 2] = {0};
  for (int64_t i = 0; i < Rows; ++i)
    for (int64_t j = 0; j < Columns; ++j)
      for (int c = 0; c < 2; ++c) {
        double distance = squaredDistance(p.x + 3 * i, p.y + 3 * j);
        double weight = exp(-*p.g * distance), term = weight * p.b[2 * j + c];
        wantB[2 * j + c] += cotangent[2 * i + c] * weight;
        wantG -= cotangent[2 * i + c] * distance * term;
        for (int d = 0; d < 3; ++d) {
          double slope = -2 * *p.g * (p.x[3 * i + d] - p.y[3 * j + d]) * term;
          wantX[3 * i + d] += cotangent[2 * i + c] * slope;
          wantTangent[2 * i + c] += tangent[3 * i + d] * slope;
        }
      }

  double gotX[Rows * 3], gotB[Columns * 2], gotG = 0;
  kred_array gradients[] = {kred_matrix(gotX, KRED_FLOAT64, Rows, 3),
                            kred_matrix(gotB, KRED_FLOAT64, Columns, 2),
                            kred_vector(&gotG, KRED_FLOAT64, 1)};
  p.arguments[4] = kred_matrix(cotangent, KRED_FLOAT64, Rows, 2);
  OK(kred_run(vjp, p.arguments, 5, gradients, 3, NULL));
  CLOSE(gotX, wantX, COUNT(wantX), 1e-11);
  CLOSE(gotB, wantB, COUNT(wantB), 1e-11);
  CLOSE(&gotG, &wantG, 1, 1e-11);

  p.arguments[4] = kred_matrix(tangent, KRED_FLOAT64, Rows, 3);
  OK(kred_run(jvp, p.arguments, 5, &p.result, 1, NULL));
  CLOSE(p.out, wantTangent, COUNT(wantTangent), 1e-11);
  free(cotangent);
  free(tangent);
  kred_release(vjp);
  kred_release(jvp);
  freeProblem(&p);
}

void testValues(void) {
  kred_kernel *kernel = compileFormula(GAUSSIAN, NULL, 0);
  testSizes(kernel);
  testFloat32(kernel);
  testStrides(kernel);
  testBatches(kernel);
  testRanges(kernel);
  kred_release(kernel);
  testNeighbours();
  testDerivatives();
}
