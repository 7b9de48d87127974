// The rules of kred.reduce's index space, operands, terms and results.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

static LogicalResult verifySpace(ReduceOp op) {
  for (Role side : {Role::I, Role::J}) {
    ArrayRef<int64_t> shape = op.getShape(side);
    if (llvm::any_of(shape, [](int64_t size) { return size < 0 && ShapedType::isStatic(size); }))
      return op.emitOpError() << "has a negative size in " << stringifyRole(side);
    if (ShapedType::isDynamicShape(shape) && !op.findSizer(side))
      return op.emitOpError() << "has a dynamic " << stringifyRole(side)
                              << " axis but no operand to give its size";
  }
  if (op.hasPairArray() && (op.getJShape().empty() || ShapedType::isDynamicShape(op.getJShape())))
    return op.emitOpError() << "has an array indexed by 'ij', so j needs static axes";
  constexpr unsigned kMaxBatchRank = 32;
  if (op.getBatchRank() > kMaxBatchRank)
    return op.emitOpError() << "has more than " << kMaxBatchRank << " batch axes";
  return success();
}

static LogicalResult verifyRanges(ReduceOp op, unsigned number) {
  if (op.findRanges()->getOperandNumber() != number)
    return op.emitOpError() << "has ranges twice";
  if (op.getIShape().size() != 1 || op.getJShape().size() != 1 || op.hasPairArray())
    return op.emitOpError() << "has ranges, so it needs one axis each for i and j, and no array "
                               "indexed by 'ij'";
  SmallVector<int64_t> shape(op.getBatchRank() + 1, ShapedType::kDynamic);
  shape.push_back(4);
  auto expected = RankedTensorType::get(shape, IntegerType::get(op.getContext(), 64));
  BlockArgument argument = op.getBody()->getArgument(number);
  if (op.getOperand(number).getType() != expected || argument.getType() != expected.clone({4}))
    return op.emitOpError() << "operand #" << number << " holds ranges, so it must be " << expected;
  if (!argument.use_empty())
    return op.emitOpError() << "cannot read its ranges";
  return success();
}

static LogicalResult verifyInput(ReduceOp op, unsigned number) {
  auto type = cast<RankedTensorType>(op.getOperand(number).getType());
  Role role = op.getRole(number);
  bool onlySizes = type.getRank() > 1 && type.getShape().back() == 0 && !type.getEncoding() &&
                   type.getElementType().isInteger(64) && (role == Role::I || role == Role::Whole);
  if (!onlySizes &&
      (type.getRank() == 0 || !isFeatureVector(type.clone(type.getShape().take_back()))))
    return op.emitOpError() << "operand #" << number << " must end in a static width from 1 to "
                            << kMaxWidth;

  SmallVector<int64_t> inner(type.getShape().take_back());
  if (role == Role::Whole) {
    if (type.getRank() < op.getBatchRank() + 2)
      return op.emitOpError() << "operand #" << number << " is whole, so it needs an axis to index";
    inner.assign(type.getShape().begin() + op.getBatchRank(), type.getShape().end());
  }
  SmallVector<int64_t> outer(op.getBatchRank(), ShapedType::kDynamic);
  llvm::append_range(outer, op.getShape(role));
  llvm::append_range(outer, role == Role::Pair ? op.getPairShape() : inner);
  if (role == Role::Pair)
    inner = {1};
  if (type != type.clone(outer))
    return op.emitOpError() << "operand #" << number << " has the role '" << stringifyRole(role)
                            << "', so it must be " << type.clone(outer) << ", not " << type;
  if (op.getBody()->getArgument(number).getType() != type.clone(inner))
    return op.emitOpError() << "region argument #" << number << " must be " << type.clone(inner);
  return success();
}

static LogicalResult verifyScatter(ReduceOp op, const Reduction &reduction) {
  int64_t like = reduction.reducer.getLike();
  if (like >= op.getNumOperands() || op.getRole(like) != Role::Whole)
    return op.emitOpError() << "scatters like operand #" << like << ", which is no whole operand";
  int64_t rank = cast<ShapedType>(op.getBody()->getArgument(like).getType()).getRank() - 1;
  Type expected = withWidth(IntegerType::get(op.getContext(), 64), rank);
  if (reduction.terms.back().getType() != expected)
    return op.emitOpError() << "must yield the coordinates of a scatter as " << expected;
  return success();
}

static LogicalResult verifyReduction(ReduceOp op, const Reduction &reduction) {
  ReducerAttr reducer = reduction.reducer;
  const ReducerInfo &info = reducer.getInfo();
  StringRef name = stringifyReducerKind(info.kind);
  Value first = reduction.terms[0], last = reduction.terms[info.weighted];
  if (reducer.getKeep() == Keep::Pair) {
    if (getWidth(first) != 1)
      return op.emitOpError() << "a map that keeps 'ij' needs a term of width 1";
  } else if (info.kind == ReducerKind::Map) {
    if ((reducer.getKeep() != Keep::I && !op.getIShape().empty()) ||
        (reducer.getKeep() != Keep::J && !op.getJShape().empty()))
      return op.emitOpError() << "'map' must keep every axis";
  } else if (!isa<FloatType>(getElementTypeOrSelf(first)) ||
             getElementTypeOrSelf(first) != getElementTypeOrSelf(last)) {
    return op.emitOpError() << "'" << name << "' needs terms of one float type";
  }
  if (info.exponential && getWidth(first) != 1)
    return op.emitOpError() << "'" << name << "' needs an exponent of width 1, not "
                            << getWidth(first);
  if (reducer.getKeep() == Keep::Scatter && failed(verifyScatter(op, reduction)))
    return failure();
  for (auto [result, expected] :
       llvm::zip(reduction.results, op.inferResultTypes(reducer, reduction.terms)))
    if (result.getType() != expected)
      return op.emitOpError() << "result #" << cast<OpResult>(result).getResultNumber()
                              << " must be " << expected << ", not " << result.getType();
  return success();
}

static LogicalResult verifyFormula(ReduceOp op) {
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (inner.getNumRegions() > 0 || !isMemoryEffectFree(&inner))
      return inner.emitOpError() << "cannot be in a formula: it has a region or side effects";
    if (inner.getNumResults() != 1 || !isFeatureVector(inner.getResult(0).getType()))
      return inner.emitOpError() << "must give one 1-D tensor of a static width from 1 to "
                                 << kMaxWidth;
  }
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  if (getRoles().size() != getNumOperands() || getBody()->getNumArguments() != getNumOperands())
    return emitOpError() << "needs one role and one region argument for each operand";
  if (failed(verifySpace(*this)))
    return failure();
  for (unsigned number = 0; number < getNumOperands(); ++number)
    if (failed((isRanges(getRole(number)) ? verifyRanges : verifyInput)(*this, number)))
      return failure();

  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield)
    return emitOpError() << "must end in 'kred.yield'";
  if (getReducers().empty())
    return emitOpError() << "needs a reducer";
  unsigned terms = 0, results = 0;
  for (ReducerAttr reducer : getReducers().getAsRange<ReducerAttr>()) {
    terms += reducer.getNumTerms();
    results += reducer.getNumResults();
  }
  if (terms != yield.getNumOperands())
    return emitOpError() << "yields " << yield.getNumOperands() << " terms, but its reducers take "
                         << terms;
  if (results != getNumResults())
    return emitOpError() << "has " << getNumResults() << " results, but its reducers give "
                         << results;
  for (const Reduction &reduction : getReductions())
    if (failed(verifyReduction(*this, reduction)))
      return failure();
  return verifyFormula(*this);
}
