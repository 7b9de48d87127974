#include "Transposition.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace kred;

/// Each round swaps blocks of one size across the diagonal.
static void transposeSquare(Emitter &emitter, MutableArrayRef<Value> vectors) {
  auto lanes = static_cast<int64_t>(vectors.size());
  for (int64_t block = lanes / 2; block > 0; block /= 2) {
    SmallVector<int64_t> upper, lower;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      upper.push_back((lane & block) != 0 ? lanes + lane - block : lane);
      lower.push_back(upper.back() + block);
    }
    for (int64_t row = 0; row < lanes; ++row) {
      if ((row & block) != 0)
        continue;
      Value a = vectors[row], b = vectors[row + block];
      vectors[row] = emitter.create<vector::ShuffleOp>(a, b, upper);
      vectors[row + block] = emitter.create<vector::ShuffleOp>(a, b, lower);
    }
  }
}

Index kred::getFirstFeature(Emitter &emitter, const Index &vector, int64_t width, int64_t lanes) {
  if (vector.isConstant())
    return std::min(vector.offset * lanes, width - lanes);
  return minimum(emitter, vector * lanes, width - lanes);
}

void kred::transposePoints(Emitter &emitter, Value memory, ArrayRef<Index> points, int64_t width,
                           const PackArray &features) {
  auto lanes = static_cast<int64_t>(points.size());
  emitLoop(emitter, llvm::divideCeilSigned(width, lanes), [&](const Index &vector) {
    Index first = getFirstFeature(emitter, vector, width, lanes);
    auto square = llvm::map_to_vector(points, [&](const Index &point) {
      return emitLoad(emitter, features.zero().getType(), memory, point + first);
    });
    transposeSquare(emitter, square);
    for (int64_t c = 0; c < lanes; ++c)
      features.store(first + c, Pack(emitter, square[c]));
  });
}
