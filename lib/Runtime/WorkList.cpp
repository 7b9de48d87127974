#include "WorkList.h"

#include "Memory.h"

#include <algorithm>

using namespace kred;

namespace {

/// In instructions: a few milliseconds.
constexpr int64_t kMostPerBlock = 20'000'000;

/// What the rows of a task, and the columns of a block, may take of the L2 cache.
constexpr int64_t kCacheShare = 128 << 10;

int64_t within(int64_t value, int64_t most) { return std::max<int64_t>(1, std::min(value, most)); }

} // namespace

DenseWorkList::DenseWorkList(const Stage &stage, int64_t items, int64_t rows, int64_t columns,
                             int availableThreads, int64_t shareBytes, int64_t pairBytes)
    : items(items), rows(rows), columns(columns) {
  bool rowsInLanes = stage.schedule == Schedule::Rows;
  int64_t rowsPerGroup = rowsInLanes ? stage.groupLanes() : 1,
          columnsPerStep = rowsInLanes ? 1 : stage.groupLanes();
  int64_t groups = divideUp(rows, rowsPerGroup), steps = divideUp(columns, columnsPerStep);
  int64_t stepCost = multiply(stage.pairCost, stage.parts);
  int64_t groupCost = multiply(std::max<int64_t>(steps, 1), stepCost),
          total = multiply(multiply(items, groups), groupCost);
  threads = static_cast<int>(within(total / kLeastPerThread, availableThreads));

  // Rows that share a task share its passes over the columns, and their packing.
  int64_t groupBytes =
      stage.groupLanes() * (stage.laneStateBytes() + (rowsInLanes ? stage.packedBytes : 0));
  // They share the adding up of each column's lanes too, and there a lane has plain sums.
  bool hasSides = !stage.sideOutputs.empty();
  int64_t mostRows =
      shareBytes > 0 ? kMaxPlainTerms * stage.lanes : std::max(kMostRows, stage.wantedRows);
  if (pairBytes > 0)
    mostRows = std::min(mostRows, kCacheShare / pairBytes / within(steps, stage.tile));
  int64_t groupsPerTask = std::min({groups, divideUp(mostRows, rowsPerGroup),
                                    std::max(4 * kCacheShare / std::max<int64_t>(groupBytes, 1),
                                             stage.wantedRows / rowsPerGroup),
                                    kMostPerBlock / multiply(stepCost, stage.tile)});
  constexpr int64_t kTasksPerThread = 32, kFewestPerThread = 8;
  if (threads > 1 && rowsInLanes)
    groupsPerTask =
        std::min(groupsPerTask, divideUp(multiply(items, groups),
                                         threads * (hasSides ? kTasksPerRound : kTasksPerThread)));
  rowBlocks = divideUp(groups, std::max<int64_t>(groupsPerTask, 1));
  groupsPerTask = divideUp(groups, rowBlocks);
  rowsPerTask = groupsPerTask * rowsPerGroup;

  // A segment must outweigh its merges, and they must be short enough to be interrupted.
  int64_t mergeCost =
      multiply(stage.mergeCost + 50, rowsInLanes ? stage.parts : stage.groupLanes());
  if (threads > 1 && !hasSides && !stage.hasRanges() && mergeCost <= kMostPerBlock)
    segments = within(divideUp(threads * kFewestPerThread, items * rowBlocks),
                      std::min(steps, groupCost / (20 * mergeCost)));
  columnsPerTask = std::max<int64_t>(1, divideUp(steps, segments)) * columnsPerStep;
  segments = std::max<int64_t>(1, divideUp(columns, columnsPerTask));
  threads = static_cast<int>(within(size(), threads));

  // What a block writes for side outputs is kept twice, and for several tasks.
  int64_t stepsPerBlock = stage.tile;
  if (rowsInLanes)
    stepsPerBlock *= std::max<int64_t>(
        1, kCacheShare / multiply(stage.tile,
                                  std::max({int64_t{1}, stage.streamedBytes,
                                            4 * (shareBytes + multiply(pairBytes, rowsPerTask))})));
  int64_t affordable = kMostPerBlock / multiply(stepCost, groupsPerTask);
  if (affordable > stage.tile)
    affordable -= affordable % stage.tile;
  columnsPerBlock = within(affordable, stepsPerBlock) * columnsPerStep;
  if (hasSides)
    columnsPerBlock = within(columns, columnsPerBlock);
  cost = static_cast<double>(items) * static_cast<double>(groups) * static_cast<double>(groupCost);
}

void DenseWorkList::lowerCost(double left) {
  cost = left;
  threads = static_cast<int>(std::clamp<double>(cost / kLeastPerThread, 1, threads));
}

Task DenseWorkList::operator[](int64_t number) const {
  int64_t block = number / segments;
  int64_t row = block % rowBlocks * rowsPerTask, column = number % segments * columnsPerTask;
  return {block / rowBlocks,
          {row, std::min(rowsPerTask, rows - row)},
          {column, std::min(columnsPerTask, columns - column)}};
}
