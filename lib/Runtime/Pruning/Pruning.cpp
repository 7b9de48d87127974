#include "Pruning.h"

#include "Clouds.h"

#include <cstring>

using namespace kred;

namespace {

template <typename Float> class PrunedSweep {
public:
  PrunedSweep(const Plan &plan, const Stage *sweep, const BoundStage &bound, const Buffers &views,
              const Invocation &call, Progress &progress)
      : plan(plan), bound(bound), views(views), call(call),
        clouds(sweep, measure(call, sweep->rows), measure(call, sweep->columns),
               {call.threads, progress}) {}

  double estimateSetUp() const { return clouds.estimateSetUp(); }

  /// Adds the mean over the batch.
  Status guessCost(double &cost) {
    for (int64_t number = 0; number < bound.list.items; ++number) {
      pointAt(number);
      double own = 0;
      if (Status status = clouds.guessCost(own); status.failed())
        return status;
      cost += own / static_cast<double>(bound.list.items);
    }
    return {};
  }

  /// It clears `isDone` and does nothing, if it would cost over `mostCost`.
  Status run(int64_t number, double mostCost, bool &isDone, double &pairs) {
    pointAt(number);
    typename Clouds<Float>::Trees trees;
    if (Status status = clouds.build(trees); status.failed())
      return status;
    double cost = 0;
    if (Status status = mostCost < INFINITY ? clouds.measureCost(trees, cost) : Status();
        status.failed())
      return status;
    isDone = cost <= mostCost;
    return isDone ? sweep(number, trees, pairs) : Status();
  }

private:
  Status sweep(int64_t number, const typename Clouds<Float>::Trees &trees, double &pairs) {
    const PrunedItem &item = clouds.item;
    const Parallel &parallel = clouds.parallel;
    const Side<Float> &rows = trees.rows;
    int64_t rowCount = rows.count;

    Workspace workspace;
    constexpr int64_t kTilesPerTask = 8;
    int64_t tile = Walker<Float>::countRows(item.sweep), resultBytes = 0;
    for (int64_t buffer : item.sweep.outputs)
      resultBytes += roundToCacheLine(tile * plan.buffers[buffer].rowBytes);
    int64_t threads =
        std::min<int64_t>(call.threads.count, divideUp(rowCount, tile * kTilesPerTask));
    char *results = nullptr;
    if (Status status = workspace.allocate(multiply(threads, resultBytes), results);
        status.failed())
      return status;
    List<Walker<Float>> walkers;
    walkers.reserve(threads);
    for (int64_t thread = 0; thread < threads; ++thread)
      if (Status status =
              walkers.emplace_back(item, rows, trees.columns, parallel.progress, thread == 0)
                  .allocate(workspace);
          status.failed())
        return status;
    double costOfRow = bound.list.cost / static_cast<double>(bound.list.items * rowCount);
    parallel.forEach(rowCount, tile * kTilesPerTask, [&](int thread, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; row += tile) {
        int64_t count = std::min(tile, end - row);
        walkers[thread].sweep(row, count);
        deliver(walkers[thread].getSweeper(), results + thread * resultBytes, rows.order + row,
                count, number);
      }
      parallel.progress.add(static_cast<int64_t>(costOfRow * static_cast<double>(end - first)));
    });
    for (const Walker<Float> &walker : walkers)
      pairs += static_cast<double>(walker.pairs);
    return {};
  }

  void pointAt(int64_t number) {
    for (size_t at = 0; at < bound.inputs.size(); ++at)
      clouds.item.inputs[at].data = bound.inputs[at]->getItem(number, bound.batch);
  }

  /// Finishes a tile, and moves its rows to the caller's places.
  void deliver(Caller &sweeper, char *memory, const uint32_t *places, int64_t count,
               int64_t number) const {
    const std::vector<int64_t> &outputs = clouds.item.sweep.outputs;
    for (size_t at = 0; at < outputs.size(); ++at)
      sweeper.output(at) = std::exchange(
          memory, memory + roundToCacheLine(count * plan.buffers[outputs[at]].rowBytes));
    sweeper.finish(count);
    for (size_t at = 0; at < outputs.size(); ++at) {
      int64_t bytes = plan.buffers[outputs[at]].rowBytes;
      char *target = views[outputs[at]].getItem(number, bound.batch);
      for (int64_t row = 0; row < count; ++row)
        std::memcpy(target + places[row] * bytes,
                    static_cast<char *>(sweeper.output(at)) + row * bytes, bytes);
    }
  }

  const Plan &plan;
  const BoundStage &bound;
  const Buffers &views;
  const Invocation &call;
  Clouds<Float> clouds;
};

template <typename Float>
Status runAs(const Plan &plan, const BoundStage &bound, const Buffers &views,
             const Invocation &call, Progress &progress, bool &isDone) {
  List<PrunedSweep<Float>> sweeps;
  sweeps.reserve(2);
  const Stage *end = plan.stages.data() + plan.stages.size();
  for (const Stage *stage = &bound.stage + 1; stage < end && stage->helper != Pruning::Dense;
       ++stage)
    if (stage->helper == Pruning::Sweep)
      sweeps.emplace_back(plan, stage, bound, views, call, progress);
  if (sweeps.empty() || !isLargeEnoughToPrune(bound.list.rows, bound.list.columns))
    return {};

  // A dense sweep for both sides shares most of its work between them.
  double weight = sweeps.size() == 1 ? 1 : 0.7, guess = 0, pairs = 0;
  for (PrunedSweep<Float> &sweep : sweeps)
    if (Status status = sweep.guessCost(guess); status.failed())
      return status;
  if (!isWorthOrdering(sweeps[0].estimateSetUp(), weight * guess))
    return {};
  // Only the first may decline.
  double mostCost =
      isPruningForced() ? INFINITY : 1 / (weight * static_cast<double>(sweeps.size()));
  for (int64_t item = 0; item < bound.list.items; ++item)
    for (PrunedSweep<Float> &sweep : sweeps)
      if (Status status = sweep.run(item, std::exchange(mostCost, INFINITY), isDone, pairs);
          status.failed() || !isDone)
        return status;
  if (call.prunedShare)
    *call.prunedShare = pairs / static_cast<double>(bound.list.rows * bound.list.columns) /
                        static_cast<double>(bound.list.items * static_cast<int64_t>(sweeps.size()));
  return {};
}

} // namespace

bool kred::isLargeEnoughToPrune(int64_t rows, int64_t columns) {
  // Ordering a point costs about as much as a thousand pairs.
  constexpr int64_t kLeastPoints = 4096, kLeastPairs = int64_t{1} << 28;
  if (std::min(rows, columns) == 0 || std::max(rows, columns) > INT32_MAX)
    return false;
  return isPruningForced() ||
         (std::min(rows, columns) >= kLeastPoints && rows * columns >= kLeastPairs);
}

Status kred::choosePruning(const Invocation &call, bool onGpu, bool &prunes) {
  auto mayGain = [&](const Signature::Reduction &own) {
    return own.mayPrune && isLargeEnoughToPrune(call.shapes.getRows(own.rowAxes),
                                                call.shapes.getRows(own.columnAxes));
  };
  const auto &reductions = call.signature.reductions;
  // Its memory follows from the values, so no rehearsal could measure it.
  prunes = std::any_of(reductions.begin(), reductions.end(), mayGain) && !Arena::isPlanned();
  return prunes ? isPruningAllowed(onGpu, prunes) : Status();
}

Status kred::runPruned(const Plan &plan, const BoundStage &bound, const Buffers &views,
                       const Invocation &call, Progress &progress, bool &isDone) {
  return (call.floatBytes == 4 ? runAs<float> : runAs<double>)(plan, bound, views, call, progress,
                                                               isDone);
}
