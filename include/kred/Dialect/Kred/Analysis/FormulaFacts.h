// What can be told about the values of a formula without running it.

#ifndef KRED_DIALECT_KRED_ANALYSIS_FORMULAFACTS_H
#define KRED_DIALECT_KRED_ANALYSIS_FORMULAFACTS_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// The indices that a value varies with. The numbers are bit sets.
enum class Dependence : unsigned { Neither = 0, I = 1, J = 2, Pair = 3 };

/// Facts about the values that a formula held when this object was made.
class FormulaFacts {
public:
  explicit FormulaFacts(ReduceOp op);

  Dependence getDependence(mlir::Value value) const { return dependences.lookup(value); }

  /// These two leave NaN aside.
  bool mayBeNegative(mlir::Value value) const { return getSigns(value).negative; }
  bool mayBePositive(mlir::Value value) const { return getSigns(value).positive; }

  /// Whether the value reaches a jump, such as a floor, a comparison or an argmin, or the edge of a
  /// domain, such as the root of a difference. There, one ULP can change the result outright, so
  /// rewrites must keep its roundings.
  bool isFragile(mlir::Value value) const { return fragile.contains(value); }

private:
  struct Signs {
    bool negative = true;
    bool positive = true;
  };
  Signs getSigns(mlir::Value value) const { return signs.lookup(value); }
  Signs inferSigns(mlir::Operation *op) const;
  bool mayCancel(mlir::Operation *op) const;
  void findFragile(ReduceOp op);

  llvm::DenseMap<mlir::Value, Dependence> dependences;
  llvm::DenseMap<mlir::Value, Signs> signs;
  llvm::DenseSet<mlir::Value> fragile;
};

/// Whether one ULP of an operand can change the result outright. No rounding moves a number to
/// infinity, so a comparison with that is no jump.
bool isJump(mlir::Operation *op);

/// Marks a `math.exp2` whose argument is at most a small number, which spares it one guard.
constexpr llvm::StringLiteral kNoOverflowAttr = "kred.no_overflow";

} // namespace kred

#endif // KRED_DIALECT_KRED_ANALYSIS_FORMULAFACTS_H
