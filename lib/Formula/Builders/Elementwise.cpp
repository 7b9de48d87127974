// Elementwise functions that no formula defines.

#include "Builders.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

Value builders::sign(const Call &c) {
  Value zero = c.constant(0);
  return c.choose(c[0], Is::OGT, zero, c.constant(1),
                  c.choose(c[0], Is::OLT, zero, c.constant(-1), c.expand("StopGradient(x)")));
}

Value builders::step(const Call &c) {
  Value zero = c.constant(0);
  return c.choose(c[0], Is::OGE, zero, c.constant(1),
                  c.choose(c[0], Is::OLT, zero, zero, c.expand("StopGradient(x)")));
}

/// `limit` where the argument is 0, and the formula elsewhere.
static Value withLimit(const Call &c, double limit, StringRef formula) {
  return c.choose(c[0], Is::OEQ, c.constant(0), c.constant(limit), c.expand(formula));
}

Value builders::xLogX(const Call &c) { return withLimit(c, 0, "x * Log(x)"); }

/// Near 0, the quotient rule cancels, so the derivative is a series there.
Value builders::sinXDivX(const Call &c) {
  constexpr int kTerms = 11;
  Value square = c.expand("x * x"), series = c.constant(1);
  for (int n = kTerms - 1; n > 0; --n)
    series = c.apply<arith::SubFOp>(
        c.constant(1), c.apply<arith::MulFOp>(c.apply<arith::MulFOp>(square, series),
                                              c.constant(1.0 / (2 * n * (2 * n + 3)))));
  Value slope =
      c.choose(square, Is::OLT, c.constant(1), c.apply<arith::MulFOp>(c.expand("x / -3"), series),
               c.expand("(Cos(x) - Sin(x) / x) / x"));
  return c.apply<WithDerivativeOp>(withLimit(c, 1, "Sin(x) / x"),
                                   c.apply<arith::MulFOp>(c.expand("Tangent(x)"), slope));
}

Value builders::roundDigits(const Call &c) {
  constexpr int64_t kMostDigits = 30;
  int64_t digits = c.integer(1);
  if (std::abs(digits) > kMostDigits) {
    c.error() << "'digits' must be from -" << kMostDigits << " to " << kMostDigits;
    return {};
  }
  // A negative power of ten is not exact, so divide by the positive one.
  Value scale = c.constant(std::pow(10.0, static_cast<double>(std::abs(digits))));
  if (digits < 0)
    return c.apply<arith::MulFOp>(c.apply<math::RoundOp>(c.apply<arith::DivFOp>(c[0], scale)),
                                  scale);
  Value scaled = c.apply<arith::MulFOp>(c[0], scale);
  Value rounded = c.apply<arith::DivFOp>(c.apply<math::RoundOp>(scaled), scale);
  if (digits == 0)
    return rounded;
  // A number that overflows when scaled has no such digits to lose.
  return c.choose(c.apply<math::AbsFOp>(scaled), Is::OEQ, c.constant(INFINITY), c[0], rounded);
}
