// The loops over a block of pairs: groups of state, tiles, and the results of each tile.

#include "Centring.h"
#include "Expansion.h"
#include "Nearest.h"
#include "StageFunctions.h"
#include "TwoSidedSums.h"

using namespace mlir;
using namespace kred;

/// Maps that keep both indices, and scatters, whose terms the runtime adds up.
static void storePairs(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments,
                       SweepTile &tile) {
  ValueRange rest = arguments.sideOutputs;
  for (const Reduction &reduction : tiling.sideReductions) {
    ValueRange outputs = rest.take_front(reduction.terms.size());
    rest = rest.drop_front(outputs.size());
    Keep keep = reduction.reducer.getKeep();
    if (keep == Keep::J)
      continue;
    Index before = 0;
    if (keep == Keep::Scatter)
      before = tile.firstStep + product(emitter, tile.group, arguments.steps);
    tile.setTerms(reduction.terms);
    for (unsigned term = 0; term < outputs.size(); ++term) {
      int64_t width = getWidth(reduction.terms[term]);
      tile.forEachChunk(width, 1, [&](const Index &first, int64_t count) {
        tile.forEachStep({}, [&](const Step &step, const Packs &) {
          Index pair =
              keep == Keep::Scatter ? before + step.number : tile.getPairNumber(step.number);
          for (int64_t c = 0; c < count; ++c)
            emitStore(emitter, step.term(term, first + c)[0], outputs[term],
                      pair * width + first + c);
          return Packs();
        });
      });
    }
  }
}

void kred::emitSweep(Emitter &emitter, const Tiling &tiling, ValueRange buffers,
                     ArrayRef<Index> numbers, bool isMasked) {
  SweepArguments arguments(tiling, buffers, numbers, isMasked);
  Range tiles(0, arguments.steps, tiling.stage.tile);
  auto sweepTile = [&](const Index &group, const Index &firstStep,
                       function_ref<void(SweepTile &)> reduce) {
    SweepTile tile(emitter, tiling, arguments, group, firstStep);
    tile.emitStagedValues();
    reduce(tile);
    storePairs(emitter, tiling, arguments, tile);
  };

  // The groups share the work on a tile's columns.
  auto sweepGroups = [&](const Index &firstStep, function_ref<void(SweepTile &)> reduce) {
    for (const TiledFold &fold : tiling.folds)
      if (fold.isExpanded())
        Centring(emitter, tiling, fold, arguments.inputs, arguments.packed)
            .centreColumns(arguments.firstColumn + firstStep,
                           minimum(emitter, tiling.stage.tile, arguments.steps - firstStep),
                           arguments.scratch);
    emitLoop(emitter, arguments.groups,
             [&](const Index &group) { sweepTile(group, firstStep, reduce); });
  };

  if (tiling.columnWidth > 0 || !tiling.featureSums.empty()) {
    TwoSidedSums sums(emitter, tiling, arguments);
    return emitLoop(emitter, tiles, [&](const Index &firstStep) {
      sums.start(firstStep);
      sweepGroups(firstStep, [&](SweepTile &tile) { sums.add(tile); });
      sums.flush(firstStep);
    });
  }

  auto stepReducers = [&](SweepTile &tile) {
    for (auto [reducer, state, reduction] :
         llvm::zip_equal(tiling.reducers, tile.getStates(), tiling.rowReductions)) {
      tile.setTerms(reduction.terms);
      tile.neutral = reducer->getNeutralTerm().value_or(0);
      for (const TiledFold &fold : tiling.folds)
        if (fold.expansion == Expansion::Screened)
          screenExpansion(tile, fold);
      reducer->step(emitter, tile, state);
    }
  };
  if (!isMasked && !tiling.folds.empty() && tiling.folds[0].hasFavourites) {
    auto forEachGroup = [&](void (Favourites::*act)() const) {
      emitLoop(emitter, arguments.groups, [&](const Index &group) {
        SweepTile tile(emitter, tiling, arguments, group, 0);
        (Favourites(tile, tiling.folds[0]).*act)();
      });
    };
    forEachGroup(&Favourites::clear);
    emitLoop(emitter, tiles, [&](const Index &firstStep) {
      sweepGroups(firstStep, [&](SweepTile &tile) {
        Value isClose = Favourites(tile, tiling.folds[0]).update();
        emitIf(emitter, isClose, [&] { stepReducers(tile); });
      });
    });
    return emitIf(emitter, isLess(emitter, 0, arguments.steps),
                  [&] { forEachGroup(&Favourites::settle); });
  }
  if (tiling.hasExpansions())
    return emitLoop(emitter, tiles,
                    [&](const Index &firstStep) { sweepGroups(firstStep, stepReducers); });
  emitLoop(emitter, arguments.groups, [&](const Index &group) {
    emitLoop(emitter, tiles,
             [&](const Index &firstStep) { sweepTile(group, firstStep, stepReducers); });
  });
}
