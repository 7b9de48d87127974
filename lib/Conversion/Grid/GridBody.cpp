#include "GridBody.h"

using namespace mlir;
using namespace kred;

GridBody::GridBody(const GridContext &context, ArrayRef<GridArray> arrays, Scatterer scatter)
    : context(context), outputs(arrays), scatter(scatter) {
  for (auto [array, output] : llvm::zip_equal(outputs, context.grid.outputs)) {
    array.shape = output.like ? context.getInput(output.like).shape : context.space;
    array.width = getWidth(output.result);
  }
  if (context.grid.stage.isInverted)
    preimages.emplace(context);
}

ArrayRef<Index> GridBody::getShape() const {
  if (preimages)
    return outputs[0].shape;
  return ArrayRef(context.space).drop_front(context.grid.variations->planeAxes);
}

Position GridBody::findLine(Index line) const {
  Position position(getShape().size());
  for (size_t axis = position.size() - 1; axis-- > 0;)
    position[axis] = axis == 0 ? line : takeRemainder(context.emitter, line, getShape()[axis]);
  return position;
}

Interval GridBody::findInterior() const {
  if (!hasInterior())
    return {context.emitter, 0};
  return preimages ? preimages->findInterior() : kred::findInterior(context);
}

std::optional<Index> GridBody::findAddress(const Position &position) const {
  if (context.grid.scatters(context.grid.outputs.back()))
    return std::nullopt;
  Position whole(outputs[0].shape.size());
  llvm::copy(position, whole.end() - position.size());
  return outputs[0].getAddress(outputs[0].getRow(whole));
}

Pack GridBody::isInner(const Position &line) const {
  return preimages ? preimages->isInner(line) : toPack(context.emitter, 0) == 0;
}

void GridBody::emit(const Position &first, Run run, Zone zone) const {
  if (preimages)
    return outputs[0].store(outputs[0].getRow(first), preimages->sum(first, run, zone), run);
  for (Position position : context.getPlanes()) {
    llvm::copy(first, position.end() - first.size());
    Points points(context, position, run, zone.isInterior);
    auto getFeatures = [&](Value term) {
      return llvm::map_to_vector<4>(llvm::seq(getWidth(term)),
                                    [&](int64_t c) { return points.get({term, c}); });
    };
    for (auto [array, output] : llvm::zip_equal(outputs, context.grid.outputs)) {
      if (!output.like) {
        array.store(array.getRow(position), getFeatures(output.taps[0].term), run);
        continue;
      }
      SmallVector<Scattered, 0> taps;
      for (const GridStage::Tap &tap : output.taps)
        if (getWidth(tap.term) > 1 || !points.isZero({tap.term}))
          taps.push_back(
              {tap.coordinates, points.locate(array, tap.coordinates), getFeatures(tap.term)});
      scatter(points, array, taps);
    }
  }
}
