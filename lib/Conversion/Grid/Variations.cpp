#include "Variations.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Feature Feature::trace() const {
  Feature feature = *this;
  while (Operation *op = feature.value.getDefiningOp()) {
    if (auto extract = dyn_cast<ExtractOp>(op)) {
      feature = {extract.getInput(), feature.position + static_cast<int64_t>(extract.getStart())};
    } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
      feature = {broadcast.getInput()};
    } else if (isa<ConcatOp>(op)) {
      auto piece = op->operand_begin();
      for (; feature.position >= getWidth(*piece); ++piece)
        feature.position -= getWidth(*piece);
      feature.value = *piece;
    } else {
      break;
    }
  }
  return feature;
}

size_t kred::countPlaneAxes(ArrayRef<int64_t> shape) {
  constexpr int64_t kMostPlanes = 64;
  size_t axes = 0;
  for (int64_t planes = 1;
       axes + 1 < shape.size() && shape[axes] > 0 && shape[axes] <= kMostPlanes / planes;)
    planes *= shape[axes++];
  return axes;
}

static bool isInteger(Value value) { return getElementTypeOrSelf(value).isInteger(64); }

Variations::Variations(ReduceOp op)
    : planeAxes(countPlaneAxes(op.getIShape())), lastAxis(op.getIShape().size() - 1), op(op) {
  auto visit = [&](Value value) {
    for (int64_t c = 0; c < getWidth(value); ++c)
      if (Feature{value, c}.trace().value == value)
        known.insert({{value, c}, infer({value, c})});
  };
  // This leaves room for the period that a boundary rule adds.
  constexpr double kMostNarrow = INT32_MAX - 4 * kMostNarrowLength;
  auto check = [&](Value value, double most) {
    for (int64_t c = 0; isInteger(value) && c < getWidth(value); ++c)
      narrow &= get({value, c}).bound <= most;
  };
  for (BlockArgument argument : op.getBody()->getArguments())
    if (!argument.use_empty() && op.getRole(argument) != Role::Whole)
      visit(argument);
  for (Operation &inner : op.getBody()->without_terminator()) {
    Value result = inner.getResult(0);
    visit(result);
    if (llvm::none_of(llvm::seq(getWidth(result)),
                      [&](int64_t c) { return get({result, c}).isAlong(lastAxis); }))
      continue;
    check(result, kMostNarrow);
    for (Value operand : llvm::drop_begin(inner.getOperands(), isa<GatherOp>(inner) ? 1 : 0))
      check(operand, kMostNarrow);
    if (auto confine = dyn_cast<ConfineOp>(inner))
      check(confine.getSize(), 2 * kMostNarrowLength);
  }
  for (Value term : op.getBody()->getTerminator()->getOperands())
    check(term, kMostNarrow);
}

Variation Variations::get(Feature feature) const {
  feature = feature.trace();
  return known.lookup({feature.value, feature.position});
}

Variation Variations::infer(Feature feature) const {
  auto [value, c] = feature;
  Operation *inner = value.getDefiningOp();
  Variation result;
  if (!inner) {
    if (ReduceOp(op).getRole(cast<BlockArgument>(value)) == Role::I)
      result.axes = (2U << lastAxis) - (1U << planeAxes);
    return result;
  }
  if (isa<SizeOp>(inner) || (isa<IndexOp>(inner) && static_cast<size_t>(c) < planeAxes))
    return {0, -1, kMostNarrowLength};
  if (isa<IndexOp>(inner))
    return {1U << c, static_cast<int>(c), kMostNarrowLength};
  if (auto constant = dyn_cast<arith::ConstantOp>(inner); constant && isInteger(value)) {
    int64_t number = cast<DenseElementsAttr>(constant.getValue()).getValues<int64_t>()[c];
    return {0, -1, std::abs(static_cast<double>(number))};
  }

  bool isPerFeature =
      inner->hasTrait<OpTrait::Elementwise>() || isa<ConfineOp, FloorIndexOp>(inner);
  for (Value operand : inner->getOperands())
    for (int64_t own = 0; own < getWidth(operand); ++own)
      result.axes |= !isPerFeature || own == c ? get({operand, own}).axes : 0;
  if (isa<FloorIndexOp>(inner))
    result.bound = kMaxFloorIndex;
  if (!isInteger(value) || !isPerFeature || inner->getNumOperands() < 2)
    return result;

  Variation a = get({inner->getOperands().end()[-2], c}), b = get({inner->getOperands().back(), c});
  if (isa<arith::AddIOp, arith::SubIOp>(inner)) {
    result.bound = a.bound + b.bound;
    if (b.axes == 0)
      result.shiftOf = a.shiftOf;
    else if (a.axes == 0 && isa<arith::AddIOp>(inner))
      result.shiftOf = b.shiftOf;
  } else if (isa<arith::MulIOp>(inner)) {
    result.bound = std::max(1.0, a.bound) * std::max(1.0, b.bound);
  } else if (isa<ConfineOp>(inner)) {
    result.bound = b.bound;
  } else if (isa<arith::SelectOp, arith::MinSIOp, arith::MaxSIOp, arith::DivSIOp>(inner)) {
    result.bound = std::max(a.bound, b.bound);
  }
  return result;
}

std::optional<Shift> Variations::matchShift(Feature coordinate) const {
  Shift shift{0, coordinate.trace(), std::nullopt, {}};
  if (auto confine = shift.unconfined.value.getDefiningOp<ConfineOp>()) {
    shift.rule = confine.getRule();
    shift.size = {confine.getSize(), shift.unconfined.position};
    shift.unconfined.value = confine.getInput();
    if (get(shift.size).axes != 0)
      return std::nullopt;
  }
  int axis = get(shift.unconfined).shiftOf;
  shift.axis = axis;
  return axis < 0 ? std::nullopt : std::optional(shift);
}

std::optional<Shift> Variations::matchContiguous(Value coordinates) const {
  int64_t last = getWidth(coordinates) - 1;
  for (int64_t c = 0; c < last; ++c)
    if (get({coordinates, c}).isAlong(lastAxis))
      return std::nullopt;
  std::optional<Shift> shift = matchShift({coordinates, last});
  return shift && shift->axis == lastAxis ? shift : std::nullopt;
}
