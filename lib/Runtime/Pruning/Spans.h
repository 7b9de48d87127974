// The leaves that one tile of rows meets, as runs, in a fixed space.

#ifndef KRED_RUNTIME_PRUNING_SPANS_H
#define KRED_RUNTIME_PRUNING_SPANS_H

#include <cstdint>

namespace kred {

struct LeafSpans {
  static constexpr int64_t kMost = 512;

  struct Run {
    int32_t first, end;
  };

  void clear() { count = bridged = 0; }

  /// Leaves come in rising order. If the runs are too many, the shortest gaps are swept too.
  void add(int64_t leaf) {
    while (count == kMost) {
      bridged = 2 * bridged + 1;
      count = 0;
      for (Run run : runs)
        append(run);
    }
    append({static_cast<int32_t>(leaf), static_cast<int32_t>(leaf + 1)});
  }

  int64_t count, bridged;
  Run runs[kMost];

private:
  void append(Run run) {
    if (count > 0 && run.first - runs[count - 1].end <= bridged)
      runs[count - 1].end = run.end;
    else
      runs[count++] = run;
  }
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_SPANS_H
