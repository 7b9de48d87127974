#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

FormulaFacts::FormulaFacts(ReduceOp op) {
  Block *body = op.getBody();
  for (BlockArgument argument : body->getArguments()) {
    Role role = op.getRole(argument);
    if (role == Role::I || role == Role::J)
      dependences[argument] = role == Role::I ? Dependence::I : Dependence::J;
    else if (role == Role::Pair)
      dependences[argument] = Dependence::Pair;
  }
  for (Operation &inner : body->without_terminator()) {
    // Coordinates and gathers make sense only in the op that they were written for.
    auto bits = static_cast<unsigned>(isa<IndexOp, SizeOp, GatherOp>(inner) ? Dependence::Pair
                                                                            : Dependence::Neither);
    for (Value operand : inner.getOperands())
      bits |= static_cast<unsigned>(getDependence(operand));
    dependences[inner.getResult(0)] = static_cast<Dependence>(bits);
    Signs inferred = inferSigns(&inner);
    signs[inner.getResult(0)] = inferred;
  }
  findFragile(op);
}

FormulaFacts::Signs FormulaFacts::inferSigns(Operation *op) const {
  if (std::optional<double> number = matchSplat(op->getResult(0)))
    return {std::signbit(*number), !std::signbit(*number)};
  if (isa<SqDistOp, IotaOp, RsqrtOp, math::AbsFOp, math::SqrtOp, math::ExpOp, math::Exp2Op>(op))
    return {false, true};
  if (op->getNumOperands() == 0)
    return {};

  Signs a = getSigns(op->getOperand(0)), b = getSigns(op->getOperands().back());
  if (isa<BroadcastOp, ExtractOp, PermuteOp, SumOp, MinOp, MaxOp, AssumeNormalOp>(op))
    return a;
  if (isa<arith::NegFOp>(op))
    return {a.positive, a.negative};
  if (isa<arith::AddFOp>(op))
    return {a.negative || b.negative, a.positive || b.positive};
  if (isa<arith::MaximumFOp>(op))
    return {a.negative && b.negative, a.positive || b.positive};
  if (isa<arith::MinimumFOp>(op))
    return {a.negative || b.negative, a.positive && b.positive};
  if (isa<arith::MulFOp, DotOp>(op) && op->getOperand(0) == op->getOperand(1))
    return {false, true};
  // A quotient is left out: a divisor that is never negative may still be -0.
  if (isa<arith::MulFOp, DotOp>(op))
    return {(a.negative && b.positive) || (a.positive && b.negative),
            (a.positive && b.positive) || (a.negative && b.negative)};
  if (std::optional<double> divisor = matchSplat(op->getOperands().back());
      divisor && isa<arith::DivFOp>(op) && *divisor > 0)
    return a;
  return {};
}

bool FormulaFacts::mayCancel(Operation *op) const {
  if (isa<math::FmaOp, SumOp, DotOp, ContractOp, SoftDtwOp, SoftDtwGradientOp>(op))
    return mayBeNegative(op->getResult(0));
  if (!isa<arith::AddFOp, arith::SubFOp>(op))
    return isa<SqDistOp>(op);
  Signs a = getSigns(op->getOperand(0)), b = getSigns(op->getOperand(1));
  if (isa<arith::SubFOp>(op))
    std::swap(b.negative, b.positive);
  return (a.positive && b.negative) || (a.negative && b.positive);
}

bool kred::isJump(Operation *op) {
  if (isa<arith::CmpFOp>(op))
    return !std::isinf(matchSplat(op->getOperand(1)).value_or(0));
  return isa<FloorIndexOp, math::FloorOp, math::RoundOp, math::AsinOp, math::AcosOp>(op);
}

void FormulaFacts::findFragile(ReduceOp op) {
  // A tie between two terms is a jump too.
  for (const Reduction &reduction : op.getReductions())
    if (reduction.reducer.getInfo().hasIndex)
      fragile.insert_range(reduction.terms);

  // Near 0, these values' absolute errors are magnified. Only a cancellation makes those matter.
  DenseSet<Value> nearEdge;
  for (Operation &inner : llvm::reverse(op.getBody()->without_terminator())) {
    Value result = inner.getResult(0);
    if (nearEdge.contains(result) && mayCancel(&inner))
      fragile.insert(result);
    if (isFragile(result) || isJump(&inner) ||
        (isa<math::Log1pOp>(inner) && mayBeNegative(inner.getOperand(0))))
      fragile.insert_range(inner.getOperands());
    if (isa<math::SqrtOp, RsqrtOp, math::LogOp, math::PowFOp>(inner))
      nearEdge.insert(inner.getOperand(0));
    else if (nearEdge.contains(result) && !isa<math::ExpOp, math::Exp2Op>(inner))
      nearEdge.insert_range(inner.getOperands());
  }
}
