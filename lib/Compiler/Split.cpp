// Cuts a kernel into one kernel for each op, whose results for blocks of the pairs can be merged.

#include "Source.h"

#include "Diagnostics.h"
#include "kred/Dialect/Kred/Transforms/Expr.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace kred;
namespace json = llvm::json;
using Kind = ReducerKind;

namespace {

/// The arguments, then the results of each op.
using Numbers = DenseMap<Value, int64_t>;

/// The reducer that also gives what a merge needs.
Kind withState(Kind kind) {
  switch (kind) {
  case Kind::ArgMin:
    return Kind::MinArgMin;
  case Kind::ArgMax:
    return Kind::MaxArgMax;
  case Kind::ArgKMin:
    return Kind::KMinArgKMin;
  case Kind::ArgKMax:
    return Kind::KMaxArgKMax;
  case Kind::LogSumExp:
    return Kind::LogSumExpParts;
  case Kind::WeightedLogSumExp:
    return Kind::WeightedLogSumExpParts;
  case Kind::SoftmaxSum:
    return Kind::SoftmaxSumParts;
  default:
    return kind;
  }
}

StringRef getMerge(const ReducerInfo &info) {
  if (info.compares)
    return info.takesK ? "ranking" : "extremum";
  if (info.exponential)
    return info.isSoftmax() ? "softmax" : "logsumexp";
  return stringifyReducerKind(info.kind);
}

/// Replaces the reducers of `op` by those that give states, and describes each.
ReduceOp giveStates(ReduceOp op, ReduceOp original, const Numbers &numbers,
                    json::Array &described) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getBody()->getTerminator());
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms;
  for (auto [reduction, old] : llvm::zip_equal(op.getReductions(), original.getReductions())) {
    ReducerAttr reducer = reduction.reducer;
    const ReducerInfo &info = reducer.getInfo();
    reducers.push_back(reducer.with(withState(info.kind), reducer.getKeep(), reducer.getLike()));
    llvm::append_range(terms, reduction.terms);
    unsigned fields = reducers.back().getNumResults();
    // The product of a block may leave the range of floats, though that of all blocks does not.
    if (info.kind == Kind::Prod) {
      reducers.push_back(reducer.with(Kind::Sum, reducer.getKeep(), reducer.getLike()));
      Expr factor(builder, reduction.terms[0]);
      terms.push_back(apply<math::LogOp>(apply<math::AbsFOp>(factor)).get());
      ++fields;
    }
    json::Array gives;
    for (auto [position, result] : llvm::enumerate(old.results))
      gives.push_back(json::Array{position + !info.hasValue, numbers.lookup(result)});
    described.push_back(json::Object{{"merge", getMerge(info)},
                                     {"fields", fields},
                                     {"greatest", info.greatest},
                                     {"gives", std::move(gives)}});
  }
  ReduceOp next = op.rebuild(builder, reducers, terms);
  op.erase();
  return next;
}

/// Whether a block of its points would not know where it lies.
bool needsPositions(ReduceOp op) {
  auto isCut = [&](Role side) { return ShapedType::isDynamicShape(op.getShape(side)); };
  return llvm::any_of(op.getOps<IndexOp>(),
                      [&](IndexOp index) { return isCut(index.getSide()); }) ||
         llvm::any_of(std::array{Role::I, Role::J},
                      [&](Role side) { return isCut(side) && op.getShape(side).size() > 1; });
}

json::Object describeStep(ReduceOp original, const Numbers &numbers) {
  OpBuilder builder(original.getContext());
  Location loc = original.getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  (*module)->setAttr(kVersionAttr, builder.getI64IntegerAttr(kFormatVersion));
  builder.setInsertionPointToEnd(module->getBody());
  // Each operand is an argument of its own, since one array may be cut as i and as j.
  auto function = func::FuncOp::create(builder, loc, "kernel",
                                       builder.getFunctionType(original.getOperandTypes(), {}));
  function->setDiscardableAttrs(original->getParentOp()->getDiscardableAttrDictionary());
  builder.setInsertionPointToEnd(function.addEntryBlock());
  auto op = cast<ReduceOp>(builder.clone(*original));
  op->setOperands(function.getArguments());

  json::Array reducers, inputs;
  op = giveStates(op, original, numbers, reducers);
  func::ReturnOp::create(builder, loc, op.getResults());
  function.setType(builder.getFunctionType(op.getOperandTypes(), op.getResultTypes()));
  // Whether an index may be missing is for the whole kernel to say.
  for (OpResult result : op.getResults())
    if (!holdsFloats(result))
      function.setResultAttr(result.getResultNumber(), kResidualAttr, builder.getUnitAttr());
  for (Value input : original.getInputs())
    inputs.push_back(numbers.lookup(input));
  return json::Object{{"source", printModule(*module)},
                      {"inputs", std::move(inputs)},
                      {"reducers", std::move(reducers)},
                      {"needs_positions", needsPositions(original)}};
}

} // namespace

Status kred::split(StringRef text, std::string &description) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<KredDialect, func::FuncDialect, math::MathDialect>();
  ErrorCapture errors(context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context, "IR");
  if (!module)
    return errors.asInternal();
  auto function = cast<func::FuncOp>(module->getBody()->front());

  Numbers numbers;
  auto addNumbers = [&](ValueRange values) {
    for (Value value : values)
      numbers.try_emplace(value, numbers.size());
  };
  addNumbers(function.getArguments());
  json::Array steps, results;
  for (ReduceOp op : function.getOps<ReduceOp>()) {
    addNumbers(op.getResults());
    steps.push_back(describeStep(op, numbers));
  }
  for (Value result : function.front().getTerminator()->getOperands())
    results.push_back(numbers.lookup(result));
  description = llvm::formatv("{0}", json::Value(json::Object{{"steps", std::move(steps)},
                                                              {"results", std::move(results)}}));
  return {};
}
