#include "FormulaTile.h"

#include "../Emit/PartOrder.h"
#include "../Emit/Warping.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

void FormulaTile::emitStagedValues() {
  for (ArrayRef<Value> values : staging.loops)
    emitStaged(values);
}

void FormulaTile::setTerms(ValueRange values, bool joined) {
  terms.assign(values.begin(), values.end());
  isJoined = joined;
}

Packs FormulaTile::forEachStep(const Packs &initial,
                               function_ref<Packs(const Step &, const Packs &)> body) {
  return emitSteps(initial, [&](const Index &step, FormulaEmitter &formula, const Packs &carried) {
    formula.skipsGuards = skipsGuards;
    auto term = [&](size_t which, Index feature) {
      if (isJoined)
        which = locateFeature(terms, feature.offset);
      Pack value = formula.get(terms[which], feature);
      return which == 0 ? filter(value, step) : value;
    };
    return body({step, term, skipsGuards}, carried);
  });
}

Packs FormulaTile::sumOverSteps(const Packs &initial, bool hasOwnGuards,
                                function_ref<Packs(const Step &, const Packs &)> body) {
  if (emitter.target.isGpu())
    return forEachStep(initial, body);
  bool isGuarded = hasOwnGuards || llvm::any_of(terms, hasGuards);
  skipsGuards = isGuarded;
  Packs sums = forEachStep(initial, [&](const Step &step, const Packs &carried) {
    Packs next = body(step, carried);
    if (getWidth(terms.back()) >= kLeastProductWidth)
      orderByParts(next);
    return next;
  });
  skipsGuards = false;
  if (!isGuarded)
    return sums;
  return replaceIf(seldom(emitter, anyIsNan(sums)), sums,
                   [&] { return forEachStep(initial, body); });
}

Index FormulaTile::getPairNumber(const Index &step) const {
  return getRow() * llvm::product_of(ReduceOp(op).getJShape()) + getColumn(step);
}

void FormulaTile::forEachChunk(int64_t width, int64_t packs,
                               function_ref<void(const Index &, int64_t)> body) {
  int64_t chunk = getChunk(packs), done = 0;
  if (width > kMaxUnrolledWidth) {
    done = width - width % chunk;
    emitLoop(emitter, {0, Index(done), chunk}, [&](const Index &first) { body(first, chunk); });
  }
  for (int64_t left = llvm::divideCeilSigned(width - done, chunk); left > 0; --left) {
    int64_t count = llvm::divideCeilSigned(width - done, left);
    body(done, count);
    done += count;
  }
}

static bool isMask(Value value) { return getElementTypeOrSelf(value).isInteger(1); }

void FormulaTile::storeStaged(Value value, const Index &step, const Index &feature,
                              const Pack &pack) const {
  PackArray features = stagedFeatures(value, step);
  features.store(feature, isMask(value) ? select(pack, 1.0, features.zero()) : pack);
}

void FormulaTile::emitStaged(ArrayRef<Value> values) {
  auto concat = values[0].getDefiningOp<ConcatOp>();
  if (!concat) {
    emitSteps({}, [&](const Index &step, FormulaEmitter &formula, const Packs &) {
      for (Value value : values) {
        if (isWarping(value.getDefiningOp()))
          emitWarping(value.getDefiningOp(), formula, stagedFeatures(value, step));
        else
          formula.computeAll(
              value, [&](const Index &c, const Pack &pack) { storeStaged(value, step, c, pack); });
      }
      return Packs();
    });
    return;
  }
  int64_t start = 0;
  for (OperandRange run : splitIntoRuns(concat)) {
    emitSteps({}, [&](const Index &step, FormulaEmitter &formula, const Packs &) {
      formula.getAll(run, start,
                     [&](const Index &c, const Pack &pack) { storeStaged(concat, step, c, pack); });
      return Packs();
    });
    for (Value piece : run)
      start += getWidth(piece);
  }
}

Packs FormulaTile::emitStep(const Index &step, const Pack &zero, OperandLoader loadOperand,
                            const Packs &carried, StepBody body) {
  auto loader = [&](Value value, const Index &feature) -> Pack {
    if (auto argument = dyn_cast<BlockArgument>(value))
      return loadOperand(argument, feature);
    if (!staging.slots.contains(value))
      return {};
    Pack pack = stagedFeatures(value, step).load(feature);
    return isMask(value) ? pack != 0.0 : pack;
  };
  auto indexer = [&](FormulaEmitter &formula, Operation *inner, const Index &feature) {
    auto gather = dyn_cast<GatherOp>(inner);
    return gather ? computeGather(formula, gather, feature)
                  : computeIndex(cast<IndexOp>(inner), feature.offset, step);
  };
  FormulaEmitter formula(zero, loader, indexer);
  return body(step, formula, carried);
}

Pack FormulaTile::computeIndex(IndexOp index, int64_t axis, const Index &step) {
  ArrayRef<int64_t> shape = op.getShape(index.getSide());
  Index position = index.getSide() == Role::I ? getRow() : getColumn(step);
  if (shape.size() == 2) {
    Index outer = quotient(emitter, position, shape[1]);
    position = axis == 0 ? outer : position - outer * shape[1];
  }
  return splatIndex(emitter, position, VectorType::get(1, emitter.builder.getI64Type()));
}

Pack FormulaTile::computeGather(FormulaEmitter &formula, GatherOp gather, const Index &feature) {
  auto source = cast<BlockArgument>(gather.getSource());
  Value coordinate =
      emitter.create<vector::ExtractOp>(formula.get(gather.getCoordinates(), 0)[0], 0);
  Pack row = Pack(emitter, coordinate).cast<arith::IndexCastOp>(emitter.builder.getIndexType());
  Pack rows(emitter, materialize(emitter, countRows(source)));
  Pack zero(emitter, emitter.integer(VectorType::get(1, getElementTypeOrSelf(source)), 0));
  return replaceIf(unsignedLess(row, rows)[0], zero,
                   [&] { return loadElement(source, Index(row[0]) * getWidth(source) + feature); });
}
