// Arithmetic that appends ops to a formula, so that rules and expansions read like formulas.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_EXPR_H
#define KRED_DIALECT_KRED_TRANSFORMS_EXPR_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/IR/Builders.h"

namespace kred {

/// A feature vector, or a symbolic zero, which makes no op and absorbs any factor. An operand of
/// width 1 is repeated to the width of the others.
class Expr {
public:
  Expr() = default;
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value) : builder(&builder), value(value) {}

  /// False for the symbolic zero.
  explicit operator bool() const { return value != nullptr; }
  mlir::Value get() const { return value; }
  int64_t width() const { return getWidth(value); }
  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  /// Another value of the same formula.
  Expr wrap(mlir::Value other) const { return {*builder, other}; }
  /// A constant with this value's element type. For a mask, it is 0 or 1.
  Expr like(double number, int64_t width = 1) const;

  template <typename Op, typename... Arguments> Expr create(Arguments... arguments) const {
    return wrap(builder->createOrFold<Op>(arguments...));
  }

  Expr broadcast(int64_t width) const;
  Expr extract(int64_t start, int64_t width) const;
  Expr permute(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> axes) const;
  /// The value that a broadcast repeats, or this one.
  Expr narrow() const;

private:
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

/// An op on operands that are not symbolic zeros.
template <typename Op, typename... Rest> Expr apply(Expr first, Rest... rest) {
  int64_t width = std::max({first.width(), rest.width()...});
  std::array operands{first.broadcast(width).get(), rest.broadcast(width).get()...};
  return std::apply([&](auto... values) { return first.create<Op>(values...); }, operands);
}

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator-(Expr a);
inline Expr operator+(double a, Expr b) { return b.like(a) + b; }
inline Expr operator-(double a, Expr b) { return b.like(a) - b; }
inline Expr operator-(Expr a, double b) { return a - a.like(b); }
inline Expr operator*(double a, Expr b) { return b ? b.like(a) * b : b; }

Expr sum(Expr a);
Expr dot(Expr a, Expr b);
Expr contract(Expr a, Expr b, int64_t depth);
/// None of the pieces may be a symbolic zero.
Expr concat(llvm::ArrayRef<Expr> pieces);

Expr compare(Expr a, mlir::arith::CmpFPredicate predicate, Expr b);
inline Expr compare(Expr a, mlir::arith::CmpFPredicate predicate, double b) {
  return compare(a, predicate, a.like(b));
}
Expr select(Expr mask, Expr then, Expr otherwise = {});
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr invert(Expr mask);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_EXPR_H
