#include "Intervals.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "mlir/IR/TypeUtilities.h"

namespace kred {
#define GEN_PASS_DEF_DERIVEBOUNDS
#define GEN_PASS_DEF_SETTOLERANCE
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

bool holdsIntegers(Value value) { return getElementTypeOrSelf(value).isInteger(64); }

LogicalResult deriveBounds(func::FuncOp function) {
  if (failed(verifyKernelFunction(function)))
    return failure();
  ReduceOp op = *function.getOps<ReduceOp>().begin();
  if (!llvm::hasSingleElement(function.getOps<ReduceOp>()) || op.getIShape().size() != 1 ||
      op.getJShape().size() != 1 || op.findInput(Role::Whole) || op.findInput(Role::Pair) ||
      op.getNumOperands() == 0 || llvm::any_of(op.getInputs(), holdsIntegers) ||
      !op.getOps<IndexOp>().empty() || !op.getOps<FloorIndexOp>().empty())
    return function.emitError()
           << "bounds are of one 'kred.reduce' of floats, over one i and one j";

  Block &entry = function.front();
  unsigned count = entry.getNumArguments();
  for (unsigned number = 0; number < count; ++number)
    entry.addArgument(entry.getArgument(number).getType(), function.getLoc());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  ReduceOp bounds =
      ReduceOp::start(builder, op.getLoc(), op.getIShape(), op.getJShape(), op.getBatchRank());
  builder.setInsertionPointToEnd(bounds.getBody());
  SmallVector<Interval> operands;
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    Value high = entry.getArgument(count + cast<BlockArgument>(input).getArgNumber());
    operands.push_back({{builder, bounds.addInput(input, op.getRole(number))},
                        {builder, bounds.addInput(high, op.getRole(number))}});
  }
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms;
  for (const Interval &term : boundTerms(op, operands)) {
    terms.append({term.low.get(), term.high.get()});
    for (ReducerKind kind : {ReducerKind::Min, ReducerKind::Max})
      reducers.push_back(ReducerAttr::get(op.getContext(), kind));
  }
  bounds = bounds.finish(reducers, terms);
  eraseDeadOps(bounds);
  entry.getTerminator()->setOperands(bounds.getResults());
  op.erase();
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setType(builder.getFunctionType(entry.getArgumentTypes(), bounds.getResultTypes()));
  return success();
}

struct DeriveBoundsPass : kred::impl::DeriveBoundsBase<DeriveBoundsPass> {
  void runOnOperation() override {
    if (failed(deriveBounds(getOperation())))
      signalPassFailure();
  }
};

struct SetTolerancePass : kred::impl::SetToleranceBase<SetTolerancePass> {
  using Base::Base;

  void runOnOperation() override {
    if (!(tolerance >= 0 && tolerance < 1)) {
      emitError(getOperation().getLoc()) << "the tolerance must be from 0 up to 1";
      return signalPassFailure();
    }
    getOperation()->setAttr(kToleranceAttr, Builder(&getContext()).getF64FloatAttr(tolerance));
  }
};

} // namespace
