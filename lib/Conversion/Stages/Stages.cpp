#include "Stages.h"

#include "../Grid/GridStage.h"
#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

StageOp::StageOp(ReduceOp op, bool wideIndices)
    : op(op), floatType(getElementTypeOrSelf(op.getBody()->getTerminator()->getOperand(0))),
      indexType(
          IntegerType::get(op.getContext(), wideIndices ? 64 : floatType.getIntOrFloatBitWidth())) {
  for (const Reduction &reduction : op.getReductions())
    (reduction.reducer.getKeep() == Keep::I ? rowReductions : sideReductions).push_back(reduction);
  gives = describeHelper(op, stage);
  if (OpOperand *ranges = op.findRanges()) {
    stage.ranges = ranges->getOperandNumber();
    stage.swapsRanges = op.getRole(stage.ranges) == Role::SwappedRanges;
  }
}

int64_t StageOp::getRowSize(Value result) const {
  ReduceOp reduce = op;
  return llvm::product_of(cast<ShapedType>(result.getType())
                              .getShape()
                              .drop_front(reduce.getBatchRank() + reduce.getIShape().size()));
}

namespace {

class PlanBuilder {
public:
  /// The runtime measures the arguments itself.
  explicit PlanBuilder(func::FuncOp function) {
    for (BlockArgument argument : function.getArguments())
      addBuffer(argument, {argument.getArgNumber()}, 0);
  }

  void addStage(const StageOp &lowered) {
    ReduceOp op = lowered.op;
    Stage &stage = plan.stages.emplace_back(lowered.stage);
    for (Value input : op.getInputs())
      stage.inputs.push_back(buffers.lookup(input));
    stage.rows = getExtent(op, Role::I);
    stage.columns = getExtent(op, Role::J);
    for (int64_t number : lowered.gives)
      stage.outputs.push_back(buffers.lookup(helped.getResult(number)));
    if (stage.helper != Pruning::Dense)
      return;
    helped = op;
    for (const Reduction &reduction : lowered.rowReductions) {
      for (Value result : reduction.results) {
        stage.outputs.push_back(addBuffer(result, stage.rows, lowered.getRowSize(result)));
        plan.buffers.back().assumedNormal =
            reduction.terms[0].getDefiningOp<AssumeNormalOp>() != nullptr;
      }
    }
    for (const Reduction &reduction : lowered.sideReductions) {
      using Kind = SideOutput::Kind;
      Value result = reduction.results[0];
      Keep keep = reduction.reducer.getKeep();
      if (keep == Keep::J)
        stage.sideOutputs.push_back(
            {Kind::ColumnSum, addBuffer(result, stage.columns, getWidth(result))});
      else if (keep == Keep::Pair)
        stage.sideOutputs.push_back(
            {Kind::Pairs, addBuffer(result, stage.rows, stage.columns.size)});
      else
        stage.sideOutputs.push_back(
            {Kind::Scatter, addBuffer(result, getRows(op.getOperand(reduction.reducer.getLike())),
                                      getWidth(result))});
    }
  }

  void addStage(const GridStage &grid) {
    ReduceOp op = grid.op;
    Stage &stage = plan.stages.emplace_back(grid.stage);
    for (BlockArgument argument : op.getBody()->getArguments()) {
      Value input = op.getOperand(argument.getArgNumber());
      stage.inputs.push_back(buffers.lookup(input));
      for (auto [axis, size] : llvm::enumerate(grid.getShape(argument)))
        if (ShapedType::isDynamic(size))
          stage.lengths.push_back({getRows(input).argument, 1, static_cast<int64_t>(axis)});
    }
    stage.rows = getExtent(op, Role::I);
    for (const GridStage::Output &output : grid.outputs) {
      Extent rows = output.like ? getRows(op.getOperand(output.like.getArgNumber())) : stage.rows;
      int64_t buffer = addBuffer(output.result, rows, getWidth(output.result));
      if (grid.scatters(output))
        stage.sideOutputs.push_back({SideOutput::Kind::Scatter, buffer});
      else
        stage.outputs.push_back(buffer);
      if (stage.isInverted)
        stage.rows = rows;
    }
  }

  size_t countStages() const { return plan.stages.size(); }

  Plan finish(ValueRange results) {
    for (Value result : results)
      plan.results.push_back(buffers.lookup(result));
    return std::move(plan);
  }

private:
  int64_t addBuffer(Value value, Extent rows, int64_t rowSize) {
    plan.buffers.push_back(
        {rows, rowSize * getElementTypeOrSelf(value).getIntOrFloatBitWidth() / 8});
    return buffers[value] = static_cast<int64_t>(plan.buffers.size()) - 1;
  }

  Extent getRows(Value array) const { return plan.buffers[buffers.lookup(array)].rows; }

  Extent getExtent(ReduceOp op, Role side) const {
    if (ShapedType::isDynamicShape(op.getShape(side)))
      return getRows(op.findSizer(side));
    return {-1, llvm::product_of(op.getShape(side))};
  }

  Plan plan;
  ReduceOp helped;
  DenseMap<Value, int64_t> buffers;
};

bool isArray(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getElementType().isIntOrFloat() && tensor.getRank() > 0 &&
         (tensor.getShape().back() == 0 ||
          isFeatureVector(tensor.clone(tensor.getShape().take_back())));
}

LogicalResult checkStage(Operation &op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce)
    return op.emitOpError() << "cannot be lowered: a kernel's function holds only 'kred.reduce'";
  if (failed(checkLowers(reduce)))
    return failure();
  if (!isTwoSided(reduce) && cast<ReducerAttr>(reduce.getReducers()[0]).getKeep() == Keep::J)
    return op.emitOpError() << "keeps j; run kred-simplify first";
  for (Operation &inner : *reduce.getBody())
    if (isa<StopGradientOp, TangentOp, CotangentOp, WithDerivativeOp, WithCotangentOp>(inner))
      return inner.emitOpError() << "has no code; run kred-strip-annotations first";
  for (AssumeNormalOp assumption : reduce.getOps<AssumeNormalOp>())
    if (!reduce.getJShape().empty() ||
        llvm::none_of(assumption->getUsers(), llvm::IsaPred<YieldOp>))
      return assumption.emitOpError()
             << "can be checked only as a result of a map; run kred-hoist-invariants first";
  return success();
}

} // namespace

LogicalResult kred::lowerStages(ModuleOp module, function_ref<StageOp(ReduceOp, size_t)> emit,
                                function_ref<void(GridStage &, size_t)> emitGrid) {
  auto functions = module.getOps<func::FuncOp>();
  if (!llvm::hasSingleElement(functions) || !(*functions.begin()).getBody().hasOneBlock() ||
      !llvm::all_of((*functions.begin()).getArgumentTypes(), isArray))
    return emitError(module.getLoc()) << "expected one function of tensors, with one block";

  func::FuncOp function = *functions.begin();
  for (Operation &op : function.front().without_terminator())
    if (failed(checkStage(op)))
      return failure();
  PlanBuilder plan(function);
  DenseSet<Operation *> absorbed;
  for (ReduceOp op : function.getOps<ReduceOp>()) {
    if (absorbed.contains(op))
      continue;
    if (!isGrid(op)) {
      plan.addStage(emit(op, plan.countStages()));
      continue;
    }
    for (GridStage &grid : GridStage::split(op, absorbed)) {
      emitGrid(grid, plan.countStages());
      plan.addStage(grid);
    }
  }
  module->setAttr(kPlanAttr,
                  encodePlan(plan.finish(function.front().getTerminator()->getOperands()),
                             module.getContext()));
  function.erase();
  return success();
}
