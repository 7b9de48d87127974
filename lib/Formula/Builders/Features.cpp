// Functions that work across the features of a vector.

#include "Builders.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

/// The first position that holds the extremum. If that is NaN, it equals nothing and a NaN is next.
template <typename Extremum> static Value position(const Call &c) {
  Value iota = c.create<IotaOp>(c[0].getType());
  Value past = c.constant(static_cast<double>(getWidth(c[0])));
  Value firstNan = c.choose(c[0], Is::UNO, c[0], iota, past);
  return c.apply<MinOp>(c.choose(c[0], Is::OEQ, c.apply<Extremum>(c[0]), iota, firstNan));
}

Value builders::argMin(const Call &c) { return position<MinOp>(c); }
Value builders::argMax(const Call &c) { return position<MaxOp>(c); }

Value builders::oneHot(const Call &c) {
  Type type = c.hasWidth(0, 1) ? c.type(c.integer(1)) : Type();
  return type ? c.compare(c.create<IotaOp>(type), Is::OEQ, c.expand("Floor(x + 0.5)")) : Value();
}

Value builders::weightedSqNorm(const Call &c) {
  int64_t weights = getWidth(c[0]), width = getWidth(c[1]);
  if (weights == 1)
    return c.expand("S * SqNorm2(x)");
  if (weights == width)
    return c.expand("Scalprod(S * x, x)");
  if (weights == width * width)
    return c.expand("Scalprod(MatVecMult(S, x), x)");
  c.error() << "the weight must have width 1, " << width << " or " << width * width << ", not "
            << weights;
  return {};
}

/// The recurrence of Cox and de Boor, for all the splines of one degree at once.
Value builders::bSpline(const Call &c) {
  int64_t knots = getWidth(c[0]), degree = c.integer(2);
  if (!c.hasWidth(1, 1))
    return {};
  if (degree < 0 || degree > knots - 2) {
    c.error() << "'degree' must be at least 0, and at most the number of knots less 2; it is "
              << degree << ", with " << knots << (knots == 1 ? " knot" : " knots");
    return {};
  }
  Expr t = c.expr(0), x = c.expr(1);
  Expr basis = select(compare(t.extract(0, knots - 1), Is::OLE, x) &
                          compare(x, Is::OLT, t.extract(1, knots - 1)),
                      x.like(1));
  for (int64_t k = 1; k <= degree; ++k) {
    if (failed(c.checkLimit()))
      return {};
    int64_t spans = knots - k;
    Expr low = t.extract(0, spans), high = t.extract(k, spans);
    // Where knots repeat, or x is infinite, the quotient is not finite, but its factor is 0.
    Expr counts =
        compare(low, Is::OLT, high) & compare(x, Is::UGE, low) & compare(x, Is::ULT, high);
    Expr share = basis / (high - low);
    basis = select(counts, (x - low) * share).extract(0, spans - 1) +
            select(counts, (high - x) * share).extract(1, spans - 1);
  }
  return basis.get();
}

template <typename Op> static Value warp(const Call &c, int64_t width) {
  if (!c.hasWidth(2, 1))
    return {};
  if (getWidth(c[0]) * getWidth(c[1]) > kMaxWidth) {
    c.error() << "the product of the lengths, " << getWidth(c[0]) << " and " << getWidth(c[1])
              << ", is past the limit of " << kMaxWidth;
    return {};
  }
  Type type = c.type(width);
  return type ? c.create<Op>(type, c[0], c[1], c[2]) : Value();
}

/// The gradient, too, must have a width within the limit.
Value builders::softDtw(const Call &c) {
  return c.type(getWidth(c[0]) + getWidth(c[1]) + 1) ? warp<SoftDtwOp>(c, 1) : Value();
}

Value builders::softDtwGradient(const Call &c) {
  return warp<SoftDtwGradientOp>(c, getWidth(c[0]) + getWidth(c[1]) + 1);
}
