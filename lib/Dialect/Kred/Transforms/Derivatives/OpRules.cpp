// The derivative of each op of a formula, stated once. docs/derivatives.md lists the conventions at
// singular points.

#include "Derivatives.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

/// Set at the first feature that holds the extremum, or the first NaN.
Expr isFirstExtremum(Expr x, Expr extremum) {
  Expr iota = x.create<IotaOp>(x.get().getType());
  Expr holds = compare(x, Is::OEQ, extremum) | compare(x, Is::UNO, x);
  Expr first = apply<MinOp>(select(holds, iota, x.like(static_cast<double>(x.width()))));
  return compare(iota, Is::OEQ, first);
}

Expr power(Expr out, Expr x, Expr y, Expr dx, Expr dy) {
  Expr atZero = compare(x, Is::OEQ, 0);
  Expr byBase = dx * (y * apply<math::PowFOp>(x, y - 1));
  if (matchSplat(y.get()).value_or(0) == 0)
    byBase = select(atZero & compare(y, Is::OEQ, 0), {}, byBase);
  return byBase + select(atZero & compare(y, Is::OGE, 0), {}, dy * (out * apply<math::LogOp>(x)));
}

Expr angle(Expr y, Expr x, Expr dy, Expr dx) {
  // Scaling keeps the squares from overflowing or vanishing. It cancels, so it has no derivative.
  Expr size = apply<StopGradientOp>(apply<math::AbsFOp>(x) + apply<math::AbsFOp>(y));
  Expr u = x / size, v = y / size;
  return select(compare(size, Is::UNE, 0), (dy * u - dx * v) / (u * x + v * y));
}

Expr join(ArrayRef<Expr> pieces, ArrayRef<Expr> tangents) {
  SmallVector<Expr> all;
  for (auto [piece, tangent] : llvm::zip_equal(pieces, tangents))
    all.push_back(tangent ? tangent : piece.like(0, piece.width()));
  return concat(all);
}

Expr warping(ArrayRef<Expr> x, ArrayRef<Expr> d) {
  Expr gradient = x[0].create<SoftDtwGradientOp>(
      withWidth(x[0].get().getType(), x[0].width() + x[1].width() + 1), x[0].get(), x[1].get(),
      x[2].get());
  Expr total;
  int64_t start = 0;
  for (auto [operand, tangent] : llvm::zip_equal(x, d)) {
    total = total + dot(tangent, gradient.extract(start, operand.width()));
    start += operand.width();
  }
  return total;
}

} // namespace

FailureOr<Expr> kred::getTangent(Operation *op, Expr out, ArrayRef<Expr> operands,
                                 ArrayRef<Expr> d) {
  // In reverse mode the outermost factor of a tangent is applied first.
  Expr x = operands[0], y = operands[operands.size() > 1];
  Expr dx = d[0], dy = d[d.size() > 1];
  auto inverseCosine = [&] {
    Expr below = 1 - x;
    return apply<RsqrtOp>(below * (1 + x));
  };
  return TypeSwitch<Operation *, FailureOr<Expr>>(op)
      .Case<math::FloorOp, math::RoundOp, StopGradientOp>([](auto) { return Expr(); })
      .Case([&](arith::AddFOp) { return dx + dy; })
      .Case([&](arith::SubFOp) { return dx - dy; })
      .Case([&](arith::NegFOp) { return -dx; })
      .Case([&](arith::MulFOp) { return x.get() == y.get() ? 2 * (dx * x) : dx * y + dy * x; })
      .Case([&](math::FmaOp) { return dx * y + dy * x + d[2]; })
      // Reading the quotient would keep it from fusing as it does in the forward pass, and the
      // exponent of a log-sum-exp must get the same bits in both.
      .Case([&](arith::DivFOp) { return (dx - dy / y * x) / y; })
      .Case([&](arith::SelectOp) { return select(x, d[1], d[2]); })
      .Case([&](arith::MinimumFOp) { return select(compare(x, Is::OGT, y), dy, dx); })
      .Case([&](arith::MaximumFOp) { return select(compare(x, Is::OLT, y), dy, dx); })
      .Case([&](math::AbsFOp) {
        Expr belowZero = select(compare(x, Is::OLT, 0), x.like(-1));
        return dx * select(compare(x, Is::OGT, 0), x.like(1), belowZero);
      })
      .Case([&](math::SqrtOp) { return 0.5 * dx * apply<RsqrtOp>(x); })
      .Case([&](RsqrtOp) { return -0.5 * dx * (out * out * out); })
      .Case([&](math::ExpOp) { return dx * out; })
      .Case([&](math::Exp2Op) { return llvm::numbers::ln2 * dx * out; })
      .Case([&](math::ExpM1Op) { return dx * apply<math::ExpOp>(x); })
      .Case([&](math::LogOp) { return dx / x; })
      .Case([&](math::Log1pOp) { return dx / (1 + x); })
      .Case([&](math::PowFOp) { return power(out, x, y, dx, dy); })
      .Case([&](math::SinOp) { return dx * apply<math::CosOp>(x); })
      .Case([&](math::CosOp) { return -dx * apply<math::SinOp>(x); })
      .Case([&](math::AsinOp) { return dx * inverseCosine(); })
      .Case([&](math::AcosOp) { return -dx * inverseCosine(); })
      .Case([&](math::AtanOp) { return dx / (1 + x * x); })
      .Case([&](math::Atan2Op) { return angle(x, y, dx, dy); })
      .Case([&](math::TanhOp) { return dx * (1 - out * out); })
      .Case([&](math::ErfOp) {
        return 2 * llvm::numbers::inv_sqrtpi * dx * apply<math::ExpOp>(-(x * x));
      })
      .Case([&](SumOp) { return sum(dx); })
      .Case<MinOp, MaxOp>([&](auto) { return sum(select(isFirstExtremum(x, out), dx)); })
      .Case([&](DotOp) { return x.get() == y.get() ? 2 * dot(dx, x) : dot(dx, y) + dot(dy, x); })
      .Case([&](SqDistOp) { return 2 * dot(dx - dy, x - y); })
      .Case([&](ContractOp product) {
        return contract(dx, y, product.getInner()) + contract(x, dy, product.getInner());
      })
      .Case([&](BroadcastOp) { return dx.broadcast(out.width()); })
      .Case([&](ExtractOp part) {
        return dx.extract(static_cast<int64_t>(part.getStart()), out.width());
      })
      .Case([&](ConcatOp) { return join(operands, d); })
      .Case([&](PermuteOp order) { return dx.permute(order.getShape(), order.getAxes()); })
      .Case([&](SoftDtwOp) { return warping(operands, d); })
      .Case([&](GatherOp) { return x.create<GatherOp>(out.get().getType(), dx.get(), y.get()); })
      .Case([&](WithCotangentOp) { return dx ? apply<WithCotangentOp>(dx, y) : dx; })
      .Default(failure());
}
