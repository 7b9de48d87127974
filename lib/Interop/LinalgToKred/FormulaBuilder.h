// Writes terms as the region of a kred.reduce.

#ifndef KRED_INTEROP_LINALGTOKRED_FORMULABUILDER_H
#define KRED_INTEROP_LINALGTOKRED_FORMULABUILDER_H

#include "Reader.h"

namespace kred::raising {

/// The axes that a kred.reduce runs over. All others are features.
struct Space {
  /// One subscript for each batch axis of the op.
  Subscripts batch;
  Axes i, j;

  Axes getAxes() const { return flatten({flatten(batch), i, j}); }
};

/// An operand of the op.
struct Input {
  const Term *read;
  Role role;
  /// The subscripts that the op needs the operand to have: the batch, the rows and the features.
  Subscripts layout;
};

/// The formula stays out of the IR until `finish`, so giving up changes nothing.
class FormulaBuilder {
public:
  FormulaBuilder(Reader &reader, Space space, mlir::Type element, int64_t maxWidth,
                 mlir::Location loc);

  /// Yields `term`, with its features in this order. A failure leaves its reason in the reader.
  mlir::LogicalResult yield(const Term *term, const Axes &features);
  llvm::ArrayRef<Input> getInputs() const { return inputs; }
  /// Makes the op, from a value for each input.
  ReduceOp finish(mlir::OpBuilder &outer, mlir::ValueRange operands, unsigned batchRank,
                  ReducerKind reducer);

private:
  mlir::Value emit(const Term *term, const Axes &features);
  mlir::Value emitRead(const Term *read, const Axes &features);
  mlir::Value emitApply(const Term *term, const Axes &features);
  mlir::Value emitReduce(const Term *term, const Axes &features);
  mlir::Value contract(const Term *lhs, const Term *rhs, const Axes &reduced, const Axes &features);
  mlir::Value permute(mlir::Value value, const Axes &from, const Axes &to);
  mlir::RankedTensorType getType(const Axes &features, mlir::Type type);
  bool fits(const Axes &features);

  Reader &reader;
  Space space;
  mlir::Type element;
  int64_t maxWidth;
  mlir::Location loc;
  mlir::Block block;
  mlir::OpBuilder builder;
  llvm::SmallVector<Input, 0> inputs;
  llvm::SmallVector<mlir::Value> yielded;
  std::map<std::pair<const Term *, Axes>, mlir::Value> emitted;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_FORMULABUILDER_H
