#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"

#include "llvm/Support/FormatVariadic.h"

namespace kred {
#define GEN_PASS_DEF_FINDPRODUCTS
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

/// Below this width, the checks and the pairs that fail them cost what the expansion saves.
constexpr int64_t kLeastExpandedWidth = 20;

/// Whether the op only picks terms by comparing them, and its term rises or falls with the value.
/// Rounding keeps the order of numbers, so that holds for the computed term too.
bool onlyRanks(ReduceOp op, Value value) {
  constexpr int kLongestChain = 8;
  SmallVector<Reduction> reductions = op.getReductions();
  if (reductions.size() != 1 || !reductions[0].reducer.getInfo().compares)
    return false;
  for (int link = 0; link < kLongestChain && value.hasOneUse(); ++link) {
    Operation *user = *value.user_begin();
    if (isa<YieldOp>(user))
      return true;
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp, arith::MinimumFOp,
             arith::MaximumFOp, math::SqrtOp>(user) &&
        !(isa<arith::DivFOp>(user) && user->getOperand(0) == value))
      return false;
    value = user->getResult(0);
  }
  return false;
}

/// Between whole numbers a direct distance is exact, and a formula may rely on that. An accepted
/// expansion is positive, so its own root and a comparison with 0 are safe.
bool needsExactValue(Value distance, const FormulaFacts &facts) {
  return llvm::any_of(distance.getUsers(), [&](Operation *user) {
    if (isa<YieldOp>(user))
      return llvm::any_of(user->getParentOfType<ReduceOp>().getReducers().getAsRange<ReducerAttr>(),
                          [](ReducerAttr reducer) { return reducer.getInfo().hasIndex; });
    if (isa<arith::CmpFOp>(user) && matchSplat(user->getOperand(1)) == 0.0)
      return false;
    return isJump(user) || facts.isFragile(user->getResult(0));
  });
}

void findProducts(ReduceOp op) {
  SmallVector<Operation *> distances;
  for (Operation &inner : op.getBody()->without_terminator())
    if (Distance::match(&inner) && getWidth(inner.getOperand(0)) >= kLeastExpandedWidth &&
        getWidth(inner.getOperand(0)) <= kMostProductWidth)
      distances.push_back(&inner);
  if (distances.empty())
    return;

  FormulaFacts facts(op);
  bool screens = false;
  for (Operation *inner : distances) {
    Value distance = inner->getResult(0);
    if (auto plain = dyn_cast<SqDistOp>(inner); plain && plain.getLoose()) {
      setExpansion(inner, Expansion::Loose, "the formula asks for it with FastSqDist");
    } else if (!screens && onlyRanks(op, distance)) {
      screens = true;
      setExpansion(inner, Expansion::Screened,
                   "the reducer only ranks it, so the pairs that could win are computed directly");
    } else if (needsExactValue(distance, facts)) {
      setExpansion(inner, Expansion::None,
                   "it reaches a comparison, an index or the edge of a domain, where one rounding "
                   "could change the result");
    } else {
      setExpansion(inner, Expansion::Checked,
                   llvm::formatv("pairs whose centred squared norms add up to over {0:f0} times "
                                 "the distance are computed directly",
                                 kMostCancellation)
                       .str());
    }
  }
}

struct FindProductsPass : kred::impl::FindProductsBase<FindProductsPass> {
  void runOnOperation() override { getOperation().walk(findProducts); }
};

} // namespace
