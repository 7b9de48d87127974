#include "kred/Dialect/Kred/Transforms/Passes.h"

namespace kred {
#define GEN_PASS_DEF_ADDRANGES
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

/// The j of an op with an array of pairs counts the winners of a min, which are within the ranges.
bool sweepsPairs(ReduceOp op) {
  return op.getIShape().size() == 1 && op.getJShape().size() == 1 && !op.hasPairArray();
}

std::string chooseName(func::FuncOp function) {
  std::string name = "ranges";
  auto hasName = [&](unsigned number) {
    auto own = function.getArgAttrOfType<StringAttr>(number, kNameAttr);
    return own && own == name;
  };
  while (llvm::any_of(llvm::seq(function.getNumArguments()), hasName))
    name += '_';
  return name;
}

LogicalResult addRanges(func::FuncOp function) {
  if (failed(verifyKernelFunction(function)))
    return failure();
  Builder builder(function);
  auto ops = llvm::to_vector(function.getOps<ReduceOp>());
  if (llvm::any_of(ops, [](ReduceOp op) { return op.findRanges(); }))
    return emitError(builder.getUnknownLoc())
           << "the kernel has an argument for its ranges already; pass them by position";

  SmallVector<int64_t> shape(ops[0].getBatchRank() + 1, ShapedType::kDynamic);
  shape.push_back(4);
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(
      position, RankedTensorType::get(shape, builder.getI64Type()),
      builder.getDictionaryAttr({{kNameAttr, builder.getStringAttr(chooseName(function))},
                                 {kRoleAttr, builder.getAttr<RoleAttr>(Role::Ranges)}}),
      function.getLoc());
  for (ReduceOp op : llvm::make_filter_range(ops, sweepsPairs))
    op.addInput(function.getArgument(position), Role::Ranges);
  return success();
}

struct AddRangesPass : kred::impl::AddRangesBase<AddRangesPass> {
  void runOnOperation() override {
    if (failed(addRanges(getOperation())))
      signalPassFailure();
  }
};

} // namespace
