// The part of a tile that no back end changes: it computes the formula, step by step.

#ifndef KRED_CONVERSION_STAGES_FORMULATILE_H
#define KRED_CONVERSION_STAGES_FORMULATILE_H

#include "../Emit/FormulaEmitter.h"
#include "../Reducers/Reducer.h"
#include "Staging.h"

namespace kred {

/// A back end says how to loop over the steps, and where operands and staged values are.
class FormulaTile : public Tile {
public:
  /// Comes before any other loop.
  virtual void emitStagedValues();
  /// Sets the values that a Step's `term` computes. If `joined`, they make one narrow term.
  void setTerms(mlir::ValueRange values, bool joined = false);
  /// Counts the pairs in row-major order. For a sweep of one pair at a time, with static columns.
  Index getPairNumber(const Index &step) const;

  Packs forEachStep(const Packs &initial,
                    llvm::function_ref<Packs(const Step &, const Packs &)> body) final;
  Packs sumOverSteps(const Packs &initial, bool hasOwnGuards,
                     llvm::function_ref<Packs(const Step &, const Packs &)> body) final;
  void forEachChunk(int64_t width, int64_t packs,
                    llvm::function_ref<void(const Index &, int64_t)> body) final;

protected:
  using StepBody = llvm::function_ref<Packs(const Index &, FormulaEmitter &, const Packs &)>;
  using OperandLoader = llvm::function_ref<Pack(mlir::BlockArgument, const Index &feature)>;

  FormulaTile(Emitter &emitter, ReduceOp op, const Staging &staging)
      : emitter(emitter), op(op), staging(staging) {}

  /// Calls `body` with the formula of one step. `zero` has the type and the parts of its packs.
  Packs emitStep(const Index &step, const Pack &zero, OperandLoader loadOperand,
                 const Packs &carried, StepBody body);

  /// One loop of the staging.
  virtual void emitStaged(llvm::ArrayRef<mlir::Value> values);
  /// What a reducer gets of its first term.
  virtual Pack filter(const Pack &term, const Index &step) { return term; }
  virtual Packs emitSteps(const Packs &initial, StepBody body) = 0;
  /// How many features' accumulators fit in registers, at `packs` for each.
  virtual int64_t getChunk(int64_t packs) const = 0;
  virtual PackArray stagedFeatures(mlir::Value value, const Index &step) const = 0;
  /// One element of an operand, in every lane.
  virtual Pack loadElement(mlir::BlockArgument argument, const Index &at) = 0;
  virtual Index countRows(mlir::BlockArgument argument) const = 0;
  virtual Index getRow() const = 0;
  virtual Index getColumn(const Index &step) const = 0;

  Emitter &emitter;
  ReduceOp op;

private:
  void storeStaged(mlir::Value value, const Index &step, const Index &feature,
                   const Pack &pack) const;
  Pack computeIndex(IndexOp index, int64_t axis, const Index &step);
  Pack computeGather(FormulaEmitter &formula, GatherOp gather, const Index &feature);

  const Staging &staging;
  llvm::SmallVector<mlir::Value> terms;
  bool isJoined = false, skipsGuards = false;
};

/// The value that holds a position of several laid end to end. `position` becomes its feature.
template <typename Values> size_t locateFeature(const Values &values, int64_t &position) {
  size_t number = 0;
  for (; position >= getWidth(values[number]); ++number)
    position -= getWidth(values[number]);
  return number;
}

} // namespace kred

#endif // KRED_CONVERSION_STAGES_FORMULATILE_H
