// One result of a linalg op, and the kred.reduce that could take its place.

#ifndef KRED_INTEROP_LINALGTOKRED_CANDIDATE_H
#define KRED_INTEROP_LINALGTOKRED_CANDIDATE_H

#include "FormulaBuilder.h"

namespace kred::raising {

struct Limits {
  int64_t minPoints;
  int64_t maxWidth;
};

class Candidate {
public:
  /// Only analyses: the IR stays as it is.
  Candidate(Scope &scope, mlir::OpResult root, Limits limits);

  bool isRaisable() const { return formula != nullptr; }
  /// Why it is not.
  llvm::StringRef getReason() const { return reader.reason; }
  void reject(const llvm::Twine &why);

  /// The values that its replacement would read.
  llvm::SmallVector<mlir::Value> getOperands() const;
  /// The tensors indexed by both i and j that it would not.
  llvm::ArrayRef<mlir::Value> getPairTensors() const { return pairTensors; }
  /// Inserts the replacement before the root.
  mlir::Value build();

private:
  bool findReduction();
  bool chooseRows();
  bool planWithRows(const Axes &i);
  llvm::SmallVector<const Term *> getYielded(const Axes &i, Axes &pairAxes);
  mlir::Value zeroIfEmpty(mlir::OpBuilder &builder, mlir::Value result);

  Scope &scope;
  mlir::OpResult root;
  Limits limits;
  Reader reader;

  /// The root's subscripts.
  Subscripts kept;
  const Term *reduction = nullptr;
  /// The op that combines the reduction with the root's initial value, unless that is neutral.
  llvm::StringRef combiner;
  /// What the root adds to the logarithm of the reduction, or what it divides the reduction by.
  const Term *shift = nullptr, *divisor = nullptr;

  ReducerKind reducer = ReducerKind::Sum;
  /// The subscripts of the result of the kred.reduce.
  Subscripts produced;
  llvm::SmallVector<mlir::Value> pairTensors;
  std::unique_ptr<FormulaBuilder> formula;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_CANDIDATE_H
