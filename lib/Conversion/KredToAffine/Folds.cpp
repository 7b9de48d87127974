#include "Folds.h"

#include "../Emit/StepSet.h"

using namespace mlir;
using namespace kred;

namespace {

/// Calls `body` with the range of each block of features.
Packs forEachBlock(Emitter &emitter, int64_t width, int64_t block, const Packs &initial,
                   function_ref<Packs(const kred::Range &, const Packs &)> body) {
  if (width <= block)
    return body(width, initial);
  return emitLoop(emitter, {0, Index(width), block}, initial,
                  [&](const Index &first, const Packs &carried) {
                    return body(width % block == 0 ? kred::Range(first, first + block)
                                                   : kred::Range(first, {first + block, width}),
                                carried);
                  });
}

Packs addBlock(Emitter &emitter, const FoldRecipe &recipe, ArrayRef<PairVector> vectors,
               const kred::Range &features, const Packs &initial,
               function_ref<void(const Index &feature)> prefetch = nullptr) {
  return emitLoop(emitter, features, initial, [&](const Index &feature, Packs totals) {
    if (prefetch)
      prefetch(feature);
    for (auto [vector, total] : llvm::zip_equal(vectors, totals))
      total = recipe.add(vector, feature, total);
    return totals;
  });
}

/// Whole sums, in registers.
Packs addBlocks(SweepTile &tile, const TiledFold &fold, const FoldRecipe &recipe,
                ArrayRef<PairVector> vectors) {
  Emitter &emitter = tile.getEmitter();
  Packs zeros(vectors.size(), tile.stagedFeatures(fold.op->getResult(0), 0).part(0).zero());
  return forEachBlock(emitter, fold.width, recipe.block, zeros,
                      [&](const kred::Range &features, Packs sums) {
                        Packs ofBlock = addBlock(emitter, recipe, vectors, features, zeros);
                        for (auto [sum, share] : llvm::zip_equal(sums, ofBlock))
                          sum = fold.width <= recipe.block ? share : share + sum;
                        return sums;
                      });
}

int64_t chooseDirectBlock(const TiledFold &fold) {
  return chooseFeatureBlock(fold.width,
                            /*isShort=*/!isa<DotOp>(fold.op) || fold.leaves.operations > 0);
}

} // namespace

void kred::emitFold(SweepTile &tile, const TiledFold &fold, const FoldRecipe &recipe) {
  Emitter &emitter = tile.getEmitter();
  int64_t parts = tile.tiling.stage.parts, together = fold.countSteps(emitter.target, parts);
  PackArray sums = tile.stagedFeatures(fold.op->getResult(0), 0);
  auto start = [&](const PairVector &vector) {
    return recipe.seed ? recipe.seed(vector) : sums.part(0).zero();
  };
  bool isOneBlock = fold.width <= recipe.block;
  Index steps = tile.countSteps(), whole = quotient(emitter, steps, together) * together;
  if (!isOneBlock)
    emitLoop(emitter, steps, [&](const Index &step) {
      for (int64_t part = 0; part < parts; ++part)
        sums.part(part).store(step, start({step, part}));
    });

  forEachBlock(emitter, fold.width, recipe.block, {}, [&](const Range &features, const Packs &) {
    auto sweep = [&](const Index &first, int64_t count) {
      SmallVector<PairVector> vectors;
      Packs totals;
      for (int64_t part = 0; part < parts; ++part) {
        for (int64_t step = 0; step < count; ++step) {
          vectors.push_back({first + step, part});
          totals.push_back(isOneBlock ? start(vectors.back()) : sums.part(0).zero());
        }
      }
      // The same columns of the next tile arrive a little at a time: a burst would stall.
      totals = addBlock(emitter, recipe, vectors, features, totals, [&](const Index &feature) {
        for (Value slice : fold.leaves.getSlices(Role::J))
          tile.arguments.prefetch(emitter, slice, tile.getColumn(first) + tile.tiling.stage.tile,
                                  feature * count, 1);
      });
      for (auto [vector, total] : llvm::zip_equal(vectors, totals)) {
        PackArray own = sums.part(vector.part);
        own.store(vector.step, isOneBlock ? total : total + own.load(vector.step));
      }
    };
    emitLoop(emitter, {0, whole, together}, [&](const Index &first) { sweep(first, together); });
    if (together > 1)
      emitLoop(emitter, {whole, steps}, [&](const Index &first) { sweep(first, 1); });
    return Packs();
  });
}

void kred::emitDirectFold(SweepTile &tile, const TiledFold &fold) {
  auto add = [&](const PairVector &vector, const Index &feature, const Pack &total) {
    return tile.addShare(fold.op, vector.step, vector.part, feature, total);
  };
  emitFold(tile, fold, {chooseDirectBlock(fold), add});
}

Pack kred::computeFold(SweepTile &tile, const TiledFold &fold, const PackArray &columns) {
  auto add = [&](const PairVector &vector, const Index &feature, const Pack &total) {
    return tile.addShare(fold.op, vector.step, vector.part, feature, total, &columns);
  };
  auto vectors = llvm::map_to_vector(llvm::seq(columns.getParts()),
                                     [](int64_t part) { return PairVector{0, part}; });
  Packs totals = addBlocks(tile, fold, {chooseDirectBlock(fold), add}, vectors);
  return totals[0].generate(totals.size(), [&](size_t part) { return totals[part][0]; });
}

void kred::redoFold(SweepTile &tile, const TiledFold &fold,
                    function_ref<Pack(const Index &)> isWanted,
                    function_ref<void(const PairVector &, const Pack &)> take) {
  // So many chains fill the arithmetic units. The last step of a set stands in for any it lacks.
  constexpr int64_t kTogether = 4;
  Emitter &emitter = tile.getEmitter();
  int64_t parts = tile.tiling.stage.parts;
  Packs sets = emitLoop(emitter, tile.countSteps(), Packs(parts, noSteps(emitter)),
                        [&](const Index &step, Packs found) {
                          Pack mask = isWanted(step);
                          for (auto [part, set] : llvm::enumerate(found))
                            set = addStepIfAny(set, step, mask.getPart(part));
                          return found;
                        });
  Type word = sets[0].getType();
  Value memory = emitter.allocateOnStack(word, parts);
  for (int64_t part = 0; part < parts; ++part)
    emitStore(emitter, sets[part][0], memory, part);

  auto add = [&](const PairVector &vector, const Index &feature, const Pack &total) {
    return tile.addShare(fold.op, vector.step, vector.part, feature, total);
  };
  FoldRecipe recipe{chooseDirectBlock(fold), add};
  emitLoop(emitter, parts, [&](const Index &part) {
    Pack all(emitter, emitLoad(emitter, word, memory, part));
    emitLoop(emitter, {0, countSteps(all), kTogether}, {all}, [&](const Index &, Packs left) {
      SmallVector<PairVector> vectors;
      for (int64_t number = 0; number < kTogether; ++number) {
        Pack rest = left[0];
        vectors.push_back({takeStep(rest), part});
        left[0] = select(rest == 0, left[0], rest);
      }
      Packs totals = addBlocks(tile, fold, recipe, vectors);
      for (auto [vector, total] : llvm::zip_equal(vectors, totals))
        take(vector, total);
      return left;
    });
  });
}
