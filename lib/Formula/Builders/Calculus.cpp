// The calculus operators. The first argument of each is f, and the second v.

#include "Builders.h"

#include "kred/Dialect/Kred/Transforms/Calculus.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace kred;

namespace {

/// Erases the ops after `last` that the result does not need, so that they count against no limit.
void eraseScaffolding(const Call &c, Operation *last, Value result) {
  Block *formula = c.builder.getInsertionBlock();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*formula))) {
    if (&op == last)
      break;
    if (op.use_empty() && op.getResult(0) != result) {
      c.getCounter().count -= !isa<arith::ConstantOp>(op);
      op.erase();
    }
  }
}

using Use = function_ref<FailureOr<Expr>(const Jacobian &)>;

/// What `use` makes of the derivative of `f` in v. It has that width.
Value differentiate(const Call &c, Value f, int64_t width, Use use) {
  if (!f || !c.type(width) || failed(c.checkLimit(c.getCounter().count)))
    return {};
  Block *formula = c.builder.getInsertionBlock();
  Operation *last = formula->empty() ? nullptr : &formula->back();
  auto meter = [&](int64_t visits) { return c.checkLimit(visits); };
  Jacobian jacobian(c.located, meter);
  if (failed(jacobian.linearize(f, c[1])))
    return {};
  std::optional<Expr> derivative = use(jacobian);
  if (!derivative)
    return {};
  Value result = *derivative ? derivative->get() : c.constant(0, width);
  eraseScaffolding(c, last, result);
  return result;
}

/// The same, for an operator that takes f for a matrix.
Value ofMatrix(const Call &c, Value f, int64_t width, Use use) {
  return differentiate(c, f, width, [&](const Jacobian &jacobian) -> FailureOr<Expr> {
    if (!jacobian.isConstant())
      return c.error() << "'f' must be linear in 'v'";
    return use(jacobian);
  });
}

FailureOr<Expr> getTrace(const Jacobian &jacobian) { return jacobian.getTrace(); }

/// The position after the last argument that a term reads.
unsigned countArguments(Value term) {
  unsigned count = 0;
  SetVector<Value> found;
  found.insert(term);
  for (size_t next = 0; next < found.size(); ++next) {
    if (auto argument = dyn_cast<BlockArgument>(found[next]))
      count = std::max(count, argument.getArgNumber() + 1);
    else
      found.insert_range(found[next].getDefiningOp()->getOperands());
  }
  return count;
}

/// As in KeOps, an omitted cotangent is the argument after those of f, on the other side from v.
/// If no such one is declared there, the kernel gets a new last argument.
Value findCotangent(const Call &c) {
  auto op = cast<ReduceOp>(c.builder.getInsertionBlock()->getParentOp());
  auto v = dyn_cast<BlockArgument>(c[1]);
  if (!v || op.getRole(v) == Role::Param) {
    c.errorIn(2) << "may be left out only if 'v' is a variable of i or of j";
    return {};
  }
  Role role = getOpposite(op.getRole(v));
  if (unsigned position = countArguments(c[0]); position < op.getNumOperands()) {
    Value declared = op.getBody()->getArgument(position);
    if (op.getRole(position) == role && declared.getType() == c[0].getType())
      return declared;
  }
  if (role == Role::I)
    op.setIShape(ShapedType::kDynamic);
  else
    op.setJShape(ShapedType::kDynamic);
  auto type = RankedTensorType::get({ShapedType::kDynamic, getWidth(c[0])}, c.builder.getF64Type());
  return op.addInput(op->getBlock()->addArgument(type, c.loc), role);
}

} // namespace

Value builders::gradient(const Call &c) {
  if (c[2] && !c.hasWidth(2, getWidth(c[0]), /*orOne=*/true))
    return {};
  Expr cotangent = c.expr(0).wrap(c[2] ? c[2] : findCotangent(c));
  if (!cotangent)
    return {};
  return differentiate(c, c[0], getWidth(c[1]), [&](const Jacobian &jacobian) {
    return jacobian.transposedTimes(cotangent);
  });
}

Value builders::differential(const Call &c) {
  if (!c.hasWidth(2, getWidth(c[1]), /*orOne=*/true))
    return {};
  return differentiate(c, c[0], getWidth(c[0]),
                       [&](const Jacobian &jacobian) { return jacobian.times(c.expr(2)); });
}

Value builders::jacobianMatrix(const Call &c) {
  return differentiate(c, c[0], getWidth(c[0]) * getWidth(c[1]),
                       [](const Jacobian &jacobian) { return jacobian.getMatrix(); });
}

Value builders::divergence(const Call &c) {
  return c.hasWidth(0, getWidth(c[1])) ? differentiate(c, c[0], 1, getTrace) : Value();
}

Value builders::laplacian(const Call &c) {
  return c.hasWidth(0, 1) ? differentiate(c, c.expand("Grad(f, v, 1)"), 1, getTrace) : Value();
}

Value builders::traceOperator(const Call &c) {
  int64_t width = getWidth(c[1]);
  if (!c.hasWidth(0, width, /*orOne=*/true) || !c.hasWidth(2, width, /*orOne=*/true))
    return {};
  return ofMatrix(c, c.broadcast(c.expand("f * w"), width), 1, getTrace);
}

Value builders::adjointOperator(const Call &c) {
  if (!c.hasWidth(2, getWidth(c[0]), /*orOne=*/true))
    return {};
  return ofMatrix(c, c[0], getWidth(c[1]),
                  [&](const Jacobian &jacobian) { return jacobian.transposedTimes(c.expr(2)); });
}

Value builders::sumOfOperator(const Call &c) {
  if (!c.hasWidth(2, getWidth(c[0]), /*orOne=*/true) ||
      !c.hasWidth(3, getWidth(c[1]), /*orOne=*/true))
    return {};
  return ofMatrix(c, c[0], 1, [&](const Jacobian &jacobian) {
    return sum(jacobian.times(c.expr(3)) * c.expr(2));
  });
}
