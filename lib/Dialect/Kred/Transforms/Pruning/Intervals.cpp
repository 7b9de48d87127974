// One rule for each op. Rounding is monotonic, so a sum of two ends needs no margin. Products have
// one because they may be fused, and functions because they are approximate.

#include "Intervals.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

// Those of f32, since the same IR serves both precisions.
constexpr double kUlp = std::numeric_limits<float>::epsilon();
constexpr double kTiny = 4 * std::numeric_limits<float>::min();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kOfFunctions = 32;

Expr least(Expr a, Expr b) { return apply<arith::MinimumFOp>(a, b); }
Expr most(Expr a, Expr b) { return apply<arith::MaximumFOp>(a, b); }

Interval widen(const Interval &a, double ulps) {
  Expr less = a.low.like(1 - ulps * kUlp), more = a.low.like(1 + ulps * kUlp);
  return {a.low * select(compare(a.low, Is::OGT, 0), less, more),
          a.high * select(compare(a.high, Is::OGT, 0), more, less)};
}

Interval pad(const Interval &a, Expr margin) { return {a.low - margin, a.high + margin}; }

/// Every way to get NaN from numbers leaves an end NaN, or the two ends infinite and opposite.
Interval checked(const Interval &a) {
  Expr sum = a.low + a.high, isUnknown = compare(sum, Is::UNO, sum), nan = sum.like(kNan);
  return {select(isUnknown, nan, a.low), select(isUnknown, nan, a.high)};
}

Interval add(const Interval &a, const Interval &b) {
  return checked({a.low + b.low, a.high + b.high});
}
Interval negate(const Interval &a) { return {-a.high, -a.low}; }

Interval absolute(const Interval &a) {
  return {most(most(a.low, -a.high), a.low.like(0)), a.getSize()};
}

/// For an op that is monotonic in each operand.
template <typename Op> Interval corners(const Interval &a, const Interval &b) {
  Expr w = apply<Op>(a.low, b.low), x = apply<Op>(a.low, b.high), y = apply<Op>(a.high, b.low),
       z = apply<Op>(a.high, b.high);
  return {least(least(w, x), least(y, z)), most(most(w, x), most(y, z))};
}

Interval multiply(const Interval &a, const Interval &b) {
  if (a.low.get() != b.low.get() || a.high.get() != b.high.get())
    return checked(widen(corners<arith::MulFOp>(a, b), 2));
  Interval size = absolute(a);
  return widen({size.low * size.low, size.high * size.high}, 2);
}

Interval unknownWhere(Expr mask, const Interval &a) {
  return checked({select(mask, a.low.like(kNan), a.low), a.high});
}

/// The features may be added in any order.
Interval addFeatures(const Interval &a) {
  double margin = static_cast<double>(a.low.width() + 1) * kUlp;
  auto slack = [&](Expr end) { return margin * sum(apply<math::AbsFOp>(end)); };
  return checked({sum(a.low) - slack(a.low), sum(a.high) + slack(a.high)});
}

template <typename Op> Interval rise(const Interval &a, double ulps = kOfFunctions) {
  return checked(widen({apply<Op>(a.low), apply<Op>(a.high)}, ulps));
}

/// Near the least normal number, a result may or may not flush to 0.
template <typename Op> Interval exponential(const Interval &a) {
  // The argument is rounded again when it is scaled.
  Interval own = widen(a, 2), result = rise<Op>(own);
  auto isFlushed = [](Expr value) { return compare(value, Is::OEQ, 0); };
  return {select(isFlushed(apply<Op>(own.low - 1)), a.low.like(0), result.low),
          select(isFlushed(result.high), apply<Op>(own.high + a.low.like(1)), result.high)};
}

Interval compareEnds(Is predicate, const Interval &a, const Interval &b) {
  Expr isKnown = compare(a.low, Is::ORD, b.low);
  auto unless = [&](Expr must, Expr may) {
    return Interval{must & isKnown, may | invert(isKnown)};
  };
  switch (predicate) {
  case Is::OLT:
  case Is::ULT:
  case Is::OLE:
  case Is::ULE:
    return unless(compare(a.high, predicate, b.low), compare(a.low, predicate, b.high));
  case Is::OGT:
  case Is::UGT:
  case Is::OGE:
  case Is::UGE:
    return unless(compare(a.low, predicate, b.high), compare(a.high, predicate, b.low));
  case Is::OEQ:
  case Is::UEQ:
    return unless(compare(a.low, Is::OEQ, b.high) & compare(a.high, Is::OEQ, b.low),
                  compare(a.low, Is::OLE, b.high) & compare(b.low, Is::OLE, a.high));
  case Is::ORD:
    return {isKnown, isKnown.like(1, isKnown.width())};
  case Is::ONE:
  case Is::UNE:
  case Is::UNO: {
    Interval opposite = compareEnds(predicate == Is::UNO ? Is::ORD : Is::OEQ, a, b);
    return {invert(opposite.high), invert(opposite.low)};
  }
  default:
    return {isKnown.like(0, isKnown.width()), isKnown.like(1, isKnown.width())};
  }
}

Interval choose(const Interval &mask, const Interval &a, const Interval &b) {
  return {select(mask.low, a.low, select(mask.high, least(a.low, b.low), b.low)),
          select(mask.low, a.high, select(mask.high, most(a.high, b.high), b.high))};
}

class Bounder {
public:
  Bounder(ReduceOp op, ArrayRef<Interval> operands) : model(operands[0].low) {
    for (auto [argument, interval] : llvm::zip_equal(op.getBody()->getArguments(), operands))
      known[argument] = interval;
    for (Operation &inner : op.getBody()->without_terminator())
      known[inner.getResult(0)] = bound(&inner);
  }

  Interval get(Value value) const { return known.lookup(value); }

private:
  /// For an op that rises with each operand, and rounds nothing.
  Interval copy(Operation *op) const {
    auto with = [&](Expr Interval::*end) {
      IRMapping mapping;
      for (Value operand : op->getOperands())
        mapping.map(operand, (get(operand).*end).get());
      return model.wrap(model.getBuilder().clone(*op, mapping)->getResult(0));
    };
    Expr low = with(&Interval::low);
    return {low, op->getNumOperands() == 0 ? low : with(&Interval::high)};
  }

  Interval unknown(Value value) const {
    int64_t width = getWidth(value);
    if (holdsFloats(value))
      return {model.like(kNan, width), model.like(kNan, width)};
    Expr mask = compare(model, Is::ORD, model);
    return {mask.like(0, width), mask.like(1, width)};
  }

  Interval bound(Operation *op) const {
    SmallVector<Interval, 3> x;
    for (Value operand : op->getOperands())
      x.push_back(get(operand));
    auto loosely = [](const Interval &a) { return pad(a, a.low.like(kOfFunctions * kUlp)); };
    return llvm::TypeSwitch<Operation *, Interval>(op)
        .Case<arith::ConstantOp, IotaOp, BroadcastOp, ExtractOp, ConcatOp, PermuteOp, MinOp, MaxOp,
              arith::MinimumFOp, arith::MaximumFOp, math::FloorOp, math::RoundOp, arith::AndIOp,
              arith::OrIOp>([&](auto) { return copy(op); })
        .Case<StopGradientOp, WithDerivativeOp, WithCotangentOp>([&](auto) { return x[0]; })
        .Case([&](arith::AddFOp) { return add(x[0], x[1]); })
        .Case([&](arith::SubFOp) { return add(x[0], negate(x[1])); })
        .Case([&](arith::NegFOp) { return negate(x[0]); })
        .Case([&](math::AbsFOp) { return absolute(x[0]); })
        .Case([&](arith::MulFOp) { return multiply(x[0], x[1]); })
        .Case([&](math::FmaOp) { return add(multiply(x[0], x[1]), x[2]); })
        .Case([&](arith::DivFOp) {
          return unknownWhere(compare(absolute(x[1]).low, Is::OLE, kTiny),
                              widen(corners<arith::DivFOp>(x[0], x[1]), kOfFunctions));
        })
        .Case([&](math::PowFOp) {
          constexpr double kOfPowers = 1024;
          Interval power = widen(corners<math::PowFOp>(x[0], x[1]), kOfPowers);
          Expr isUnknown = compare(x[0].low, Is::ULT, 0) | compare(x[1].low, Is::UNO, x[1].low);
          // A box does not know the sign of 0.
          isUnknown =
              isUnknown | (compare(x[0].low, Is::OLE, kTiny) & compare(x[1].low, Is::OLT, 0));
          return unknownWhere(isUnknown, pad(power, model.like(kTiny)));
        })
        .Case([&](SumOp) { return addFeatures(x[0]); })
        .Case([&](DotOp) { return addFeatures(multiply(x[0], x[1])); })
        .Case([&](SqDistOp) {
          Interval steps = add(x[0], negate(x[1])), squares = multiply(steps, steps);
          return widen({sum(squares.low), sum(squares.high)},
                       static_cast<double>(steps.low.width() + 1));
        })
        .Case([&](math::SqrtOp) { return rise<math::SqrtOp>(x[0]); })
        .Case([&](RsqrtOp) {
          Interval root =
              checked(widen({apply<RsqrtOp>(x[0].high), apply<RsqrtOp>(x[0].low)}, kOfFunctions));
          Expr mayBeZero = compare(x[0].low, Is::OGE, 0) & compare(x[0].low, Is::OLE, kTiny);
          return Interval{select(mayBeZero, model.like(0), root.low),
                          select(mayBeZero, model.like(kInfinity), root.high)};
        })
        .Case<math::ExpOp, math::Exp2Op>([&](auto own) { return exponential<decltype(own)>(x[0]); })
        .Case<math::ExpM1Op>([&](auto) { return rise<math::ExpM1Op>(widen(x[0], 2)); })
        .Case<math::Log1pOp, math::TanhOp, math::ErfOp, math::AtanOp, math::AsinOp>(
            [&](auto own) { return rise<decltype(own)>(x[0]); })
        .Case([&](math::LogOp) { return loosely(rise<math::LogOp>(x[0])); })
        .Case([&](math::AcosOp) { return loosely(rise<math::AcosOp>({x[0].high, x[0].low})); })
        .Case<math::SinOp, math::CosOp>([&](auto own) {
          // Their slope is at most 1.
          Expr middle = apply<decltype(own)>(0.5 * x[0].low + 0.5 * x[0].high);
          Expr radius = 0.5 * (x[0].high - x[0].low) + 2 * kUlp * x[0].getSize();
          return loosely(checked(
              {most(middle - radius, model.like(-1)), least(middle + radius, model.like(1))}));
        })
        .Case([&](arith::CmpFOp own) { return compareEnds(own.getPredicate(), x[0], x[1]); })
        .Case([&](arith::XOrIOp) {
          Expr must = (x[0].low & invert(x[1].high)) | (x[1].low & invert(x[0].high));
          return Interval{must, (x[0].high & invert(x[1].low)) | (x[1].high & invert(x[0].low))};
        })
        .Case([&](arith::SelectOp own) {
          return holdsFloats(own) ? choose(x[0], x[1], x[2]) : unknown(own);
        })
        .Default([&](Operation *) { return unknown(op->getResult(0)); });
  }

  Expr model;
  DenseMap<Value, Interval> known;
};

} // namespace

Expr Interval::getSize() const { return most(-low, high); }

SmallVector<Interval> kred::boundTerms(ReduceOp op, ArrayRef<Interval> operands) {
  Bounder bounder(op, operands);
  return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                             [&](Value term) { return bounder.get(term); });
}
