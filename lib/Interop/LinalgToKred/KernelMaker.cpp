#include "KernelMaker.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

KernelMaker::KernelMaker(func::FuncOp function, unsigned batchRank)
    : errorLoc(function.getLoc()), function(function), batchRank(batchRank),
      scope{function.front(), Sizes(function.front(), /*isKernel=*/true), DenseMap<Value, Value>()},
      builder(function.getContext()),
      kernel(func::FuncOp::create(function.getLoc(), function.getName(),
                                  builder.getFunctionType(function.getArgumentTypes(), {}))) {
  builder.setInsertionPointToEnd(kernel->addEntryBlock());
}

LogicalResult KernelMaker::fail(Location loc, const Twine &message) {
  errorLoc = loc;
  error = message.str();
  return failure();
}

/// The batch and the rows of an operand or a result of a kred.reduce.
Space KernelMaker::getSpace(const Term *read, Role role) const {
  ArrayRef<Axes> subscripts = read->subscripts;
  return {Subscripts(subscripts.take_front(batchRank)),
          role == Role::Param ? Axes() : subscripts.drop_back().back(),
          {}};
}

/// A function's result has the batch and the rows of a kred.reduce that it comes from.
std::optional<Space> KernelMaker::findSpace(const Term *term) const {
  std::optional<Space> space;
  walk(term, [&](const Term *read) {
    if (!space && read->isRead() && !isa<BlockArgument>(read->source) &&
        subtract(getSpace(read, Role::I).getAxes(), term->axes).empty())
      space = getSpace(read, Role::I);
  });
  return space;
}

Value KernelMaker::getArray(Reader &reader, const Input &input) {
  Value source = input.read->source;
  auto argument = dyn_cast<BlockArgument>(source);
  std::string name = argument ? "argument #" + std::to_string(argument.getArgNumber())
                              : "the result of a 'kred.reduce'";
  Subscripts stored = input.read->subscripts;
  if (!argument)
    std::rotate(stored.begin() + batchRank, stored.end() - 2, stored.end() - 1);
  if (flatten(stored) != flatten(input.layout))
    return reader.refuse("the axes of " + name +
                         " are not in the order batch, rows, features; transpose it outside");
  auto sizes = llvm::map_to_vector(input.layout,
                                   [&](const Axes &axes) { return reader.terms.getSize(axes); });
  SmallVector<int64_t> shape{sizes.back().factor};
  if (input.role == Role::Param)
    sizes.insert(sizes.end() - 1, Size());
  else
    shape.insert(shape.begin(), sizes.end()[-2].getExtent());

  if (argument && !arrays.contains(source)) {
    Value own = kernel->getArgument(argument.getArgNumber());
    own.setType(RankedTensorType::get(shape, input.read->type));
    arrays[source] = {own, sizes};
  }
  if (arrays.at(source).sizes != sizes ||
      arrays.at(source).value.getType() != RankedTensorType::get(shape, input.read->type))
    return reader.refuse("the axes of " + name + " would be batch, rows and features in two ways");
  return arrays.at(source).value;
}

/// The array of `read`, whose elements are `term`: one that exists, or else a map.
Value KernelMaker::compute(Reader &reader, const Term *read, const Term *term, const Space &space) {
  if (!subtract(space.getAxes(), term->axes).empty())
    return reader.refuse("it repeats along its rows or its batch");
  Axes features = subtract(flatten(read->subscripts), space.getAxes());
  FormulaBuilder formula(reader, space, term->type, kMaxWidth, read->source.getLoc());
  if (failed(formula.yield(term, features)))
    return nullptr;
  SmallVector<Value> operands;
  for (const Input &input : formula.getInputs()) {
    operands.push_back(getArray(reader, input));
    if (!operands.back())
      return nullptr;
  }
  if (term->isRead() && formula.getInputs()[0].layout.back() == features)
    return operands[0];
  return formula.finish(builder, operands, /*batchRank=*/0, ReducerKind::Map).getResult(0);
}

/// The array for an operand with this role, or for a result of the function.
Value KernelMaker::supply(Value value, std::optional<Role> role, const Twine &what, Location loc) {
  Reader reader(scope);
  const Term *read = nullptr;
  const Term *term = reader.settle([&] {
    read = reader.readAny(value);
    return reader.expand(read, [&](const Term *each) {
      return !isa<BlockArgument>(each->source) && !arrays.contains(each->source);
    });
  });
  auto getValue = [&]() -> Value {
    if (!read->isRead())
      return reader.refuse("it is a constant; pass it as an argument");
    if (!term)
      return nullptr;
    if (role)
      return compute(reader, read, term, getSpace(read, *role));
    std::optional<Space> space = findSpace(term);
    if (!space)
      return reader.refuse("it does not keep the rows of a 'kred.reduce'; compute it outside");
    Axes axes = flatten(read->subscripts), outer = space->getAxes();
    if (axes != flatten({outer, subtract(axes, outer)}))
      return reader.refuse(
          "its axes are not in the order batch, rows, features; transpose it outside");
    return compute(reader, read, term, *space);
  };
  Value array = getValue();
  if (!array)
    (void)fail(loc, what + ": " + reader.reason);
  return array;
}

Size KernelMaker::getRows(ReduceOp op, Role side) {
  Value sizer = op.findInput(side);
  return sizer && op.getShape(side).size() == 1 ? scope.sizes.get(sizer, op.getBatchRank())
                                                : Size();
}

/// A copy of `op` for one position along the batch axes that became features.
ReduceOp KernelMaker::addItem(ReduceOp op, ValueRange operands, ArrayRef<int64_t> position) {
  auto item = ReduceOp::start(builder, op.getLoc(), getRows(op, Role::I).getExtent(),
                              getRows(op, Role::J).getExtent(), /*batchRank=*/0);
  OpBuilder body = OpBuilder::atBlockEnd(item.getBody());
  IRMapping mapping;
  for (BlockArgument old : op.getBody()->getArguments()) {
    Value features = item.addInput(operands[old.getArgNumber()], op.getRole(old));
    int64_t offset = 0;
    for (auto [axis, index] : llvm::enumerate(position)) {
      int64_t size = scope.sizes.get(op.getOperand(old.getArgNumber()), batchRank + axis).factor;
      offset = offset * size + index % size;
    }
    if (features.getType() != old.getType())
      features =
          ExtractOp::create(body, op.getLoc(), old.getType(), features, offset * getWidth(old));
    mapping.map(old, features);
  }
  for (Operation &inner : op.getBody()->without_terminator())
    body.clone(inner, mapping);
  return item.finish(llvm::to_vector(op.getReducers().getAsRange<ReducerAttr>()),
                     llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                                         [&](Value term) { return mapping.lookup(term); }));
}

/// A map that joins the features of arrays with the same rows.
static Value join(OpBuilder &builder, Location loc, ValueRange parts) {
  if (parts.size() == 1)
    return parts[0];
  auto type = cast<RankedTensorType>(parts[0].getType());
  auto map = ReduceOp::start(builder, loc, type.getDimSize(0), {}, /*batchRank=*/0);
  for (Value part : parts)
    map.addInput(part, Role::I);
  OpBuilder body = OpBuilder::atBlockEnd(map.getBody());
  Value joined = ConcatOp::create(
      body, loc, withWidth(type, getWidth(parts[0]) * static_cast<int64_t>(parts.size())),
      map.getBody()->getArguments());
  return map.finish(ReducerAttr::get(loc.getContext(), ReducerKind::Map), joined).getResult(0);
}

LogicalResult KernelMaker::addSweep(ReduceOp op) {
  auto isPlainRole = [](RoleAttr role) {
    return llvm::is_contained({Role::I, Role::J, Role::Param}, role.getValue());
  };
  auto isPlainReducer = [](ReducerAttr reducer) {
    return reducer.getKeep() == Keep::I && !reducer.getInfo().hasIndex && !reducer.getInfo().takesK;
  };
  if (getRows(op, Role::I).isOne() || getRows(op, Role::J).isOne() ||
      !llvm::all_of(op.getRoles().getAsRange<RoleAttr>(), isPlainRole) ||
      !llvm::all_of(op.getReducers().getAsRange<ReducerAttr>(), isPlainReducer))
    return fail(op.getLoc(), "a 'kred.reduce' unless it has rows and columns, and gives one vector "
                             "of floats for each row");
  // Each item is code of its own.
  constexpr int64_t kMaxItems = 128;
  SmallVector<int64_t> itemShape;
  Size count;
  for (unsigned dim = batchRank; dim < op.getBatchRank(); ++dim) {
    count = count * scope.sizes.get(op.getResult(0), dim);
    itemShape.push_back(scope.sizes.get(op.getResult(0), dim).factor);
  }
  if (op.getBatchRank() < batchRank || count.factor < 1 || count.getBound() > kMaxItems ||
      llvm::any_of(op.getResults(),
                   [&](Value result) { return getWidth(result) > kMaxWidth / count.factor; }))
    return fail(op.getLoc(), "reductions with different batch axes");

  SmallVector<Value> operands;
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    operands.push_back(supply(input, op.getRole(number),
                              "operand #" + Twine(number) + " of this reduction", op.getLoc()));
    if (!operands.back())
      return failure();
  }
  SmallVector<ReduceOp> items;
  for (int64_t item : llvm::seq(count.factor))
    items.push_back(addItem(op, operands, delinearize(item, computeStrides(itemShape))));
  for (OpResult result : op.getResults()) {
    Array &array = arrays[result];
    array.value = join(builder, op.getLoc(), llvm::map_to_vector(items, [&](ReduceOp item) {
                         return Value(item.getResult(result.getResultNumber()));
                       }));
    for (unsigned dim : llvm::seq(batchRank))
      array.sizes.push_back(scope.sizes.get(result, dim));
    array.sizes.append({getRows(op, Role::I), Size{getWidth(array.value)}});
  }
  return success();
}

LogicalResult KernelMaker::addOp(Operation &op) {
  if (auto sweep = dyn_cast<ReduceOp>(op))
    return addSweep(sweep);
  if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    if (scope.sizes.evaluate(assertion.getArg()) == Size())
      return success();
    return fail(op.getLoc(), "an assertion that does not follow from the sizes that kred checks");
  }
  if (!wouldOpBeTriviallyDead(&op))
    return fail(op.getLoc(), "'" + op.getName().getStringRef() + "', which has side effects");
  return success();
}

LogicalResult KernelMaker::addBoundary() {
  Operation *end = scope.block.getTerminator();
  if (arrays.empty() || end->getNumOperands() == 0)
    return fail(function.getLoc(), "a function that returns nothing of a 'kred.reduce'; see the "
                                   "remarks of convert-linalg-to-kred");
  SmallVector<Value> results;
  for (auto [number, result] : llvm::enumerate(end->getOperands())) {
    results.push_back(supply(result, std::nullopt, "result #" + Twine(number), end->getLoc()));
    if (!results.back())
      return failure();
  }
  func::ReturnOp::create(builder, end->getLoc(), results);
  kernel->setType(
      builder.getFunctionType(kernel->front().getArgumentTypes(), ValueRange(results).getTypes()));
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    if (!arrays.contains(argument))
      return fail(argument.getLoc(), "a function that never reads the elements of argument #" +
                                         Twine(number) + "; remove it");
    if (Attribute name = function.getArgAttr(number, kNameAttr))
      kernel->setArgAttr(number, kNameAttr, name);
  }
  if (Attribute accumulation = function->getAttr(kAccumulateAttr))
    (*kernel)->setAttr(kAccumulateAttr, accumulation);
  return success();
}

OwningOpRef<func::FuncOp> KernelMaker::run() {
  for (Operation &op : scope.block.without_terminator())
    if (failed(addOp(op)))
      return nullptr;
  if (failed(addBoundary()))
    return nullptr;
  return std::move(kernel);
}
