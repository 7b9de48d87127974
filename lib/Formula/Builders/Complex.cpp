// Complex numbers, whose real and imaginary parts alternate in a vector. Each function parts them,
// and joins its result. Between two functions that folds away.

#include "Builders.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

/// A part that is a literal 0 is a symbolic zero, so a real factor costs no more than it should.
struct Complex {
  Expr real, imag;
  int64_t count;
};

Expr unlessZero(Expr part) { return matchSplat(part.get()) == 0.0 ? Expr() : part; }

Expr fill(const Call &c, Expr part, int64_t count) {
  return part ? part.broadcast(count) : c.expr(0).like(0, count);
}

Value join(const Call &c, const Complex &z) {
  Value planar = c.concat({fill(c, z.real, z.count).get(), fill(c, z.imag, z.count).get()});
  return c.expr(0).wrap(planar).permute({2, z.count}, {1, 0}).get();
}

std::optional<Complex> split(const Call &c, size_t position) {
  int64_t width = getWidth(c[position]), count = width / 2;
  if (width % 2 != 0) {
    c.errorIn(position) << "must have an even width, to hold complex numbers, not " << width;
    return std::nullopt;
  }
  Expr planar = c.expr(position).permute({count, 2}, {1, 0});
  return Complex{unlessZero(planar.extract(0, count)), unlessZero(planar.extract(count, count)),
                 count};
}

Value withOne(const Call &c, function_ref<Value(const Complex &)> build) {
  std::optional<Complex> z = split(c, 0);
  return z ? build(*z) : Value();
}

/// A single number goes with each of the other side's.
Value withTwo(const Call &c, function_ref<Complex(const Complex &, const Complex &)> build) {
  std::optional<Complex> z = split(c, 0), w = z ? split(c, 1) : std::nullopt;
  if (!z || !w)
    return {};
  if (z->count != w->count && z->count != 1 && w->count != 1) {
    c.error() << "widths " << 2 * z->count << " and " << 2 * w->count
              << " do not match; the dimensions must be equal, or one of them 2";
    return {};
  }
  return join(c, build(*z, *w));
}

Complex multiply(const Complex &z, const Complex &w) {
  // A sum fuses with a product, where a difference of two products would not.
  return {z.real * w.real + z.imag * -w.imag, z.real * w.imag + z.imag * w.real,
          std::max(z.count, w.count)};
}

/// Scaling by this keeps squares in range. It cancels, so it has no derivative.
Expr getSize(const Complex &z) {
  Expr real = apply<math::AbsFOp>(z.real);
  return apply<StopGradientOp>(real + apply<math::AbsFOp>(z.imag));
}

Complex divide(const Call &c, const Complex &z, const Complex &w) {
  int64_t count = std::max(z.count, w.count);
  if (!w.imag) {
    Expr real = fill(c, w.real, w.count);
    return {z.real / real, z.imag / real, count};
  }
  if (!w.real)
    return {z.imag / w.imag, -z.real / w.imag, count};
  Expr one = w.real.like(1), scale = one / getSize(w);
  Expr real = w.real * scale, imag = w.imag * scale;
  Expr inverse = one / (real * w.real + imag * w.imag);
  return multiply(z, {real * inverse, -(imag * inverse), w.count});
}

} // namespace

Value builders::complexReal(const Call &c) {
  return withOne(c, [&](const Complex &z) { return fill(c, z.real, z.count).get(); });
}

Value builders::complexImag(const Call &c) {
  return withOne(c, [&](const Complex &z) { return fill(c, z.imag, z.count).get(); });
}

Value builders::complexAbs(const Call &c) {
  return withOne(c, [&](const Complex &z) {
    if (!z.real || !z.imag)
      return apply<math::AbsFOp>(fill(c, z.real + z.imag, z.count)).get();
    Expr real = apply<math::AbsFOp>(z.real);
    Expr size = apply<StopGradientOp>(apply<arith::MaximumFOp>(real, apply<math::AbsFOp>(z.imag)));
    Expr isNormal = compare(size, Is::OGT, 0);
    size = select(isNormal & compare(size, Is::OLT, INFINITY), size, size.like(1));
    Expr u = z.real / size, v = z.imag / size, square = u * u;
    return (size * apply<math::SqrtOp>(square + v * v)).get();
  });
}

Value builders::realToComplex(const Call &c) { return join(c, {c.expr(0), {}, getWidth(c[0])}); }
Value builders::imagToComplex(const Call &c) { return join(c, {{}, c.expr(0), getWidth(c[0])}); }

Value builders::conjugate(const Call &c) {
  return withOne(c, [&](const Complex &z) { return join(c, {z.real, -z.imag, z.count}); });
}

Value builders::complexAdd(const Call &c) {
  return withTwo(c, [](const Complex &z, const Complex &w) {
    return Complex{z.real + w.real, z.imag + w.imag, std::max(z.count, w.count)};
  });
}

Value builders::complexSubtract(const Call &c) {
  return withTwo(c, [](const Complex &z, const Complex &w) {
    return Complex{z.real - w.real, z.imag - w.imag, std::max(z.count, w.count)};
  });
}

Value builders::complexMultiply(const Call &c) { return withTwo(c, multiply); }

Value builders::complexDivide(const Call &c) {
  return withTwo(c, [&](const Complex &z, const Complex &w) { return divide(c, z, w); });
}

Value builders::complexScale(const Call &c) {
  size_t real = getWidth(c[0]) > 1 && getWidth(c[1]) == 1 ? 1 : 0;
  std::optional<Complex> z = split(c, 1 - real);
  if (!z || (z->count > 1 && !c.hasWidth(real, z->count, /*orOne=*/true)))
    return {};
  return join(c, multiply(*z, {c.expr(real), {}, getWidth(c[real])}));
}

Value builders::complexExp(const Call &c) {
  return withOne(c, [&](const Complex &z) {
    Expr size = z.real ? apply<math::ExpOp>(z.real) : c.expr(0).like(1);
    if (!z.imag)
      return join(c, {size, {}, z.count});
    return join(c, {size * apply<math::CosOp>(z.imag), size * apply<math::SinOp>(z.imag), z.count});
  });
}

Value builders::complexRepeat(const Call &c) {
  int64_t width = c.integer(1);
  if (!c.hasWidth(0, 2) || !c.type(width))
    return {};
  if (width % 2 != 0) {
    c.errorIn(1) << "must be even, not " << width;
    return {};
  }
  return withOne(c, [&](const Complex &z) { return join(c, {z.real, z.imag, width / 2}); });
}
