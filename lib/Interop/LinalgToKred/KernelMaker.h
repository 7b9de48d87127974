// Rewrites a raised function as kred.reduce ops alone, each for one batch item.

#ifndef KRED_INTEROP_LINALGTOKRED_KERNELMAKER_H
#define KRED_INTEROP_LINALGTOKRED_KERNELMAKER_H

#include "FormulaBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace kred::raising {

class KernelMaker {
public:
  /// The first `batchRank` batch axes of each kred.reduce go to the caller. The others, such as
  /// attention heads, become features, with an op for each of their items.
  KernelMaker(mlir::func::FuncOp function, unsigned batchRank);

  /// A function outside the IR, or null with an `error`.
  mlir::OwningOpRef<mlir::func::FuncOp> run();

  mlir::Location errorLoc;
  std::string error;

private:
  /// An argument or a result of a kred.reduce, as the kernel holds it.
  struct Array {
    mlir::Value value;
    /// The size of each batch axis, of the rows and of the features: 1 for those that it lacks.
    llvm::SmallVector<Size> sizes;
  };

  mlir::LogicalResult fail(mlir::Location loc, const llvm::Twine &message);
  Space getSpace(const Term *read, Role role) const;
  std::optional<Space> findSpace(const Term *term) const;
  mlir::Value getArray(Reader &reader, const Input &input);
  mlir::Value compute(Reader &reader, const Term *read, const Term *term, const Space &space);
  mlir::Value supply(mlir::Value value, std::optional<Role> role, const llvm::Twine &what,
                     mlir::Location loc);
  ReduceOp addItem(ReduceOp op, mlir::ValueRange operands, llvm::ArrayRef<int64_t> position);
  mlir::LogicalResult addSweep(ReduceOp op);
  mlir::LogicalResult addOp(mlir::Operation &op);
  mlir::LogicalResult addBoundary();
  Size getRows(ReduceOp op, Role side);

  mlir::func::FuncOp function;
  unsigned batchRank;
  Scope scope;
  mlir::OpBuilder builder;
  mlir::OwningOpRef<mlir::func::FuncOp> kernel;
  llvm::DenseMap<mlir::Value, Array> arrays;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_KERNELMAKER_H
