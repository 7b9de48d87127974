#include "GridScatter.h"

#include "../Emit/WideSum.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;
using namespace kred;
using Scattered = GridBody::Scattered;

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

bool hasOneRow(const Place &place) {
  return cast<VectorType>(place.row.getType()).getNumElements() == 1;
}

void scatterOneTap(const GridArray &totals, const Place &place, ArrayRef<Pack> terms, Run run) {
  bool isPair = terms[0].getBitWidth() == 64;
  Scatter scatter{*totals.emitter, totals, place, terms, run, isPair};
  if (hasOneRow(place))
    return scatter.toOneRow();
  if (totals.shape.size() > 1) {
    GridArray doubles = totals;
    doubles.width *= isPair ? 2 : 1;
    doubles.prefetch(toIndex(place.row), run, /*isContiguous=*/false);
  }
  scatter.laneByLane();
}

/// Adds the lanes of one run. The taps of a line are first added to each other, each moved by its
/// offset, because a load that overlaps a recent store would wait for it.
void scatterRun(const TwoRuns &runs, size_t number, const Stencil &stencil,
                ArrayRef<Scattered> taps, int64_t lanes) {
  Emitter &emitter = *runs.array.emitter;
  Pack isOwn = number == 0 ? runs.isOnFirst : runs.isOnFirst ^ -1;
  std::map<Stencil::Offsets, SmallVector<Stencil::Tap, 0>> lines;
  for (const Stencil::Tap &tap : stencil.taps) {
    Stencil::Offsets line = tap.offsets;
    line.back() = 0;
    lines[line].push_back(tap);
  }
  for (const auto &[line, members] : lines) {
    auto add = [&](int64_t first, int64_t count) {
      Pack sum;
      for (const Stencil::Tap &tap : members) {
        Pack term = select(isOwn, taps[tap.number].features[0], 0.0);
        auto mask = llvm::map_to_vector(llvm::seq(first, first + count), [&](int64_t place) {
          int64_t lane = place - tap.offsets.back();
          return lane >= 0 && lane < lanes ? lane : lanes;
        });
        Pack moved(emitter,
                   emitter.create<vector::ShuffleOp>(term[0], term.like(0)[0], mask).getResult());
        sum = sum ? sum + moved : moved;
      }
      Index row = runs.starts[number] + runs.getStep(line) + first;
      PackArray totals(emitter, runs.array.memory, row, count, 0, 1, 0);
      totals.store(0, totals.load() + widen(sum));
    };
    add(0, lanes);
    if (stencil.extent.back() > 0)
      add(lanes, stencil.extent.back());
  }
}

} // namespace

void kred::scatterToTotals(Points &points, const GridArray &totals, ArrayRef<Scattered> taps,
                           Run run) {
  Emitter &emitter = *totals.emitter;
  auto coordinates = llvm::map_to_vector(taps, [](const auto &tap) { return tap.coordinates; });
  for (const Stencil &stencil : Stencil::group(coordinates)) {
    const Scattered &model = taps[stencil.taps[0].number];
    if (!TwoRuns::suit(totals, run) || hasOneRow(model.place) ||
        model.features[0].getBitWidth() == 64) {
      for (const Stencil::Tap &tap : stencil.taps)
        scatterOneTap(totals, taps[tap.number].place, taps[tap.number].features, run);
      continue;
    }
    TwoRuns runs = points.findRuns(totals, stencil);
    emitIf(emitter, runs.hold[0], [&] {
      totals.prefetch(runs.starts[0] + runs.getStep(stencil.extent), run, /*isContiguous=*/false);
      scatterRun(runs, 0, stencil, taps, run.lanes);
      emitIf(emitter, any(runs.isOnFirst ^ -1),
             [&] { scatterRun(runs, 1, stencil, taps, run.lanes); });
    });
    emitIf(emitter, (runs.hold ^ -1)[0], [&] {
      for (const Stencil::Tap &tap : stencil.taps)
        scatterOneTap(totals, runs.locate(tap), taps[tap.number].features, run);
    });
  }
}
