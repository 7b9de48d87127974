#include "kred/Runtime/Executor.h"

#include "OneBlock.h"
#include "Pruning/Pruning.h"
#include "Slice.h"
#include "Totals.h"
#include "Waves.h"

#include <cstring>

using namespace kred;

namespace {

class Executor {
public:
  /// `totals` has an entry for each result.
  Executor(const Plan &plan, const Invocation &call, Slice &slice, const List<Totals> &totals,
           Progress &progress)
      : plan(plan), call(call), slice(slice), totals(totals), progress(progress),
        views(plan, call, slice) {}

  Status bind() {
    stages.reserve(plan.stages.size());
    for (const Stage &stage : plan.stages)
      if (Status status = stage.helper == Pruning::Dense ? bindStage(stage) : Status();
          status.failed())
        return status;
    return {};
  }

  Status run(double from, double to, bool &assumptionsHold) {
    FloatMode mode(FloatMode::kForKernels);
    double cost = 0;
    for (const BoundStage &bound : stages)
      cost += bound.list.cost;
    progress.begin(cost, from, to);
    for (const BoundStage &bound : stages) {
      if (Status status = runWaves(bound); status.failed())
        return status;
      if (progress.isStopped())
        return interrupted();
      assumptionsHold = rehearses || holdsAssumptions(bound);
      if (!assumptionsHold)
        return {};
    }
    if (!rehearses)
      deliverResults();
    return {};
  }

private:
  Status runWaves(const BoundStage &bound) {
    if (bound.stage.isGrid())
      return runGridStage(plan, bound, call, progress);
    if (const Stage *next = &bound.stage + 1;
        next <= &plan.stages.back() && next->helper != Pruning::Dense) {
      bool isDone = false;
      if (Status status = runPruned(plan, bound, views, call, progress, isDone);
          status.failed() || isDone)
        return status;
    }
    return bound.sideOutputs.empty() ? runStage(bound, call.threads, progress)
                                     : runStageWithSides(plan, bound, call, progress);
  }

  Status bindStage(const Stage &stage) {
    List<const View *> sides;
    int64_t shareBytes = 0, pairBytes = 0;
    for (auto [kind, buffer] : stage.sideOutputs) {
      sides.push_back(&views[buffer]);
      shareBytes += kind == SideOutput::Kind::ColumnSum ? plan.buffers[buffer].rowBytes : 0;
      pairBytes += kind == SideOutput::Kind::Scatter ? plan.buffers[buffer].rowBytes + 8 : 0;
    }
    List<const View *> inputs = views.getViews(stage.inputs);
    List<int64_t> written = getWrittenBuffers(stage), batch = views.layOut(inputs, written);
    int64_t rows = measure(call, stage.rows);
    for (int64_t buffer : written) {
      View &view = views[buffer];
      if (Status status =
              view.data ? Status() : workspace.allocate(views.getBytes(buffer, batch), view.data);
          status.failed())
        return status;
      // What is left to write is a sum of no terms.
      if (rows == 0 && !rehearses)
        std::fill_n(view.data, views.getBytes(buffer, batch), 0);
    }
    if (rows == 0)
      return {};
    DenseWorkList list(stage, multiplyAll(batch), rows, measure(call, stage.columns),
                       call.threads.count, shareBytes, pairBytes);
    stages.push_back({stage, std::move(inputs), views.getViews(stage.outputs), std::move(sides),
                      std::move(batch), list});
    return stage.hasRanges() ? bindRanges(stages.back()) : Status();
  }

  Status bindRanges(BoundStage &bound) {
    SparseWorkList &sparse =
        bound.sparse.emplace(bound.stage, bound.list, *bound.inputs[bound.stage.ranges]);
    Status status = sparse.build(bound.batch, progress);
    bound.list.lowerCost(sparse.cost);
    return status;
  }

  bool holdsAssumptions(const BoundStage &bound) const {
    return std::all_of(bound.stage.outputs.begin(), bound.stage.outputs.end(), [&](int64_t buffer) {
      return !plan.buffers[buffer].assumedNormal ||
             areNormal(views[buffer].data, views.getBytes(buffer, bound.batch), call.floatBytes);
    });
  }

  /// Adds to the results that are summed over the batch, and copies those that repeat.
  void deliverResults() const {
    for (size_t number = 0; number < plan.results.size(); ++number) {
      const Slice::Result &result = slice.results[number];
      const View &view = views[plan.results[number]];
      int64_t bytes = getItemBytes(call, plan.buffers[plan.results[number]]);
      if (view.data == result.view.data || bytes == 0)
        continue;
      for (int64_t item = 0, items = multiplyAll(slice.batch); item < items; ++item) {
        char *from = view.getItem(item, slice.batch), *to = result.view.getItem(item, slice.batch);
        if (result.isSummed)
          totals[number].add((to - static_cast<char *>(call.results[number])) / call.floatBytes,
                             from, bytes / call.floatBytes);
        else
          std::memcpy(to, from, bytes);
      }
    }
  }

  const Plan &plan;
  const Invocation &call;
  const Slice &slice;
  const List<Totals> &totals;
  Progress &progress;
  bool rehearses = Arena::isRehearsal();
  Workspace workspace;
  Buffers views;
  List<BoundStage> stages;
};

} // namespace

Status kred::execute(const Plan &plan, const Invocation &call, bool &assumptionsHold) {
  if (isOneBlock(plan, call))
    return executeOneBlock(plan, call, assumptionsHold);
  assumptionsHold = true;
  Progress progress(call.poller);
  Workspace workspace;
  const auto &arguments = call.signature.arguments;
  Slice slice(plan, call);
  for (size_t number = 0; number < arguments.size(); ++number)
    if (Status status =
            viewArgument(arguments[number], call.arguments[number], call.shapes, call.floatBytes,
                         workspace, progress, slice.arguments.emplace_back());
        status.failed())
      return status;
  List<Totals> totals(plan.results.size());
  for (size_t number = 0; number < totals.size(); ++number) {
    if (!slice.results[number].isSummed)
      continue;
    int64_t size = call.shapes.getSize(call.signature.results[number], call.arguments);
    if (Status status = totals[number].allocate(workspace, size, call.floatBytes); status.failed())
      return status;
  }
  Status status = forEachSlice(plan, call, slice, [&](Slice &part, double from, double to) {
    if (!assumptionsHold)
      return Status();
    Executor executor(plan, call, part, totals, progress);
    Status bound = executor.bind();
    return bound.failed() ? bound : executor.run(from, to, assumptionsHold);
  });
  if (Arena::isRehearsal()) {
    assumptionsHold = !plan.hasAssumptions();
    return status;
  }
  for (size_t number = 0; number < totals.size(); ++number) {
    if (!totals[number])
      continue;
    FloatMode mode(FloatMode::kForKernels);
    totals[number].store(static_cast<char *>(call.results[number]));
  }
  return status;
}
