#include "Adder.h"

using namespace mlir;
using namespace kred;

/// a + b and its rounding error, whichever is the larger. Kahan's own step would lose a small total
/// to a large term.
static WideSum twoSum(const Pack &a, const Pack &b) {
  Pack sum = a + b, fromB = sum - a, fromA = sum - fromB, lostA = a - fromA;
  return {sum, lostA + (b - fromB)};
}

/// The error of a sum that is not finite is NaN.
static Pack getError(const WideSum &sum) { return select(abs(sum.high) < kInfinity, sum.low, 0.0); }

Adder::Adder(const Reducer::Context &context)
    : floatType(context.floatType), totalType(context.accumulation == Accumulation::Float64
                                                  ? Float64Type::get(floatType.getContext())
                                                  : floatType),
      isExact(context.accumulation == Accumulation::Kahan) {}

Packs Adder::start(const PackArray &totals, int64_t count) const {
  return Packs(isExact ? 2 * count : count, totals.zero());
}

void Adder::add(Packs &sums, int64_t number, const Pack &term) const {
  if (!isExact) {
    sums[number] = accumulate(sums[number], term.cast<arith::ExtFOp>(totalType));
    return;
  }
  WideSum next = twoSum(sums[2 * number], term);
  sums[2 * number] = next.high;
  sums[2 * number + 1] = sums[2 * number + 1] + next.low;
}

WideSum Adder::addToTotal(const WideSum &total, const Packs &sums, int64_t number) const {
  return isExact ? merge(total, {sums[2 * number], sums[2 * number + 1]})
                 : total.plus(sums[number]);
}

WideSum Adder::merge(const WideSum &a, const WideSum &b) const {
  if (!isExact)
    return a.plus(b);
  WideSum highs = twoSum(a.high, b.high);
  WideSum sum = twoSum(highs.high, getError({highs.high, highs.low + (a.low + b.low)}));
  return {sum.high, getError(sum)};
}

WideSum Adder::scale(const WideSum &total, const Pack &factor) const {
  return total.times(factor.cast<arith::ExtFOp>(totalType));
}

Pack Adder::round(const WideSum &total) const {
  return total.value().cast<arith::TruncFOp>(floatType);
}
