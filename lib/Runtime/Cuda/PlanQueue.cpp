#include "PlanQueue.h"

#include "../Totals.h"
#include "PrunedStage.h"
#include "TaskList.h"
#include "kred/Runtime/Settings.h"

#include <utility>

using namespace kred;
using namespace kred::cuda;

namespace {

class SliceQueue {
public:
  SliceQueue(const PlanRun &run, const Plan &plan, Slice &slice)
      : run(run), queue(run.queue), call(run.call), plan(plan), slice(slice), frame(queue),
        views(plan, call, slice) {}

  void queueStages(double from, double to) {
    auto weigh = [&](const Stage &stage) {
      if (stage.helper != Pruning::Dense)
        return 0.0;
      return 1 + static_cast<double>(measure(call, stage.rows)) *
                     static_cast<double>(measure(call, stage.columns));
    };
    double total = 0;
    for (const Stage &stage : plan.stages)
      total += weigh(stage);
    double scale = (to - from) / total;
    for (size_t number = 0; number < plan.stages.size(); ++number) {
      double next = from + weigh(plan.stages[number]) * scale;
      portion = {std::exchange(from, next), next};
      if (plan.stages[number].helper == Pruning::Dense)
        queueStage(number);
    }
  }

  /// Adds to the results that are summed over the batch, and copies those that repeat.
  void deliverResults(const List<char *> &totals) {
    for (size_t number = 0; number < plan.results.size(); ++number) {
      View target = slice.results[number].view;
      const View &source = views[plan.results[number]];
      int64_t bytes = getItemBytes(call, plan.buffers[plan.results[number]]);
      if (slice.results[number].isSummed) {
        target.data = totals[number] +
                      (target.data - static_cast<char *>(call.results[number])) * Totals::kWidening;
        for (int64_t &stride : target.strides)
          stride *= Totals::kWidening;
        add(target, source, bytes / call.floatBytes);
      } else if (source.data != target.data) {
        queueCopy(queue, slice.batch, target, source, 4, {1, 1, bytes / 4}, {0, 0, 4});
      }
    }
  }

private:
  void add(const View &totals, const View &terms, int64_t size) {
    forEachPart(slice.batch, {&totals, &terms}, [&](const BatchPart &part) {
      std::array<int64_t, 2> kept = part.sizes, summed{1, 1};
      for (size_t axis : {0, 1})
        if (part.arrays[0][1 + axis] == 0)
          std::swap(kept[axis], summed[axis]);
      Words words;
      part.addArray(0, words);
      part.addArray(1, words);
      words.insert(words.end(), {kept[1], size, summed[0], summed[1]});
      queue.launchHelper(helpers::kAdd, multiply(multiply(kept[0], kept[1]), size), words);
    });
  }

  void queueStage(size_t number) {
    const Stage &stage = plan.stages[number];
    List<const View *> arrays = views.getViews(stage.inputs);
    List<int64_t> written = getWrittenBuffers(stage), batch = views.layOut(arrays, written);
    bool hasRows = measure(call, stage.rows) > 0;
    for (int64_t buffer : written) {
      if (!views[buffer].data)
        views[buffer].data = queue.allocate(views.getBytes(buffer, batch));
      // What is left to write is a sum of no terms.
      if (!hasRows)
        queue.clear(views[buffer].data, views.getBytes(buffer, batch));
    }
    if (!hasRows || (run.hostPlan && queuePruned(run, plan, number, views, batch, portion)))
      return;

    Queue::Frame own(queue);
    for (int64_t buffer : stage.outputs)
      arrays.push_back(&views[buffer]);
    Table<int64_t, View> scatters;
    for (auto [kind, buffer] : stage.sideOutputs)
      arrays.push_back(kind == SideOutput::Kind::Scatter
                           ? &(scatters[buffer] = startScatter(buffer, batch))
                           : &views[buffer]);
    for (int64_t phase = 0; phase < (scatters.empty() ? 1 : 2); ++phase)
      forEachPart(batch, arrays,
                  [&](const BatchPart &part) { sweep(number, arrays, part, phase); });

    auto countFloats = [&](int64_t buffer) {
      return views.getBytes(buffer, batch) / call.floatBytes;
    };
    for (const auto &[buffer, sums] : scatters)
      queue.launchHelper(helpers::kRoundScatter, countFloats(buffer),
                         {toWord(views[buffer].data), toWord(sums.data)});
    for (int64_t buffer : stage.outputs)
      if (plan.buffers[buffer].assumedNormal)
        queue.launchHelper(helpers::kFlagAbnormal, countFloats(buffer),
                           {toWord(run.abnormal), toWord(views[buffer].data)});
  }

  View startScatter(int64_t buffer, const List<int64_t> &batch) {
    int64_t widening = countScatterWords(call.floatBytes) * 8 / call.floatBytes;
    int64_t bytes = multiply(views.getBytes(buffer, batch), widening);
    View sums = layOutDensely(batch, views[buffer].rows, plan.buffers[buffer].rowBytes * widening);
    sums.data = queue.allocate(bytes);
    queue.clear(sums.data, bytes);
    return sums;
  }

  const Plan &choosePlan(size_t number, Pairs pairs) {
    std::optional<Schedule> forced = getForcedSchedule();
    const Plan *chosen = &plan;
    if (!plan.stages[number].hasRanges() && !plan.stages[number].isGrid() &&
        (forced ? forced == Schedule::Columns : prefersColumns(plan.stages[number], pairs)))
      queue.check(run.variants.findPlan(Schedule::Columns, run.foldScales, chosen));
    return *chosen;
  }

  bool listTasks(const Stage &stage, const BatchPart &part, Pairs pairs, TaskList &list) {
    int64_t buffer = stage.inputs[stage.ranges];
    auto cache = run.bands.try_emplace({buffer, pairs.rows, pairs.columns, stage.swapsRanges},
                                       stage, views[buffer].rows, pairs.rows, pairs.columns);
    return queue.check(list.build(stage, part, cache.first->second, run.progress));
  }

  void sweep(size_t number, const List<const View *> &arrays, const BatchPart &part,
             int64_t phase) {
    if (queue.getStatus().failed())
      return;
    Pairs pairs{part.countItems(), measure(call, plan.stages[number].rows),
                measure(call, plan.stages[number].columns)};
    pairs.rows /= std::max<int64_t>(1, plan.stages[number].planes);
    const Plan &chosen = choosePlan(number, pairs);
    const Stage &stage = chosen.stages[number];
    TaskList list;
    if (stage.hasRanges() && !listTasks(stage, part, pairs, list))
      return;
    Grid grid = stage.hasRanges() ? Grid(stage, list.tasks)
                                  : Grid(stage, pairs, queue.scope.getInfo().multiprocessors);

    Queue::Frame own(queue);
    const StageWords fixed{0,           pairs.rows,           pairs.columns, grid.rowBlocks,
                           grid.splits, grid.columnsPerSplit, part.sizes[1], phase};
    Words words = startWords(queue, stage, grid, fixed);
    if (stage.hasRanges())
      words.push_back(toWord(queue.send(list.words)));
    for (size_t array = 0; array < arrays.size(); ++array) {
      part.addArray(array, words);
      words.push_back(arrays[array]->rows);
    }
    for (Extent length : stage.lengths)
      words.push_back(measure(call, length));

    launchTasks(run, chosen, number, grid, portion, words);
    words[0] = 0;
    if (grid.splits > 1 && !stage.fields.empty())
      queue.launch(*chosen.program, getStageSymbol(number, "merge"), grid.tasks / grid.splits,
                   stage.threads, words);
  }

  const PlanRun &run;
  Queue &queue;
  const Invocation &call;
  const Plan &plan;
  const Slice &slice;
  Queue::Frame frame;
  Buffers views;
  /// Of the current stage.
  Portion portion{};
};

} // namespace

void cuda::queuePlan(const PlanRun &run, const Plan &plan) {
  Queue &queue = run.queue;
  const Invocation &call = run.call;
  Queue::Frame frame(queue);
  Slice slice(plan, call);
  slice.arguments = run.arguments;
  List<char *> totals(plan.results.size());
  auto countFloats = [&](size_t result) {
    return call.shapes.getSize(call.signature.results[result], call.arguments);
  };
  for (size_t number = 0; number < totals.size(); ++number) {
    if (!slice.results[number].isSummed)
      continue;
    int64_t bytes = multiply(countFloats(number), Totals::kWidening * call.floatBytes);
    queue.clear(totals[number] = queue.allocate(bytes), bytes);
  }
  queue.check(forEachSlice(plan, call, slice, [&](Slice &part, double from, double to) {
    SliceQueue stages(run, plan, part);
    stages.queueStages(from, to);
    stages.deliverResults(totals);
    return queue.getStatus();
  }));
  for (size_t number = 0; number < totals.size(); ++number)
    if (slice.results[number].isSummed)
      queue.launchHelper(helpers::kRoundTotals, countFloats(number),
                         {toWord(call.results[number]), toWord(totals[number])});
}
