// Runs a grid on threads. A task is some consecutive points of one batch item.
//
// A task that scatters adds to totals of its own. If items are too few to occupy the threads, each
// is cut into a few tasks, and a second wave adds their totals in order.

#include "Slice.h"
#include "Totals.h"
#include "Waves.h"

#include <cstring>
#include <utility>

using namespace kred;

namespace {

/// The points between two chances to stop.
constexpr int64_t kBlock = 1 << 15;

struct GridJob {
  GridJob(const Plan &plan, const BoundStage &bound, const Invocation &call)
      : bound(bound), list(bound.list), floatBytes(call.floatBytes),
        points(list.rows / bound.stage.planes), blocks(divideUp(points, kBlock)), shares(blocks) {
    for (Extent length : bound.stage.lengths)
      lengths.push_back(measure(call, length));
    for (const SideOutput &side : bound.stage.sideOutputs) {
      sideSizes.push_back(getItemBytes(call, plan.buffers[side.buffer]) / floatBytes);
      totalsBytes += getTotalsBytes(sideSizes.back());
    }
    // More totals than this would cost more than the sweep.
    constexpr int64_t kMostBytesPerPoint = 64;
    if (!sideSizes.empty())
      shares = std::min({blocks, divideUp(list.threads, list.items),
                         1 + multiply(points, kMostBytesPerPoint) / (totalsBytes + 1)});
  }

  int64_t getTotalsBytes(int64_t size) const {
    return roundToCacheLine(multiply(size, Totals::kWidening * floatBytes));
  }
  bool sharesTotals() const { return shares > 1 && !sideSizes.empty(); }

  /// Adds up the totals of an item's tasks, which lie end to end, for one of `pieces` of each
  /// result.
  void round(int64_t item, char *totals, int64_t piece, int64_t pieces) const {
    for (size_t side = 0; side < sideSizes.size(); totals += getTotalsBytes(sideSizes[side++])) {
      int64_t first = sideSizes[side] * piece / pieces,
              end = sideSizes[side] * (piece + 1) / pieces;
      int64_t doubles = floatBytes / 4;
      auto *sums = reinterpret_cast<double *>(totals);
      for (int64_t share = 1; share < shares; ++share) {
        const auto *other = reinterpret_cast<const double *>(totals + share * totalsBytes);
        for (int64_t at = first * doubles; at < end * doubles; ++at)
          sums[at] += other[at];
      }
      char *result = bound.sideOutputs[side]->getItem(item, bound.batch);
      if (floatBytes == 4)
        std::transform(sums + first, sums + end, reinterpret_cast<float *>(result) + first,
                       [](double sum) { return static_cast<float>(sum); });
      else
        for (int64_t at = first; at < end; ++at)
          reinterpret_cast<double *>(result)[at] = sums[2 * at] + sums[2 * at + 1];
    }
  }

  const BoundStage &bound;
  /// It gives the threads and the cost, but not the tasks.
  const DenseWorkList &list;
  int floatBytes;
  /// Of one item, which has `shares` tasks.
  int64_t points, blocks, shares;
  List<int64_t> lengths, sideSizes;
  int64_t totalsBytes = 0;
};

class GridWorker {
public:
  struct Layout {
    explicit Layout(const GridJob &job)
        : numbers(roundToCacheLine(8 * static_cast<int64_t>(job.bound.inputs.size() +
                                                            job.bound.outputs.size() +
                                                            job.sideSizes.size()))),
          totals(numbers + roundToCacheLine(8 * static_cast<int64_t>(2 + job.lengths.size()))),
          bytes(totals + (job.sharesTotals() ? 0 : job.totalsBytes)) {}

    int64_t numbers, totals, bytes;
  };

  GridWorker(const GridJob &job, const Layout &layout, char *memory, Progress &progress,
             bool isCaller)
      : job(job), buffers(reinterpret_cast<void **>(memory)),
        numbers(reinterpret_cast<int64_t *>(memory + layout.numbers)),
        ownTotals(memory + layout.totals), progress(progress), isCaller(isCaller) {
    std::copy(job.lengths.begin(), job.lengths.end(), numbers + 2);
  }

  /// `shared` has the totals of all tasks, or is null.
  void sweep(int64_t task, char *shared) {
    const BoundStage &bound = job.bound;
    int64_t item = task / job.shares, share = task % job.shares;
    void **next = buffers;
    for (const auto *views : {&bound.inputs, &bound.outputs})
      for (const View *view : *views)
        *next++ = view->getItem(item, bound.batch);
    char *totals = shared ? shared + task * job.totalsBytes : ownTotals, *side = totals;
    std::memset(totals, 0, job.totalsBytes);
    for (int64_t size : job.sideSizes)
      *next++ = std::exchange(side, side + job.getTotalsBytes(size));

    auto getFirst = [&](int64_t own) {
      return job.blocks / job.shares * own + std::min(own, job.blocks % job.shares);
    };
    for (int64_t block = getFirst(share); block < getFirst(share + 1) && !progress.isStopped();
         ++block) {
      numbers[0] = block * kBlock;
      numbers[1] = std::min(kBlock, job.points - numbers[0]);
      bound.stage.sweep(buffers, numbers);
      report(divideUp(numbers[1], bound.stage.lanes) * bound.stage.planes * bound.stage.pairCost);
    }
    if (!shared)
      job.round(item, totals, 0, 1);
  }

private:
  void report(int64_t cost) {
    unreported += cost;
    if (unreported < Progress::kBetweenReports)
      return;
    progress.add(std::exchange(unreported, 0));
    if (isCaller)
      progress.poll();
  }

  const GridJob &job;
  void **buffers;
  int64_t *numbers;
  char *ownTotals;
  Progress &progress;
  bool isCaller;
  int64_t unreported = 0;
};

} // namespace

Status kred::runGridStage(const Plan &plan, const BoundStage &bound, const Invocation &call,
                          Progress &progress) {
  const GridJob job(plan, bound, call);
  int64_t tasks = multiply(job.list.items, job.shares);
  Workspace workspace;
  CrewOf<GridWorker, GridJob> crew(job, call.threads, progress);
  char *shared = nullptr;
  if (Status status = crew.allocate(workspace); status.failed())
    return status;
  if (Status status = job.sharesTotals()
                          ? workspace.allocate(multiply(tasks, job.totalsBytes), shared)
                          : Status();
      status.failed())
    return status;
  crew.runWave(tasks, [&](GridWorker &worker, int64_t task) { worker.sweep(task, shared); });
  if (!job.sharesTotals())
    return {};
  crew.runWave(tasks, [&](GridWorker &, int64_t task) {
    int64_t item = task / job.shares;
    job.round(item, shared + item * job.shares * job.totalsBytes, task % job.shares, job.shares);
  });
  return {};
}
