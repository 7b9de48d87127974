#include "Nearest.h"

#include "../Emit/PartOrder.h"
#include "../Emit/Transposition.h"
#include "Centring.h"
#include "Expansion.h"
#include "Folds.h"

using namespace mlir;
using namespace kred;

namespace {

/// The bounds of a favourite's distance, and its column, counted from the first of the sweep.
enum { Low, High, Column };

} // namespace

Favourites::Favourites(SweepTile &tile, const TiledFold &fold)
    : tile(tile), fold(fold),
      record(tile.getPacked().from(CentredLayout(fold, tile.tiling.stage).favourite)) {}

/// A row that never picks a favourite offers the first column, which does no harm.
void Favourites::clear() const {
  record.fill(Low, kInfinity);
  record.fill(High, kInfinity);
  record.fill(Column, 0.0);
}

Value Favourites::update() const {
  Emitter &emitter = tile.getEmitter();
  PackArray bounds = tile.stagedFeatures(fold.op->getResult(0), 0);
  Pack zero = toBits(record.zero()), none = record.zero().like(kInfinity).spread(zero.size());
  auto type = cast<VectorType>(zero.getType());
  Packs found = emitLoop(emitter, tile.countSteps(), {none, none, zero},
                         [&](const Index &step, const Packs &best) {
                           Pack bound = bounds.load(step);
                           Pack number = splatIndex(emitter, tile.firstStep + step, type);
                           Pack column = select(bound < best[0], number, best[2]);
                           Pack second = lesser(greater(best[0], bound), best[1]);
                           Packs next{lesser(bound, best[0]), second, column};
                           orderByParts(next);
                           return next;
                         });
  // A point whose norm is NaN has no bounds. It makes every call a close one.
  Pack poison = tile.broadcastScratch(CentredLayout(fold, tile.tiling.stage).normsTimesZero);
  Pack low = found[0] + poison, high = low + getSlack(tile, fold);
  Pack loses = (low > record.load(High)) & (high == high);
  Pack wins = (high < record.load(Low)) & (high < found[1]);
  auto replace = [&](int field, const Pack &value) {
    record.store(field, swapWhere(wins, record.load(field), value).first);
  };
  replace(Low, low);
  replace(High, high);
  replace(Column, found[2].cast<arith::SIToFPOp>(none.getElementType()));
  return any((wins | loses) ^ 1);
}

void Favourites::settle() const {
  Emitter &emitter = tile.getEmitter();
  const Tiling &tiling = tile.tiling;
  int64_t lanes = tiling.stage.lanes;
  CentredLayout layout(fold, tiling.stage);
  auto [argument, start] = FeatureSlice::match(fold.distance.column);
  // The centred columns are no longer needed.
  PackArray features(emitter, tile.arguments.scratch, layout.columnOffsets, lanes, lanes,
                     tiling.stage.parts, fold.width * lanes);
  Pack columns = record.load(Column).cast<arith::FPToSIOp>(tiling.indexType);
  columns = columns +
            splatIndex(emitter, tile.arguments.firstColumn, cast<VectorType>(columns.getType()));
  Value numbers = emitter.allocateOnStack(tiling.indexType, tiling.stage.groupLanes());
  PackArray(emitter, numbers, 0, lanes, 0, tiling.stage.parts, lanes).store(0, columns);
  emitLoop(emitter, tiling.stage.parts, [&, argument = argument, start = start](const Index &part) {
    auto points = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
      Pack number(emitter, emitLoad(emitter, tiling.indexType, numbers, part * lanes + lane));
      return Index(number.cast<arith::IndexCastOp>(emitter.builder.getIndexType())[0]) *
                 getWidth(argument) +
             start;
    });
    transposePoints(emitter, tile.arguments.inputs[argument.getArgNumber()], points, fold.width,
                    features.part(part));
  });

  Pack distance = computeFold(tile, fold, features.from(-start));
  Pack term =
      tile.computeTerm(tiling.rowReductions[0].terms[0], 0, fold.op->getResult(0), distance);
  tiling.reducers[0]->offerTerm(tile.getStates()[0], term, columns);
}
