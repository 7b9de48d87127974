// Orders points in space.

#ifndef KRED_RUNTIME_PRUNING_ORDERING_H
#define KRED_RUNTIME_PRUNING_ORDERING_H

#include "../Memory.h"
#include "Parallel.h"
#include "kred/Runtime/Plan.h"

#include <memory>

namespace kred {

constexpr int64_t kLeaf = Pruning::kLeaf;

/// For each place, the number of the point that goes there.
using Order = std::shared_ptr<const std::vector<uint32_t>>;

struct Coordinates {
  const char *data;
  int64_t width;
};

/// The order of a k-d tree. Each aligned run of a power of two leaves is a subtree, and numbers
/// rise within a leaf. A thread keeps its latest orders, so the same points are ordered once.
Status orderPoints(const List<Coordinates> &arrays, int64_t count, int floatBytes,
                   const Parallel &parallel, Order &order);

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_ORDERING_H
