// Builds the ops for one call or operator of a formula, and checks their widths.

#ifndef KRED_FORMULA_SITE_H
#define KRED_FORMULA_SITE_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/IR/Builders.h"

namespace kred {

/// Counts the ops that a builder makes, constants aside.
struct OpCounter : mlir::OpBuilder::Listener {
  void notifyOperationInserted(mlir::Operation *op, mlir::OpBuilder::InsertPoint) override {
    count += !mlir::isa<mlir::arith::ConstantOp>(op);
  }
  int64_t count = 0;
  /// How many ops the calculus operators have gone over.
  int64_t visits = 0;
};

/// A place in the user's text, and what is written there. A method that returns a null value has
/// reported why, and any method returns null when given a null operand. The builder's listener must
/// be an OpCounter.
class Site {
public:
  Site(mlir::OpBuilder &builder, mlir::Location loc, llvm::StringRef name)
      : builder(builder), loc(loc), name(name) {}

  mlir::InFlightDiagnostic error() const { return mlir::emitError(loc) << "in '" << name << "': "; }

  OpCounter &getCounter() const { return *static_cast<OpCounter *>(builder.getListener()); }
  /// Reports a formula that has too many ops, or that takes too long to differentiate.
  mlir::LogicalResult checkLimit(int64_t moreVisits = 0) const;

  mlir::Value constant(double number, int64_t width = 1) const;
  /// Null, after an error, for a width out of range.
  mlir::Type type(int64_t width) const;
  mlir::Value broadcast(mlir::Value value, int64_t width) const;

  /// An op whose operands have one width. Operands of width 1 are repeated to it.
  template <typename Op, typename... Values> mlir::Value apply(Values... values) const {
    std::array<mlir::Value, sizeof...(Values)> operands{values...};
    if (mlir::failed(matchWidths(operands)))
      return {};
    return std::apply([&](auto... matched) { return create<Op>(matched...); }, operands);
  }

  /// Constants are folded at once, in f64, so that `1/3` and `-2` count as literals.
  template <typename Op, typename... Arguments> mlir::Value create(Arguments... arguments) const {
    return builder.createOrFold<Op>(loc, arguments...);
  }

  /// `then` where `a` and `b` compare as `predicate` says, and `otherwise` elsewhere.
  mlir::Value choose(mlir::Value a, mlir::arith::CmpFPredicate predicate, mlir::Value b,
                     mlir::Value then, mlir::Value otherwise) const;
  /// 1 where they compare so, and 0 elsewhere.
  mlir::Value compare(mlir::Value a, mlir::arith::CmpFPredicate predicate, mlir::Value b) const;
  mlir::Value power(mlir::Value base, mlir::Value exponent) const;
  mlir::Value extract(mlir::Value value, int64_t start, int64_t width) const;
  /// `value` from `start` on, in a vector that is zero elsewhere.
  mlir::Value embed(mlir::Value value, int64_t start, int64_t width) const;
  mlir::Value concat(mlir::ValueRange pieces) const;
  /// The same value, as one that no fold sees through, so that a derivative can be taken in it.
  mlir::Value pin(mlir::Value value) const;
  mlir::Value contract(mlir::Value lhs, mlir::Value rhs, int64_t depth) const;

  mlir::OpBuilder &builder;
  mlir::Location loc;
  llvm::StringRef name;

private:
  mlir::LogicalResult matchWidths(llvm::MutableArrayRef<mlir::Value> operands) const;
};

/// Whether it is an argument, or a result of Site::pin.
bool isVariable(mlir::Value value);
std::optional<int64_t> matchInteger(mlir::Value value);

} // namespace kred

#endif // KRED_FORMULA_SITE_H
