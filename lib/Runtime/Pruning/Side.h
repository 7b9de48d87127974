// One side's points in a new order, and for the columns a tree of boxes around them.

#ifndef KRED_RUNTIME_PRUNING_SIDE_H
#define KRED_RUNTIME_PRUNING_SIDE_H

#include "Ordering.h"
#include "kred/Runtime/Plan.h"

#include <cmath>

namespace kred {

/// A sweep with its helpers, on one batch item.
struct PrunedItem {
  struct Input {
    char *data;
    int64_t role, width;
    bool isCoordinate;
  };

  const Stage &sweep, &bounds;
  /// Null without a tolerance.
  const Stage *probe;
  List<Input> inputs;
};

template <typename Item> Status allocateItems(Workspace &workspace, int64_t size, Item *&items) {
  char *memory = nullptr;
  Status status = workspace.allocate(multiply(size, sizeof(Item)), memory);
  items = reinterpret_cast<Item *>(memory);
  return status;
}

/// The ends of `count` rows, both NaN if any is.
template <typename Float>
void findBox(const Float *lows, const Float *highs, int64_t count, int64_t width, Float *low,
             Float *high) {
  for (int64_t c = 0; c < width; ++c) {
    Float least = lows[c], most = highs[c];
    bool hasNan = false;
    for (int64_t row = 0; row < count; ++row) {
      least = std::min(least, lows[row * width + c]);
      most = std::max(most, highs[row * width + c]);
      hasNan |= std::isnan(lows[row * width + c]);
    }
    low[c] = hasNan ? NAN : least;
    high[c] = hasNan ? NAN : most;
  }
}

template <typename Float> struct Side {
  /// The children of a node. One call of the bounds takes them all.
  static constexpr int64_t kFan = 64;

  struct Level {
    int64_t count;
    /// The first node's number among those of all levels.
    int64_t start;
    /// The boxes, as the bounds read them, and the least of the caller's numbers in each.
    char *packed;
    uint32_t *lowest;
  };

  /// Copies the side's inputs. Those of others stay null.
  Status gather(const PrunedItem &item, int64_t role, Workspace &workspace,
                const Parallel &parallel) {
    constexpr int64_t kTask = 1 << 16;
    for (const PrunedItem::Input &input : item.inputs) {
      Float *&copy = inputs.emplace_back();
      if (input.role != role)
        continue;
      if (Status status = allocateItems(workspace, count * input.width, copy); status.failed())
        return status;
      parallel.forEach(count, kTask, [&](int, int64_t first, int64_t end) {
        const auto *source = reinterpret_cast<const Float *>(input.data);
        for (int64_t at = first; at < end; ++at)
          for (int64_t c = 0; c < input.width; ++c)
            copy[at * input.width + c] = source[order[at] * input.width + c];
      });
    }
    return parallel.progress.isStopped() ? interrupted() : Status();
  }

  Status buildTree(const PrunedItem &item, Workspace &workspace) {
    List<void *> below;
    for (Float *input : inputs)
      below.insert(below.end(), 2, input);
    const uint32_t *numbers = order;
    int64_t children = count, fan = leaf, start = 0;
    do {
      Level level{divideUp(children, fan), start, nullptr, nullptr};
      int64_t lanes = divideUp(level.count, kFan) * kFan;
      List<void *> boxes;
      for (size_t at = 0; at < inputs.size(); ++at) {
        int64_t width = item.inputs[at].width;
        Float *low = nullptr;
        if (Status status =
                inputs[at] ? allocateItems(workspace, 2 * level.count * width, low) : Status();
            status.failed())
          return status;
        Float *high = low ? low + level.count * width : nullptr;
        for (int64_t node = 0; low && node < level.count; ++node)
          findBox(static_cast<Float *>(below[2 * at]) + node * fan * width,
                  static_cast<Float *>(below[2 * at + 1]) + node * fan * width,
                  std::min(fan, children - node * fan), width, low + node * width,
                  high + node * width);
        boxes.insert(boxes.end(), {low, high});
      }
      if (Status status = allocateItems(workspace, level.count, level.lowest); status.failed())
        return status;
      if (Status status = allocateItems(workspace, lanes * item.bounds.packedBytes, level.packed);
          status.failed())
        return status;
      for (int64_t node = 0; node < level.count; ++node)
        level.lowest[node] =
            *std::min_element(numbers + node * fan, numbers + std::min(children, (node + 1) * fan));
      below = boxes;
      boxes.push_back(level.packed);
      const int64_t packing[] = {0, level.count, lanes / item.bounds.lanes, level.count, 1};
      if (item.bounds.pack)
        item.bounds.pack(boxes.data(), packing);
      levels.push_back(level);
      numbers = level.lowest;
      children = level.count;
      fan = kFan;
      start += lanes;
    } while (children > kFan);
    return {};
  }

  const uint32_t *order;
  int64_t count;
  /// The points of a node of the first level.
  int64_t leaf;
  List<Float *> inputs = {};
  List<Level> levels = {};
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_SIDE_H
