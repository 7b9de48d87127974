// Scalar arithmetic, loops and tensors that emit upstream ops.

#ifndef KRED_INTEROP_KREDTOLINALG_EMITTER_H
#define KRED_INTEROP_KREDTOLINALG_EMITTER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Builders.h"

#include <limits>

namespace kred::tolinalg {

constexpr double kInf = std::numeric_limits<double>::infinity();

class Emitter;
class Operand;

/// A scalar or a tensor. Integers are signed, and comparisons of floats are those of C.
class Val {
public:
  Val() = default;
  Val(Emitter &emitter, mlir::Value value) : emitter(&emitter), value(value) {}

  mlir::Value get() const { return value; }
  mlir::Type getType() const { return value.getType(); }
  Emitter &getEmitter() const { return *emitter; }
  /// A number as a constant of this type.
  Val like(const Operand &number) const;
  /// Converts between floats, or between integers and indices.
  Val to(mlir::Type type) const;
  template <typename Op, typename... Others> Val apply(const Others &...others) const;
  template <typename Op> Val cast(mlir::Type type) const;

  Val operator+(const Operand &other) const;
  Val operator-(const Operand &other) const;
  Val operator*(const Operand &other) const;
  Val operator/(const Operand &other) const;
  Val operator%(const Operand &other) const;
  Val operator&(const Operand &other) const;
  Val operator|(const Operand &other) const;
  Val operator==(const Operand &other) const;
  Val operator!=(const Operand &other) const;
  Val operator<(const Operand &other) const;
  Val operator>(const Operand &other) const;
  Val operator>=(const Operand &other) const;
  Val isNan() const;
  Val isFinite() const;
  /// These two keep NaN.
  Val atLeast(const Operand &bound) const;
  Val atMost(const Operand &bound) const;

  Val load(llvm::ArrayRef<Val> indices) const;
  /// Returns the updated tensor. This one must not be used again, so that it needs no copy.
  Val store(llvm::ArrayRef<Val> indices, const Val &element) const;
  /// An attribute if the type has the size, and else a value.
  mlir::OpFoldResult getSize(int64_t axis) const;

private:
  template <typename FloatOp, typename IntegerOp> Val combine(const Operand &other) const;
  Val compare(mlir::arith::CmpFPredicate floats, mlir::arith::CmpIPredicate integers,
              const Operand &other) const;

  Emitter *emitter = nullptr;
  mlir::Value value;
};

using Vals = llvm::SmallVector<Val>;
using Sizes = llvm::SmallVector<mlir::OpFoldResult>;

/// A value, or a number that takes the type of the other operand.
class Operand {
public:
  Operand(const Val &value) : value(value) {}
  Operand(double number) : real(number) {}
  Operand(int64_t number) : real(static_cast<double>(number)), integer(number) {}
  Operand(int number) : real(number), integer(number) {}

private:
  friend class Emitter;
  friend Val select(const Val &condition, const Operand &yes, const Operand &no);

  Val value;
  double real = 0;
  int64_t integer = 0;
};

/// One of the branches must be a value.
Val select(const Val &condition, const Operand &yes, const Operand &no);
Vals join(llvm::ArrayRef<Val> first, llvm::ArrayRef<Val> second);

class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  /// Inserts before `op`.
  explicit Emitter(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op), home(op->getBlock()) {}

  Val wrap(mlir::Value value) { return {*this, value}; }
  Vals wrapAll(mlir::ValueRange values);
  Val make(mlir::Type type, const Operand &number);
  Val index(int64_t number) { return make(getIndexType(), number); }
  Val toIndex(mlir::OpFoldResult size);

  using Body = llvm::function_ref<Vals(const Vals &indices, const Vals &carried)>;
  Vals loop(const Val &first, const Val &end, const Vals &initial,
            llvm::function_ref<Vals(const Val &, const Vals &)> body);
  /// A loop for each size, from the outermost.
  Vals nest(llvm::ArrayRef<mlir::OpFoldResult> sizes, const Vals &initial, Body body);
  Vals branch(const Val &condition, llvm::function_ref<Vals()> yes, const Vals &no);

  Val empty(llvm::ArrayRef<mlir::OpFoldResult> sizes, mlir::Type element);
  /// An empty vector that is made outside of all loops, so that it is allocated once.
  Val scratch(int64_t size, mlir::Type element);
  Val fill(const Val &tensor, const Val &element);
  /// A linalg.generic, whose body takes the elements of the inputs and then of the outputs.
  Vals generic(const Vals &inputs, const Vals &outputs, llvm::ArrayRef<mlir::AffineMap> maps,
               llvm::ArrayRef<mlir::utils::IteratorType> iterators, Body body);
  /// A new tensor of the first input's shape. The last axis of the others may broadcast.
  Val map(const Vals &inputs, mlir::Type element, llvm::function_ref<Val(const Vals &)> body);

private:
  mlir::Block *home;
};

template <typename Op, typename... Others> Val Val::apply(const Others &...others) const {
  return emitter->wrap(emitter->createOrFold<Op>(value, like(others).value...));
}

template <typename Op> Val Val::cast(mlir::Type type) const {
  return emitter->wrap(emitter->createOrFold<Op>(mlir::TypeRange(type), mlir::ValueRange(value)));
}

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_EMITTER_H
