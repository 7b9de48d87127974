// The steps of one tile, for one thread of a GPU.

#ifndef KRED_CONVERSION_KREDTOGPU_THREADTILE_H
#define KRED_CONVERSION_KREDTOGPU_THREADTILE_H

#include "../Stages/FormulaTile.h"
#include "Task.h"

namespace kred {

/// The operands of a task that do not vary with the column.
class RowOperands {
public:
  /// Packs the wide ones. Narrow ones are loaded at this point too, as they are first asked for.
  explicit RowOperands(const Task &task);

  /// It has a part for each of the thread's rows, or one for a parameter.
  Pack load(mlir::BlockArgument argument, const Index &feature);

private:
  Pack read(mlir::BlockArgument argument, const Index &feature) const;
  PackArray getPacked(mlir::Value argument) const;

  const Task &task;
  mlir::Operation *prologueEnd = nullptr;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Pack> held;
  size_t registers = 0;
};

/// Columns that are in shared memory together.
struct Slab {
  /// Copies them there. All the block's threads must come.
  void fill(const Task &task) const;

  DeviceArray memory;
  Index first, count;
};

class ThreadTile final : public FormulaTile {
public:
  /// `steps` is the layout's tile, or 1.
  ThreadTile(const Task &task, RowOperands &rowOperands, const Slab &slab, Index firstStep,
             int64_t steps);

  void emitStagedValues() override;
  PackArray getScratch(int64_t slot) override;
  Pack getColumns(const Pack &numbers, const Index &firstPart) override;
  bool isUnordered() const override { return layout.isUnordered(); }

private:
  Packs emitSteps(const Packs &initial, StepBody body) override;
  int64_t getChunk(int64_t packs) const override;
  PackArray stagedFeatures(mlir::Value value, const Index &step) const override;
  Pack loadElement(mlir::BlockArgument argument, const Index &at) override;
  Index countRows(mlir::BlockArgument argument) const override;
  Index getRow() const override { return task.getRow(0); }
  Index getColumn(const Index &step) const override {
    return task.getColumn(slab.first + getPlace(step));
  }

  /// The place in the slab of the column that a step reads.
  Index getPlace(const Index &step) const;
  Packs emitFrom(const Index &step, const Packs &carried, StepBody body);
  Pack loadColumn(mlir::BlockArgument argument, const Index &feature, const Index &step);

  const Task &task;
  const Layout &layout;
  RowOperands &rowOperands;
  const Slab &slab;
  Index firstStep;
  int64_t steps;
  /// The steps that a pack spans. Its parts count through the rows first.
  int64_t span = 1;
  mlir::Value stagedRegisters;
  llvm::SmallDenseMap<int64_t, mlir::Value> slotRegisters;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOGPU_THREADTILE_H
