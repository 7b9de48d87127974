// Takes one tile of rows down the tree of the columns, to the leaves that may matter.

#ifndef KRED_RUNTIME_PRUNING_SEARCH_H
#define KRED_RUNTIME_PRUNING_SEARCH_H

#include "Budget.h"
#include "Caller.h"
#include "Side.h"

#include <utility>

namespace kred {

/// Any part of the magnitudes' sum is a safe scale, and the nearest leaves give most of it.
constexpr int64_t kProbedLeaves = 10;

template <typename Float> class Search {
public:
  static constexpr int64_t kFan = Side<Float>::kFan;

  Search(const PrunedItem &item, const Side<Float> &rows, const Side<Float> &columns,
         const Progress &progress)
      : item(item), rows(rows), columns(columns), progress(progress), channels(item.sweep.channels),
        bounder(item.bounds, kFan) {}

  Status allocate(Workspace &workspace) {
    int64_t nodes = columns.levels.back().start + kFan, leaves = columns.levels[0].count,
            features = 0;
    for (const PrunedItem::Input &input : item.inputs)
      features += 2 * input.width;
    Float *box = nullptr;
    for (Status status :
         {bounder.allocate(workspace), allocateItems(workspace, nodes, scores),
          allocateItems(workspace, nodes / kFan, heap),
          allocateItems(workspace, leaves, candidates), allocateItems(workspace, leaves, octaves),
          allocateItems(workspace, features, box)})
      if (status.failed())
        return status;
    for (size_t at = 0; at < item.inputs.size(); ++at) {
      const PrunedItem::Input &input = item.inputs[at];
      for (size_t end : {2 * at, 2 * at + 1})
        bounder.input(end) = input.role == Pruning::Shared ? static_cast<void *>(input.data)
                                                           : std::exchange(box, box + input.width);
    }
    return {};
  }

  /// Until limits are set, only terms that are exactly 0 do not matter.
  void start(int64_t first, int64_t count) {
    firstRow = first;
    rowCount = count;
    findRowBox(/*isCentre=*/false);
    int64_t rule = item.sweep.rule;
    std::fill_n(limits, channels,
                rule == Pruning::Compare ? NAN
                : rule == Pruning::Add   ? 0
                                         : -INFINITY);
  }

  /// Sets the limits from what a probe gave for `count` rows.
  void readScales(const Float *totals, int64_t count) {
    // The margin is for the rounding of the probe.
    double share = 0.99 * item.sweep.getTolerance() / static_cast<double>(columns.count);
    for (int64_t c = 0; c < channels; ++c) {
      Float least = INFINITY;
      bool isKnown = true;
      for (int64_t row = 0; row < count; ++row) {
        least = std::min(least, totals[row * channels + c]);
        // An infinite total may only have overflowed.
        isKnown &= totals[row * channels + c] < INFINITY;
      }
      limits[c] = static_cast<Float>(!isKnown ? NAN
                                     : item.sweep.rule == Pruning::Add
                                         ? least * share
                                         : least + std::log(share) - std::abs(least) * 1e-6);
    }
  }

  /// Until `visit` returns false.
  template <typename Visit> void visitBestFirst(Visit visit) {
    auto enter = [&](int level, int64_t number) {
      push({0, 0, level, 0, number, open(level, number)});
    };
    queued = 0;
    enter(static_cast<int>(columns.levels.size()) - 1, 0);
    while (queued > 0 && !progress.isStopped()) {
      std::pop_heap(heap, heap + queued);
      Group group = heap[--queued];
      int64_t node = group.number * kFan + group.best;
      if (item.sweep.rule != Pruning::Compare || !losesTo(group.score, group.lowest)) {
        if (group.level > 0)
          enter(group.level - 1, node);
        else if (!visit(node))
          return;
      }
      group.waiting &= ~(uint64_t{1} << group.best);
      push(group);
    }
  }

  /// The `count` leaves that matter most to the tile's centre. A bound over its whole box would
  /// favour those where it is loosest.
  template <typename Visit> void visitNearest(int64_t count, Visit visit) {
    findRowBox(/*isCentre=*/true);
    visitBestFirst([&](int64_t leaf) {
      visit(leaf);
      return --count > 0;
    });
    findRowBox(/*isCentre=*/false);
  }

  template <typename Visit> void visitInOrder(Visit visit) {
    size_t top = columns.levels.size() - 1;
    if (item.sweep.getTolerance() == 0)
      return visitBelow(
          top, 0, [&](size_t level, int64_t number) { return open(level, number); }, visit);
    Budget budget;
    int64_t count = 0;
    visitBelow(
        top, 0, [&](size_t level, int64_t number) { return weigh(level, number, budget); },
        [&](int64_t leaf) { candidates[count++] = static_cast<int32_t>(leaf); });
    budget.close(columns.count);
    for (int64_t at = 0; at < count && !progress.isStopped(); ++at)
      if (!budget.spares(octaves[candidates[at]], columns.leaf))
        visit(candidates[at]);
  }

  /// The share of the leaves that may matter.
  double measureShare() {
    int64_t kept = 0;
    for (int64_t group = 0; group * kFan < columns.levels[0].count; ++group)
      kept += __builtin_popcountll(open(0, group));
    return static_cast<double>(kept) / static_cast<double>(columns.levels[0].count);
  }

  /// A node matters if one of its channels is above its limit. In a comparison, it also does if it
  /// is level and has a column before the last.
  Float limits[Pruning::kMostChannels] = {};
  uint64_t lastColumn = 0;

private:
  /// Some siblings, of which `waiting` may still matter and `best` is the most promising.
  struct Group {
    bool operator<(const Group &other) const {
      return score < other.score || (score == other.score && lowest > other.lowest);
    }

    Float score;
    uint32_t lowest;
    int level, best;
    int64_t number;
    uint64_t waiting;
  };

  void findRowBox(bool isCentre) {
    for (size_t at = 0; at < item.inputs.size(); ++at) {
      const PrunedItem::Input &input = item.inputs[at];
      if (!rows.inputs[at])
        continue;
      const Float *own = rows.inputs[at] + firstRow * input.width;
      auto *low = static_cast<Float *>(bounder.input(2 * at)),
           *high = static_cast<Float *>(bounder.input(2 * at + 1));
      findBox(own, own, rowCount, input.width, low, high);
      for (int64_t c = 0; isCentre && input.isCoordinate && c < input.width; ++c)
        low[c] = high[c] = low[c] / 2 + high[c] / 2;
    }
  }

  /// A bound that is infinite or NaN says nothing.
  bool losesTo(Float score, uint32_t lowest) const {
    return score < limits[0] || (score == limits[0] && lowest >= lastColumn && score < INFINITY);
  }

  /// Fills in the sizes of a group of siblings, and returns how many they are.
  int64_t bound(size_t level, int64_t number) {
    const auto &own = columns.levels[level];
    int64_t first = number * kFan, count = std::min(kFan, own.count - first);
    bounder.packed() = own.packed + first * item.bounds.packedBytes;
    bounder.output(0) = sizes;
    bounder.useRows(count);
    bounder.init();
    bounder.sweep(0, 1);
    bounder.finish(count);
    return count;
  }

  /// Returns the siblings that are above an even share of the tolerance. The budget gets all but
  /// those of them that have children.
  uint64_t weigh(size_t level, int64_t number, Budget &budget) {
    int64_t count = bound(level, number), points = columns.leaf;
    for (size_t below = 0; below < level; ++below)
      points *= kFan;
    bool adds = item.sweep.rule == Pruning::Add;
    double excesses[kFan];
    std::fill_n(excesses, kFan, adds ? 0 : -INFINITY);
    for (int64_t c = 0; c < channels; ++c) {
      constexpr double kInvertible = 1e300;
      double limit = std::isnan(limits[c]) ? -INFINITY : std::min<double>(limits[c], kInvertible);
      double scale = !adds ? 1 : limit > 0 ? 1 / limit : INFINITY, shift = adds ? 0 : limit;
      // A bound of nothing against a limit of nothing gives NaN, which std::max passes over.
      for (int64_t node = 0; node < count; ++node) {
        double size = sizes[node * channels + c];
        excesses[node] =
            std::max(excesses[node], size < INFINITY ? size * scale - shift : INFINITY);
      }
    }
    uint64_t kept = 0;
    for (int64_t node = 0; node < count; ++node) {
      int octave =
          adds ? Budget::fromExcess(excesses[node]) : Budget::fromLogarithm(excesses[node]);
      kept |= uint64_t{octave > 0} << node;
      if (level == 0)
        octaves[number * kFan + node] = static_cast<int8_t>(octave);
      budget.add(octave, level == 0 || octave <= 0 ? points : 0);
    }
    return kept;
  }

  /// Returns the siblings that may matter.
  uint64_t open(size_t level, int64_t number) {
    const auto &own = columns.levels[level];
    int64_t first = number * kFan, count = bound(level, number);
    uint64_t kept = 0;
    for (int64_t node = 0; node < count; ++node) {
      Float score = -INFINITY;
      bool matters = false;
      for (int64_t c = 0; c < channels; ++c) {
        Float size = sizes[node * channels + c] < INFINITY ? sizes[node * channels + c] : INFINITY;
        score = std::max(score, size);
        matters |= !(size <= limits[c]) || size == INFINITY;
      }
      if (item.sweep.rule == Pruning::Compare)
        matters = !losesTo(score, own.lowest[first + node]);
      scores[own.start + first + node] = score;
      kept |= uint64_t{matters} << node;
    }
    return kept;
  }

  /// Drops the siblings that no longer matter, and queues the rest.
  void push(Group group) {
    const auto &level = columns.levels[group.level];
    const Float *own = scores + level.start + group.number * kFan;
    const uint32_t *lowest = level.lowest + group.number * kFan;
    bool compares = item.sweep.rule == Pruning::Compare;
    int best = -1;
    for (uint64_t left = group.waiting; left != 0; left &= left - 1) {
      int node = __builtin_ctzll(left);
      group.waiting ^= uint64_t{compares && losesTo(own[node], lowest[node])} << node;
      best = best < 0 || own[node] > own[best] ? node : best;
    }
    if (group.waiting == 0)
      return;
    heap[queued++] = {own[best], lowest[best], group.level, best, group.number, group.waiting};
    std::push_heap(heap, heap + queued);
  }

  template <typename Keep, typename Visit>
  void visitBelow(size_t level, int64_t number, const Keep &keep, const Visit &visit) {
    for (uint64_t left = keep(level, number); left != 0 && !progress.isStopped();
         left &= left - 1) {
      int64_t node = number * kFan + __builtin_ctzll(left);
      if (level > 0)
        visitBelow(level - 1, node, keep, visit);
      else
        visit(node);
    }
  }

  const PrunedItem &item;
  const Side<Float> &rows, &columns;
  const Progress &progress;
  int64_t channels;
  Caller bounder;

  int64_t firstRow = 0, rowCount = 0, queued = 0;
  Float sizes[kFan * Pruning::kMostChannels] = {};
  Float *scores = nullptr;
  Group *heap = nullptr;
  /// With a tolerance: the leaves above an even share, and the octave of each leaf.
  int32_t *candidates = nullptr;
  int8_t *octaves = nullptr;
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_SEARCH_H
