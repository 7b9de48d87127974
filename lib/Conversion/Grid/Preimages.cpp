#include "Preimages.h"

#include "../Emit/Coordinates.h"
#include "../Emit/WideSum.h"

using namespace mlir;
using namespace kred;

Preimages::Preimages(const GridContext &context)
    : context(context), emitter(context.emitter), output(context.grid.outputs[0]) {
  for (const Position &plane : context.getPlanes()) {
    Points origin(context, plane);
    for (const GridStage::Tap &tap : output.taps) {
      if (llvm::all_of(llvm::seq(getWidth(tap.term)),
                       [&](int64_t c) { return origin.isZero({tap.term, c}); }))
        continue;
      Source &source = sources.emplace_back(Source{tap.term, plane, {}});
      for (int64_t axis = 0; axis < getWidth(tap.coordinates); ++axis) {
        Feature whole{tap.coordinates, axis};
        std::optional<Shift> shift = context.grid.variations->matchShift(whole);
        Index size;
        if (shift && shift->rule)
          size = toIndex(greater(toPack(emitter, origin.getIndex(shift->size)), 1));
        source.coordinates.push_back(
            {shift, origin.getIndex(shift ? shift->unconfined : whole), size});
      }
    }
  }
}

Interval Preimages::findUnfolded(const Coordinate &coordinate) const {
  const auto &[shift, distance, size] = coordinate;
  Interval unfolded(emitter, size);
  if (!shift)
    return unfolded;
  Pack offset = limitOffset(toPack(emitter, distance)), length = toPack(emitter, size);
  Pack overhang =
      greater(0 - offset, offset + toPack(emitter, context.space[shift->axis]) - length);
  Pack margin = select(overhang > 0,
                       shift->rule == Boundary::Clamp ? overhang.likeInteger(1) : overhang + 1, 0);
  unfolded.narrow(margin, length - margin);
  return unfolded;
}

Pack Preimages::isInner(const Position &line) const {
  Pack all(emitter, emitter.integer(emitter.builder.getI1Type(), -1));
  for (const Source &source : sources) {
    for (auto [coordinate, index] : llvm::zip(ArrayRef(source.coordinates).drop_back(), line)) {
      if (!coordinate.shift)
        continue;
      Pack at = toPack(emitter, index),
           count = toPack(emitter, context.space[coordinate.shift->axis]);
      all = all & unsignedLess(at - toPack(emitter, coordinate.offset), count);
      if (coordinate.folds())
        all = all & findUnfolded(coordinate).contains(at);
    }
  }
  return all;
}

bool Preimages::hasInterior() const {
  return llvm::all_of(sources, [&](const Source &source) {
    const std::optional<Shift> &shift = source.coordinates.back().shift;
    return shift && shift->axis == context.grid.variations->lastAxis;
  });
}

bool Preimages::foldsLines() const {
  return llvm::any_of(sources, [](const Source &source) {
    return llvm::any_of(ArrayRef(source.coordinates).drop_back(), std::mem_fn(&Coordinate::folds));
  });
}

Interval Preimages::findInterior() const {
  Interval own = kred::findInterior(context);
  Interval interior(emitter, context.getInput(output.like).shape.back());
  for (const Source &source : sources) {
    const Coordinate &along = source.coordinates.back();
    Pack offset = limitOffset(toPack(emitter, along.offset));
    interior.narrow(own.begin + offset, own.end + offset);
    if (along.folds()) {
      Interval unfolded = findUnfolded(along);
      interior.narrow(unfolded.begin, unfolded.end);
    }
  }
  return interior;
}

Packs Preimages::forEach(const Coordinate &coordinate, const Index &target, const Packs &initial,
                         Body body) const {
  const auto &[shift, distance, length] = coordinate;
  Pack at = toPack(emitter, target), offset = toPack(emitter, distance);
  if (!shift)
    return replaceIf((at == offset)[0], initial, [&] { return body(0, initial); });
  Pack count = toPack(emitter, context.space[shift->axis]);
  if (!shift->rule)
    return replaceIf(unsignedLess(at - offset, count)[0], initial,
                     [&] { return body(toIndex(at - offset), initial); });

  Boundary rule = *shift->rule;
  Pack size = toPack(emitter, length);
  count = select(at < size, count, 0);
  if (rule == Boundary::Clamp) {
    Pack own = at - limitOffset(offset);
    Pack begin = select(at == 0, 0, greater(own, 0));
    Pack end = select(at == size - 1, count, lesser(own + 1, count));
    return emitLoop(emitter, {toIndex(begin), toIndex(end)}, initial, body);
  }
  Pack period = getPeriod(rule, size);
  auto repeat = [&](const Pack &image, const Pack &end, const Packs &carried) {
    kred::Range range(toIndex(floorModulo(image - offset, period)), toIndex(end));
    range.dynamicStep = period[0];
    return emitLoop(emitter, range, carried, body);
  };
  if (rule == Boundary::Wrap)
    return repeat(at, count, initial);
  // The point, and then its mirror image. Under `reflect`, the two ends are their own.
  bool reflects = rule == Boundary::Reflect;
  return emitLoop(emitter, 2, initial, [&](const Index &side, const Packs &carried) {
    Pack isMirrored = toPack(emitter, side) == 1;
    Pack end = reflects ? select(isMirrored & ((at == 0) | (at == size - 1)), 0, count) : count;
    return repeat(select(isMirrored, (reflects ? 0 : -1) - at, at), end, carried);
  });
}

Packs Preimages::sum(const Position &target, Run run, Zone zone) const {
  Pack zero(emitter, emitter.integer(VectorType::get(run.lanes, context.grid.floatType), 0));
  int64_t width = getWidth(output.result);
  auto isKnown = [&](size_t axis) {
    return axis + 1 == target.size() ? zone.isInterior : zone.isInner;
  };
  Packs totals(width, zero.spread(run.parts));
  for (const Source &source : sources) {
    Position position = source.plane;
    // A rule can fold any number of terms onto one point. They get a wide sum of their own, so that
    // a lone term has the same bits in every zone.
    bool isLong = llvm::any_of(llvm::seq(target.size()), [&](size_t axis) {
      return source.coordinates[axis].folds() && !isKnown(axis);
    });
    std::function<Packs(size_t, const Packs &)> descend = [&](size_t axis, Packs sums) {
      if (axis == target.size()) {
        Points points(context, position, run, zone.isInterior);
        for (int64_t c = 0; c < width; ++c) {
          Pack term = points.get({source.term, c});
          if (!isLong) {
            sums[c] = sums[c] + term;
            continue;
          }
          WideSum sum = WideSum{sums[c], sums[width + c]}.plus(term);
          sums[c] = sum.high;
          sums[width + c] = sum.low;
        }
        return sums;
      }
      const Coordinate &coordinate = source.coordinates[axis];
      auto visit = [&](const Index &index, const Packs &carried) {
        if (coordinate.shift)
          position[coordinate.shift->axis] = index;
        return descend(axis + 1, carried);
      };
      if (isKnown(axis) && coordinate.shift)
        return visit(target[axis] - coordinate.offset, sums);
      return forEach(coordinate, target[axis], sums, visit);
    };
    Packs sums = descend(0, isLong ? Packs(2 * width, zero.spread(run.parts)) : totals);
    for (int64_t c = 0; c < width; ++c)
      totals[c] = isLong ? totals[c] + sums[c] : sums[c];
  }
  return totals;
}
