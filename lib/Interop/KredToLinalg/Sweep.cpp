#include "Sweep.h"

using namespace mlir;

namespace kred::tolinalg {

static bool keeps(Keep keep, Keep side) { return keep == side || keep == Keep::Pair; }

/// States have the shape of the results, which leave out a width of 1 after k or ij.
static bool hasFeatureAxis(const Accumulator &accumulator) {
  ReducerAttr reducer = accumulator.fold.getReducer();
  return accumulator.width > 1 || !(reducer.getInfo().takesK || reducer.getKeep() == Keep::Pair);
}

/// Whether the coordinates of a pair say which state it updates.
static bool hasAffineAccess(const Accumulator *accumulator) {
  return !accumulator->coordinates && !accumulator->fold.getReducer().getInfo().takesK;
}

static Vals loadAll(const Vals &tensors, const Vals &indices) {
  Vals elements;
  for (const Val &tensor : tensors)
    elements.push_back(tensor.load(indices));
  return elements;
}

static Vals storeAll(Vals tensors, const Vals &indices, const Vals &elements) {
  for (auto [tensor, element] : llvm::zip_equal(tensors, elements))
    tensor = tensor.store(indices, element);
  return tensors;
}

Sweep::Sweep(Emitter &emitter, ReduceOp op) : emitter(emitter), op(op) {
  int64_t batchRank = op.getBatchRank();
  for (int64_t axis = 0; axis < batchRank; ++axis) {
    Val size = emitter.index(1);
    for (Value input : op.getInputs())
      size = select(size == 1, emitter.toIndex(emitter.wrap(input).getSize(axis)), size);
    sizes.push_back(size.get());
  }
  for (Role side : {Role::I, Role::J}) {
    int64_t axis = batchRank;
    for (int64_t size : op.getShape(side)) {
      sizes.push_back(ShapedType::isStatic(size) ? emitter.getIndexAttr(size)
                                                 : emitter.wrap(op.findSizer(side)).getSize(axis));
      ++axis;
    }
  }
}

Vals Sweep::getKept(Keep keep, const Point &point) {
  Vals kept = point.batch;
  if (keeps(keep, Keep::I))
    kept.append(point.i);
  if (keeps(keep, Keep::J))
    kept.append(point.j);
  return kept;
}

Point Sweep::makePoint(ArrayRef<Val> indices) const {
  ReduceOp reduce = op;
  size_t batchRank = reduce.getBatchRank(), iRank = reduce.getIShape().size();
  return {Vals(indices.take_front(batchRank)), Vals(indices.slice(batchRank, iRank)),
          Vals(indices.slice(batchRank + iRank, reduce.getJShape().size()))};
}

/// Counts the reduced axes in row-major order.
Val Sweep::getPosition(Keep keep, const Point &point) {
  Val position = emitter.index(0);
  size_t axis = point.batch.size();
  for (Keep side : {Keep::I, Keep::J}) {
    for (const Val &index : side == Keep::I ? point.i : point.j) {
      if (!keeps(keep, side))
        position = index + emitter.toIndex(sizes[axis]) * position;
      ++axis;
    }
  }
  return position.to(emitter.getI64Type());
}

Vals Sweep::start(const Accumulator &accumulator) {
  ReducerAttr reducer = accumulator.fold.getReducer();
  int64_t batchRank = op.getBatchRank();
  ArrayRef<OpFoldResult> all = sizes;
  Sizes shape(all.take_front(batchRank));
  if (keeps(reducer.getKeep(), Keep::I))
    llvm::append_range(shape, all.slice(batchRank, op.getIShape().size()));
  if (keeps(reducer.getKeep(), Keep::J))
    llvm::append_range(shape, all.take_back(op.getJShape().size()));
  if (reducer.getKeep() == Keep::Scatter) {
    Val like = emitter.wrap(op.getOperand(reducer.getLike()));
    for (int64_t axis = batchRank; axis + 1 < cast<ShapedType>(like.getType()).getRank(); ++axis)
      shape.push_back(like.getSize(axis));
  }
  if (reducer.getInfo().takesK)
    shape.push_back(emitter.getIndexAttr(reducer.getK()));
  if (hasFeatureAxis(accumulator))
    shape.push_back(emitter.getIndexAttr(accumulator.width));

  Vals states;
  for (const Val &field : accumulator.fold.start(emitter))
    states.push_back(emitter.fill(emitter.empty(shape, field.getType()), field));
  return states;
}

void Sweep::run(ArrayRef<Accumulator *> accumulators) {
  // A linalg.generic has no memory for each pair, and evaluates the formula for each feature.
  bool isStructured =
      !op.findRanges() && isNarrow(op) &&
      llvm::all_of(accumulators, [](const Accumulator *accumulator) {
        return hasAffineAccess(accumulator) && accumulator->width <= kMaxNarrowWidth;
      });
  if (isStructured) {
    for (Accumulator *accumulator : accumulators)
      accumulator->results =
          accumulator->fold.finish(runGeneric(*accumulator, start(*accumulator)));
    return;
  }

  Vals all;
  SmallVector<size_t> ends{0};
  for (Accumulator *accumulator : accumulators) {
    all.append(start(*accumulator));
    ends.push_back(all.size());
  }
  auto getShare = [&](const Vals &states, size_t number) {
    return Vals(states.begin() + ends[number], states.begin() + ends[number + 1]);
  };
  all = forEachPair(all, [&](const Point &point, const Vals &states) {
    Formula formula(emitter, op, point);
    Vals next;
    for (auto [number, accumulator] : llvm::enumerate(accumulators))
      next.append(update(*accumulator, formula, getShare(states, number)));
    return next;
  });
  for (auto [number, accumulator] : llvm::enumerate(accumulators))
    accumulator->results = accumulator->fold.finish(getShare(all, number));
}

Vals Sweep::runGeneric(const Accumulator &accumulator, const Vals &states) {
  Keep keep = accumulator.fold.getReducer().getKeep();
  size_t firstI = op.getBatchRank(), firstJ = firstI + op.getIShape().size();
  size_t rank = sizes.size() + hasFeatureAxis(accumulator);
  SmallVector<AffineExpr> kept;
  SmallVector<utils::IteratorType> iterators;
  SmallVector<AffineMap> maps;
  Vals extents;
  for (size_t axis = 0; axis < rank; ++axis) {
    bool isKept =
        axis < firstI || axis == sizes.size() || keeps(keep, axis < firstJ ? Keep::I : Keep::J);
    iterators.push_back(isKept ? utils::IteratorType::parallel : utils::IteratorType::reduction);
    if (isKept) {
      kept.push_back(emitter.getAffineDimExpr(axis));
    } else {
      // As with the window of a pooling op, only the shape of this input counts.
      extents.push_back(emitter.empty(sizes[axis], emitter.getI8Type()));
      maps.push_back(AffineMap::get(rank, 0, emitter.getAffineDimExpr(axis)));
    }
  }
  maps.append(states.size(), AffineMap::get(rank, 0, kept, emitter.getContext()));
  return emitter.generic(
      extents, states, maps, iterators, [&](const Vals &indices, const Vals &elements) {
        Formula formula(emitter, op, makePoint(indices));
        Val feature = accumulator.width > 1 ? indices.back() : emitter.index(0);
        Val term = accumulator.getTerms(formula)(feature);
        return accumulator.fold.step(Vals(llvm::drop_begin(elements, extents.size())), term,
                                     getPosition(keep, formula.getPoint()));
      });
}

Vals Sweep::forEachPair(const Vals &states, function_ref<Vals(const Point &, const Vals &)> body) {
  OpOperand *operand = op.findRanges();
  if (!operand)
    return emitter.nest(sizes, states, [&](const Vals &indices, const Vals &carried) {
      return body(makePoint(indices), carried);
    });

  Val ranges = emitter.wrap(operand->get());
  int64_t batchRank = op.getBatchRank();
  int64_t iColumn = op.getRole(operand->getOperandNumber()) == Role::Ranges ? 0 : 2;
  Sizes outer(ArrayRef(sizes).take_front(batchRank));
  outer.push_back(ranges.getSize(batchRank));
  return emitter.nest(outer, states, [&](const Vals &indices, const Vals &ofBlock) {
    Vals batch(llvm::drop_end(indices));
    Vals row = join(getBatchIndices(ranges, batch), indices.back());
    // There is no runtime to refuse a block that leaves the points, so it is cut to them.
    auto getBound = [&](int64_t column, OpFoldResult size) {
      Val bound = ranges.load(join(row, emitter.index(column))).atLeast(0);
      return bound.atMost(emitter.toIndex(size).to(bound.getType())).to(emitter.getIndexType());
    };
    Val iFirst = getBound(iColumn, sizes[batchRank]),
        iEnd = getBound(iColumn + 1, sizes[batchRank]);
    Val jFirst = getBound(2 - iColumn, sizes.back()), jEnd = getBound(3 - iColumn, sizes.back());
    return emitter.loop(iFirst, iEnd, ofBlock, [&](const Val &i, const Vals &ofRow) {
      return emitter.loop(jFirst, jEnd, ofRow, [&](const Val &j, const Vals &carried) {
        return body({batch, {i}, {j}}, carried);
      });
    });
  });
}

Vals Sweep::update(const Accumulator &accumulator, const Formula &formula, const Vals &states) {
  const Fold &fold = accumulator.fold;
  Keep keep = fold.getReducer().getKeep();
  Features terms = accumulator.getTerms(formula);
  Vals row = getKept(keep, formula.getPoint());
  Val position = getPosition(keep, formula.getPoint());
  auto updateRow = [&] {
    return forEachFeature(emitter, accumulator.width, states, [&](const Val &c, const Vals &held) {
      Vals feature(hasFeatureAxis(accumulator) ? 1 : 0, c);
      Val term = terms(c);
      if (fold.getReducer().getInfo().takesK)
        return insert(accumulator, held, row, feature, fold.makeEntry(term, position));
      Vals at = join(row, feature);
      return storeAll(held, at, fold.step(loadAll(held, at), term, position));
    });
  };
  if (!accumulator.coordinates)
    return updateRow();
  Val isInside = locate(states[0], op.getBatchRank(), formula.get(accumulator.coordinates), row);
  return emitter.branch(isInside, updateRow, states);
}

/// Passes the entry down a sorted list. Each slot keeps the better one and hands on the other.
Vals Sweep::insert(const Accumulator &accumulator, const Vals &states, const Vals &row,
                   const Vals &feature, const Vals &entry) {
  const Fold &fold = accumulator.fold;
  int64_t k = fold.getReducer().getK();
  auto getSlot = [&](const Val &slot) { return join(join(row, slot), feature); };
  Val enters = fold.precedes(entry, loadAll(states, getSlot(emitter.index(k - 1))));
  Val end = select(enters, emitter.index(k), 0);
  Vals results = emitter.loop(emitter.index(0), end, join(states, entry),
                              [&](const Val &slot, const Vals &carried) {
                                Vals lists{carried[0], carried[1]}, passed{carried[2], carried[3]};
                                Vals at = getSlot(slot), held = loadAll(lists, at);
                                Val wins = fold.precedes(passed, held);
                                lists = storeAll(lists, at, selectAll(wins, passed, held));
                                return join(lists, selectAll(wins, held, passed));
                              });
  return {results[0], results[1]};
}

} // namespace kred::tolinalg
