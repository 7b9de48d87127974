// Derivatives within one formula, by the rules of kred-differentiate. Each is more ops of that
// formula, so it can be differentiated again.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_CALCULUS_H
#define KRED_DIALECT_KRED_TRANSFORMS_CALCULUS_H

#include "kred/Dialect/Kred/Transforms/Expr.h"

#include <memory>

namespace kred {

class RuleBodies;

/// The derivative of a term f in a value v, held as ops that are linear in a placeholder. Those are
/// left dead. A symbolic zero stands for a zero vector.
class Jacobian {
public:
  /// Is told how many more ops are about to be visited, and may report that it is too many.
  using Meter = llvm::function_ref<mlir::LogicalResult(int64_t visits)>;

  /// The builder must be at the end of the formula.
  Jacobian(mlir::ImplicitLocOpBuilder &builder, Meter meter);
  ~Jacobian();

  /// Comes first. Fails after an error.
  mlir::LogicalResult linearize(mlir::Value f, mlir::Value v);

  /// Whether it does not vary with v.
  bool isConstant() const;
  Expr times(Expr tangent) const;
  Expr transposedTimes(Expr cotangent) const;
  /// Row-major, with a row for each feature of f.
  mlir::FailureOr<Expr> getMatrix() const;
  /// f must have the width of v.
  mlir::FailureOr<Expr> getTrace() const;

private:
  using Tangents = llvm::DenseMap<mlir::Value, Expr>;

  /// Runs the linear ops again. Those that `given` has already are skipped.
  Tangents replay(Tangents given) const;
  mlir::FailureOr<Expr> getRow(int64_t row) const;
  std::optional<llvm::SmallVector<mlir::Value>> findBottlenecks() const;

  mlir::ImplicitLocOpBuilder &builder;
  Meter meter;
  std::unique_ptr<RuleBodies> rules;
  /// The placeholder, and the tangent of f.
  Expr input, output;
  llvm::SmallVector<mlir::Operation *> linearOps;
};

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_CALCULUS_H
