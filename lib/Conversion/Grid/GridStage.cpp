#include "GridStage.h"

#include "../Stages/Staging.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

namespace {

/// Whether the op's one result is the sum of its operands, each taken once.
bool onlyAdds(ReduceOp op) {
  auto isAddend = [](Value value) { return value.hasOneUse(); };
  return op.getNumResults() == 1 && op.getJShape().empty() &&
         op.getReductions()[0].reducer.getKind() == ReducerKind::Map &&
         llvm::all_of(op.getBody()->getArguments(), isAddend) &&
         llvm::all_of(op.getBody()->without_terminator(), [&](Operation &inner) {
           return isa<arith::AddFOp>(inner) && isAddend(inner.getResult(0));
         });
}

/// The op that adds this scatter to others of the same op and target, and to nothing else.
ReduceOp findAdder(ReduceOp op, const Reduction &scatter) {
  auto adder = dyn_cast_or_null<ReduceOp>(
      scatter.results[0].hasOneUse() ? *scatter.results[0].user_begin() : nullptr);
  bool matches = adder && onlyAdds(adder) && llvm::all_of(adder.getInputs(), [&](Value input) {
                   return input.getDefiningOp() == op && input.hasOneUse() &&
                          op.getReduction(input).reducer == scatter.reducer;
                 });
  return matches ? adder : nullptr;
}

/// Each coordinate must be the same everywhere or a shift, and each axis must have one shift.
bool isInvertible(const Variations &variations, const GridStage::Tap &tap) {
  uint32_t left = (2U << variations.lastAxis) - (1U << variations.planeAxes);
  for (int64_t c = 0; c < getWidth(tap.coordinates); ++c) {
    if (variations.get({tap.coordinates, c}).axes == 0)
      continue;
    std::optional<Shift> shift = variations.matchShift({tap.coordinates, c});
    if (!shift || (left >> shift->axis & 1) == 0)
      return false;
    left ^= 1U << shift->axis;
  }
  return left == 0;
}

int64_t countPlanes(ArrayRef<int64_t> shape) {
  return llvm::product_of(shape.take_front(countPlaneAxes(shape)));
}

} // namespace

SmallVector<GridStage, 1> GridStage::split(ReduceOp op, DenseSet<Operation *> &absorbed) {
  GridStage own{op,
                getElementTypeOrSelf(op.getBody()->getTerminator()->getOperand(0)),
                std::make_shared<Variations>(op),
                {},
                {}};
  own.stage.planes = countPlanes(op.getIShape());
  own.stage.pairCost = FormulaCost(op).executed;

  llvm::MapVector<Value, Output> scatters;
  SmallVector<Output, 1> maps;
  for (const Reduction &reduction : op.getReductions()) {
    Value result = reduction.results[0];
    if (reduction.reducer.getKeep() != Keep::Scatter) {
      maps.push_back({result, nullptr, {{reduction.terms[0], nullptr}}});
      continue;
    }
    if (ReduceOp adder = findAdder(op, reduction)) {
      absorbed.insert(adder);
      result = adder.getResult(0);
    }
    Output &output = scatters[result];
    output.result = result;
    output.like = op.getBody()->getArgument(reduction.reducer.getLike());
    output.taps.push_back({reduction.terms[0], reduction.terms[1]});
  }

  SmallVector<GridStage, 1> stages;
  for (const Output &output : llvm::make_second_range(scatters)) {
    if (!llvm::all_of(output.taps,
                      [&](const Tap &tap) { return isInvertible(*own.variations, tap); })) {
      maps.push_back(output);
      continue;
    }
    GridStage &inverted = stages.emplace_back(own);
    inverted.outputs = {output};
    inverted.stage.isInverted = 1;
    inverted.stage.pairCost *= own.stage.planes;
    inverted.stage.planes = 1;
  }
  own.outputs = std::move(maps);
  if (!own.outputs.empty())
    stages.push_back(std::move(own));
  return stages;
}

ArrayRef<int64_t> GridStage::getShape(BlockArgument argument) const {
  ReduceOp reduce = op;
  return cast<ShapedType>(reduce.getOperand(argument.getArgNumber()).getType())
      .getShape()
      .drop_front(reduce.getBatchRank())
      .drop_back();
}
