/* The tests of the C API, but for Allocations.c. Arguments name the groups to run; none means all.
 */

#include "Support.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **names) {
  static const struct {
    const char *name;
    void (*run)(void);
  } groups[] = {{"kernels", testKernels},
                {"values", testValues},
                {"workspaces", testWorkspaces},
                {"threads", testThreads},
                {"errors", testErrors}};
  int found = 0;
  for (size_t group = 0; group < COUNT(groups); ++group) {
    int isChosen = count == 1;
    for (int n = 1; n < count; ++n)
      isChosen |= strcmp(names[n], groups[group].name) == 0;
    if (!isChosen)
      continue;
    groups[group].run();
    printf("%s: passed\n", groups[group].name);
    ++found;
  }
  CHECK(found >= count - 1);
  return 0;
}
