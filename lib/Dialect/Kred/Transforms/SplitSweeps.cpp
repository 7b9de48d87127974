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

namespace {

void split(ReduceOp op) {
  auto reductions = op.getReductions();
  auto keepsJ = [](const Reduction &reduction) { return reduction.reducer.getKeep() == Keep::J; };
  if (llvm::all_of(reductions, keepsJ) || llvm::none_of(reductions, keepsJ))
    return;
  PatternRewriter rewriter(op.getContext());
  rewriter.setInsertionPointAfter(op);
  auto twin = cast<ReduceOp>(rewriter.clone(*op));
  for (auto [own, copy] : llvm::zip_equal(reductions, twin.getReductions()))
    if (keepsJ(own))
      rewriter.replaceAllUsesWith(own.results, copy.results);
  for (ReduceOp half : {op, twin}) {
    if (half->use_empty())
      half.erase();
    else
      (void)dropUnusedReducers(half, rewriter);
  }
}

struct SplitSweepsPass : kred::impl::SplitSweepsBase<SplitSweepsPass> {
  using Base::Base;

  void runOnOperation() override {
    for (ReduceOp op : llvm::to_vector(getOperation().getOps<ReduceOp>()))
      if (!forCpu || !canShareSweep(op))
        split(op);
    getOperation().walk(eraseDeadOps);
  }
};

} // namespace
