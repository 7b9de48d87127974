#include "Points.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

void GridContext::readShapes(function_ref<Index()> takeLength) {
  ReduceOp op = grid.op;
  space.assign(op.getIShape().begin(), op.getIShape().end());
  for (auto [argument, input] : llvm::zip_equal(op.getBody()->getArguments(), inputs)) {
    input.width = getWidth(argument);
    for (int64_t length : grid.getShape(argument))
      input.shape.push_back(ShapedType::isDynamic(length) ? takeLength() : length);
    if (op.getRole(argument) == Role::I)
      space = input.shape;
  }
}

SmallVector<Position, 0> GridContext::getPlanes() const {
  ArrayRef<int64_t> shape = ReduceOp(grid.op).getIShape().take_front(grid.variations->planeAxes);
  SmallVector<Position, 0> planes;
  for (int64_t plane = 0; plane < llvm::product_of(shape); ++plane) {
    Position &first = planes.emplace_back(space.size());
    if (!shape.empty())
      llvm::copy(delinearize(plane, computeSuffixProduct(shape)), first.begin());
  }
  return planes;
}

Points::Points(const GridContext &context, Position first, Run run, bool isInterior)
    : context(context), emitter(context.emitter), variations(*context.grid.variations),
      first(std::move(first)), run(run), isInterior(isInterior),
      laneInteger(emitter.builder.getIntegerType(variations.areNarrow() ? 32 : 64)),
      one({emitter, emitter.integer(getType(context.grid.floatType, false), 0)}, forOne, forOne),
      all(Pack(emitter, emitter.integer(getType(context.grid.floatType, true), 0))
              .spread(run.parts),
          forAll, forAll) {
  all.integerType = laneInteger;
}

VectorType Points::getType(Type element, bool isForAll) const {
  return VectorType::get(isForAll ? run.lanes : 1,
                         isForAll && element.isInteger(64) ? laneInteger : element);
}

Pack Points::spread(const Pack &single) const {
  VectorType type = getType(single.getElementType(), true);
  Pack scalar(emitter, emitter.create<vector::ExtractOp>(single[0], 0).getResult());
  scalar = scalar.cast<arith::TruncIOp>(type.getElementType());
  return {emitter, emitter.create<vector::BroadcastOp>(type, scalar[0]).getResult()};
}

Pack Points::Callbacks::operator()(Value value, const Index &feature) const {
  return points.load({value, feature.offset}, isForAll);
}

Pack Points::Callbacks::operator()(FormulaEmitter &, Operation *op, const Index &feature) const {
  if (auto gather = dyn_cast<GatherOp>(op))
    return points.gather(gather, feature.offset, isForAll);
  const Position &numbers =
      isa<SizeOp>(op) ? points.context.getInput(op->getOperand(0)).shape : points.first;
  return splatIndex(points.emitter, numbers[feature.offset],
                    points.getType(getElementTypeOrSelf(op->getResult(0)), isForAll));
}

Pack Points::load(Feature feature, bool isForAll) {
  auto [value, c] = feature;
  if (auto choice = value.getDefiningOp<arith::SelectOp>())
    if (TypedAttr known = fold({choice.getCondition(), c}))
      return (isForAll ? all : one)
          .get(matchPattern(known, m_Zero()) ? choice.getFalseValue() : choice.getTrueValue(), c);

  Variation variation = variations.get(feature);
  if (isForAll && !variation.isAlong(variations.lastAxis))
    return matchSplat(value) ? Pack() : spread(one.get(value, c));
  if (isForAll && variation.shiftOf >= 0)
    return countFrom(spread(one.get(value, c)), run);
  if (!isa<BlockArgument>(value))
    return {};
  const GridArray &array = context.getInput(value);
  Index row = array.shape.empty() ? 0 : array.getRow(first);
  if (isForAll && prefetched.insert(value).second)
    array.prefetch(row, run);
  return array.load(row, c, isForAll ? run : Run());
}

Place Points::locate(const GridArray &array, Value coordinates, int64_t axes, bool isForAll) {
  return array.locate(getType(getElementTypeOrSelf(coordinates), isForAll),
                      llvm::map_to_vector(llvm::seq(axes), [&](int64_t axis) {
                        return (isForAll ? all : one).get(coordinates, axis);
                      }));
}

Place Points::locate(const GridArray &array, Value coordinates) {
  int64_t axes = getWidth(coordinates);
  bool varies = llvm::any_of(llvm::seq(axes), [&](int64_t c) {
    return variations.get({coordinates, c}).isAlong(variations.lastAxis);
  });
  return locate(array, coordinates, axes, isInterior && varies);
}

Pack Points::gather(GatherOp op, int64_t feature, bool isForAll) {
  const GridArray &array = context.getInput(op.getSource());
  int64_t axes = getWidth(op.getCoordinates());
  if (!isForAll)
    return gatherRows(array, locate(array, op.getCoordinates(), axes, false), feature);
  if (std::optional<Shift> shift = variations.matchContiguous(op.getCoordinates())) {
    Place line = locate(array, op.getCoordinates(), axes - 1, false);
    Index row =
        product(emitter, toIndex(line.row), array.shape.back()) + getIndex(shift->unconfined);
    if (prefetched.insert(op).second)
      array.prefetch(row, run);
    Pack loaded = array.load(row, feature, run);
    return axes == 1 ? loaded : select(spread(line.isInside), loaded, 0);
  }
  if (TwoRuns::suit(array, run) && isa<FloatType>(getElementTypeOrSelf(array.memory)))
    return gatherWithNeighbours(op);
  Place place = locate(array, op.getCoordinates(), axes, true);
  // An image is most often read along its lines, and a table at random.
  if (axes > 1 && prefetched.insert(op).second)
    array.prefetch(toIndex(place.row), run, /*isContiguous=*/false);
  return gatherRows(array, place, feature);
}

TwoRuns Points::findRuns(const GridArray &array, const Stencil &stencil) {
  return {array, stencil,
          llvm::map_to_vector(stencil.bases, [&](Feature base) { return get(base); })};
}

Pack Points::gatherWithNeighbours(GatherOp op) {
  if (Pack known = neighbours.lookup(op))
    return known;
  const GridArray &array = context.getInput(op.getSource());
  SmallVector<GatherOp> gathers;
  SmallVector<Value> coordinates;
  for (GatherOp other : op->getBlock()->getOps<GatherOp>())
    if (other.getSource() == op.getSource()) {
      gathers.push_back(other);
      coordinates.push_back(other.getCoordinates());
    }
  for (const Stencil &stencil : Stencil::group(coordinates)) {
    if (llvm::none_of(stencil.taps, [&](const auto &tap) { return gathers[tap.number] == op; }))
      continue;
    Packs taps = gatherTaps(findRuns(array, stencil), stencil);
    for (auto [tap, read] : llvm::zip_equal(stencil.taps, taps))
      neighbours[gathers[tap.number]] = read;
  }
  return neighbours.lookup(op);
}

TypedAttr Points::fold(Feature feature) {
  auto [value, c] = feature.trace();
  Operation *op = value.getDefiningOp();
  if (!op || variations.get(feature).axes != 0)
    return {};
  if (isa<IndexOp>(op))
    return emitter.builder.getI64IntegerAttr(first[c].offset);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return cast<TypedAttr>(cast<DenseElementsAttr>(constant.getValue()).getValues<Attribute>()[c]);
  if (!isa<arith::CmpIOp, arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
           arith::XOrIOp>(op))
    return {};
  if (auto found = folded.find({value, c}); found != folded.end())
    return found->second;
  auto a = dyn_cast_or_null<IntegerAttr>(fold({op->getOperand(0), c}));
  auto b = dyn_cast_or_null<IntegerAttr>(fold({op->getOperand(1), c}));
  TypedAttr result;
  if (a && b) {
    const APInt &x = a.getValue(), &y = b.getValue();
    auto compare = dyn_cast<arith::CmpIOp>(op);
    result = IntegerAttr::get(
        getElementTypeOrSelf(value),
        compare ? APInt(1, arith::applyCmpPredicate(compare.getPredicate(), x, y) ? 1 : 0)
        : isa<arith::AddIOp>(op) ? x + y
        : isa<arith::SubIOp>(op) ? x - y
        : isa<arith::MulIOp>(op) ? x * y
        : isa<arith::AndIOp>(op) ? x & y
        : isa<arith::OrIOp>(op)  ? x | y
                                 : x ^ y);
  }
  return folded[{value, c}] = result;
}

bool Points::isZero(Feature feature) {
  // A sum of several masked terms is as deep as it has terms, and shares none of them.
  constexpr int kMostVisits = 256;
  int visits = 0;
  std::function<bool(Feature)> visit = [&](Feature own) {
    auto [value, c] = own.trace();
    Operation *op = value.getDefiningOp();
    if (++visits > kMostVisits || !op)
      return false;
    if (isa<arith::AddFOp, arith::SubFOp, arith::NegFOp>(op))
      return llvm::all_of(op->getOperands(), [&, c = c](Value x) { return visit({x, c}); });
    auto choice = dyn_cast<arith::SelectOp>(op);
    if (!choice)
      return matchSplat(value) == 0.0;
    TypedAttr known = fold({choice.getCondition(), c});
    bool isFalse = known && matchPattern(known, m_Zero()), isTrue = known && !isFalse;
    return (isFalse || visit({choice.getTrueValue(), c})) &&
           (isTrue || visit({choice.getFalseValue(), c}));
  };
  return visit(feature);
}
