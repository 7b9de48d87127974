// Runs the work list of one stage on threads.

#ifndef KRED_RUNTIME_WAVES_H
#define KRED_RUNTIME_WAVES_H

#include "Worker.h"
#include "kred/Runtime/Executor.h"

namespace kred {

/// The workers of one stage. They all work on `bound`, whose list has the number of threads.
template <typename Worker, typename Bound> class CrewOf {
public:
  CrewOf(const Bound &bound, const Threads &threads, Progress &progress)
      : bound(bound), threads(threads), progress(progress) {}

  Status allocate(Workspace &workspace) {
    return workspace.allocate(multiply(layout.bytes, bound.list.threads), memory);
  }

  /// Runs `visit(worker, n)` for each n below `count`. No two of them may write the same state.
  template <typename Visit> void runWave(int64_t count, Visit visit) const {
    // Tiny tasks are taken several at a time, so that threads do not fight over the counter.
    run(count, std::max<int64_t>(1, count / (int64_t{bound.list.threads} * 256)), visit);
  }

  /// The same, but they start in order, so one may wait for those before it.
  template <typename Visit> void runInOrder(int64_t count, Visit visit) const {
    run(count, 1, visit);
  }

private:
  template <typename Visit> void run(int64_t count, int64_t batch, Visit visit) const {
    if (Arena::isRehearsal())
      return;
    int wanted = static_cast<int>(std::min<int64_t>(bound.list.threads, count));
    if (wanted <= 1) {
      Worker worker(bound, layout, memory, progress, /*isCaller=*/true);
      for (int64_t number = 0; number < count && !progress.isStopped(); ++number)
        visit(worker, number);
      return;
    }
    std::atomic<int64_t> next = 0;
    auto work = [&](int thread) {
      FloatMode mode(FloatMode::kForKernels);
      Worker worker(bound, layout, memory + thread * layout.bytes, progress, thread == 0);
      for (int64_t first = next.fetch_add(batch); first < count && !progress.isStopped();
           first = next.fetch_add(batch))
        for (int64_t number = first;
             number < std::min(count, first + batch) && !progress.isStopped(); ++number)
          visit(worker, number);
    };
    // A thread that a pool starts now inherits this mode, and may go on to serve the caller.
    FloatMode mode(progress.getCallerMode());
    runInParallel(threads, wanted, std::cref(work), [&] { progress.poll(); });
  }

  const Bound &bound;
  const Threads &threads;
  Progress &progress;
  typename Worker::Layout layout{bound};
  char *memory = nullptr;
};

using Crew = CrewOf<Worker, BoundStage>;

/// For a stage whose results all keep the rows.
Status runStage(const BoundStage &bound, const Threads &threads, Progress &progress);
Status runGridStage(const Plan &plan, const BoundStage &bound, const Invocation &call,
                    Progress &progress);
/// For any other.
Status runStageWithSides(const Plan &plan, const BoundStage &bound, const Invocation &call,
                         Progress &progress);

} // namespace kred

#endif // KRED_RUNTIME_WAVES_H
