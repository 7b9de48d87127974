// The shapes of the matrix products that hide in a formula.

#ifndef KRED_DIALECT_KRED_ANALYSIS_PRODUCTS_H
#define KRED_DIALECT_KRED_ANALYSIS_PRODUCTS_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "llvm/ADT/SetVector.h"

namespace kred {

/// A term of this many features is worth the rewrites that make it a plain product.
constexpr int64_t kLeastProductWidth = 8;
/// Past the first width, a product's buffers would be too large. Past the second, its partial sums
/// would need a wider total, unless they only rank pairs.
constexpr int64_t kMostProductWidth = 1 << 13, kMostSummedWidth = 1 << 11;

/// How a squared distance may become |x - c|^2 + |y - c|^2 - 2 (x - c).(y - c).
enum class Expansion {
  None,
  /// Pairs that cancel by more than kMostCancellation are computed directly.
  Checked,
  /// The expansion only rules pairs out. Those that could win are computed directly.
  Screened,
  /// Only pairs that are not finite, or of an extreme size, are computed directly.
  Loose
};
/// The most that the two squared norms may add up to, in units of the distance.
constexpr double kMostCancellation = 3;

Expansion getExpansion(mlir::Operation *op);
/// `reason` is for people.
void setExpansion(mlir::Operation *op, Expansion expansion, llvm::StringRef reason);
/// Empty if kred-find-products had no choice to make.
llvm::StringRef getReason(mlir::Operation *op);

/// Marks a select in the term of a sum. Without it the sum is the same, or else NaN.
constexpr llvm::StringLiteral kGuardAttr = "kred.guard";
inline bool isGuard(mlir::Operation *op) { return op && op->hasAttr(kGuardAttr); }
/// Whether a guard lies among the sums and negations that lead to a term.
bool hasGuards(mlir::Value term);

/// Whether the op adds up features.
inline bool isFold(mlir::Operation *op) {
  return llvm::isa_and_nonnull<SumOp, DotOp, SqDistOp>(op);
}

/// Consecutive features of an operand.
struct FeatureSlice {
  /// Of null, if the value is none.
  static FeatureSlice match(mlir::Value value);

  mlir::BlockArgument argument;
  int64_t start = 0;
};

/// What some values are made of, where a few quick elementwise ops make them. Any of their features
/// can then be computed alone, for any pair, straight from the operands.
struct Leaves {
  static std::optional<Leaves> find(mlir::ValueRange values);

  /// The slices of operands in one role.
  llvm::SmallVector<mlir::Value> getSlices(Role role) const;

  llvm::SetVector<mlir::Value> slices;
  /// Results of kred.broadcast.
  llvm::SetVector<mlir::Value> broadcasts;
  /// Guards and negations are left out.
  int64_t operations = 0;
};

/// The sum of the squares of row - column, each times or over some weights.
struct Distance {
  struct Weight {
    /// A constant, or a slice or a broadcast of a parameter.
    mlir::Value value;
    bool divides;
  };

  static std::optional<Distance> match(mlir::Operation *op);

  /// Slices of an i operand and of a j operand.
  mlir::Value row, column;
  llvm::SmallVector<Weight, 2> weights;
};

} // namespace kred

#endif // KRED_DIALECT_KRED_ANALYSIS_PRODUCTS_H
