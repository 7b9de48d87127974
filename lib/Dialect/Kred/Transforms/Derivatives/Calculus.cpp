#include "kred/Dialect/Kred/Transforms/Calculus.h"

#include "Derivatives.h"

using namespace mlir;
using namespace kred;

Jacobian::Jacobian(ImplicitLocOpBuilder &builder, Meter meter) : builder(builder), meter(meter) {}
Jacobian::~Jacobian() = default;

static bool readsAny(Operation *op, const DenseSet<Value> &values) {
  return llvm::any_of(op->getOperands(), [&](Value operand) { return values.contains(operand); });
}

LogicalResult Jacobian::linearize(Value f, Value v) {
  SmallVector<Operation *> cone = findCone(f);
  rules = std::make_unique<RuleBodies>(cone);
  if (failed(rules->verifyTerm(f)) || !llvm::all_of(cone, [&](Operation *op) {
        return succeeded(rules->verifyOp(op, /*isWritten=*/true));
      }))
    return failure();

  input = apply<TangentOp>(Expr(builder, v));
  Tangents tangents{{v, input}};
  DenseSet<Value> varying{v};
  for (Operation *op : cone) {
    if (!readsAny(op, varying))
      continue;
    varying.insert(op->getResult(0));
    if (failed(meter(1)) || failed(rules->addTangent(builder, op, tangents)))
      return failure();
  }
  output = tangents.lookup(f);
  if (!output)
    return success();
  DenseSet<Value> linear{input.get()};
  for (Operation *op : findCone(output.get())) {
    if (readsAny(op, linear)) {
      linear.insert(op->getResult(0));
      linearOps.push_back(op);
    }
  }
  return success();
}

bool Jacobian::isConstant() const {
  Operation *placeholder = input.get().getDefiningOp();
  return !output || llvm::none_of(findCone(output.get()), [&](Operation *op) {
    return op != placeholder && llvm::is_contained(op->getOperands(), placeholder->getOperand(0));
  });
}

/// The tangent of a linear op is that op, so its own rule substitutes into it.
Jacobian::Tangents Jacobian::replay(Tangents given) const {
  for (Operation *op : linearOps) {
    Value result = op->getResult(0);
    if (given.contains(result))
      continue;
    auto custom = dyn_cast<WithCotangentOp>(op);
    if (Expr tangent = custom ? given.lookup(custom.getInput()) : Expr()) {
      // The result is checked as if the user had written it, so the rule must read its own input.
      Expr rule = rules->instantiate(builder, custom, apply<CotangentOp>(tangent));
      given[result] = apply<WithCotangentOp>(tangent, rule);
    } else {
      (void)rules->addTangent(builder, op, given);
    }
  }
  return given;
}

Expr Jacobian::times(Expr tangent) const {
  return replay({{input.get(), tangent.broadcast(input.width())}}).lookup(output.get());
}

Expr Jacobian::transposedTimes(Expr cotangent) const {
  if (!output)
    return {};
  return transpose(builder, *rules, linearOps, input.get(), output.get(),
                   cotangent.broadcast(output.width()), 0);
}

/// The other features are masked, not multiplied by 0, so an infinite slope stays in its own row.
FailureOr<Expr> Jacobian::getRow(int64_t row) const {
  if (failed(meter(static_cast<int64_t>(linearOps.size()) + 1)))
    return failure();
  return transpose(builder, *rules, linearOps, input.get(), output.get(), input.like(1), row);
}

FailureOr<Expr> Jacobian::getMatrix() const {
  if (!output)
    return Expr();
  Expr zeros = input.like(0, input.width());
  SmallVector<Expr> rows;
  for (int64_t number = 0; number < output.width(); ++number) {
    std::optional<Expr> row = getRow(number);
    if (!row)
      return failure();
    rows.push_back(*row ? *row : zeros);
  }
  return concat(rows);
}

/// If features mix only by passing through values of width 1, the first of those on each path.
std::optional<SmallVector<Value>> Jacobian::findBottlenecks() const {
  DenseSet<Value> diagonal{input.get()};
  SmallVector<Value> bottlenecks;
  for (Operation *op : linearOps) {
    Value result = op->getResult(0);
    if (isa<WithCotangentOp>(op))
      return std::nullopt;
    if (!readsAny(op, diagonal))
      continue;
    if (getWidth(result) == 1)
      bottlenecks.push_back(result);
    else if (op->hasTrait<OpTrait::Elementwise>())
      diagonal.insert(result);
    else
      return std::nullopt;
  }
  return bottlenecks;
}

FailureOr<Expr> Jacobian::getTrace() const {
  if (!output || input.width() == 1)
    return times(input.like(1));
  std::optional<SmallVector<Value>> bottlenecks = findBottlenecks();
  Expr trace;
  if (!bottlenecks || static_cast<int64_t>(bottlenecks->size()) >= input.width()) {
    for (int64_t number = 0; number < input.width(); ++number) {
      std::optional<Expr> row = getRow(number);
      if (!row)
        return failure();
      trace = trace + row->extract(number, 1);
    }
    return trace;
  }

  // The matrix is a diagonal, plus a column times a row for each bottleneck. So the code does not
  // grow with the width, and the time grows with it and not with its square.
  Tangents blocked;
  for (Value bottleneck : *bottlenecks)
    blocked[bottleneck] = {};
  blocked[input.get()] = input.like(1, input.width());
  trace = sum(replay(blocked).lookup(output.get()));
  for (Value bottleneck : *bottlenecks) {
    if (failed(meter(2 * static_cast<int64_t>(linearOps.size()))))
      return failure();
    Tangents others = blocked;
    others.erase(bottleneck);
    others[input.get()] = replay({{bottleneck, input.like(1)}}).lookup(output.get());
    trace = trace + replay(others).lookup(bottleneck);
  }
  return trace;
}
