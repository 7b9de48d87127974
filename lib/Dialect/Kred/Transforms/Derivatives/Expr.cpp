#include "kred/Dialect/Kred/Transforms/Expr.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Expr Expr::like(double number, int64_t width) const {
  auto type = cast<ShapedType>(withWidth(value.getType(), width));
  if (holdsFloats(value))
    return wrap(createSplat(*builder, builder->getLoc(), type, number));
  return create<arith::ConstantOp>(DenseElementsAttr::get(type, number != 0));
}

Expr Expr::broadcast(int64_t count) const {
  if (!value || width() == count)
    return *this;
  return create<BroadcastOp>(withWidth(value.getType(), count), value);
}

Expr Expr::extract(int64_t start, int64_t count) const {
  if (!value)
    return {};
  if (narrow().width() == 1)
    return narrow().broadcast(count);
  return create<ExtractOp>(withWidth(value.getType(), count), value, start);
}

Expr Expr::permute(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) const {
  return value ? create<PermuteOp>(value, shape, axes) : Expr();
}

Expr Expr::narrow() const { return wrap(skipBroadcast(value)); }

namespace kred {

Expr operator+(Expr a, Expr b) {
  if (!a || !b)
    return a ? a : b;
  return apply<arith::AddFOp>(a, b);
}

Expr operator-(Expr a, Expr b) { return a && b ? apply<arith::SubFOp>(a, b) : a + -b; }
Expr operator*(Expr a, Expr b) { return a && b ? apply<arith::MulFOp>(a, b) : Expr(); }
Expr operator/(Expr a, Expr b) { return a ? apply<arith::DivFOp>(a, b) : a; }
Expr operator-(Expr a) { return a ? apply<arith::NegFOp>(a) : a; }

Expr sum(Expr a) { return a ? apply<SumOp>(a) : a; }
Expr dot(Expr a, Expr b) { return a && b ? apply<DotOp>(a, b) : Expr(); }

Expr contract(Expr a, Expr b, int64_t depth) {
  if (!a || !b)
    return {};
  return a.create<ContractOp>(withWidth(a.get().getType(), a.width() / depth * (b.width() / depth)),
                              a.get(), b.get(), depth);
}

Expr concat(ArrayRef<Expr> pieces) {
  int64_t width = 0;
  SmallVector<Value> values;
  for (Expr piece : pieces)
    width += getWidth(values.emplace_back(piece.get()));
  return pieces[0].create<ConcatOp>(withWidth(values[0].getType(), width), ValueRange(values));
}

Expr compare(Expr a, arith::CmpFPredicate predicate, Expr b) {
  int64_t width = std::max(a.width(), b.width());
  Value lhs = a.broadcast(width).get();
  return a.create<arith::CmpFOp>(predicate, lhs, b.broadcast(width).get());
}

Expr select(Expr mask, Expr then, Expr otherwise) {
  if (!then && !otherwise)
    return {};
  Expr zero = (then ? then : otherwise).like(0);
  return apply<arith::SelectOp>(mask, then ? then : zero, otherwise ? otherwise : zero);
}

// A mask that is the same for all features stays a broadcast, so that this can be seen.

Expr operator&(Expr a, Expr b) {
  return apply<arith::AndIOp>(a.narrow(), b.narrow()).broadcast(std::max(a.width(), b.width()));
}

Expr operator|(Expr a, Expr b) {
  return apply<arith::OrIOp>(a.narrow(), b.narrow()).broadcast(std::max(a.width(), b.width()));
}

Expr invert(Expr mask) {
  return apply<arith::XOrIOp>(mask.narrow(), mask.like(1)).broadcast(mask.width());
}

} // namespace kred
