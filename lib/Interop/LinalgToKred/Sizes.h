// What a block's ops tell of the sizes of its tensors.

#ifndef KRED_INTEROP_LINALGTOKRED_SIZES_H
#define KRED_INTEROP_LINALGTOKRED_SIZES_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace kred::raising {

/// A number times some unknown sizes.
struct Size {
  int64_t factor = 1;
  /// In ascending order.
  llvm::SmallVector<unsigned, 2> symbols = {};

  bool isStatic() const { return symbols.empty(); }
  bool isOne() const { return isStatic() && factor == 1; }
  /// The size as a type writes it.
  int64_t getExtent() const { return isStatic() ? factor : mlir::ShapedType::kDynamic; }
  /// For comparing sizes: a dynamic one counts as huge.
  int64_t getBound() const { return isStatic() ? factor : INT64_MAX; }
  bool operator==(const Size &other) const {
    return factor == other.factor && symbols == other.symbols;
  }
  bool operator!=(const Size &other) const { return !(*this == other); }
  /// Saturates, which only a tensor too large to exist can cause.
  Size operator*(const Size &other) const;
  /// The quotient, if it is a size whatever the symbols are.
  std::optional<Size> divide(const Size &divisor) const;
};

/// A subscript that is the index of a linalg op's loop. If `unless` is set, the subscript is 0
/// when that number is 1, which is how front ends broadcast a dynamic axis.
struct LoopSubscript {
  unsigned loop;
  mlir::Value unless;
};
std::optional<LoopSubscript> matchLoopSubscript(mlir::Value subscript);

class Sizes {
public:
  /// A kernel's runtime compares the sizes that meet in it. So with `isKernel`, an axis that might
  /// be broadcast is taken to match. Nor is any taken to be empty.
  Sizes(mlir::Block &block, bool isKernel);

  Size get(mlir::Value tensor, unsigned dim);
  /// The same without what later ops imply, for the sake of assertions that come before those.
  Size getAsDefined(mlir::Value tensor, unsigned dim);
  Size getLoop(mlir::linalg::LinalgOp op, unsigned loop);
  /// The value of an integer that follows from sizes. A truth is 0 or 1.
  std::optional<Size> evaluate(mlir::Value integer);
  mlir::OpFoldResult materialize(mlir::OpBuilder &builder, mlir::Location loc, const Size &size);

private:
  /// An axis of a tensor, or an index with the dimension -1.
  using Source = std::pair<mlir::Value, int64_t>;

  Size lookup(Source source);
  Size getExtent(mlir::OpFoldResult extent);
  Size resolve(const Size &size) const;
  void equate(Size lhs, Size rhs);
  void define(mlir::Value tensor, unsigned dim, const Size &size);
  std::optional<Size> compute(mlir::Operation *op);
  std::optional<bool> compare(mlir::arith::CmpIOp op);
  void visit(mlir::Operation *op);
  void visitLoops(mlir::linalg::LinalgOp op);
  void visitElementwise(mlir::Operation *op);
  void visitSweep(ReduceOp op);

  bool isKernel;
  llvm::SmallVector<Source> symbols;
  /// A symbol is only ever bound to earlier ones, whose sources dominate its uses.
  llvm::DenseMap<unsigned, Size> bindings;
  llvm::DenseMap<Source, Size> known;
  llvm::DenseMap<mlir::Value, Size> integers;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_SIZES_H
