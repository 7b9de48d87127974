// The GPU first probes each tile's nearest leaves. From what it finds, the host lists all the
// leaves that may matter, and the GPU sweeps those.

#include "PrunedStage.h"

#include "../Pruning/Clouds.h"
#include "../Pruning/Pruning.h"
#include "../Pruning/Spans.h"

using namespace kred;
using namespace kred::cuda;

namespace {

template <typename Float> class PrunedStage {
public:
  /// `number` is that of the helper that sweeps, and `twin` is the same in the host's plan.
  PrunedStage(const PlanRun &run, const Plan &plan, size_t number, const Stage *twin,
              const Buffers &views, const List<int64_t> &batch)
      : run(run), queue(run.queue), plan(plan), number(number), sweep(plan.stages[number]),
        compares(sweep.rule == Pruning::Compare),
        probe(compares || sweep.getTolerance() > 0 ? &sweep + 1 : nullptr), views(views),
        batch(batch), clouds(twin, measure(run.call, sweep.rows), measure(run.call, sweep.columns),
                             {run.call.threads, run.progress}),
        tiles(divideUp(clouds.rowCount, kPrunedRows)), waveTiles(std::min(tiles, kTilesPerWave)),
        probed(probe ? clouds.rowCount * probe->channels : 0), frame(queue),
        rowOrder(queue.allocate(4 * clouds.rowCount)),
        columnOrder(queue.allocate(4 * clouds.columnCount)),
        probedValues(queue.allocate(multiply(probed, sizeof(Float)))),
        probedColumns(queue.allocate(compares ? multiply(probed, 8) : 0)) {}

  /// Loads the kernels, and asks for the most memory that a wave can take.
  void rehearse() {
    for (const Stage *stage : {probe, &sweep})
      if (stage)
        launch(*stage, 0, waveTiles * divideUp(kPrunedRows, stage->groupLanes()), {}, {});
  }

  bool isPromising() {
    double guess = 0;
    return queue.check(allocateOnHost()) && download(0) && queue.check(clouds.guessCost(guess)) &&
           isWorthOrdering(clouds.estimateSetUp(), guess);
  }

  /// Returns false after a failure, or if the first item shows that pruning would not pay.
  bool runItem(int64_t item, Portion portion) {
    typename Clouds<Float>::Trees trees;
    if ((item > 0 && !download(item)) || !queue.check(clouds.build(trees)))
      return false;
    if (double cost = 0; item == 0 && !isPruningForced() &&
                         (!queue.check(clouds.measureCost(trees, cost)) || cost > 1))
      return false;
    queue.upload(rowOrder, trees.rows.order, 4 * clouds.rowCount);
    queue.upload(columnOrder, trees.columns.order, 4 * clouds.columnCount);
    Workspace workspace;
    List<Search<Float>> searches;
    searches.reserve(run.call.threads.count);
    for (int thread = 0; thread < run.call.threads.count; ++thread)
      if (!queue.check(searches.emplace_back(clouds.item, trees.rows, trees.columns, run.progress)
                           .allocate(workspace)))
        break;

    if (probe) {
      runWaves(*probe, item, searches, portion.slice(0, 0.25),
               [&](Search<Float> &search, int64_t, int64_t, LeafSpans &own) {
                 listNearest(search, own);
               });
      queue.download(values, probedValues, probed * static_cast<int64_t>(sizeof(Float)));
      queue.download(columns, probedColumns, compares ? probed * 8 : 0);
      queue.wait();
    }
    runWaves(sweep, item, searches, portion.slice(0.25, 1),
             [&](Search<Float> &search, int64_t first, int64_t count, LeafSpans &own) {
               if (probe)
                 setLimits(search, trees.rows.order + first, count);
               search.visitInOrder([&](int64_t leaf) { own.add(leaf); });
             });
    return !queue.getStatus().failed();
  }

  double getShare() const {
    return pairs / static_cast<double>(clouds.rowCount * clouds.columnCount) /
           static_cast<double>(multiplyAll(batch));
  }

private:
  static constexpr int64_t kTilesPerWave = 2048;
  static constexpr int64_t kTaskWords = sizeof(ListedTask) / sizeof(int64_t);

  int64_t getInputBytes(size_t input) const {
    return views[sweep.inputs[input]].rows * clouds.item.inputs[input].width *
           static_cast<int64_t>(sizeof(Float));
  }

  Status allocateOnHost() {
    for (size_t at = 0; at < sweep.inputs.size(); ++at)
      if (Status status = memory.allocate(getInputBytes(at), clouds.item.inputs[at].data);
          status.failed())
        return status;
    for (Status status :
         {allocateItems(memory, waveTiles, spans), allocateItems(memory, probed, values),
          allocateItems(memory, compares ? probed : 0, columns)})
      if (status.failed())
        return status;
    return {};
  }

  bool download(int64_t item) {
    for (size_t at = 0; at < sweep.inputs.size(); ++at)
      queue.download(clouds.item.inputs[at].data, views[sweep.inputs[at]].getItem(item, batch),
                     getInputBytes(at));
    queue.wait();
    return !queue.getStatus().failed();
  }

  void listNearest(Search<Float> &search, LeafSpans &own) const {
    // There should be several times K columns.
    int64_t wanted = std::min(LeafSpans::kMost,
                              2 * kProbedLeaves + (compares ? 4 * probe->channels / kLeaf : 0));
    int64_t leaves[LeafSpans::kMost], count = 0;
    search.visitNearest(wanted, [&](int64_t leaf) { leaves[count++] = leaf; });
    std::sort(leaves, leaves + count);
    for (int64_t at = 0; at < count; ++at)
      own.add(leaves[at]);
  }

  void setLimits(Search<Float> &search, const uint32_t *rows, int64_t count) const {
    int64_t width = probe->channels;
    if (!compares) {
      Float totals[kPrunedRows * Pruning::kMostChannels];
      for (int64_t at = 0; at < count; ++at)
        std::copy_n(values + rows[at] * width, width, totals + at * width);
      return search.readScales(totals, count);
    }
    Float worst = -INFINITY;
    search.lastColumn = 0;
    for (int64_t at = 0; at < count; ++at) {
      int64_t last = (rows[at] + 1) * width - 1;
      worst = values[last] > worst || std::isnan(values[last]) ? values[last] : worst;
      // The sweep starts afresh, so it needs that column too.
      search.lastColumn =
          std::max<uint64_t>(search.lastColumn, columns[last] < 0 ? UINT64_MAX : columns[last] + 1);
    }
    search.limits[0] = -worst;
  }

  /// `list(search, first row, rows, spans)` fills in a tile's spans.
  template <typename Fill>
  void runWaves(const Stage &stage, int64_t item, List<Search<Float>> &searches, Portion portion,
                Fill list) {
    constexpr int64_t kTilesPerTask = 16;
    for (int64_t start = 0; start < tiles && !queue.getStatus().failed(); start += waveTiles) {
      int64_t count = std::min(waveTiles, tiles - start);
      Portion own = portion.slice(static_cast<double>(start) / static_cast<double>(tiles),
                                  static_cast<double>(start + count) / static_cast<double>(tiles));
      run.progress.begin(0, own.from, own.from);
      clouds.parallel.forEach(count, kTilesPerTask, [&](int thread, int64_t from, int64_t end) {
        for (int64_t at = from; at < end; ++at) {
          Span rows = getRows(start + at);
          searches[thread].start(rows.first, rows.count);
          spans[at].clear();
          list(searches[thread], rows.first, rows.count, spans[at]);
        }
      });
      if (run.progress.isStopped())
        return void(queue.check(interrupted()));
      Words words;
      int64_t tasks = writeList(stage, start, count, words);
      launch(stage, item, tasks, words, own);
    }
  }

  Span getRows(int64_t tile) const {
    return {tile * kPrunedRows, std::min(kPrunedRows, clouds.rowCount - tile * kPrunedRows)};
  }

  /// Returns the number of tasks.
  int64_t writeList(const Stage &stage, int64_t firstTile, int64_t count, Words &words) {
    int64_t tasks = 0, size = 0, step = stage.groupLanes();
    for (int64_t at = 0; at < count; ++at) {
      tasks += divideUp(getRows(firstTile + at).count, step);
      size += 2 * spans[at].count;
    }
    words.resize(tasks * kTaskWords + size);
    int64_t *task = words.data(), next = tasks * kTaskWords;
    for (int64_t at = 0; at < count; ++at) {
      Span rows = getRows(firstTile + at);
      for (int64_t row = rows.first; row < rows.end(); row += step)
        for (int64_t word :
             {int64_t{0}, row, std::min(row + step, rows.end()), next, next + 2 * spans[at].count})
          *task++ = word;
      for (int64_t own = 0; own < spans[at].count; ++own) {
        auto [first, end] = spans[at].runs[own];
        int64_t length = std::min(end * kLeaf, clouds.columnCount) - first * kLeaf;
        words[next++] = first * kLeaf;
        words[next++] = length;
        pairs += static_cast<double>(rows.count * length);
      }
    }
    return tasks;
  }

  void launch(const Stage &stage, int64_t item, int64_t tasks, const Words &list, Portion portion) {
    Queue::Frame own(queue);
    char *listed = queue.allocate(8 * (tasks * kTaskWords + waveTiles * 2 * LeafSpans::kMost));
    queue.upload(listed, list.data(), 8 * static_cast<int64_t>(list.size()));
    Grid grid(stage, tasks);
    Words words =
        startWords(queue, stage, grid, {0, clouds.rowCount, clouds.columnCount, 1, 1, 1, 1, 0});
    words.insert(words.end(), {toWord(listed), toWord(rowOrder), toWord(columnOrder)});
    auto addArray = [&](const char *data, int64_t rows) {
      words.insert(words.end(), {toWord(data), 0, 0, rows});
    };
    for (const std::vector<int64_t> *buffers : {&stage.inputs, &stage.outputs})
      for (int64_t buffer : *buffers)
        addArray(views[buffer].getItem(item, batch), views[buffer].rows);
    if (&stage == probe)
      addArray(probedValues, clouds.rowCount);
    if (&stage == probe && compares)
      addArray(probedColumns, clouds.rowCount);
    launchTasks(run, plan, number + (&stage == probe ? 1 : 0), grid, portion, words);
  }

  const PlanRun &run;
  Queue &queue;
  const Plan &plan;
  size_t number;
  const Stage &sweep;
  bool compares;
  const Stage *probe;
  const Buffers &views;
  const List<int64_t> &batch;
  Clouds<Float> clouds;
  int64_t tiles, waveTiles;
  /// The floats that a probe gives.
  int64_t probed;
  double pairs = 0;

  Queue::Frame frame;
  char *rowOrder, *columnOrder, *probedValues, *probedColumns;

  Workspace memory;
  LeafSpans *spans = nullptr;
  Float *values = nullptr;
  int64_t *columns = nullptr;
};

/// The helper that sweeps, in the host's plan, for the one of this number.
const Stage *findTwin(const Plan &plan, size_t number, const Plan &hostPlan) {
  auto sweeps = [](const Stage &stage) { return stage.helper == Pruning::Sweep; };
  auto before = std::count_if(plan.stages.data(), &plan.stages[number], sweeps);
  return &*std::find_if(hostPlan.stages.begin(), hostPlan.stages.end(),
                        [&](const Stage &stage) { return sweeps(stage) && before-- == 0; });
}

template <typename Float>
bool queueAs(const PlanRun &run, const Plan &plan, size_t number, const Buffers &views,
             const List<int64_t> &batch, Portion portion) {
  PrunedStage<Float> stage(run, plan, number, findTwin(plan, number, *run.hostPlan), views, batch);
  if (run.queue.isRehearsal()) {
    stage.rehearse();
    return false;
  }
  run.progress.begin(0, portion.from, portion.from);
  if (!stage.isPromising())
    return false;
  int64_t items = multiplyAll(batch);
  for (int64_t item = 0; item < items; ++item)
    if (!stage.runItem(item,
                       portion.slice(static_cast<double>(item) / static_cast<double>(items),
                                     static_cast<double>(item + 1) / static_cast<double>(items))))
      return false;
  *run.call.prunedShare = stage.getShare();
  return true;
}

} // namespace

bool cuda::queuePruned(const PlanRun &run, const Plan &plan, size_t number, const Buffers &views,
                       const List<int64_t> &batch, Portion portion) {
  const Stage &stage = plan.stages[number];
  if (number + 1 == plan.stages.size() || plan.stages[number + 1].helper != Pruning::Sweep ||
      !isLargeEnoughToPrune(measure(run.call, stage.rows), measure(run.call, stage.columns)))
    return false;
  return (run.call.floatBytes == 4 ? queueAs<float> : queueAs<double>)(run, plan, number + 1, views,
                                                                       batch, portion);
}
