// Spends one tile's tolerance on the nodes that matter least.

#ifndef KRED_RUNTIME_PRUNING_BUDGET_H
#define KRED_RUNTIME_PRUNING_BUDGET_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace kred {

/// A node's *excess* is its bound over an even share of the tolerance. The excesses of the points
/// that are skipped may add up to the number of columns. Far ones use hardly any of that.
class Budget {
public:
  /// The octave of an excess is at least its logarithm. The last one stands for any excess.
  static constexpr int kLeast = -16, kMost = 32;

  static int fromLogarithm(double logarithm) {
    double octaves = std::max<double>(logarithm * M_LOG2E, kLeast);
    return octaves < kMost - 1 ? static_cast<int>(octaves - kLeast + 1) + kLeast : kMost;
  }
  static int fromExcess(double excess) {
    uint64_t bits = 0;
    std::memcpy(&bits, &excess, sizeof bits);
    constexpr int kFractionBits = 52, kBias = 1023, kExponents = 0x7ff;
    return std::clamp(static_cast<int>(bits >> kFractionBits & kExponents) - kBias + 1, kLeast,
                      kMost);
  }

  void add(int octave, int64_t count) { points[octave - kLeast] += count; }

  /// Call it once all nodes are added, and then `spares` for the leaves above an even share.
  void close(int64_t columns) {
    auto left = static_cast<double>(columns);
    double each = std::ldexp(1.0, kLeast);
    for (cutoff = kLeast; cutoff < kMost; ++cutoff, each *= 2) {
      double cost = each * static_cast<double>(points[cutoff - kLeast]);
      if (cost > left)
        break;
      left -= cost;
    }
    spare = cutoff < kMost ? static_cast<int64_t>(left / each) : 0;
  }

  /// Whether these points may be skipped too.
  bool spares(int octave, int64_t count) {
    spare -= octave == cutoff ? count : 0;
    return octave < cutoff || (octave == cutoff && spare >= 0);
  }

private:
  int64_t points[kMost - kLeast + 1] = {};
  /// The octaves below it are skipped whole, and so many of its own points.
  int cutoff = kLeast;
  int64_t spare = 0;
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_BUDGET_H
