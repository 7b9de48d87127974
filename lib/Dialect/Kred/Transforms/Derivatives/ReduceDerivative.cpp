// The derivatives of one kred.reduce. Its tangent is a sum, over the same pairs, of terms that are
// linear in the operands' tangents. Transposing that exchanges those operands and the results.

#include "Derivatives.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kred;

namespace {

class Linearization {
public:
  /// The tangent of a result is the sum of `term`.
  struct Output {
    Value result;
    ReducerAttr reducer;
    Expr term;
    /// For a scatter.
    Value coordinates;
  };

  Linearization(OpBuilder &outer, ReduceOp op)
      : op(op), next(ReduceOp::start(outer, op.getLoc(), op.getIShape(), op.getJShape(),
                                     op.getBatchRank())),
        builder(ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), next.getBody())) {
    for (auto [argument, input] : llvm::zip_equal(op.getBody()->getArguments(), op.getInputs()))
      copies.map(argument, next.addInput(input, op.getRole(argument)));
    for (Operation &inner : op.getBody()->without_terminator())
      formula.push_back(builder.clone(inner, copies));
    rules = std::make_unique<RuleBodies>(next.getBody());
  }

  /// Returns the tangent in the formula.
  Value setTangent(unsigned operand, Value array) {
    Expr tangent = read(array, op.getRole(operand));
    tangents[next.getBody()->getArgument(operand)] = tangent;
    return tangent.get();
  }

  Expr read(Value array, Role role) { return {builder, next.addInput(array, role)}; }

  /// Lists the results whose tangents are not zero.
  LogicalResult run(SmallVector<Output> &outputs) {
    for (Operation *inner : formula)
      if (failed(rules->addTangent(builder, inner, tangents)))
        return failure();
    builder.setLoc(op.getLoc());
    for (const Reduction &reduction : op.getReductions()) {
      ReducerAttr reducer = reduction.reducer;
      auto [f, d] = lookUp(
          llvm::map_to_vector(reduction.terms, [&](Value term) { return copies.lookup(term); }));
      // The values of these come from their winners.
      if (reducer.getInfo().compares || allZero(d))
        continue;
      auto residuals = llvm::map_to_vector(getResiduals(reduction), [&](Value result) {
        return read(result, getReadingRole(reducer.getKeep()));
      });
      for (auto [result, term] :
           llvm::zip(reduction.results, getTangentTerms(reducer, f, d, residuals)))
        if (term)
          outputs.push_back({result, reducer, term.broadcast(getTermWidth(reducer, result)),
                             reducer.getKeep() == Keep::Scatter ? f.back().get() : Value()});
    }
    return success();
  }

  /// Adds a result: the sum of a term over whatever it does not keep.
  void yield(Expr term, Keep keep, Value coordinates = {}, int64_t like = -1) {
    bool keepsAll = keep == Keep::Pair ||
                    (keep != Keep::Scatter && (keep == Keep::I || op.getIShape().empty()) &&
                     (keep == Keep::J || op.getJShape().empty()));
    reducers.push_back(ReducerAttr::get(
        op.getContext(), keepsAll ? ReducerKind::Map : ReducerKind::Sum, keep, 0, false, like));
    terms.push_back(term.get());
    if (coordinates)
      terms.push_back(coordinates);
  }

  ValueRange finish() {
    if (!reducers.empty())
      return next.finish(reducers, terms).getResults();
    next.erase();
    return {};
  }

  Transposed transpose(ValueRange inputs, ArrayRef<std::pair<Expr, Expr>> seeds) {
    return kred::transpose(builder, *rules, inputs, seeds);
  }

private:
  static int64_t getTermWidth(ReducerAttr reducer, Value result) {
    return reducer.getKeep() == Keep::Pair ? 1 : getWidth(result);
  }

  static bool allZero(ArrayRef<Expr> values) {
    return llvm::none_of(values, [](Expr value) { return bool(value); });
  }

  /// The values, and their tangents.
  std::pair<SmallVector<Expr>, SmallVector<Expr>> lookUp(ValueRange values) {
    return {llvm::map_to_vector(values, [&](Value value) { return Expr(builder, value); }),
            llvm::map_to_vector(values, [&](Value value) { return tangents.lookup(value); })};
  }

  ReduceOp op, next;
  ImplicitLocOpBuilder builder;
  IRMapping copies;
  SmallVector<Operation *> formula;
  std::unique_ptr<RuleBodies> rules;
  DenseMap<Value, Expr> tangents;
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms;
};

/// The sum of an array over the axes of one side.
Value sumRows(OpBuilder &builder, ReduceOp source, Role side, Value array) {
  if (source.getShape(side).empty())
    return array;
  ReduceOp op =
      ReduceOp::start(builder, source.getLoc(), {}, source.getShape(side), source.getBatchRank());
  Value row = op.addInput(array, Role::J);
  return op.finish(ReducerAttr::get(builder.getContext(), ReducerKind::Sum), row).getResult(0);
}

/// The gradient of a parameter is summed for each row first. Rows that the sweep keeps anyway are
/// the cheapest.
Role chooseRowsOfParameters(ReduceOp op, const DenseSet<Value> &active) {
  DenseSet<Role> roles;
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    if (active.contains(input))
      roles.insert(op.getRole(number));
  if (op.hasPairArray() || op.getJShape().empty())
    return Role::I;
  return op.getIShape().empty() || (roles.contains(Role::J) && !roles.contains(Role::I)) ? Role::J
                                                                                         : Role::I;
}

} // namespace

LogicalResult kred::pushForward(OpBuilder &builder, ReduceOp op, ArrayMap &tangents) {
  Linearization linear(builder, op);
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    if (Value tangent = tangents.lookup(input))
      linear.setTangent(number, tangent);
  SmallVector<Linearization::Output> outputs;
  if (failed(linear.run(outputs)))
    return failure();
  for (const Linearization::Output &output : outputs)
    linear.yield(output.term, output.reducer.getKeep(), output.coordinates,
                 output.reducer.getLike());
  for (auto [output, tangent] : llvm::zip_equal(outputs, linear.finish()))
    tangents[output.result] = tangent;
  return success();
}

LogicalResult kred::pullBack(OpBuilder &builder, ReduceOp op, const DenseSet<Value> &active,
                             Cotangents &cotangents) {
  ArrayMap arriving;
  for (Value result : op.getResults())
    if (cotangents.contains(result))
      arriving[result] = addArrays(builder, result, cotangents[result], op.getBatchRank());
  if (arriving.empty())
    return success();

  // No tangent is read in the end, so each operand can stand in for its own.
  Linearization linear(builder, op);
  llvm::MapVector<Value, unsigned> operands;
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    if (active.contains(input))
      operands[linear.setTangent(number, input)] = number;
  SmallVector<Linearization::Output> outputs;
  if (failed(linear.run(outputs)))
    return failure();
  SmallVector<std::pair<Expr, Expr>> seeds;
  for (const Linearization::Output &output : outputs) {
    if (!arriving.contains(output.result))
      continue;
    Expr cotangent = linear.read(arriving[output.result], getReadingRole(output.reducer.getKeep()));
    if (output.coordinates)
      cotangent = cotangent.create<GatherOp>(output.term.get().getType(), cotangent.get(),
                                             output.coordinates);
    seeds.emplace_back(output.term, cotangent);
  }
  Transposed transposed = linear.transpose(llvm::to_vector(operands.keys()), seeds);

  Role rows = chooseRowsOfParameters(op, active);
  SmallVector<unsigned> receivers;
  for (auto [tangent, number] : operands) {
    if (Expr term = transposed.cotangents.lookup(tangent)) {
      linear.yield(term, getKeep(op.getRole(number) == Role::Param ? rows : op.getRole(number)));
      receivers.push_back(number);
    }
  }
  for (const Transposed::Scatter &scatter : transposed.scatters)
    linear.yield(scatter.term, Keep::Scatter, scatter.coordinates,
                 receivers.emplace_back(operands[scatter.source]));
  for (auto [number, gradient] : llvm::zip_equal(receivers, linear.finish()))
    cotangents[op.getOperand(number)].push_back(
        op.getRole(number) == Role::Param ? sumRows(builder, op, rows, gradient) : gradient);
  return success();
}

Value kred::addArrays(OpBuilder &outer, Value model, ValueRange arrays, unsigned batchRank) {
  if (arrays.size() == 1)
    return arrays[0];
  ArrayRef<int64_t> shape = cast<ShapedType>(model.getType()).getShape().drop_front(batchRank);
  // An array with an axis of k has two static axes after its rows.
  size_t slots = shape.size() > 2 && ShapedType::isStatic(shape.end()[-2]) ? 2 : 0;
  Role role = slots == 0 ? Role::I : Role::Pair;
  ReduceOp map = ReduceOp::start(outer, model.getLoc(), shape.drop_back(std::max<size_t>(slots, 1)),
                                 shape.take_back(slots), batchRank);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(model.getLoc(), map.getBody());
  Expr total;
  for (Value array : arrays)
    total = total + Expr(builder, map.addInput(array, role));
  if (!total)
    total = Expr(builder, map.addInput(model, role)).like(0, slots == 0 ? getWidth(model) : 1);
  return map
      .finish(ReducerAttr::get(outer.getContext(), ReducerKind::Map, getKeep(role)), total.get())
      .getResult(0);
}
