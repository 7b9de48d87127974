#include "Centring.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace kred;

namespace {

/// As powers of two. Within these, neither the expansion nor the direct formula overflows, and what
/// either flushes to zero is lost in the other errors.
struct Limits {
  explicit Limits(const Pack &pack) : times(FloatFormat(pack).wide ? 8 : 1) {}

  int times;
  double leastNorm = std::ldexp(1.0, -60 * times), mostNorm = std::ldexp(1.0, 80 * times);
  double mostScale = std::ldexp(1.0, 20 * times);
};

} // namespace

CentredLayout::CentredLayout(const TiledFold &fold, const Stage &stage)
    : vectors(llvm::divideCeilSigned(fold.width, stage.lanes)), rowOffsets(fold.packedAt),
      rowNorms(rowOffsets + fold.width), favourite(rowNorms + 1),
      centre(favourite + (fold.hasFavourites ? 3 : 0)), scales(centre + vectors),
      packedEnd(scales + (fold.distance.weights.empty() ? 0 : vectors)),
      columnOffsets(fold.scratchAt),
      columnNorms(columnOffsets + std::max(stage.tile, stage.groupLanes()) * vectors * stage.lanes),
      greatestNorm(columnNorms + stage.tile), normsTimesZero(greatestNorm + 1),
      scratchEnd(normsTimesZero + 1) {}

Centring::Centring(Emitter &emitter, const Tiling &tiling, const TiledFold &fold, ValueRange inputs,
                   Value packed)
    : emitter(emitter), tiling(tiling), fold(fold), layout(fold, tiling.stage), inputs(inputs),
      packed(packed), lanes(tiling.stage.lanes),
      zero(emitter, emitter.constant(VectorType::get(lanes, tiling.floatType), 0)) {}

Pack Centring::loadVector(Value memory, const Index &at) const {
  return {emitter, emitLoad(emitter, zero.getType(), memory, at)};
}

Pack Centring::loadPoint(Value slice, const Index &point, const Index &feature) const {
  auto [argument, start] = FeatureSlice::match(slice);
  return loadVector(inputs[argument.getArgNumber()], point * getWidth(argument) + start + feature);
}

/// NaN if a weight is negative or extreme.
Pack Centring::computeScale(const Index &feature) const {
  Pack scale = zero.like(1), isZero = zero != 0.0;
  for (auto [value, divides] : fold.distance.weights) {
    Pack weight;
    if (std::optional<double> number = matchSplat(value)) {
      weight = zero.like(*number);
    } else if (auto broadcast = value.getDefiningOp<BroadcastOp>()) {
      auto [argument, start] = FeatureSlice::match(broadcast.getInput());
      weight = loadBroadcast(emitter, lanes, inputs[argument.getArgNumber()], start);
    } else {
      weight = loadPoint(value, 0, feature);
    }
    Pack root = sqrt(weight);
    scale = divides ? scale / root : scale * root;
    isZero = isZero | (root == 0.0);
    double most = Limits(zero).mostScale;
    scale = select((scale < most) & ((scale > 1 / most) | isZero), scale, kNan);
  }
  return scale;
}

/// The mean of a few evenly spaced rows and columns. Any centre gives right results.
void Centring::chooseCentre(const Index &rows, const Index &columns) const {
  constexpr int64_t kSamples = 32;
  auto getHalfMean = [&](Value slice, const Index &count, const Index &feature) {
    Index samples = minimum(emitter, count, kSamples), spacing = quotient(emitter, count, kSamples);
    spacing = Index(greater(Pack(emitter, materialize(emitter, spacing)), 1)[0]);
    Packs sums =
        emitLoop(emitter, samples, {zero, zero}, [&](const Index &sample, const Packs &sums) {
          Pack x = loadPoint(slice, product(emitter, sample, spacing), feature);
          Pack counts = abs(x) < std::sqrt(Limits(zero).mostNorm);
          return Packs{sums[0] + select(counts, x, 0.0), sums[1] + select(counts, 2.0, zero)};
        });
    return sums[0] / greater(sums[1], 1.0);
  };
  emitLoop(emitter, layout.vectors, [&](const Index &vector) {
    Index feature = getFirstFeature(emitter, vector, fold.width, lanes);
    Pack ofRows = getHalfMean(fold.distance.row, rows, feature);
    Pack middle = ofRows + getHalfMean(fold.distance.column, columns, feature);
    emitStore(emitter, middle[0], packed, feature + layout.centre * lanes);
    if (!fold.distance.weights.empty())
      emitStore(emitter, computeScale(feature)[0], packed, feature + layout.scales * lanes);
  });
}

Pack Centring::centre(Value slice, const Index &point, Storer store) const {
  auto getOffsets = [&](const Index &feature) {
    Pack x = loadPoint(slice, point, feature);
    Pack offsets = x - loadVector(packed, feature + layout.centre * lanes);
    if (!fold.distance.weights.empty())
      offsets = offsets * loadVector(packed, feature + layout.scales * lanes);
    store(feature, offsets);
    return offsets;
  };
  constexpr int64_t kMostUnrolled = 8;
  int64_t whole = fold.width / lanes * lanes;
  emitter.unrolls = whole <= kMostUnrolled * lanes;
  Pack squares =
      emitLoop(emitter, {0, Index(whole), lanes}, {zero}, [&](const Index &at, const Packs &sum) {
        Pack offsets = getOffsets(at);
        return Packs{mulAdd(offsets, offsets, sum[0])};
      })[0];
  emitter.unrolls = false;
  if (whole < fold.width) {
    auto fresh = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t lane) { return fold.width - lanes + lane >= whole; });
    Pack isFresh(emitter, emitter.constant(DenseElementsAttr::get(
                              VectorType::get(lanes, emitter.builder.getI1Type()), fresh)));
    Pack offsets = select(isFresh, getOffsets(fold.width - lanes), 0.0);
    squares = mulAdd(offsets, offsets, squares);
  }
  Pack norm(emitter, emitter
                         .create<vector::ReductionOp>(vector::CombiningKind::ADD, squares[0],
                                                      arith::FastMathFlags::reassoc)
                         .getResult());
  return norm;
}

/// The norms that are in range, and NaN for the others.
static Pack checkNorms(const Pack &norms) {
  Limits limits(norms);
  return select((norms > limits.leastNorm) & (norms < limits.mostNorm), norms, kNan);
}

void Centring::packRows(ArrayRef<Index> numbers) const {
  const Index &first = numbers[0], &count = numbers[1];
  chooseCentre(numbers[3], numbers[4]);
  auto [argument, start] = FeatureSlice::match(fold.distance.row);
  int64_t source = tiling.packed.lookup(argument) + start;
  emitLoop(emitter, numbers[2], [&](const Index &vector) {
    Index base = vector * (tiling.packedWidth * lanes);
    PackArray features(emitter, packed, base, lanes, lanes, 1, 0);
    emitLoop(emitter, {layout.centre, Index(layout.packedEnd)},
             [&](const Index &at) { features.store(at, loadVector(packed, at * lanes)); });
    emitLoop(emitter, fold.width, [&](const Index &c) {
      Pack x = features.load(c + source);
      Pack offsets = x - loadBroadcast(emitter, lanes, packed, c + layout.centre * lanes);
      if (!fold.distance.weights.empty())
        offsets = offsets * loadBroadcast(emitter, lanes, packed, c + layout.scales * lanes);
      features.store(c + layout.rowOffsets, offsets * -2.0);
    });
    emitLoop(emitter, lanes, [&](const Index &lane) {
      Index row = first + minimum(emitter, vector * lanes + lane, count - 1);
      Pack norm = centre(fold.distance.row, row, [](const Index &, const Pack &) {});
      emitStore(emitter, norm[0], packed, base + lane + layout.rowNorms * lanes);
    });
    features.store(layout.rowNorms, checkNorms(features.load(layout.rowNorms)));
  });
}

void Centring::centreColumns(const Index &first, const Index &count, Value scratch) const {
  Pack none(emitter, emitter.constant(tiling.floatType, 0));
  Packs greatest = emitLoop(emitter, count, {none, none}, [&](const Index &step, const Packs &top) {
    Pack norm = checkNorms(
        centre(fold.distance.column, first + step, [&](const Index &feature, const Pack &offsets) {
          emitStore(emitter, offsets[0], scratch,
                    step * (layout.vectors * lanes) + feature + layout.columnOffsets);
        }));
    emitStore(emitter, norm[0], scratch, step + layout.columnNorms);
    return Packs{greater(norm, top[0]), top[1] + norm};
  });
  emitStore(emitter, greatest[0][0], scratch, layout.greatestNorm);
  emitStore(emitter, (greatest[1] * 0.0)[0], scratch, layout.normsTimesZero);
}
