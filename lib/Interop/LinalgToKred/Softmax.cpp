#include "Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

/// The operands of the difference in `exp(exponent - shift)`, or nulls.
static std::pair<const Term *, const Term *> matchShifted(const Term *term) {
  if (!term->is<math::ExpOp>() || !term->operands[0]->is<arith::SubFOp>())
    return {};
  return {term->operands[0]->operands[0], term->operands[0]->operands[1]};
}

/// What `total` reduces, as a term over j. Null if it is no such reduction.
const Term *SoftmaxMatcher::getTerms(const Term *total, ReducerKind reducer) {
  total = reader.peel(total);
  if (!total->reduces(reducer) || total->variesWith(j))
    return nullptr;
  const Term *body = reader.terms.rebind(total, j);
  return body ? expand(body) : nullptr;
}

bool SoftmaxMatcher::isMaximum(const Term *shift, const Term *exponent) {
  const Term *body = getTerms(shift, ReducerKind::Max);
  return body == exponent ||
         body == reader.terms.ifNan(exponent, reader.terms.constant(exponent->type, -kInfinity),
                                    exponent);
}

/// A maximum may start from the lowest float or from NaN. That changes it only where the softmax is
/// NaN anyway.
const Term *SoftmaxMatcher::skipStart(const Term *shift) {
  shift = reader.peel(shift);
  double lowest = shift->type.isF32() ? std::numeric_limits<float>::lowest()
                                      : std::numeric_limits<double>::lowest();
  if (shift->is<arith::MaximumFOp>() && reader.peel(shift->operands[0])->isConstant(lowest))
    return shift->operands[1];
  const Term *maximum = shift->is<arith::SelectOp>() ? shift->operands[1] : shift;
  if (!maximum->reduces(ReducerKind::Max) || !maximum->operands[0]->is<arith::SelectOp>())
    return shift;
  const Term *fromNan = reader.terms.reduceNumbers(
      ReducerKind::Max, maximum->reduced, maximum->operands[0]->operands[2], /*orNan=*/true);
  return shift == fromNan ? maximum : shift;
}

/// The `m` of `isinf(m) ? 0 : m`, or null.
const Term *SoftmaxMatcher::skipGuard(const Term *shift) {
  using Predicate = arith::CmpFPredicate;
  shift = reader.peel(shift);
  if (!shift->is<arith::SelectOp>())
    return nullptr;
  const Term *test = reader.peel(shift->operands[0]);
  if (!test->is<arith::CmpFOp>() || !reader.peel(test->operands[1])->isConstant(kInfinity))
    return nullptr;
  bool isInfinite = llvm::is_contained({Predicate::OEQ, Predicate::UEQ}, test->predicate);
  bool isFinite =
      llvm::is_contained({Predicate::ONE, Predicate::UNE, Predicate::OLT}, test->predicate);
  const Term *magnitude = reader.peel(test->operands[0]);
  const Term *kept = reader.peel(shift->operands[isInfinite ? 2 : 1]);
  bool matches = (isInfinite || isFinite) && magnitude->is<math::AbsFOp>() &&
                 reader.peel(magnitude->operands[0]) == kept &&
                 reader.peel(shift->operands[isInfinite ? 1 : 2])->isConstant(0);
  return matches ? kept : nullptr;
}

SmallVector<const Term *> SoftmaxMatcher::matchLogSumExp(const Term *term, const Term *shift) {
  auto [exponent, inner] = matchShifted(term);
  if (!exponent || reader.peel(inner) != reader.peel(shift))
    return {};
  // Without the guard, an infinite maximum gives NaN, which the reducer would not.
  const Term *maximum = skipGuard(shift);
  if (!maximum || !isMaximum(maximum, exponent))
    return {};
  return {exponent};
}

SmallVector<const Term *> SoftmaxMatcher::matchSoftmaxSum(const Term *term, const Term *divisor) {
  // A product that reuses its terms has exponentially many factors.
  constexpr size_t kMaxFactors = 16;
  SmallVector<const Term *> factors{term}, divisors;
  if (divisor)
    divisors.push_back(divisor);
  for (size_t next = 0; next < factors.size() && factors.size() < kMaxFactors;) {
    const Term *factor = factors[next];
    if (!factor->is<arith::MulFOp>() && !factor->is<arith::DivFOp>()) {
      ++next;
      continue;
    }
    factors[next] = factor->operands[0];
    (factor->is<arith::MulFOp>() ? factors : divisors).push_back(factor->operands[1]);
  }

  for (const Term *&factor : factors) {
    auto [exponent, shift] = matchShifted(factor);
    if (!exponent)
      continue;
    auto *total = llvm::find_if(divisors, [&](const Term *candidate) {
      return getTerms(candidate, ReducerKind::Sum) == factor;
    });
    if (total == divisors.end() || !isMaximum(skipStart(shift), exponent))
      continue;
    // Any other divisor of the sum stays outside. Terms of both signs over 0 would add up to NaN.
    if (divisor && total != divisors.begin())
      continue;
    divisors.erase(total);
    factors.erase(&factor);
    const Term *weight = factors.empty() ? reader.terms.constant(term->type, 1) : factors[0];
    for (size_t next = 1; next < factors.size(); ++next)
      weight = reader.terms.apply<arith::MulFOp>({weight, factors[next]});
    for (const Term *other : divisors)
      weight = reader.terms.apply<arith::DivFOp>({weight, other});
    return {exponent, weight};
  }
  return {};
}
