// kred.reduce: accessors, builders and canonical forms.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Role ReduceOp::getRole(unsigned operand) { return cast<RoleAttr>(getRoles()[operand]).getValue(); }

Value ReduceOp::findInput(Role role) {
  for (auto [number, input] : llvm::enumerate(getInputs()))
    if (getRole(number) == role)
      return input;
  return {};
}

OpOperand *ReduceOp::findRanges() {
  for (OpOperand &operand : getInputsMutable())
    if (isRanges(getRole(operand.getOperandNumber())))
      return &operand;
  return nullptr;
}

Accumulation ReduceOp::getAccumulation() {
  auto chosen = (*this)->getParentOp()->getAttrOfType<AccumulationAttr>(kAccumulateAttr);
  return chosen ? chosen.getValue() : Accumulation::Block;
}

static bool sizesSide(Role role, Role side) {
  return role == side || (role == Role::Pair && side == Role::I);
}

Value ReduceOp::findSizer(Role side) {
  for (auto [number, input] : llvm::enumerate(getInputs()))
    if (sizesSide(getRole(number), side))
      return input;
  return {};
}

SmallVector<int64_t> ReduceOp::getPairShape() {
  SmallVector<int64_t> shape(getIShape());
  llvm::append_range(shape, getJShape());
  return shape;
}

bool ReduceOp::hasPairArray() {
  return findInput(Role::Pair) ||
         llvm::any_of(getReducers().getAsRange<ReducerAttr>(),
                      [](ReducerAttr reducer) { return reducer.getKeep() == Keep::Pair; });
}

ArrayRef<int64_t> ReduceOp::getShape(Role role) {
  if (role == Role::I)
    return getIShape();
  return role == Role::J ? getJShape() : ArrayRef<int64_t>();
}

SmallVector<Reduction> ReduceOp::getReductions() {
  SmallVector<Reduction> reductions;
  ValueRange terms = getBody()->getTerminator()->getOperands(), results = getResults();
  for (ReducerAttr reducer : getReducers().getAsRange<ReducerAttr>()) {
    reductions.push_back({reducer, terms.take_front(reducer.getNumTerms()),
                          results.take_front(reducer.getNumResults())});
    terms = terms.drop_front(reducer.getNumTerms());
    results = results.drop_front(reducer.getNumResults());
  }
  return reductions;
}

Reduction ReduceOp::getReduction(Value result) {
  SmallVector<Reduction> reductions = getReductions();
  return *llvm::find_if(reductions, [&](const Reduction &reduction) {
    return llvm::is_contained(reduction.results, result);
  });
}

SmallVector<Type> ReduceOp::inferResultTypes(ReducerAttr reducer, TypeRange terms) {
  const ReducerInfo &info = reducer.getInfo();
  auto term = cast<RankedTensorType>(terms[info.weighted]);
  SmallVector<int64_t> shape(getBatchRank(), ShapedType::kDynamic);
  if (reducer.getKeep() == Keep::Scatter)
    llvm::append_range(shape, cast<ShapedType>(getBody()->getArgument(reducer.getLike()).getType())
                                  .getShape()
                                  .drop_back());
  else if (reducer.getKeep() == Keep::Pair)
    llvm::append_range(shape, getPairShape());
  else
    llvm::append_range(shape, getShape(getReadingRole(reducer.getKeep())));
  if (info.takesK)
    shape.push_back(reducer.getK());
  if (!(info.takesK || reducer.getKeep() == Keep::Pair) || term.getDimSize(0) > 1)
    shape.push_back(term.getDimSize(0));

  SmallVector<Type> types;
  if (info.hasValue)
    types.push_back(RankedTensorType::get(shape, term.getElementType()));
  if (info.hasIndex)
    types.push_back(RankedTensorType::get(shape, IntegerType::get(getContext(), 64)));
  if (info.hasParts) {
    shape.back() = 1;
    Type narrow = RankedTensorType::get(shape, term.getElementType());
    types.append({narrow, info.isSoftmax() ? narrow : types[0]});
  }
  return types;
}

BlockArgument ReduceOp::addInput(Value input, Role role) {
  getInputsMutable().append(input);
  SmallVector<Attribute> roles(getRoles().getValue());
  roles.push_back(RoleAttr::get(getContext(), role));
  setRolesAttr(ArrayAttr::get(getContext(), roles));
  auto type = cast<RankedTensorType>(input.getType());
  if (role == Role::Pair || isRanges(role))
    return getBody()->addArgument(withWidth(type, role == Role::Pair ? 1 : getWidth(input)),
                                  input.getLoc());
  ArrayRef<int64_t> shape = type.getShape().drop_front(getBatchRank() + getShape(role).size());
  return getBody()->addArgument(type.clone(shape), input.getLoc());
}

ReduceOp ReduceOp::start(OpBuilder &builder, Location loc, ArrayRef<int64_t> iShape,
                         ArrayRef<int64_t> jShape, unsigned batchRank) {
  ArrayAttr none = builder.getArrayAttr({});
  auto op = create(builder, loc, TypeRange(), ValueRange(), none, none, iShape, jShape, batchRank);
  op.getFormula().emplaceBlock();
  return op;
}

ReduceOp ReduceOp::finish(ArrayRef<ReducerAttr> reducers, ValueRange terms) {
  OpBuilder builder(getContext());
  builder.setInsertionPointToEnd(getBody());
  YieldOp::create(builder, getLoc(), ValueRange());
  ReduceOp op = rebuild(builder, reducers, terms);
  erase();
  return op;
}

ReduceOp ReduceOp::rebuild(OpBuilder &builder, ArrayRef<ReducerAttr> reducers, ValueRange terms) {
  getBody()->getTerminator()->setOperands(terms);
  SmallVector<Type> types;
  for (ReducerAttr reducer : reducers) {
    llvm::append_range(types, inferResultTypes(reducer, terms.take_front(reducer.getNumTerms())));
    terms = terms.drop_front(reducer.getNumTerms());
  }
  builder.setInsertionPoint(*this);
  auto op = create(builder, getLoc(), types, getInputs(), getRoles(),
                   builder.getArrayAttr(llvm::to_vector_of<Attribute>(reducers)), getIShape(),
                   getJShape(), getBatchRank());
  op.getFormula().takeBody(getFormula());
  return op;
}

void ReduceOp::swapSides() {
  SmallVector<Attribute> reducers, roles;
  for (ReducerAttr reducer : getReducers().getAsRange<ReducerAttr>())
    reducers.push_back(reducer.with(reducer.getKind(),
                                    getKeep(getOpposite(getReadingRole(reducer.getKeep()))),
                                    reducer.getLike()));
  for (RoleAttr role : getRoles().getAsRange<RoleAttr>())
    roles.push_back(RoleAttr::get(getContext(), getOpposite(role.getValue())));
  for (IndexOp index : getOps<IndexOp>())
    index.setSide(getOpposite(index.getSide()));
  DenseI64ArrayAttr iShape = getIShapeAttr();
  setIShapeAttr(getJShapeAttr());
  setJShapeAttr(iShape);
  setRolesAttr(ArrayAttr::get(getContext(), roles));
  setReducersAttr(ArrayAttr::get(getContext(), reducers));
}

bool ReduceOp::pruneInputs(bool keepArguments) {
  auto reducers = llvm::to_vector(getReducers().getAsRange<ReducerAttr>());
  // The first operand that is the same array in the same role.
  DenseMap<std::pair<Value, Role>, unsigned> firsts;
  auto findFirst = [&](unsigned number) {
    return firsts.try_emplace({getOperand(number), getRole(number)}, number).first->second;
  };
  BitVector kept(getNumOperands());
  for (BlockArgument argument : getBody()->getArguments()) {
    unsigned first = findFirst(argument.getArgNumber());
    if (!argument.use_empty() || isRanges(getRole(first)) ||
        (keepArguments && isa<BlockArgument>(getOperand(first))))
      kept.set(first);
    if (first != argument.getArgNumber())
      argument.replaceAllUsesWith(getBody()->getArgument(first));
  }
  for (ReducerAttr reducer : reducers)
    if (reducer.getKeep() == Keep::Scatter)
      kept.set(findFirst(reducer.getLike()));
  for (Role side : {Role::I, Role::J}) {
    auto sizes = [&](unsigned number) { return sizesSide(getRole(number), side); };
    if (ShapedType::isDynamicShape(getShape(side)) && llvm::none_of(kept.set_bits(), sizes))
      kept.set(*llvm::find_if(llvm::seq(getNumOperands()), sizes));
  }
  if (kept.all())
    return false;

  SmallVector<Attribute> roles;
  SmallVector<int64_t> positions(getNumOperands());
  for (unsigned number : kept.set_bits()) {
    positions[number] = static_cast<int64_t>(roles.size());
    roles.push_back(getRoles()[number]);
  }
  for (ReducerAttr &reducer : reducers)
    if (reducer.getKeep() == Keep::Scatter)
      reducer =
          reducer.with(reducer.getKind(), Keep::Scatter, positions[findFirst(reducer.getLike())]);
  kept.flip();
  getBody()->eraseArguments(kept);
  getOperation()->eraseOperands(kept);
  setRolesAttr(ArrayAttr::get(getContext(), roles));
  setReducersAttr(ArrayAttr::get(getContext(), llvm::to_vector_of<Attribute>(reducers)));
  return true;
}

namespace {

LogicalResult dropUnusedInputs(ReduceOp op, PatternRewriter &rewriter) {
  // The results of its producers may be left unused.
  SmallVector<Operation *> affected{op};
  for (Value input : op.getInputs())
    if (Operation *producer = input.getDefiningOp())
      affected.push_back(producer);
  if (!op.pruneInputs(/*keepArguments=*/false))
    return failure();
  for (Operation *changed : affected)
    rewriter.modifyOpInPlace(changed, [] {});
  return success();
}

/// Swaps the two sides of an op whose results all keep j, so that back ends see one orientation.
LogicalResult keepI(ReduceOp op, PatternRewriter &rewriter) {
  if (op.hasPairArray() ||
      llvm::any_of(op.getReducers().getAsRange<ReducerAttr>(),
                   [](ReducerAttr reducer) { return reducer.getKeep() != Keep::J; }))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.swapSides(); });
  return success();
}

} // namespace

StringRef kred::describeResult(Value result) {
  Reduction reduction = result.getDefiningOp<ReduceOp>().getReduction(result);
  const ReducerInfo &info = reduction.reducer.getInfo();
  if (!holdsFloats(result))
    return "winner";
  if (result != reduction.results[0])
    return result == reduction.results[1] ? "shift" : "total";
  return info.kind == ReducerKind::Sum || info.kind == ReducerKind::Map ? "partial" : "value";
}

LogicalResult kred::dropUnusedReducers(ReduceOp op, PatternRewriter &rewriter) {
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms, results;
  for (const Reduction &reduction : op.getReductions()) {
    if (llvm::all_of(reduction.results, [](Value result) { return result.use_empty(); }))
      continue;
    reducers.push_back(reduction.reducer);
    llvm::append_range(terms, reduction.terms);
    llvm::append_range(results, reduction.results);
  }
  if (reducers.empty() || results.size() == op.getNumResults())
    return failure();
  rewriter.replaceAllUsesWith(results, op.rebuild(rewriter, reducers, terms).getResults());
  rewriter.eraseOp(op);
  return success();
}

void ReduceOp::getCanonicalizationPatterns(RewritePatternSet &patterns, MLIRContext *) {
  patterns.add(dropUnusedInputs).add(dropUnusedReducers).add(keepI);
}
