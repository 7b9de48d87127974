#include "TwoSidedSums.h"

#include "../Emit/WideSum.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace kred;

TwoSidedSums::TwoSidedSums(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments)
    : emitter(emitter), tiling(tiling), stage(tiling.stage), arguments(arguments),
      vectors(emitter, arguments.scratch, tiling.slotCount * stage.tile * stage.groupLanes(),
              stage.lanes, stage.lanes, 1, 0) {
  int64_t first = 0;
  auto output = arguments.sideOutputs.begin();
  for (const FeatureSum &sum : tiling.featureSums)
    featureSums.emplace_back(emitter, tiling, arguments, sum);
  for (auto [side, reduction] : llvm::enumerate(tiling.sideReductions)) {
    if (reduction.reducer.getKeep() == Keep::J &&
        !llvm::is_contained(llvm::map_range(tiling.featureSums, std::mem_fn(&FeatureSum::side)),
                            side)) {
      columnSums.push_back({reduction.terms[0], vectors.from(first * stage.tile), *output});
      first += reduction.getWidth();
    }
    output += static_cast<ptrdiff_t>(reduction.terms.size());
  }
}

void TwoSidedSums::start(const Index &firstStep) const {
  emitLoop(emitter, tiling.columnWidth * stage.tile,
           [&](const Index &at) { vectors.fill(at, 0.0); });
  for (const FeatureSums &sums : featureSums)
    sums.start(firstStep);
}

void TwoSidedSums::add(SweepTile &tile) const {
  // Lanes past the last row must not count. The usual loops divert the column sums of such a group
  // to a spare array, and a masked loop then does them again.
  Index validRows = arguments.rows - tile.group * stage.groupLanes();
  Pack isPartial = Pack(emitter, materialize(emitter, validRows)) < stage.groupLanes();
  Pack spare(emitter, materialize(emitter, tiling.columnWidth * stage.tile));
  Index diversion(select(isPartial, spare, 0)[0]);

  SetVector<int64_t> widths;
  for (auto [number, reduction] : llvm::enumerate(tiling.rowReductions))
    if (!tiling.findFeatureSum(number))
      widths.insert(reduction.getWidth());
  for (const ColumnSum &sum : columnSums)
    widths.insert(getWidth(sum.term));
  for (int64_t width : widths)
    addJointly(tile, width, diversion);
  if (stage.lanes > 1 && !columnSums.empty())
    emitIf(emitter, isPartial[0], [&] { addValidLanes(tile, validRows); });
  for (const FeatureSums &sums : featureSums)
    sums.add(tile);
}

static void addParts(const PackArray &vectors, const Index &at, const Pack &term, int64_t parts) {
  Pack total = vectors.load(at);
  for (int64_t part = 0; part < parts; ++part)
    total = accumulate(total, term.getPart(part));
  vectors.store(at, total);
}

/// Sums of one width share their loops, since the gradients of x and y in x - y share every term.
void TwoSidedSums::addJointly(SweepTile &tile, int64_t width, const Index &diversion) const {
  SmallVector<Value> terms;
  SmallVector<PackArray> rowSums, columns;
  for (auto [number, reduction, state] : llvm::enumerate(tiling.rowReductions, tile.getStates())) {
    if (reduction.getWidth() == width && !tiling.findFeatureSum(number)) {
      terms.push_back(reduction.terms[0]);
      rowSums.push_back(state[0]);
    }
  }
  for (const ColumnSum &sum : columnSums) {
    if (getWidth(sum.term) == width) {
      terms.push_back(sum.term);
      columns.push_back(sum.vectors.from(diversion));
    }
  }
  tile.setTerms(terms);
  auto rows = static_cast<int64_t>(rowSums.size());
  tile.forEachChunk(width, rows, [&](const Index &first, int64_t count) {
    Packs initial(rows * count, vectors.zero().spread(stage.parts));
    auto addStep = [&](const Step &step, Packs next) {
      for (int64_t c = 0; c < count; ++c) {
        for (int64_t row = 0; row < rows; ++row)
          next[c * rows + row] = accumulate(next[c * rows + row], step.term(row, first + c));
        for (auto [number, column] : llvm::enumerate(columns))
          addParts(column, (first + c) * stage.tile + step.number,
                   step.term(rows + number, first + c), stage.parts);
      }
      return next;
    };
    Packs sums = columns.empty() ? tile.sumOverSteps(initial, /*hasOwnGuards=*/false, addStep)
                                 : tile.forEachStep(initial, addStep);
    for (int64_t c = 0; c < count; ++c)
      for (auto [row, state] : llvm::enumerate(rowSums))
        WideSum::load(state, first + c).plus(sums[c * rows + row]).store(state, first + c);
  });
}

void TwoSidedSums::addValidLanes(SweepTile &tile, const Index &validRows) const {
  auto type = VectorType::get(
      stage.lanes, emitter.builder.getIntegerType(tiling.floatType.getIntOrFloatBitWidth()));
  Pack isValid = tile.countLanes(type, stage.parts) < splatIndex(emitter, validRows, type);
  for (const ColumnSum &sum : columnSums) {
    tile.setTerms(sum.term);
    tile.forEachChunk(getWidth(sum.term), 1, [&](const Index &first, int64_t count) {
      tile.forEachStep({}, [&](const Step &step, const Packs &) {
        for (int64_t c = 0; c < count; ++c)
          addParts(sum.vectors, (first + c) * stage.tile + step.number,
                   select(isValid, step.term(0, first + c), 0.0), stage.parts);
        return Packs();
      });
    });
  }
}

void TwoSidedSums::flush(const Index &firstStep) const {
  for (const FeatureSums &sums : featureSums)
    sums.flush(firstStep);
  for (const ColumnSum &sum : columnSums) {
    int64_t width = getWidth(sum.term);
    emitLoop(emitter, width, [&](const Index &c) {
      emitLoop(emitter, {0, {stage.tile, arguments.steps - firstStep}}, [&](const Index &step) {
        Value total = emitter.create<vector::ReductionOp>(
            vector::CombiningKind::ADD, sum.vectors.load(c * stage.tile + step)[0],
            arith::FastMathFlags::reassoc);
        emitStore(emitter, total, sum.output, (firstStep + step) * width + c);
      });
    });
  }
}
