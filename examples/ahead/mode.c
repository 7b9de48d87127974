/* Climbs to the mode of a kernel density estimate, with a kernel that was compiled ahead of time.
 */

#include "density.h"

#include <math.h>
#include <stdio.h>

enum { COUNT = 1000 };

int main(void) {
  /* A ring around (3, -1), narrow enough to blur into one peak. */
  static double points[2 * COUNT];
  for (size_t n = 0; n < COUNT; ++n) {
    double angle = 2 * acos(-1) * (double)n / COUNT;
    points[2 * n] = 3 + 0.5 * cos(angle);
    points[2 * n + 1] = -1 + 0.5 * sin(angle);
  }

  const double g = 0.5, one = 1;
  double x[2] = {2, 0}, height = 0, slope[2];
  for (int step = 0; step < 30; ++step) {
    if (density_call(1, COUNT, x, points, &g, &height, NULL) != KRED_OK ||
        density_vjp_call(1, COUNT, x, points, &g, &one, slope, NULL) != KRED_OK) {
      fprintf(stderr, "%s\n", density_error());
      return 1;
    }
    for (int axis = 0; axis < 2; ++axis)
      x[axis] += slope[axis] / (2 * g * height);
  }
  printf("mode (%.6f, %.6f), density %.6f\n", x[0], x[1], height / COUNT);
  return 0;
}
