#include "Stencil.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace kred;

/// Takes constant addends out of the feature, and returns their sum.
static int64_t takeOffset(Feature &feature) {
  // A line of a stencil must fit in the narrowest vector.
  constexpr int64_t kLeast = -1, kMost = 2;
  int64_t offset = 0;
  for (;;) {
    feature = feature.trace();
    Operation *op = feature.value.getDefiningOp();
    if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
      return offset;
    Feature addend = Feature{op->getOperand(1), feature.position}.trace();
    APInt number;
    if (!matchPattern(addend.value, m_ConstantInt(&number)) || number.abs().ugt(kMost - kLeast))
      return offset;
    int64_t sum = offset + (isa<arith::AddIOp>(op) ? 1 : -1) * number.getSExtValue();
    if (sum < kLeast || sum > kMost)
      return offset;
    offset = sum;
    feature.value = op->getOperand(0);
  }
}

SmallVector<Stencil, 0> Stencil::group(ArrayRef<Value> coordinates) {
  SmallVector<Stencil, 0> stencils;
  for (auto [number, value] : llvm::enumerate(coordinates)) {
    SmallVector<Feature, 3> bases;
    Offsets offsets;
    for (int64_t axis = 0; axis < getWidth(value); ++axis)
      offsets.push_back(takeOffset(bases.emplace_back(Feature{value, axis})));
    auto *found = llvm::find_if(stencils, [&](const Stencil &stencil) {
      return llvm::equal(stencil.bases, bases, [](Feature a, Feature b) {
        return a.value == b.value && a.position == b.position;
      });
    });
    if (found == stencils.end())
      found = &stencils.emplace_back(Stencil{bases, offsets, Offsets(bases.size()), {}});
    for (auto [least, offset] : llvm::zip_equal(found->corner, offsets))
      least = std::min(least, offset);
    found->taps.push_back({number, offsets});
  }
  for (Stencil &stencil : stencils)
    for (Tap &tap : stencil.taps)
      for (auto [axis, offset] : llvm::enumerate(tap.offsets)) {
        offset -= stencil.corner[axis];
        stencil.extent[axis] = std::max(stencil.extent[axis], offset);
      }
  return stencils;
}

TwoRuns::TwoRuns(const GridArray &array, const Stencil &stencil, ArrayRef<Pack> bases)
    : array(array) {
  Emitter &emitter = *array.emitter;
  auto type = cast<VectorType>(bases[0].getType());
  int64_t lanes = type.getNumElements();
  auto countUpTo = [&](const Index &count) { return greater(toPack(emitter, count), 0); };

  Pack row = bases[0].likeInteger(0), isInside = row == 0;
  for (auto [axis, length] : llvm::enumerate(array.shape)) {
    Pack coordinate = corner.emplace_back(bases[axis] + stencil.corner[axis]);
    Index places = toIndex(countUpTo(length - stencil.extent[axis]));
    isInside = isInside & unsignedLess(coordinate, splatIndex(emitter, places, type));
    row = axis == 0 ? coordinate : row * splatIndex(emitter, length, type) + coordinate;
  }
  Pack origins = row - countFrom(row.likeInteger(0), {lanes, 1});
  starts = {toIndex(origins, 0), toIndex(origins, lanes - 1)};
  isOnFirst = origins == splatIndex(emitter, starts[0], type);
  Pack isOnEither = isOnFirst | (origins == splatIndex(emitter, starts[1], type));
  hold = Pack(emitter, any((isInside & isOnEither) ^ -1)) ^ -1;
  Pack limit = countUpTo(array.countRows() - getStep(stencil.extent) - lanes + 1);
  for (const Index &start : starts)
    hold = hold & unsignedLess(toPack(emitter, start), limit);
}

bool TwoRuns::suit(const GridArray &array, Run run) {
  // A table is read at random. With AVX-512, a vector is too long to take only one step.
  return array.shape.size() > 1 && array.width == 1 && run.lanes >= 4 && run.parts == 1 &&
         !array.emitter->target.hasAvx512;
}

Index TwoRuns::getStep(ArrayRef<int64_t> offsets) const {
  return array.getRow(Position(offsets.begin(), offsets.end()));
}

Place TwoRuns::locate(const Stencil::Tap &tap) const {
  Packs coordinates;
  for (auto [coordinate, offset] : llvm::zip_equal(corner, tap.offsets))
    coordinates.push_back(coordinate + offset);
  return array.locate(cast<VectorType>(corner[0].getType()), coordinates);
}
