// The parts of kred-differentiate, from one op of a formula up to one kred.reduce.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_DERIVATIVES_DERIVATIVES_H
#define KRED_DIALECT_KRED_TRANSFORMS_DERIVATIVES_DERIVATIVES_H

#include "kred/Dialect/Kred/Transforms/Expr.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "llvm/ADT/MapVector.h"

namespace kred {

// OpRules.cpp

/// The tangent of `out`, the result of an op like `op` on the operands `x`, whose tangents are `d`.
/// It is made of ops that `transpose` knows. Fails, silently, for an op with no rule.
mlir::FailureOr<Expr> getTangent(mlir::Operation *op, Expr out, llvm::ArrayRef<Expr> x,
                                 llvm::ArrayRef<Expr> d);

// UserRules.cpp

/// The ops that `root` is computed from, in program order.
llvm::SmallVector<mlir::Operation *> findCone(mlir::Value root);

/// The ops of a formula that depend on a placeholder, and so have no value outside a rule.
class RuleBodies {
public:
  explicit RuleBodies(mlir::Block *formula);
  /// For a part of a formula, in program order, that reads no other op's result.
  explicit RuleBodies(llvm::ArrayRef<mlir::Operation *> ops);

  /// What verifyRules asks of each op, and of each value that is used outside the rules.
  mlir::LogicalResult verifyOp(mlir::Operation *op, bool isWritten) const;
  mlir::LogicalResult verifyTerm(mlir::Value term) const;
  /// Adds the tangent of an op's result to those of the values before it, by the user's rule or
  /// else by the op's own.
  mlir::LogicalResult addTangent(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                                 llvm::DenseMap<mlir::Value, Expr> &tangents) const;

  bool contains(mlir::Value value) const { return linear.contains(value) || open.contains(value); }
  /// The rule's value, given the cotangent that arrives.
  Expr instantiate(mlir::ImplicitLocOpBuilder &builder, WithCotangentOp op, Expr cotangent) const;

private:
  /// The rule's value, given the tangent of each value before the op.
  Expr instantiate(mlir::ImplicitLocOpBuilder &builder, WithDerivativeOp op,
                   const llvm::DenseMap<mlir::Value, Expr> &known) const;

  /// Those that depend on a tangent.
  llvm::DenseSet<mlir::Value> linear;
  /// Those that depend on a cotangent, and whose it is. Null stands for several values of one
  /// width, and a width of -1 for several widths.
  struct Owner {
    mlir::Value value;
    int64_t width;
  };
  llvm::DenseMap<mlir::Value, Owner> open;
};

// Transpose.cpp

/// What flows back to the tangents that a formula starts from.
struct Transposed {
  struct Scatter {
    mlir::Value source, coordinates;
    Expr term;
  };

  llvm::DenseMap<mlir::Value, Expr> cotangents;
  /// One for each gather from a whole tangent.
  llvm::SmallVector<Scatter> scatters;
};

/// Runs the ops that depend on `tangents` backwards, from a cotangent for each of some values.
Transposed transpose(mlir::ImplicitLocOpBuilder &builder, const RuleBodies &rules,
                     mlir::ValueRange tangents, llvm::ArrayRef<std::pair<Expr, Expr>> seeds);
/// The same for one tangent, within `ops`, from a cotangent for the features of `output` from
/// `start` on.
Expr transpose(mlir::ImplicitLocOpBuilder &builder, const RuleBodies &rules,
               llvm::ArrayRef<mlir::Operation *> ops, mlir::Value tangent, mlir::Value output,
               Expr cotangent, int64_t start);

// ReducerRules.cpp

/// Makes each reducer give what its derivative needs. A second call changes nothing.
void addResiduals(mlir::func::FuncOp function);
/// The results that the derivative of a reduction reads.
mlir::ValueRange getResiduals(const Reduction &reduction);
/// Has maps over the winners alone give the values of each min, max and k-min.
mlir::LogicalResult gatherWinners(mlir::func::FuncOp function);
/// For each float result, the term whose sum is its tangent. `f` are the reducer's terms, `d` their
/// tangents, and `out` its residuals.
llvm::SmallVector<Expr> getTangentTerms(ReducerAttr reducer, llvm::ArrayRef<Expr> f,
                                        llvm::ArrayRef<Expr> d, llvm::ArrayRef<Expr> out);

// ReduceDerivative.cpp

using ArrayMap = llvm::DenseMap<mlir::Value, mlir::Value>;
/// For each array, arrays whose sum is its cotangent.
using Cotangents = llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>>;

/// Adds the tangents of an op's results, given those of its operands. Zeros have no entry.
mlir::LogicalResult pushForward(mlir::OpBuilder &builder, ReduceOp op, ArrayMap &tangents);
/// Adds to the cotangents of an op's `active` operands, given those of its results.
mlir::LogicalResult pullBack(mlir::OpBuilder &builder, ReduceOp op,
                             const llvm::DenseSet<mlir::Value> &active, Cotangents &cotangents);
/// The sum of any number of arrays that have the shape of `model`.
mlir::Value addArrays(mlir::OpBuilder &builder, mlir::Value model, mlir::ValueRange arrays,
                      unsigned batchRank);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_DERIVATIVES_DERIVATIVES_H
