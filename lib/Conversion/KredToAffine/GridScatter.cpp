#include "GridScatter.h"

#include "../Emit/WideSum.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace kred;

namespace {

Pack addLanes(const Pack &terms, Run run) {
  Emitter &emitter = terms.getEmitter();
  Pack sum = terms.getPart(0);
  for (int64_t part = 1; part < run.parts; ++part)
    sum = sum + terms.getPart(part);
  Value all = emitter.create<vector::ReductionOp>(vector::CombiningKind::ADD, sum[0],
                                                  arith::FastMathFlags::reassoc);
  return {emitter,
          emitter.create<vector::BroadcastOp>(VectorType::get(1, all.getType()), all).getResult()};
}

Pack widen(const Pack &term) {
  return term.cast<arith::ExtFOp>(term.getEmitter().builder.getF64Type());
}

struct Scatter {
  void add(const Index &row, int64_t feature, const Pack &term) const {
    PackArray array(emitter, totals.memory, 0, 1, 1, 1, 0);
    Index at = row * totals.width + feature;
    if (isPair)
      WideSum::load(array, at).plus(term).store(array, at);
    else
      array.store(at, array.load(at) + term);
  }

  void toOneRow() const {
    emitIf(emitter, any(place.isInside), [&] {
      for (int64_t c = 0; c < totals.width; ++c)
        add(toIndex(place.row), c, widen(run.lanes == 1 ? terms[c] : addLanes(terms[c], run)));
    });
  }

  /// A term that falls outside adds 0 to the first row.
  void laneByLane() const {
    auto spill = [&](const Pack &pack) {
      Value memory = emitter.allocateOnStack(pack.getElementType(), run.size());
      PackArray(emitter, memory, 0, run.lanes, 0, run.parts, run.lanes).store(0, pack);
      return PackArray(emitter, memory, 0, 1, 1, 1, 0);
    };
    PackArray rows = spill(place.row);
    auto spilled = llvm::map_to_vector<4>(
        terms, [&](const Pack &term) { return spill(widen(select(place.isInside, term, 0.0))); });
    int64_t unrolled = totals.width == 1 ? std::min<int64_t>(run.lanes, 4) : 1;
    emitLoop(emitter, {0, Index(run.size()), unrolled}, [&](const Index &first) {
      for (int64_t lane = 0; lane < unrolled; ++lane)
        for (int64_t c = 0; c < totals.width; ++c)
          add(toIndex(rows.load(first + lane)), c, spilled[c].load(first + lane));
    });
  }

  Emitter &emitter;
  const GridArray &totals;
  Place place;
  ArrayRef<Pack> terms;
  Run run;
  bool isPair;
};

} // namespace

void kred::scatterToTotals(const GridArray &totals, const GridBody::Scattered &tap, Run run) {
  bool isPair = tap.features[0].getBitWidth() == 64;
  Scatter scatter{*totals.emitter, totals, tap.place, tap.features, run, isPair};
  if (cast<VectorType>(tap.place.row.getType()).getNumElements() == 1)
    return scatter.toOneRow();
  if (totals.shape.size() > 1) {
    GridArray doubles = totals;
    doubles.width *= isPair ? 2 : 1;
    doubles.prefetch(toIndex(tap.place.row), run, /*isContiguous=*/false);
  }
  scatter.laneByLane();
}
