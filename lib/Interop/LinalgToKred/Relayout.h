// Moves a tensor's elements to other subscripts.

#ifndef KRED_INTEROP_LINALGTOKRED_RELAYOUT_H
#define KRED_INTEROP_LINALGTOKRED_RELAYOUT_H

#include "Terms.h"

namespace kred::raising {

/// The sizes of these subscripts, as a type writes them.
llvm::SmallVector<int64_t> getShape(const Terms &terms, llvm::ArrayRef<Axes> subscripts);

/// The tensor of this `shape` that has at `to` the element that `value` has at `from`. Both must
/// hold the same axes, once each. A scalar counts as a tensor of rank 0.
mlir::Value relayout(mlir::OpBuilder &builder, mlir::Location loc, const Terms &terms, Sizes &sizes,
                     mlir::Value value, const Subscripts &from, const Subscripts &to,
                     llvm::ArrayRef<int64_t> shape);

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_RELAYOUT_H
