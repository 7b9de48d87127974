// Verifiers and folds of the ops that work across features.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace kred;

static OpFoldResult foldWidthOne(Value input) { return getWidth(input) == 1 ? input : Value(); }

/// A constant of equal features, at the width of `type`.
static Attribute resizeSplat(Attribute constant, RankedTensorType type) {
  auto splat = dyn_cast_or_null<SplatElementsAttr>(constant);
  return splat ? splat.resizeSplat(type) : Attribute();
}

OpFoldResult SumOp::fold(FoldAdaptor) { return foldWidthOne(getInput()); }
OpFoldResult MinOp::fold(FoldAdaptor) { return foldWidthOne(getInput()); }
OpFoldResult MaxOp::fold(FoldAdaptor) { return foldWidthOne(getInput()); }

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getWidth(getResult()) == 1)
    return getInput();
  return resizeSplat(adaptor.getInput(), getType());
}

LogicalResult ExtractOp::verify() {
  auto start = static_cast<int64_t>(getStart());
  if (start > getWidth(getInput()) - getWidth(getResult()))
    return emitOpError() << "takes " << getWidth(getResult()) << " features from position " << start
                         << " of a vector of width " << getWidth(getInput());
  return success();
}

OpFoldResult ExtractOp::fold(FoldAdaptor adaptor) {
  if (getType() == getInput().getType())
    return getInput();
  if (Value repeated = skipBroadcast(getInput()); repeated.getType() == getType())
    return repeated;
  auto readFrom = [&](Value input, int64_t start) -> Value {
    if (input.getType() == getType())
      return input;
    getInputMutable().assign(input);
    setStart(start);
    return getResult();
  };
  auto start = static_cast<int64_t>(getStart());
  if (auto inner = getInput().getDefiningOp<ExtractOp>())
    return readFrom(inner.getInput(), start + static_cast<int64_t>(inner.getStart()));
  if (auto concat = getInput().getDefiningOp<ConcatOp>()) {
    for (Value piece : concat.getInputs()) {
      if (start >= 0 && start + getWidth(getResult()) <= getWidth(piece))
        return readFrom(piece, start);
      start -= getWidth(piece);
    }
  }
  return resizeSplat(adaptor.getInput(), getType());
}

LogicalResult ConcatOp::verify() {
  int64_t total = 0;
  for (Value piece : getInputs())
    total += getWidth(piece);
  if (total != getWidth(getResult()))
    return emitOpError() << "joins " << total << " features into a vector of width "
                         << getWidth(getResult());
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getNumOperands() == 1 ? getInputs().front() : Value();
}

/// Flattens a chain of joins, which would otherwise copy its first pieces at every link.
LogicalResult ConcatOp::canonicalize(ConcatOp op, PatternRewriter &rewriter) {
  auto isLink = [](Value value) {
    return value.getDefiningOp<ConcatOp>() && value.hasOneUse() &&
           isa<ConcatOp>(*value.user_begin());
  };
  if (isLink(op) || llvm::none_of(op.getInputs(), isLink))
    return failure();
  SmallVector<Value> pieces, pending(llvm::reverse(op.getInputs()));
  while (!pending.empty()) {
    Value piece = pending.pop_back_val();
    if (isLink(piece))
      llvm::append_range(pending, llvm::reverse(piece.getDefiningOp()->getOperands()));
    else
      pieces.push_back(piece);
  }
  rewriter.replaceOpWithNewOp<ConcatOp>(op, op.getType(), pieces);
  return success();
}

LogicalResult ContractOp::verify() {
  if (getWidth(getLhs()) % getInner() != 0 || getWidth(getRhs()) % getInner() != 0)
    return emitOpError() << "needs widths that are multiples of the depth, " << getInner();
  if (getRows() * getColumns() != getWidth(getResult()))
    return emitOpError() << "gives a " << getRows() << " by " << getColumns()
                         << " matrix, not a vector of width " << getWidth(getResult());
  return success();
}

bool PermuteOp::isShapeOf(ArrayRef<int64_t> shape, int64_t width) {
  for (int64_t size : shape) {
    if (size < 1 || width % size != 0)
      return false;
    width /= size;
  }
  return width == 1;
}

SmallVector<int64_t> PermuteOp::getResultShape() { return applyPermutation(getShape(), getAxes()); }

LogicalResult PermuteOp::verify() {
  if (!isShapeOf(getShape(), getWidth(getInput())))
    return emitOpError() << "needs positive sizes whose product is the width, "
                         << getWidth(getInput());
  if (getAxes().size() != getShape().size() || !isPermutationVector(getAxes()))
    return emitOpError() << "must list each of the " << getShape().size() << " axes once";
  return success();
}

/// Drops axes of size 1, and joins those that stay neighbours. Returns whether anything changed.
static bool mergeAxes(PermuteOp op) {
  ArrayRef<int64_t> shape = op.getShape();
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  // In the order of the result.
  SmallVector<int64_t> mergedSizes, mergedStrides;
  for (int64_t axis : op.getAxes()) {
    if (shape[axis] == 1)
      continue;
    if (mergedSizes.empty() || mergedStrides.back() != strides[axis] * shape[axis]) {
      mergedSizes.push_back(1);
      mergedStrides.emplace_back();
    }
    mergedSizes.back() *= shape[axis];
    mergedStrides.back() = strides[axis];
  }
  if (mergedSizes.size() == shape.size())
    return false;
  auto axes = llvm::map_to_vector(mergedStrides, [&](int64_t stride) -> int64_t {
    return llvm::count_if(mergedStrides, [&](int64_t other) { return other > stride; });
  });
  op.setShape(applyPermutation(mergedSizes, invertPermutationVector(axes)));
  op.setAxes(axes);
  return true;
}

OpFoldResult PermuteOp::fold(FoldAdaptor adaptor) {
  bool merged = mergeAxes(*this);
  if (getShape().size() <= 1 || skipBroadcast(getInput()) != getInput() ||
      isa_and_nonnull<SplatElementsAttr>(adaptor.getInput()))
    return getInput();
  auto inner = getInput().getDefiningOp<PermuteOp>();
  if (inner && llvm::equal(inner.getResultShape(), getShape()) &&
      llvm::equal(invertPermutationVector(inner.getAxes()), getAxes()))
    return inner.getInput();
  return merged ? getResult() : Value();
}

template <typename Op> static LogicalResult verifyWarping(Op op, int64_t width) {
  if (getWidth(op.getX()) * getWidth(op.getY()) > kMaxWidth)
    return op.emitOpError() << "has a table past the limit of " << kMaxWidth << " cells";
  if (getWidth(op) != width)
    return op.emitOpError() << "gives a vector of width " << width;
  return success();
}

LogicalResult SoftDtwOp::verify() { return verifyWarping(*this, 1); }

LogicalResult SoftDtwGradientOp::verify() {
  return verifyWarping(*this, getWidth(getX()) + getWidth(getY()) + 1);
}

LogicalResult IndexOp::verify() {
  if (getSide() != Role::I && getSide() != Role::J)
    return emitOpError() << "is of i or of j";
  auto axes = static_cast<int64_t>(getParentOp().getShape(getSide()).size());
  if (axes != getWidth(getResult()))
    return emitOpError() << "must give one coordinate for each of the " << axes << " axes";
  return success();
}

LogicalResult SizeOp::verify() {
  int64_t axes = getSource().getType().getRank() - 1;
  if (axes != getWidth(getResult()))
    return emitOpError() << "must give one length for each of the " << axes << " axes";
  return success();
}

LogicalResult GatherOp::verify() {
  int64_t axes = getSource().getType().getRank() - 1;
  if (axes != getWidth(getCoordinates()))
    return emitOpError() << "needs one coordinate for each of the " << axes << " axes";
  if (getWidth(getSource()) != getWidth(getResult()))
    return emitOpError() << "must give the source's width";
  return success();
}
