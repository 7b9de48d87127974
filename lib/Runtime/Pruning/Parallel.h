// A loop on threads, for the phases of a pruned stage.

#ifndef KRED_RUNTIME_PRUNING_PARALLEL_H
#define KRED_RUNTIME_PRUNING_PARALLEL_H

#include "../Progress.h"
#include "kred/Runtime/Threads.h"

namespace kred {

struct Parallel {
  /// Calls `visit(thread, first, end)` for pieces of `step` numbers, until progress is stopped.
  template <typename Visit> void forEach(int64_t count, int64_t step, Visit visit) const {
    std::atomic<int64_t> next = 0;
    auto work = [&](int thread) {
      FloatMode mode(FloatMode::kForKernels);
      for (int64_t first = next.fetch_add(step); first < count && !progress.isStopped();
           first = next.fetch_add(step)) {
        visit(thread, first, std::min(count, first + step));
        if (thread == 0)
          progress.poll();
      }
    };
    auto wanted = static_cast<int>(std::min<int64_t>(threads.count, (count + step - 1) / step));
    if (wanted <= 1)
      return work(0);
    FloatMode mode(progress.getCallerMode());
    runInParallel(threads, wanted, std::cref(work), [&] { progress.poll(); });
  }

  const Threads &threads;
  Progress &progress;
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_PARALLEL_H
