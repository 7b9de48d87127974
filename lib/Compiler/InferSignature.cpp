// Finds which arrays of a kernel must have the same rows.

#include "Source.h"

#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace kred;

namespace {

/// Numbers each axis of each op, and joins those that share an array.
class Axes {
public:
  using Tuple = Signature::Axes;

  explicit Axes(unsigned batchRank) : batchRank(batchRank) {}

  Tuple add(ArrayRef<int64_t> shape) {
    Tuple added;
    for (int64_t size : shape) {
      added.push_back(static_cast<int64_t>(sizes.size()));
      sizes.push_back(ShapedType::isDynamic(size) ? Signature::kDynamic : size);
    }
    classes.grow(sizes.size());
    return added;
  }

  /// Axes for all but the last `trailing` ones of this array.
  Tuple addRows(Value array, size_t trailing = 1) {
    ArrayRef<int64_t> shape = getShape(array);
    assign(array, add(shape.drop_back(std::min(trailing, shape.size()))));
    return find(array);
  }

  void assign(Value array, const Tuple &axes) {
    if (axes.empty())
      return;
    for (auto [known, axis] : llvm::zip(ofArray.try_emplace(array, axes).first->second, axes))
      classes.join(known, axis);
  }

  Tuple resolve(Tuple axes) const {
    for (int64_t &axis : axes)
      axis = classes.findLeader(axis);
    return axes;
  }
  Tuple find(Value array) const { return resolve(ofArray.lookup(array)); }

  /// After the batch.
  ArrayRef<int64_t> getShape(Value array) const {
    ArrayRef<int64_t> shape = cast<ShapedType>(array.getType()).getShape();
    return shape.drop_front(std::min<size_t>(batchRank, shape.size()));
  }
  /// The axes after the batch and the rows.
  ArrayRef<int64_t> getTrailing(Value array) const {
    return getShape(array).drop_front(find(array).size());
  }

  std::vector<int64_t> sizes;

private:
  unsigned batchRank;
  llvm::IntEqClasses classes;
  DenseMap<Value, Tuple> ofArray;
};

bool isForCaller(Value result) {
  return llvm::any_of(result.getUses(), [](OpOperand &use) {
    auto end = dyn_cast<func::ReturnOp>(use.getOwner());
    return end && !end.getParentOp().getResultAttr(use.getOperandNumber(), kResidualAttr);
  });
}

void addOp(ReduceOp op, Axes &axes, Signature &signature) {
  Axes::Tuple i = axes.add(op.getIShape()), j = axes.add(op.getJShape());
  auto getAxis = [&](Role role) {
    if (role == Role::I || role == Role::Pair)
      return i;
    return role == Role::J ? j : Axes::Tuple();
  };
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    Role role = op.getRole(number);
    axes.assign(input, role == Role::Whole || isRanges(role) ? axes.addRows(input) : getAxis(role));
  }

  bool twoSided = isTwoSided(op), isDense = !isIndexed(op) && !op.findRanges();
  for (const Reduction &reduction : op.getReductions()) {
    const ReducerInfo &info = reduction.reducer.getInfo();
    Role kept = getReadingRole(reduction.reducer.getKeep());
    for (Value result : reduction.results)
      axes.assign(result, kept == Role::Whole
                              ? axes.find(op.getOperand(reduction.reducer.getLike()))
                              : getAxis(kept));
    if (info.kind == ReducerKind::Map || kept == Role::Whole || (twoSided && kept == Role::J))
      continue;
    int64_t widest = 0;
    for (auto [number, input] : llvm::enumerate(op.getInputs()))
      if (op.getRole(number) == getOpposite(kept))
        widest = std::max(widest, getWidth(input));
    signature.reductions.push_back({info.name.str(), getAxis(kept), getAxis(getOpposite(kept)),
                                    info.takesK
                                        ? reduction.reducer.getK()
                                        : info.hasIndex && isForCaller(reduction.results.back()),
                                    info.takesK, info.hasIndex, widest, !twoSided && isDense,
                                    twoSided && isDense && canShareSweep(op), mayPrune(op)});
  }
}

/// No op has checked an argument that none reads.
LogicalResult addUnused(BlockArgument argument, Axes &axes) {
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  if (type && (type.getElementType().isF64() || type.getElementType().isSignlessInteger(64))) {
    // An array with an axis of k has two static axes after its rows.
    ArrayRef<int64_t> shape = axes.getShape(argument);
    bool hasSlots = shape.size() == 3 && ShapedType::isStatic(shape[1]);
    if (getArgumentRole(argument) != Role::Param)
      axes.addRows(argument, hasSlots ? 2 : 1);
    ArrayRef<int64_t> trailing = axes.getTrailing(argument);
    int64_t least = holdsFloats(argument) || axes.find(argument).empty() ? 1 : 0;
    if (!trailing.empty() && trailing.size() <= 2 &&
        (!axes.find(argument).empty() || getArgumentRole(argument) == Role::Param) &&
        llvm::all_of(trailing, [&](int64_t size) { return size >= least && size <= kMaxWidth; }))
      return success();
  }
  return emitError(argument.getLoc())
         << "argument #" << argument.getArgNumber() << " is no array of its role";
}

std::string readName(Attribute name) { return name ? cast<StringAttr>(name).str() : ""; }

} // namespace

FailureOr<Signature> kred::inferSignature(func::FuncOp function) {
  Signature signature;
  Axes axes((*function.getOps<ReduceOp>().begin()).getBatchRank());
  for (ReduceOp op : function.getOps<ReduceOp>())
    addOp(op, axes, signature);
  for (BlockArgument argument : function.getArguments())
    if (argument.use_empty() && failed(addUnused(argument, axes)))
      return failure();
  ValueRange results = function.front().getTerminator()->getOperands();
  auto getLike = [&](size_t number) -> int64_t {
    auto like = function.getResultAttrOfType<IntegerAttr>(number, kLikeAttr);
    return like ? like.getInt() : -1;
  };
  for (auto [number, result] : llvm::enumerate(results))
    if (getLike(number) >= 0)
      axes.assign(function.getArgument(getLike(number)), axes.find(result));

  signature.axes = axes.sizes;
  for (Signature::Reduction &reduction : signature.reductions) {
    reduction.rowAxes = axes.resolve(reduction.rowAxes);
    reduction.columnAxes = axes.resolve(reduction.columnAxes);
  }
  for (BlockArgument argument : function.getArguments()) {
    Role role = getArgumentRole(argument);
    signature.arguments.push_back(
        {readName(function.getArgAttr(argument.getArgNumber(), kNameAttr)),
         stringifyRole(isRanges(role) ? Role::Ranges : role).str(), !holdsFloats(argument),
         axes.find(argument), axes.getTrailing(argument).vec()});
  }
  for (auto [number, result] : llvm::enumerate(results))
    signature.results.push_back({readName(function.getResultAttr(number, kNameAttr)),
                                 !holdsFloats(result), axes.find(result),
                                 axes.getTrailing(result).vec(), getLike(number),
                                 function.getResultAttr(number, kSavedAttr) != nullptr});
  return signature;
}
