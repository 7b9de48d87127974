// Derivative rules that users write in their formulas.

#include "Derivatives.h"

#include "mlir/IR/IRMapping.h"

namespace kred {
#define GEN_PASS_DEF_STRIPANNOTATIONS
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

/// A rule binds its own kind of placeholder, so that its op's result does not depend on those.
template <typename RuleOp> static OperandRange getUnbound(Operation *op) {
  return isa<RuleOp>(op) ? op->getOperands().take_front() : op->getOperands();
}

RuleBodies::RuleBodies(Block *formula)
    : RuleBodies(llvm::to_vector(llvm::make_pointer_range(*formula))) {}

RuleBodies::RuleBodies(ArrayRef<Operation *> ops) {
  for (Operation &op : llvm::make_pointee_range(ops)) {
    if (op.getNumResults() == 0)
      continue;
    Value result = op.getResult(0);
    if (isa<TangentOp>(op) || llvm::any_of(getUnbound<WithDerivativeOp>(&op),
                                           [&](Value operand) { return linear.contains(operand); }))
      linear.insert(result);
    if (isa<CotangentOp>(op))
      open[result] = {op.getOperand(0), getWidth(result)};
    for (Value operand : getUnbound<WithCotangentOp>(&op)) {
      if (!open.contains(operand))
        continue;
      Owner other = open[operand], &own = open.try_emplace(result, other).first->second;
      own = {own.value == other.value ? own.value : Value(),
             own.width == other.width ? own.width : -1};
    }
  }
}

/// The ops that `root` is computed from and that pass the test, in program order.
static SmallVector<Operation *> findConeWhere(Value root, function_ref<bool(Value)> belongs,
                                              function_ref<OperandRange(Operation *)> getOperands) {
  SetVector<Operation *> found;
  auto visit = [&](Value value) {
    if (isa<OpResult>(value) && belongs(value))
      found.insert(value.getDefiningOp());
  };
  visit(root);
  for (size_t next = 0; next < found.size(); ++next)
    llvm::for_each(getOperands(found[next]), visit);
  SmallVector<Operation *> cone(found.begin(), found.end());
  llvm::sort(cone, [](Operation *a, Operation *b) { return a != b && a->isBeforeInBlock(b); });
  return cone;
}

SmallVector<Operation *> kred::findCone(Value root) {
  return findConeWhere(
      root, [](Value) { return true; }, [](Operation *op) { return op->getOperands(); });
}

LogicalResult RuleBodies::addTangent(ImplicitLocOpBuilder &builder, Operation *op,
                                     DenseMap<Value, Expr> &tangents) const {
  Value result = op->getResult(0);
  if (!holdsFloats(result) || contains(result))
    return success();
  builder.setLoc(op->getLoc());
  SmallVector<Expr> x, d;
  for (Value operand : op->getOperands()) {
    x.emplace_back(builder, operand);
    d.push_back(tangents.lookup(operand));
  }
  FailureOr<Expr> tangent = Expr();
  if (auto custom = dyn_cast<WithDerivativeOp>(op))
    tangent = instantiate(builder, custom, tangents);
  else if (llvm::any_of(d, [](Expr value) { return bool(value); }))
    tangent = getTangent(op, {builder, result}, x, d);
  if (failed(tangent))
    return isa<SoftDtwGradientOp>(op) ? op->emitError() << "SoftDTW_SqDist has no second derivative"
                                      : op->emitOpError() << "has no derivative";
  tangents[result] = tangent.value_or(Expr());
  return success();
}

/// The tangent of a linear formula is that formula, so the ops' own rules substitute into it, and
/// keep zeros symbolic.
Expr RuleBodies::instantiate(ImplicitLocOpBuilder &builder, WithDerivativeOp op,
                             const DenseMap<Value, Expr> &known) const {
  Operation *input = op.getInput().getDefiningOp();
  SmallVector<Operation *> cone = findConeWhere(
      op.getRule(),
      [&](Value value) {
        return linear.contains(value) || (input && input->isBeforeInBlock(value.getDefiningOp()));
      },
      [](Operation *inner) {
        return isa<TangentOp>(inner) ? inner->getOperands().take_front(0) : inner->getOperands();
      });
  IRMapping factors;
  // An input that is a constant, or the rule's own argument, stands for itself.
  if (input && !isa<arith::ConstantOp>(input) && llvm::none_of(cone, [&](Operation *inner) {
        return isa<TangentOp>(inner) && inner->getOperand(0) == op.getInput();
      }))
    factors.map(op.getInput(), op.getResult());

  DenseMap<Value, Expr> values;
  for (Operation *inner : cone) {
    Value result = inner->getResult(0);
    if (isa<TangentOp>(inner)) {
      values[result] = known.lookup(inner->getOperand(0));
      continue;
    }
    // A nested rule that reads the input is copied whole, so its linear ops are too.
    if (llvm::any_of(inner->getOperands(),
                     [&](Value operand) { return factors.contains(operand); }))
      builder.clone(*inner, factors);
    SmallVector<Expr> operands, tangents;
    for (Value operand : inner->getOperands()) {
      operands.emplace_back(builder, factors.lookupOrDefault(operand));
      tangents.push_back(values.lookup(operand));
    }
    if (linear.contains(result) &&
        llvm::any_of(tangents, [](Expr tangent) { return bool(tangent); }))
      values[result] = getTangent(inner, {builder, result}, operands, tangents).value_or(Expr());
  }
  return values.lookup(op.getRule());
}

Expr RuleBodies::instantiate(ImplicitLocOpBuilder &builder, WithCotangentOp op,
                             Expr cotangent) const {
  IRMapping mapping;
  for (Operation *inner : findConeWhere(
           op.getRule(), [&](Value value) { return open.contains(value); },
           getUnbound<WithCotangentOp>)) {
    if (isa<CotangentOp>(inner))
      mapping.map(inner->getResult(0), cotangent.get());
    else
      builder.clone(*inner, mapping);
  }
  return cotangent.wrap(mapping.lookupOrDefault(op.getRule()));
}

/// Whether an op is linear in the operands that depend on tangents.
static bool isLinear(Operation *op, const DenseSet<Value> &linear) {
  auto isTerm = [&](Value value) { return linear.contains(value) || matchSplat(value) == 0.0; };
  if (isa<arith::MulFOp, DotOp, ContractOp>(op))
    return linear.contains(op->getOperand(0)) != linear.contains(op->getOperand(1));
  if (isa<arith::DivFOp>(op))
    return !linear.contains(op->getOperand(1));
  if (isa<arith::SelectOp>(op))
    return llvm::all_of(op->getOperands().drop_front(), isTerm);
  if (isa<TangentOp>(op))
    return !linear.contains(op->getOperand(0));
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, SumOp, BroadcastOp, ExtractOp, ConcatOp,
             PermuteOp>(op) &&
         llvm::all_of(op->getOperands(), isTerm);
}

LogicalResult RuleBodies::verifyOp(Operation *op, bool isWritten) const {
  if (linear.contains(op->getResult(0)) && !isLinear(op, linear))
    return op->emitError() << "a derivative rule must be linear in the tangents, and this step "
                              "is not: each term needs exactly one tangent as a factor";
  if (auto custom = dyn_cast<WithDerivativeOp>(op);
      custom && !linear.contains(custom.getRule()) && matchSplat(custom.getRule()) != 0.0)
    return op->emitError() << "the derivative rule uses no tangent; multiply each partial "
                              "derivative by the tangent of its argument";
  auto custom = dyn_cast<WithCotangentOp>(op);
  auto owner = custom ? open.find(custom.getRule()) : open.end();
  if (owner != open.end() && (owner->second.width != getWidth(custom) ||
                              (isWritten && owner->second.value != custom.getInput())))
    return op->emitError() << "the rule reads the cotangent of another value; if it is the same "
                              "term, give that a name";
  return success();
}

LogicalResult RuleBodies::verifyTerm(Value term) const {
  if (!contains(term))
    return success();
  return emitError(term.getLoc())
         << (linear.contains(term) ? "a tangent" : "a cotangent")
         << " has a value only inside its rule, but the result depends on one";
}

LogicalResult kred::verifyRules(ReduceOp op, bool isWritten) {
  RuleBodies rules(op.getBody());
  for (Operation &inner : op.getBody()->without_terminator())
    if (failed(rules.verifyOp(&inner, isWritten)))
      return failure();
  return success(llvm::all_of(op.getBody()->getTerminator()->getOperands(),
                              [&](Value term) { return succeeded(rules.verifyTerm(term)); }));
}

void kred::stripRules(ReduceOp op) {
  for (Operation &inner : op.getBody()->without_terminator())
    if (isa<StopGradientOp, WithDerivativeOp, WithCotangentOp>(inner))
      inner.getResult(0).replaceAllUsesWith(inner.getOperand(0));
  eraseDeadOps(op);
}

namespace {

struct StripAnnotationsPass : kred::impl::StripAnnotationsBase<StripAnnotationsPass> {
  void runOnOperation() override {
    for (ReduceOp op : getOperation().getOps<ReduceOp>()) {
      stripRules(op);
      for (Operation &inner : *op.getBody())
        inner.removeDiscardableAttr(kNameAttr);
    }
  }
};

} // namespace
