// The two sides of a sweep, in host memory: whether pruning would pay, and their trees.

#ifndef KRED_RUNTIME_PRUNING_CLOUDS_H
#define KRED_RUNTIME_PRUNING_CLOUDS_H

#include "Walker.h"
#include "kred/Runtime/Settings.h"

namespace kred {

/// Whether to order the points, which is wasted if a measurement then says no.
inline bool isWorthOrdering(double setUp, double guess) {
  constexpr double kLittle = 0.025, kPromising = 0.8;
  return setUp < kLittle || setUp + guess < kPromising || isPruningForced();
}

template <typename Float> class Clouds {
public:
  struct Trees {
    Workspace workspace;
    Order ofRows, ofColumns;
    Side<Float> rows{}, columns{};
  };

  /// `sweep` is in a plan for a CPU. The caller then points the item's inputs at their data.
  Clouds(const Stage *sweep, int64_t rowCount, int64_t columnCount, Parallel parallel)
      : parallel(parallel), rowCount(rowCount), columnCount(columnCount),
        item{*sweep, sweep[1], sweep->getTolerance() > 0 ? sweep + 2 : nullptr, {}} {
    for (size_t at = 0; at < sweep->operands.size(); at += 3)
      item.inputs.push_back(
          {nullptr, sweep->operands[at], sweep->operands[at + 1], sweep->operands[at + 2] != 0});
  }

  /// What ordering the points costs. A dense sweep costs 1.
  double estimateSetUp() const {
    constexpr double kInstructionsForPoint = 1500;
    return kInstructionsForPoint * static_cast<double>(item.sweep.lanes) /
           static_cast<double>(std::max<int64_t>(1, item.sweep.pairCost)) *
           (1 / static_cast<double>(rowCount) + 1 / static_cast<double>(columnCount));
  }

  /// What the pruned sweep would cost, from a few rows against a sample of the columns.
  Status guessCost(double &cost) const {
    constexpr int64_t kRows = 12, kColumns = 1024;
    FloatMode mode(FloatMode::kForKernels);
    Workspace workspace;
    List<uint32_t> someRows = sample(rowCount, kRows), someColumns = sample(columnCount, kColumns);
    Side<Float> rows{someRows.data(), static_cast<int64_t>(someRows.size()), 1};
    Side<Float> columns{someColumns.data(), static_cast<int64_t>(someColumns.size()), 1};
    if (Status status = arrange(rows, columns, workspace); status.failed())
      return status;
    Walker<Float> walker(item, rows, columns, parallel.progress, true);
    if (Status status = walker.allocate(workspace); status.failed())
      return status;
    // Around a tile, what a point needs grows by the sides of a tile and of a leaf.
    double axes = 0;
    for (const PrunedItem::Input &input : item.inputs)
      axes += input.isCoordinate && input.role == Pruning::OfColumns
                  ? static_cast<double>(input.width)
                  : 0;
    auto side = [&](double part, int64_t whole) {
      return std::pow(part / static_cast<double>(whole), 1 / axes);
    };
    double growth = side(static_cast<double>(Walker<Float>::countRows(item.sweep)), rowCount) +
                    side(kLeaf, columnCount);
    cost = 0;
    for (int64_t row = 0; row < rows.count; ++row) {
      double share = walker.measureShare(row);
      // The K best are as many among all the columns as in the sample.
      if (item.sweep.rule == Pruning::Compare && share < 1)
        share *= static_cast<double>(columns.count) / static_cast<double>(columnCount);
      cost += std::min(1.0, std::pow(side(share, 1) + growth, axes)) * getPairCost() /
              static_cast<double>(rows.count);
    }
    return {};
  }

  /// The same from a few real tiles, whose bounds may be far looser than those of points.
  Status measureCost(const Trees &trees, double &cost) const {
    FloatMode mode(FloatMode::kForKernels);
    Workspace workspace;
    Walker<Float> walker(item, trees.rows, trees.columns, parallel.progress, true);
    if (Status status = walker.allocate(workspace); status.failed())
      return status;
    int64_t tile = Walker<Float>::countRows(item.sweep), tiles = divideUp(rowCount, tile), rows = 0;
    for (int64_t number : sample(tiles, std::clamp<int64_t>(tiles / 256, 2, 16))) {
      int64_t count = std::min(tile, rowCount - number * tile);
      walker.sweep(number * tile, count);
      rows += count;
    }
    cost =
        static_cast<double>(walker.pairs) / static_cast<double>(rows * columnCount) * getPairCost();
    return {};
  }

  Status build(Trees &trees) const {
    FloatMode mode(FloatMode::kForKernels);
    if (Status status = order(Pruning::OfRows, rowCount, trees.ofRows); status.failed())
      return status;
    if (Status status = order(Pruning::OfColumns, columnCount, trees.ofColumns); status.failed())
      return status;
    trees.rows = {trees.ofRows->data(), rowCount, kLeaf};
    trees.columns = {trees.ofColumns->data(), columnCount, kLeaf};
    return arrange(trees.rows, trees.columns, trees.workspace);
  }

  Parallel parallel;
  int64_t rowCount, columnCount;
  PrunedItem item;

private:
  /// Over a dense pair's. A comparison reads its threshold after each leaf.
  double getPairCost() const { return item.sweep.rule == Pruning::Compare ? 2.5 : 1.4; }

  /// One from each of `wanted` stretches, and not at even steps, which could follow a grid.
  static List<uint32_t> sample(int64_t count, int64_t wanted) {
    List<uint32_t> numbers(std::min(count, wanted));
    uint64_t stretch = count / static_cast<int64_t>(numbers.size());
    for (size_t at = 0; at < numbers.size(); ++at)
      numbers[at] = static_cast<uint32_t>(at * stretch +
                                          ((at + wanted) * 0x9e3779b97f4a7c15 >> 32) % stretch);
    return numbers;
  }

  Status order(int64_t role, int64_t count, Order &result) const {
    List<Coordinates> arrays;
    for (const PrunedItem::Input &input : item.inputs)
      if (input.role == role && input.isCoordinate)
        arrays.push_back({input.data, input.width});
    return orderPoints(arrays, count, sizeof(Float), parallel, result);
  }

  Status arrange(Side<Float> &rows, Side<Float> &columns, Workspace &workspace) const {
    if (Status status = rows.gather(item, Pruning::OfRows, workspace, parallel); status.failed())
      return status;
    Status status = columns.gather(item, Pruning::OfColumns, workspace, parallel);
    return status.failed() ? status : columns.buildTree(item, workspace);
  }
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_CLOUDS_H
