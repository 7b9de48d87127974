#include "Grid.h"

#include "../Memory.h"
#include "kred/Runtime/DeviceAbi.h"
#include "kred/Runtime/Settings.h"

#include <algorithm>

using namespace kred;
using namespace kred::cuda;

namespace {

/// For the states of all splits, and for the scratch memory of one launch.
constexpr int64_t kMostBytes = 64 << 20;

double real(int64_t number) { return static_cast<double>(number); }

/// In the instructions that one of a multiprocessor's schedulers issues.
double estimateTime(const Stage &stage, int64_t blocks, int64_t columns, int64_t splits,
                    int64_t multiprocessors) {
  // A task's set-up and a merge wait for global memory, and a list takes insertions to fill.
  constexpr double kLatency = 600, kLaunch = 5000, kMergesToWarmUp = 8;
  constexpr int64_t kBlocksToFill = 4;
  int64_t team = stage.threads / stage.lanes;
  double merge = real(stage.mergeCost * stage.parts);
  double task = real(divideUp(columns, splits * team)) * real(stage.pairCost * stage.parts) +
                kMergesToWarmUp * merge + kLatency;
  double sweep =
      task * real(std::max(kBlocksToFill, divideUp(multiply(blocks, splits), multiprocessors)));
  if (splits == 1)
    return sweep;
  return sweep + kLaunch +
         real(divideUp(splits, team)) *
             (merge * real(divideUp(blocks, multiprocessors)) + kLatency);
}

} // namespace

bool cuda::prefersColumns(const Stage &stage, Pairs pairs) {
  // In the steps of a warp. A small gain, or a small call, is not worth compiling a second variant.
  constexpr double kLeastGain = 1.5, kShuffles = 5;
  constexpr int64_t kFewSteps = 1 << 10;
  double byRows = real(divideUp(pairs.rows, kWarp * stage.parts)) * real(pairs.columns);
  double byColumns = real(divideUp(pairs.rows, stage.parts)) *
                     (real(divideUp(pairs.columns, kWarp)) +
                      kShuffles * real(stage.mergeCost) / real(stage.pairCost));
  // Rows that do not fill one block also leave its other warps idle.
  byRows *= real(stage.groupLanes()) /
            real(std::min(stage.groupLanes(),
                          divideUp(pairs.rows, kWarp * stage.parts) * kWarp * stage.parts));
  return stage.schedule == Schedule::Rows && !stage.stateInMemory &&
         multiply(pairs.items, pairs.columns) > kFewSteps && byColumns * kLeastGain < byRows;
}

Grid::Grid(const Stage &stage, int64_t tasks)
    : stateBytes(multiply(stage.laneStateBytes(), stage.parts * stage.threads)), tasks(tasks) {
  limitBlocks(stage);
}

Grid::Grid(const Stage &stage, Pairs pairs, int64_t multiprocessors) : Grid(stage, 0) {
  rowBlocks = divideUp(pairs.rows, stage.groupLanes());
  int64_t blocks = multiply(pairs.items, rowBlocks);
  int64_t most =
      std::min(pairs.columns, kMostBytes / std::max<int64_t>(1, multiply(blocks, stateBytes)));
  if (isSplitForced()) {
    splits = std::clamp<int64_t>(most, 1, 3 + pairs.columns / kWarp % kWarp * 2);
  } else {
    auto estimate = [&](int64_t count) {
      return estimateTime(stage, blocks, pairs.columns, count, multiprocessors);
    };
    for (int64_t count = 2; count <= std::min(most, pairs.columns / stage.tile);
         count += 1 + count / 8)
      if (estimate(count) < estimate(splits))
        splits = count;
  }
  columnsPerSplit = std::max<int64_t>(1, divideUp(pairs.columns, splits));
  if (columnsPerSplit > stage.tile)
    columnsPerSplit = divideUp(columnsPerSplit, stage.tile) * stage.tile;
  splits = std::max<int64_t>(1, divideUp(pairs.columns, columnsPerSplit));
  tasks = multiply(blocks, splits);
  limitBlocks(stage);
}

void Grid::limitBlocks(const Stage &stage) {
  int64_t ownBytes = stage.scratchBytes + (stage.stateInMemory && splits == 1 ? stateBytes : 0);
  mostBlocks = ownBytes == 0 ? INT32_MAX : std::max<int64_t>(1, 2 * kMostBytes / ownBytes);
  mostBlocks = std::min(mostBlocks, tasks);
}
