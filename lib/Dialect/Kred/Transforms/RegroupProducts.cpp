#include "Factors.h"

#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "kred/Dialect/Kred/Transforms/Expr.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"

namespace kred {
#define GEN_PASS_DEF_REGROUPPRODUCTS
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

class Regrouper {
public:
  explicit Regrouper(ReduceOp op) : op(op), facts(op), builder(op.getLoc(), op.getContext()) {}

  /// The facts know nothing of new values, so those take the old ones' places only at the end.
  void run() {
    SmallVector<std::pair<Value, Value>> folds;
    for (Operation &inner : op.getBody()->without_terminator())
      if (Expr regrouped = regroupFold(&inner))
        folds.emplace_back(inner.getResult(0), regrouped.get());

    Operation *yield = op.getBody()->getTerminator();
    builder.setInsertionPoint(yield);
    unsigned position = 0;
    for (ReducerAttr reducer : op.getReducers().getAsRange<ReducerAttr>()) {
      Value term = yield->getOperand(position);
      builder.setLoc(term.getLoc());
      if (reducer.getKind() == ReducerKind::Sum && getWidth(term) >= kLeastProductWidth)
        yield->setOperand(position, regroupTerm(term, 0).get());
      position += reducer.getNumTerms();
    }
    for (auto [old, regrouped] : folds)
      old.replaceAllUsesWith(regrouped);
    eraseDeadOps(op);
  }

private:
  bool variesWithPair(Value value) const { return facts.getDependence(value) == Dependence::Pair; }

  /// What varies least comes first, so that it can be hoisted. Of no factors, it is empty.
  Expr multiply(ArrayRef<Value> factors, bool narrows = false) {
    Expr product;
    for (Dependence level : {Dependence::Neither, Dependence::I, Dependence::J, Dependence::Pair}) {
      for (Value value : factors) {
        if (facts.getDependence(value) != level)
          continue;
        Expr factor = narrows ? Expr(builder, value).extract(0, 1) : Expr(builder, value);
        product = product ? product * factor : factor;
      }
    }
    return product;
  }

  /// The sum of x y w is a dot product of x w and y. No factor leaves the sum: an infinite one
  /// would then give an infinity where terms of both signs give NaN.
  Expr regroupFold(Operation *fold) {
    Value result = fold->getResult(0);
    if (!isa<SumOp, DotOp>(fold) || getWidth(fold->getOperand(0)) < kLeastProductWidth ||
        !variesWithPair(result) || facts.isFragile(result) ||
        fold->getOperand(0) == (isa<DotOp>(fold) ? fold->getOperand(1) : Value()))
      return {};
    Factors factors;
    for (Value operand : fold->getOperands())
      factors.add(operand);
    auto isPairwise = [&](Value value) { return variesWithPair(value); };
    auto all = llvm::to_vector(llvm::concat<Value>(factors.numbers, factors.vectors));
    if (llvm::any_of(all, isPairwise) || llvm::none_of(fold->getOperands(), isPairwise))
      return {};

    builder.setInsertionPoint(fold);
    builder.setLoc(fold->getLoc());
    SmallVector<Value> ofRow, ofColumn;
    for (Value factor : all)
      (facts.getDependence(factor) <= Dependence::I ? ofRow : ofColumn).push_back(factor);
    Expr total = dot(multiply(ofRow), multiply(ofColumn));
    return factors.isNegated ? -total : total;
  }

  /// Makes each addend one number times one vector, and moves its mask to the number.
  Expr regroupTerm(Value term, int depth) {
    Operation *inner = term.getDefiningOp();
    if (depth < Factors::kDeepest && variesWithPair(term) &&
        isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::NegFOp>(inner)) {
      Expr first = regroupTerm(inner->getOperand(0), depth + 1);
      if (isa<arith::NegFOp>(inner))
        return -first;
      Expr second = regroupTerm(inner->getOperand(1), depth + 1);
      return isa<arith::AddFOp>(inner) ? first + second : first - second;
    }

    auto choice = dyn_cast_or_null<arith::SelectOp>(inner);
    bool isMasked = choice && choice.getCondition().getDefiningOp<BroadcastOp>() &&
                    matchSplat(choice.getFalseValue()) == 0.0;
    Factors factors;
    factors.add(isMasked ? choice.getTrueValue() : term);
    if (factors.vectors.empty() ||
        llvm::none_of(factors.numbers, [&](Value number) { return variesWithPair(number); }))
      return {builder, term};

    Expr number = multiply(factors.numbers, /*narrows=*/true);
    Expr mask = isMasked ? Expr(builder, choice.getCondition()).narrow() : Expr();
    number = mask ? select(mask, number) : number;
    Expr product = number * multiply(factors.vectors);
    if (mask) {
      product = select(mask, product);
      if (auto guard = product.get().getDefiningOp<arith::SelectOp>())
        guard->setAttr(kGuardAttr, builder.getUnitAttr());
    }
    return factors.isNegated ? -product : product;
  }

  ReduceOp op;
  FormulaFacts facts;
  ImplicitLocOpBuilder builder;
};

struct RegroupProductsPass : kred::impl::RegroupProductsBase<RegroupProductsPass> {
  void runOnOperation() override {
    getOperation().walk([](ReduceOp op) {
      if (llvm::any_of(op.getBody()->without_terminator(),
                       [](Operation &inner) {
                         return getWidth(inner.getResult(0)) >= kLeastProductWidth;
                       }) ||
          llvm::any_of(op.getBody()->getArguments(),
                       [](Value argument) { return getWidth(argument) >= kLeastProductWidth; }))
        Regrouper(op).run();
    });
  }
};

} // namespace
