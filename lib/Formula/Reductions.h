// The reductions that `kred.compile` names, as the reducers of a kred.reduce.

#ifndef KRED_FORMULA_REDUCTIONS_H
#define KRED_FORMULA_REDUCTIONS_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "kred/Formula/Formula.h"

namespace kred {

/// A sum over a count, which is the one reduction that is no reducer.
constexpr llvm::StringLiteral kMean = "Mean";

class Reductions {
public:
  /// Checks the names, and the options that go with them.
  static mlir::FailureOr<Reductions> read(const FormulaKernel &kernel, mlir::Location loc);

  /// Completes a started op, whose `terms` are the formula and the weight, if there is one. Gives
  /// the kernel's results.
  mlir::FailureOr<llvm::SmallVector<mlir::Value>> finish(ReduceOp op, mlir::ValueRange terms) const;

private:
  struct Entry {
    ReducerAttr reducer;
    bool isMean;
  };

  llvm::SmallVector<Entry> entries;
  Accumulation accumulation = Accumulation::Block;
};

} // namespace kred

#endif // KRED_FORMULA_REDUCTIONS_H
