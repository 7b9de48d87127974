// The formula of a kred.reduce, evaluated for one pair.

#ifndef KRED_INTEROP_KREDTOLINALG_FORMULA_H
#define KRED_INTEROP_KREDTOLINALG_FORMULA_H

#include "Features.h"

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred::tolinalg {

/// The coordinates of a pair.
struct Point {
  Vals batch, i, j;
};

/// The batch coordinates in an array, whose axes of size 1 broadcast.
Vals getBatchIndices(const Val &array, const Vals &batch);
/// The coordinates as indices into the axes of `array` from `firstAxis` on. Returns whether they
/// all lie inside it.
Val locate(const Val &array, int64_t firstAxis, const Features &coordinates, Vals &indices);

/// The ops that the terms depend on, in order. Rules for derivatives are not among them.
llvm::SmallVector<mlir::Operation *> getLiveOps(ReduceOp op);
/// Reports a formula that has no value.
mlir::LogicalResult checkFormula(ReduceOp op);
/// Whether the formula evaluates without making a tensor.
bool isNarrow(ReduceOp op);

class Formula {
public:
  /// Emits the whole formula.
  Formula(Emitter &emitter, ReduceOp op, Point point);

  const Point &getPoint() const { return point; }
  Features get(mlir::Value value) const { return known.lookup(value); }
  Val get(mlir::Value value, int64_t feature) const { return get(value)(emitter.index(feature)); }

private:
  Features read(mlir::BlockArgument argument);
  Features compute(mlir::Operation *inner);
  Features computeConstant(mlir::arith::ConstantOp constant);
  Features computeConcat(ConcatOp concat);
  Features computeGather(GatherOp gather);
  Features computeOther(mlir::Operation *inner);
  Features tabulateLike(mlir::Value value, FeatureRule rule);

  Emitter &emitter;
  ReduceOp op;
  Point point;
  llvm::DenseMap<mlir::Value, Features> known;
};

/// The result of a kred.soft_dtw or of a kred.soft_dtw_gradient.
Features computeWarping(mlir::Operation *op, const Formula &formula);

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_FORMULA_H
