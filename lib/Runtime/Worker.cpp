#include "Worker.h"

#include <cstring>
#include <utility>

using namespace kred;

static int64_t countSweepBuffers(const Stage &stage) {
  return static_cast<int64_t>(stage.inputs.size() + 2 + stage.fields.size() +
                              2 * stage.sideOutputs.size() + stage.hasRanges());
}

Worker::Layout::Layout(const BoundStage &bound) : bytes(0) {
  const Stage &stage = bound.stage;
  const DenseWorkList &list = bound.list;
  bool rowsInLanes = stage.schedule == Schedule::Rows;
  auto take = [&](int64_t size) { return std::exchange(bytes, bytes + roundToCacheLine(size)); };
  packed = take(bound.getPackedBytes());
  scratch = take(stage.scratchBytes);
  state = take(list.segments == 1 ? bound.getStateBytes() : 0);
  laneStates = take(rowsInLanes ? 0 : bound.getStateBytes(list.rowsPerTask * stage.parts));
  oneLane = take(rowsInLanes ? 0 : bound.getStateBytes());
  auto others = static_cast<int64_t>(2 * stage.fields.size() + stage.outputs.size());
  arguments = take((countSweepBuffers(stage) + others) * static_cast<int64_t>(sizeof(void *)));
  numbers = take(static_cast<int64_t>((kBlockNumbers + stage.inputs.size()) * sizeof(int64_t)));
}

Worker::Worker(const BoundStage &bound, const Layout &layout, char *memory, Progress &progress,
               bool isCaller)
    : bound(bound), stage(bound.stage), layout(layout), memory(memory),
      sweepBuffers(reinterpret_cast<void **>(memory + layout.arguments)),
      buffers(sweepBuffers + countSweepBuffers(stage)),
      sweepNumbers(reinterpret_cast<int64_t *>(memory + layout.numbers)), progress(progress),
      isCaller(isCaller) {
  sweepBuffers[stage.inputs.size()] = memory + layout.packed;
  sweepBuffers[stage.inputs.size() + 1] = memory + layout.scratch;
  for (size_t input = 0; input < bound.inputs.size(); ++input)
    sweepNumbers[kBlockNumbers + input] = bound.inputs[input]->rows;
}

void **Worker::putFields(void **next, State state, int64_t firstVector) const {
  for (const Stage::Field &field : stage.fields) {
    int64_t vectorBytes = stage.lanes * field.width * field.elementBytes;
    *next++ = state.data + firstVector * vectorBytes;
    state.data += state.capacity * vectorBytes;
  }
  return next;
}

void Worker::report(int64_t cost) {
  unreported += cost;
  if (unreported < Progress::kBetweenReports)
    return;
  progress.add(std::exchange(unreported, 0));
  if (isCaller)
    progress.poll();
}

void Worker::init(State state, int64_t vectors) {
  putFields(buffers, state);
  if (stage.init)
    stage.init(buffers, &vectors);
}

void Worker::findInputs(const Task &task) {
  for (size_t input = 0; input < bound.inputs.size(); ++input)
    sweepBuffers[input] = bound.inputs[input]->getItem(task.item, bound.batch);
}

void Worker::start(const Task &task, char *state) {
  int64_t vectors = divideUp(task.rows.count, stage.groupLanes()) * stage.parts;
  const int64_t packing[] = {task.rows.first, task.rows.count, vectors, bound.list.rows,
                             bound.list.columns};
  if (stage.pack)
    stage.pack(sweepBuffers, packing);
  init(taskState(state), vectors);
}

void Worker::callSweep(StageFunction function, const Task &task, int64_t groups,
                       int64_t firstColumn, int64_t steps) {
  const int64_t block[kBlockNumbers] = {task.rows.first, groups, firstColumn, steps,
                                        task.rows.count};
  std::copy_n(block, kBlockNumbers, sweepNumbers);
  function(sweepBuffers, sweepNumbers);
  // With no columns, there must still be something to report.
  report(groups * stage.parts * std::max<int64_t>(steps, 1) * stage.pairCost);
}

void Worker::sweep(const Task &task, char *state) {
  if (stage.schedule == Schedule::Columns)
    return sweepColumns(task, taskState(state));
  int64_t done = 0;
  do {
    int64_t steps = std::min(bound.list.columnsPerBlock, task.columns.count - done);
    sweepBlock(task, {task.columns.first + done, steps}, state, memory + layout.packed, nullptr, 0);
    done += steps;
  } while (done < task.columns.count && !progress.isStopped());
}

void Worker::sweepBlock(const Task &task, Span columns, char *state, char *packed,
                        void *const *sides, size_t sideCount) {
  findInputs(task);
  sweepBuffers[stage.inputs.size()] = packed;
  if (columns.first == task.columns.first)
    start(task, state);
  std::copy_n(sides, sideCount,
              putFields(sweepBuffers + stage.inputs.size() + 2, taskState(state)));
  callSweep(stage.sweep, task, divideUp(task.rows.count, stage.groupLanes()), columns.first,
            columns.count);
}

void Worker::sweep(int64_t item, const SparseTask &sparse, char *state) {
  const Task task{item, sparse.rows, {}};
  findInputs(task);
  pointAtVector(state, 0);
  start(task, state);
  report(stage.pairCost);
  int64_t vectors = countVectors(task), longest = bound.list.columnsPerBlock;
  if (stage.maskedSweep && (sparse.bandCount > 1 || vectors < stage.parts - 1)) {
    MaskedRuns runs(sparse, longest);
    *pointAtVector(state, 0) = runs.getMasks();
    for (Span run = runs.next(); run.count > 0 && !progress.isStopped(); run = runs.next())
      callSweep(stage.maskedSweep, task, 1, run.first, run.count);
    return;
  }

  auto sweepSpans = [&](StageFunction function, int64_t firstVector, int64_t groups) {
    pointAtVector(state, firstVector);
    const Span *spans = sparse.spans + sparse.bands->spans.first;
    for (const Span *span = spans; groups > 0 && span < spans + sparse.bands->spans.count; ++span)
      for (int64_t column = span->first; column < span->end() && !progress.isStopped();
           column += longest)
        callSweep(function, task, groups, column, std::min(longest, span->end() - column));
  };
  int64_t groups = divideUp(vectors, stage.parts);
  int64_t whole = groups - std::min(groups, groups * stage.parts - vectors);
  sweepSpans(stage.sweep, 0, whole);
  sweepSpans(stage.shortSweep, whole * stage.parts, groups - whole);
}

void **Worker::pointAtVector(char *state, int64_t vector) {
  void **packed = sweepBuffers + stage.inputs.size();
  *packed = memory + layout.packed + vector * stage.lanes * stage.packedBytes;
  return putFields(packed + 2, taskState(state), vector);
}

/// The columns that do not fill a group are swept apart, and the lanes past them never merged. So
/// generated code needs no mask.
void Worker::sweepColumns(const Task &task, State state) {
  findInputs(task);
  init(state, countVectors(task));
  int64_t rest = task.columns.count % stage.groupLanes(), whole = task.columns.count - rest;
  for (Span columns : {Span{task.columns.first, whole}, Span{task.columns.first + whole, rest}})
    if (columns.count > 0)
      sweepIntoLanes(task, columns, state);
  report(stage.pairCost);
}

void Worker::sweepIntoLanes(const Task &task, Span columns, State state) {
  State lanes{memory + layout.laneStates, bound.list.rowsPerTask * stage.parts};
  init(lanes, task.rows.count * stage.parts);
  putFields(sweepBuffers + stage.inputs.size() + 2, lanes);
  for (int64_t done = 0; done < columns.count && !progress.isStopped();
       done += bound.list.columnsPerBlock) {
    int64_t count = std::min(bound.list.columnsPerBlock, columns.count - done),
            steps = divideUp(count, stage.groupLanes());
    const int64_t packing[] = {columns.first + done, count, steps * stage.parts, bound.list.rows,
                               bound.list.columns};
    if (stage.pack)
      stage.pack(sweepBuffers, packing);
    callSweep(stage.sweep, task, task.rows.count, columns.first + done, steps);
  }

  State oneLane = taskState(memory + layout.oneLane);
  init(oneLane, countVectors(task));
  for (int64_t lane = 0;
       lane < std::min(columns.count, stage.groupLanes()) && !progress.isStopped(); ++lane) {
    gatherLane(task, lanes, lane, oneLane);
    merge(task, state.data, oneLane.data);
  }
}

/// Copies one lane of every row's group to the lane that is that row's in `to`.
void Worker::gatherLane(const Task &task, State from, int64_t lane, State to) const {
  void **targets = putFields(buffers, from);
  putFields(targets, to);
  for (size_t number = 0; number < stage.fields.size(); ++number) {
    auto [bytes, width] = stage.fields[number];
    int64_t vectorBytes = stage.lanes * bytes;
    const char *source = static_cast<char *>(buffers[number]) +
                         lane / stage.lanes * width * vectorBytes + lane % stage.lanes * bytes;
    for (int64_t row = 0; row < task.rows.count;
         ++row, source += stage.parts * width * vectorBytes) {
      char *target = static_cast<char *>(targets[number]) +
                     row / stage.lanes * width * vectorBytes + row % stage.lanes * bytes;
      for (int64_t at = 0; at < width * vectorBytes; at += vectorBytes) {
        // Constant sizes make these single moves.
        if (bytes == 4)
          std::memcpy(target + at, source + at, 4);
        else
          std::memcpy(target + at, source + at, 8);
      }
    }
  }
}

void Worker::merge(const Task &task, char *state, char *other) {
  putFields(putFields(buffers, taskState(state)), taskState(other));
  int64_t vectors = countVectors(task);
  stage.merge(buffers, &vectors);
  // Merges are no part of the total, but a long one is a reason to poll.
  if (isCaller && vectors * stage.mergeCost >= Progress::kBetweenReports)
    progress.poll();
}

void Worker::finish(const Task &task, char *state) {
  void **next = putFields(buffers, taskState(state));
  for (const View *output : bound.outputs)
    *next++ = output->getItem(task.item, bound.batch);
  const int64_t rows[] = {task.rows.first, task.rows.count};
  if (stage.finish)
    stage.finish(buffers, rows);
}
