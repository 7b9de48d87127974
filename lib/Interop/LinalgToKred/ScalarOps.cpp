// The ops of arith and math, in those that a kernel's formula may use.

#include "Reader.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

/// Small whole powers are products, which keeps a squared distance recognisable.
static const Term *raiseToPower(Terms &terms, const Term *base, double exponent) {
  constexpr double kMaxProducts = 4;
  if (exponent < 1 || exponent > kMaxProducts || exponent != std::floor(exponent))
    return terms.apply<math::PowFOp>({base, terms.constant(base->type, exponent)});
  return exponent == 1
             ? base
             : terms.apply<arith::MulFOp>({raiseToPower(terms, base, exponent - 1), base});
}

static const Term *compareNarrow(Terms &terms, arith::CmpFPredicate predicate, const Term *lhs,
                                 const Term *rhs) {
  // Front ends widen a value to compare it with a Python number.
  if (lhs->is<arith::ExtFOp>() && lhs->operands[0]->type.isF32() && rhs->isConstant())
    if (const Term *narrow = terms.constant(lhs->operands[0]->type, rhs->number);
        narrow->number == rhs->number)
      return terms.compare(predicate, lhs->operands[0], narrow);
  return terms.compare(predicate, lhs, rhs);
}

static const Term *convert(Terms &terms, Operation *op, const Term *input) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (!type.isF32() && !type.isF64())
    return nullptr;
  if (isa<arith::UIToFPOp>(op))
    return input->type.isInteger(1) ? terms.apply<arith::SelectOp>(
                                          {input, terms.constant(type, 1), terms.constant(type, 0)})
                                    : nullptr;
  if (input->isConstant() && !op->hasAttr("roundingmode"))
    return terms.constant(type, input->number);
  if (!isa<arith::ExtFOp>(op))
    return nullptr;
  Term widened = *terms.apply<arith::ExtFOp>({input});
  widened.type = type;
  return terms.intern(widened);
}

const Term *raising::applyScalarOp(Terms &terms, Operation *op, ArrayRef<const Term *> operands) {
  if (operands.empty() || op->getNumResults() != 1)
    return nullptr;
  const Term *x = operands.front(), *y = operands.back();
  auto number = [&](double value) { return terms.constant(x->type, value); };
  auto divide = [&](const Term *a, const Term *b) { return terms.apply<arith::DivFOp>({a, b}); };

  if (isa<math::FPowIOp, math::PowFOp>(op) && y->isConstant() &&
      number(y->number)->number == y->number)
    return raiseToPower(terms, x, y->number);
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp,
          arith::MinimumFOp, arith::MaximumFOp, arith::SelectOp, math::AbsFOp, math::FloorOp,
          math::RoundOp, math::SqrtOp, math::FmaOp, math::ExpOp, math::Exp2Op, math::ExpM1Op,
          math::LogOp, math::Log1pOp, math::PowFOp, math::SinOp, math::CosOp, math::AsinOp,
          math::AcosOp, math::AtanOp, math::Atan2Op, math::TanhOp, math::ErfOp>(op) ||
      (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) && x->type.isInteger(1)))
    return terms.apply(op->getName().getStringRef(), operands);
  if (auto test = dyn_cast<arith::CmpFOp>(op))
    return compareNarrow(terms, test.getPredicate(), x, y);
  if (isa<arith::TruncFOp, arith::ExtFOp, arith::SIToFPOp, arith::UIToFPOp>(op))
    return convert(terms, op, x);
  if (isa<arith::MinNumFOp, arith::MaxNumFOp>(op)) {
    const Term *extremum = isa<arith::MinNumFOp>(op) ? terms.apply<arith::MinimumFOp>(operands)
                                                     : terms.apply<arith::MaximumFOp>(operands);
    return terms.ifNan(x, y, terms.ifNan(y, x, extremum));
  }
  // kred.rsqrt differs at 0.
  if (isa<math::RsqrtOp>(op))
    return divide(number(1), terms.apply<math::SqrtOp>(x));
  if (isa<math::Log2Op, math::Log10Op>(op)) {
    Term quotient =
        *divide(terms.apply<math::LogOp>(x),
                number(isa<math::Log2Op>(op) ? llvm::numbers::ln2 : llvm::numbers::ln10));
    quotient.hasLogQuotient = true;
    return terms.intern(quotient);
  }
  if (isa<math::TanOp>(op))
    return divide(terms.apply<math::SinOp>(x), terms.apply<math::CosOp>(x));
  if (isa<math::CeilOp>(op))
    return terms.apply<arith::NegFOp>(terms.apply<math::FloorOp>(terms.apply<arith::NegFOp>(x)));
  return nullptr;
}
