// Functions that take a vector for a row-major array of a given shape.

#include "Builders.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace kred;

namespace {

using Axes = SmallVector<int64_t>;

/// Checks the shape of the argument `array`.
bool isShape(const Call &c, size_t position, size_t array) {
  if (PermuteOp::isShapeOf(c.list(position), getWidth(c[array])))
    return true;
  c.errorIn(position) << "must hold positive sizes whose product is the array's width, "
                      << getWidth(c[array]);
  return false;
}

/// Distinct axes, and with `all`, every one. A negative axis counts from the end.
std::optional<Axes> readAxes(const Call &c, size_t position, size_t count, bool all) {
  auto rank = static_cast<int64_t>(count);
  SetVector<int64_t, Axes> axes;
  for (int64_t axis : c.list(position)) {
    if (axis < -rank || axis >= rank) {
      c.errorIn(position) << "holds the axis " << axis << ", but the rank is " << rank;
      return std::nullopt;
    }
    if (!axes.insert((axis + rank) % rank)) {
      c.errorIn(position) << "holds the axis " << axis << " twice";
      return std::nullopt;
    }
  }
  if (all && axes.size() != count) {
    c.errorIn(position) << "must list all " << rank << " axes, not " << axes.size();
    return std::nullopt;
  }
  return axes.takeVector();
}

Axes getOtherAxes(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  DenseSet<int64_t> listed(llvm::from_range, axes);
  return llvm::filter_to_vector(llvm::seq(static_cast<int64_t>(shape.size())),
                                [&](int64_t axis) { return !listed.contains(axis); });
}

Axes getSizes(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return shape[axis]; });
}

Axes join(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  return llvm::to_vector(llvm::concat<const int64_t>(first, second));
}

} // namespace

Value builders::permute(const Call &c) {
  std::optional<Axes> axes =
      isShape(c, 1, 0) ? readAxes(c, 2, c.list(1).size(), /*all=*/true) : std::nullopt;
  return axes ? c.expr(0).permute(c.list(1), *axes).get() : Value();
}

/// One matrix product, between transpositions.
Value builders::tensorDot(const Call &c) {
  if (!isShape(c, 2, 0) || !isShape(c, 3, 1))
    return {};
  ArrayRef<int64_t> shapeA = c.list(2), shapeB = c.list(3);
  std::optional<Axes> axesA = readAxes(c, 4, shapeA.size(), /*all=*/false);
  std::optional<Axes> axesB = axesA ? readAxes(c, 5, shapeB.size(), /*all=*/false) : std::nullopt;
  if (!axesA || !axesB)
    return {};
  Axes summed = getSizes(shapeA, *axesA);
  if (summed != getSizes(shapeB, *axesB)) {
    c.error() << "'axesA' and 'axesB' must list as many axes, of the same sizes";
    return {};
  }
  Axes keptA = getOtherAxes(shapeA, *axesA), keptB = getOtherAxes(shapeB, *axesB);
  Value lhs = c.expr(0).permute(shapeA, join(keptA, *axesA)).get();
  Value product = c.contract(lhs, c.expr(1).permute(shapeB, join(*axesB, keptB)).get(),
                             llvm::product_of(summed));
  if (!product || !c.hasList(6))
    return product;
  Axes shape = join(getSizes(shapeA, keptA), getSizes(shapeB, keptB));
  std::optional<Axes> order = readAxes(c, 6, shape.size(), /*all=*/true);
  return order ? c.expr(0).wrap(product).permute(shape, invertPermutationVector(*order)).get()
               : Value();
}

Value builders::kron(const Call &c) {
  if (!isShape(c, 2, 0) || !isShape(c, 3, 1))
    return {};
  auto rank = static_cast<int64_t>(c.list(2).size());
  if (c.list(3).size() != c.list(2).size()) {
    c.error() << "the shapes must have one rank, not " << rank << " and " << c.list(3).size();
    return {};
  }
  Axes alternating;
  for (int64_t axis = 0; axis < rank; ++axis)
    alternating.append({axis, rank + axis});
  Expr product = c.expr(0).wrap(c.contract(c[0], c[1], 1));
  return product.permute(join(c.list(2), c.list(3)), alternating).get();
}
