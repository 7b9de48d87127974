#include "SplitSweeps.h"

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
  // 0 times infinity may be NaN between two ends that are not. One of those is -inf, unless
  // clamped.
  bool mayClamp = true;
  for (int link = 0; link < kLongestChain && value.hasOneUse(); ++link) {
    Operation *user = *value.user_begin();
    if (isa<YieldOp>(user))
      return true;
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp, math::SqrtOp>(user) &&
        !(isa<arith::MinimumFOp, arith::MaximumFOp>(user) && mayClamp) &&
        !(isa<arith::DivFOp>(user) && user->getOperand(0) == value))
      return false;
    mayClamp &= !isa<arith::MulFOp, arith::DivFOp>(user);
    value = user->getResult(0);
  }
  return false;
}

/// Whether the op only sets a distance against a constant that stands for 0.
bool testsForZero(Operation *op, Value distance) {
  constexpr double kTiny = 0x1p-20;
  return isa<arith::CmpFOp, arith::MaximumFOp>(op) && op->getOperand(0) == distance &&
         std::abs(matchSplat(op->getOperand(1)).value_or(1)) < kTiny;
}

bool hasExponentialReducer(ReduceOp op) {
  return llvm::any_of(op.getReducers().getAsRange<ReducerAttr>(),
                      [](ReducerAttr reducer) { return reducer.getInfo().exponential; });
}

/// An exponent must get the same bits in a backward pass, where these ops' rules add comparisons.
bool reachesKinkBesideExponent(ReduceOp op, Value distance) {
  if (!hasExponentialReducer(op) && op.getOps<math::ExpOp>().empty() &&
      op.getOps<math::Exp2Op>().empty())
    return false;
  SetVector<Value> reached;
  reached.insert(distance);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Operation *user : reached[next].getUsers()) {
      if (isa<arith::MinimumFOp, arith::MaximumFOp, math::AbsFOp, math::PowFOp, math::Atan2Op,
              MinOp, MaxOp>(user) &&
          !testsForZero(user, distance))
        return true;
      reached.insert_range(user->getResults());
    }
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
    if (isa<arith::CmpFOp>(user) && testsForZero(user, distance))
      return false;
    return isJump(user) || facts.isFragile(user->getResult(0));
  });
}

SmallVector<Operation *> findDistances(ReduceOp op) {
  SmallVector<Operation *> distances;
  for (Operation &inner : op.getBody()->without_terminator())
    if (Distance::match(&inner) && getWidth(inner.getOperand(0)) >= kLeastExpandedWidth &&
        getWidth(inner.getOperand(0)) <= kMostProductWidth)
      distances.push_back(&inner);
  return distances;
}

void findProducts(ReduceOp op) {
  SmallVector<Operation *> distances = findDistances(op);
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
    } else if (getWidth(inner->getOperand(0)) > kMostSummedWidth) {
      setExpansion(inner, Expansion::None, "so many partial sums would lose accuracy");
    } else if (needsExactValue(distance, facts)) {
      setExpansion(inner, Expansion::None,
                   "it reaches a comparison, an index or the edge of a domain, where one rounding "
                   "could change the result");
    } else if (reachesKinkBesideExponent(op, distance)) {
      setExpansion(
          inner, Expansion::None,
          "it reaches a kink or a power, and an exponent must match that of the derivative");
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
  void runOnOperation() override {
    // A backward pass has no index reducer, so none may sway the choice for an exponent.
    for (ReduceOp op : llvm::to_vector(getOperation().getOps<ReduceOp>()))
      if (hasExponentialReducer(op) && !findDistances(op).empty())
        splitSweep(op, [](ReducerAttr reducer) { return reducer.getInfo().hasIndex; });
    getOperation().walk(eraseDeadOps);
    getOperation().walk(findProducts);
  }
};

} // namespace
