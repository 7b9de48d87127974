#include "SplitSweeps.h"

#include "kred/Dialect/Kred/Transforms/Passes.h"

namespace kred {
#define GEN_PASS_DEF_SPLITSWEEPS
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

bool kred::canShareSweep(ReduceOp op) {
  return !op.findRanges() && op.getAccumulation() == Accumulation::Block;
}

void kred::splitSweep(ReduceOp op, function_ref<bool(ReducerAttr)> leaves) {
  auto reductions = op.getReductions();
  auto moves = [&](const Reduction &reduction) { return leaves(reduction.reducer); };
  if (llvm::all_of(reductions, moves) || llvm::none_of(reductions, moves))
    return;
  PatternRewriter rewriter(op.getContext());
  rewriter.setInsertionPointAfter(op);
  auto twin = cast<ReduceOp>(rewriter.clone(*op));
  for (auto [own, copy] : llvm::zip_equal(reductions, twin.getReductions()))
    if (moves(own))
      rewriter.replaceAllUsesWith(own.results, copy.results);
  for (ReduceOp half : {op, twin}) {
    if (half->use_empty())
      half.erase();
    else
      (void)dropUnusedReducers(half, rewriter);
  }
}

namespace {

struct SplitSweepsPass : kred::impl::SplitSweepsBase<SplitSweepsPass> {
  using Base::Base;

  void runOnOperation() override {
    for (ReduceOp op : llvm::to_vector(getOperation().getOps<ReduceOp>()))
      if (!forCpu || !canShareSweep(op))
        splitSweep(op, [](ReducerAttr reducer) { return reducer.getKeep() == Keep::J; });
    getOperation().walk(eraseDeadOps);
  }
};

} // namespace
