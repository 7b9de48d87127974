// Exchanges the lanes of some vectors with the vectors.

#ifndef KRED_CONVERSION_EMIT_TRANSPOSITION_H
#define KRED_CONVERSION_EMIT_TRANSPOSITION_H

#include "Pack.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace kred {

/// There are as many vectors as lanes, which is a power of two. Each round swaps blocks of one size
/// across the diagonal.
inline void transposeLanes(Emitter &emitter, llvm::MutableArrayRef<mlir::Value> vectors) {
  auto lanes = static_cast<int64_t>(vectors.size());
  for (int64_t block = lanes / 2; block > 0; block /= 2) {
    llvm::SmallVector<int64_t> upper, lower;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      upper.push_back((lane & block) != 0 ? lanes + lane - block : lane);
      lower.push_back(upper.back() + block);
    }
    for (int64_t row = 0; row < lanes; ++row) {
      if ((row & block) != 0)
        continue;
      mlir::Value a = vectors[row], b = vectors[row + block];
      vectors[row] = emitter.create<mlir::vector::ShuffleOp>(a, b, upper);
      vectors[row + block] = emitter.create<mlir::vector::ShuffleOp>(a, b, lower);
    }
  }
}

} // namespace kred

#endif // KRED_CONVERSION_EMIT_TRANSPOSITION_H
