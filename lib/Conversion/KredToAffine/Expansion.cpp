#include "Expansion.h"

#include "Centring.h"
#include "Folds.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

int64_t chooseBlock(const TiledFold &fold) {
  return chooseFeatureBlock(fold.width, /*isShort=*/fold.expansion == Expansion::Checked);
}

/// The most that an expansion and a direct distance can differ by, in units of the sum of the two
/// norms. A distance is at most twice that sum.
double getMargin(const TiledFold &fold, const Tiling &tiling) {
  int64_t block = chooseBlock(fold), blocks = llvm::divideCeilSigned(fold.width, 32);
  auto weights = static_cast<int64_t>(fold.distance.weights.size());
  int64_t ofCentring = 8 + 12 * weights, ofNorms = fold.width / tiling.stage.lanes + 10;
  // A seeded chain has partial sums of the distance's size, as the direct one has.
  int64_t ofSums = 2 * (2 * (block + blocks + 4));
  return std::ldexp(static_cast<double>(ofCentring + ofNorms + ofSums),
                    tiling.floatType.isF32() ? -24 : -53);
}

/// Ranks terms as the reducer does, with the lesser better.
Pack computeRank(SweepTile &tile, const TiledFold &fold, const Index &step, const Pack &distance) {
  const Reduction &reduction = tile.tiling.rowReductions[0];
  Pack term = tile.computeTerm(reduction.terms[0], step, fold.op->getResult(0), distance);
  return reduction.reducer.getInfo().greatest ? -term : term;
}

} // namespace

void kred::emitExpansion(SweepTile &tile, const TiledFold &fold) {
  Emitter &emitter = tile.getEmitter();
  const Stage &stage = tile.tiling.stage;
  CentredLayout layout(fold, stage);
  PackArray rows = tile.getPacked(), distances = tile.stagedFeatures(fold.op->getResult(0), 0);
  auto getColumnNorm = [&](const Index &step) {
    return tile.broadcastScratch(step + layout.columnNorms);
  };
  auto add = [&](const PairVector &vector, const Index &feature, const Pack &total) {
    Pack row = rows.part(vector.part).load(feature + layout.rowOffsets);
    Pack column = tile.broadcastScratch(vector.step * (layout.vectors * stage.lanes) + feature +
                                        layout.columnOffsets);
    return mulAdd(row, column, total);
  };

  if (fold.expansion == Expansion::Screened) {
    double lowered = 1 - getMargin(fold, tile.tiling);
    auto seed = [&](const PairVector &vector) {
      Pack own = rows.part(vector.part).load(layout.rowNorms) * lowered;
      return mulAdd(getColumnNorm(vector.step), lowered, own);
    };
    // Until a k-min has seen so many columns, most vectors hold a new entry of some lane.
    int64_t early = tile.tiling.rowReductions[0].reducer.getK() * stage.lanes;
    if (early <= stage.tile / 2)
      return emitFold(tile, fold, {chooseBlock(fold), add, seed});
    emitIf(emitter, isLess(emitter, tile.getColumn(0), early), [&] {
      emitLoop(emitter, tile.countSteps(), [&](const Index &step) { distances.fill(step, kNan); });
    });
    return emitIf(emitter, isLess(emitter, early - 1, tile.getColumn(0)),
                  [&] { emitFold(tile, fold, {chooseBlock(fold), add, seed}); });
  }

  emitFold(tile, fold, {chooseBlock(fold), add});
  auto isRejected = [&](const Pack &distance, const Pack &norms) {
    return fold.expansion == Expansion::Loose
               ? isNan(distance)
               : compare(Is::ULT, distance * kMostCancellation, norms);
  };
  Pack rowNorms = rows.load(layout.rowNorms);
  redoFold(
      tile, fold,
      [&](const Index &step) {
        Pack norms = rowNorms + getColumnNorm(step), distance = norms + distances.load(step);
        distances.store(step,
                        fold.expansion == Expansion::Loose ? greater(0.0, distance) : distance);
        return isRejected(distance, norms);
      },
      [&](const PairVector &vector, const Pack &direct) {
        // The other lanes keep their values, so that no pair's bits depend on its neighbours.
        PackArray own = distances.part(vector.part);
        Pack norms = rows.part(vector.part).load(layout.rowNorms) + getColumnNorm(vector.step);
        Pack distance = own.load(vector.step);
        own.store(vector.step, swapWhere(isRejected(distance, norms), distance, direct).first);
      });
}

Pack kred::getSlack(SweepTile &tile, const TiledFold &fold) {
  CentredLayout layout(fold, tile.tiling.stage);
  Pack ofRows = tile.getPacked().load(layout.rowNorms);
  return (ofRows + tile.broadcastScratch(layout.greatestNorm)) * (2 * getMargin(fold, tile.tiling));
}

void kred::screenExpansion(SweepTile &tile, const TiledFold &fold) {
  Emitter &emitter = tile.getEmitter();
  const Reduction &reduction = tile.tiling.rowReductions[0];
  PackArray bounds = tile.stagedFeatures(fold.op->getResult(0), 0);
  Pack threshold = tile.tiling.reducers[0]->getThreshold(tile.getStates()[0]);
  Pack slack = getSlack(tile, fold);
  // Otherwise the term may rise or fall with the distance, and lies between its two ends.
  bool isBare =
      reduction.terms[0] == fold.op->getResult(0) && !reduction.reducer.getInfo().greatest;
  auto getEnds = [&](const Index &step) {
    Pack bound = bounds.load(step), low = computeRank(tile, fold, step, bound);
    return std::pair(low, isBare ? Pack() : computeRank(tile, fold, step, bound + slack));
  };

  // A single winner must also beat the rest of its own tile.
  if (!reduction.reducer.getInfo().takesK) {
    Pack none = bounds.zero().like(kInfinity).spread(bounds.getParts());
    Pack best =
        emitLoop(emitter, tile.countSteps(), {none}, [&](const Index &step, const Packs &best) {
          auto [low, high] = getEnds(step);
          return Packs{lesser(isBare ? low : select(isNan(low), low, greater(low, high)), best[0])};
        })[0];
    threshold = lesser(isBare ? best + slack : best, threshold);
  }
  redoFold(
      tile, fold,
      [&](const Index &step) {
        auto [low, high] = getEnds(step);
        Pack mayWin = compare(Is::ULE, low, threshold);
        return isBare ? mayWin : mayWin | compare(Is::ULE, high, threshold);
      },
      [&](const PairVector &vector, const Pack &direct) {
        bounds.part(vector.part).store(vector.step, direct);
      });
}
