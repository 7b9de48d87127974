// A gather instruction takes tens of cycles. So lanes that lie close together are picked from
// registers.

#include "Gather.h"

#include "../Math/X86.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

namespace {

/// Of one vector.
class Gather {
public:
  Gather(const GridArray &array, const Place &place, int64_t feature)
      : array(array), emitter(*array.emitter), at(place.row * array.width + feature),
        isInside(place.isInside), size(array.countRows() * array.width),
        type(cast<VectorType>(at.getType()).clone(getElementTypeOrSelf(array.memory))),
        lanes(type.getNumElements()), zero(emitter, emitter.integer(type, 0)) {}

  Pack emit() const {
    if (!zero.isFloat() || emitter.target.emulated)
      return fromMemory();
    bool hasAvx512 = inline_math::fillsAvx512Register(zero);
    if (array.shape.size() == 1 && (hasAvx512 || lanes == 8))
      return replaceIf(isLess(emitter, 4 * lanes, size), fromTable(), [&] { return fromMemory(); });
    return hasAvx512 && array.width == 1 ? fromWindows() : fromMemory();
  }

private:
  Pack fromMemory() const {
    Value all = emitter.integer(isInside.getType(), -1);
    auto op = emitter.create<vector::GatherOp>(type, array.memory, materialize(emitter, array.base),
                                               at[0], all, zero[0]);
    return {emitter, op.getResult()};
  }

  /// For an array of up to four vectors.
  Pack fromTable() const {
    auto load = [&](int64_t vector) -> Value {
      Pack exists = countFrom(at.likeInteger(vector * lanes), {lanes, 1}) < splat(size);
      return emitter.create<vector::MaskedLoadOp>(type, array.memory,
                                                  materialize(emitter, array.base + vector * lanes),
                                                  exists[0], zero[0]);
    };
    auto loaded = llvm::map_to_vector(llvm::seq<int64_t>(4), load);
    Pack first = pick(loaded[0], loaded[1], at), second = pick(loaded[2], loaded[3], at);
    return select(at < 2 * lanes, first, second);
  }

  /// A smooth map reads from one line, or steps from one to the next. So two vectors around the
  /// first lane and two around the last usually hold them all.
  Pack fromWindows() const {
    Pack last = toPack(emitter, size) - 2 * lanes;
    auto findStart = [&](int64_t lane) {
      return toIndex(
          lesser(greater(toPack(emitter, toIndex(at, lane) - lane - lanes / 2), 0), last));
    };
    Index starts[] = {findStart(0), findStart(lanes - 1)};
    Pack picks[] = {at - splat(starts[0]), at - splat(starts[1])};
    Pack isFirst = unsignedLess(picks[0], at.likeInteger(2 * lanes));
    Pack isSecond = unsignedLess(picks[1], at.likeInteger(2 * lanes));
    Pack fails = Pack(emitter, any(isInside & ((isFirst | isSecond) ^ -1))) | (last < 0);
    Pack picked = replaceIf((fails ^ -1)[0], zero, [&] {
      auto read = [&](size_t window) {
        Pack both = array.load(starts[window], 0, {lanes, 2});
        return pick(both[0], both[1], picks[window]);
      };
      Pack first = read(0), second = read(1);
      return select(isFirst, first, second);
    });
    return replaceIf(fails[0], picked, [&] { return fromMemory(); });
  }

  /// The higher bits of `places` are ignored.
  Pack pick(Value low, Value high, const Pack &places) const {
    Type integer = emitter.builder.getIntegerType(zero.getBitWidth());
    Pack own = places.getBitWidth() < zero.getBitWidth() ? places.cast<arith::ExtSIOp>(integer)
                                                         : places.cast<arith::TruncIOp>(integer);
    if (!emitter.target.hasAvx512) {
      Pack first(emitter, inline_math::callX86(zero, "avx2.permps", {low, own[0]}));
      Pack second(emitter, inline_math::callX86(zero, "avx2.permps", {high, own[0]}));
      // Bit 3 chooses the vector. A blend reads the sign.
      return select((own << 28) < 0, second, first);
    }
    StringRef name = zero.getBitWidth() == 32 ? "ps.512" : "pd.512";
    return {emitter, inline_math::callX86(zero, "avx512.vpermi2var." + name, {low, own[0], high})};
  }

  Pack splat(const Index &index) const {
    return splatIndex(emitter, index, cast<VectorType>(at.getType()));
  }

  const GridArray &array;
  Emitter &emitter;
  Pack at, isInside;
  Index size;
  VectorType type;
  int64_t lanes;
  Pack zero;
};

} // namespace

Pack kred::gatherRows(const GridArray &array, const Place &place, int64_t feature) {
  Emitter &emitter = *array.emitter;
  auto type = cast<VectorType>(place.row.getType()).clone(getElementTypeOrSelf(array.memory));
  Pack zero(emitter, emitter.integer(type, 0));
  if (type.getNumElements() == 1)
    return replaceIf(any(place.isInside), zero,
                     [&] { return array.load(toIndex(place.row), feature, Run()); });
  Pack read = zero.generate(place.row.size(), [&](size_t part) {
    return Gather(array, {place.row.getPart(part), place.isInside.getPart(part)}, feature)
        .emit()[0];
  });
  return select(place.isInside, read, 0);
}

Packs kred::gatherTaps(const TwoRuns &runs, const Stencil &stencil) {
  const GridArray &array = runs.array;
  Emitter &emitter = *array.emitter;
  auto type = cast<VectorType>(runs.isOnFirst.getType()).clone(getElementTypeOrSelf(array.memory));
  Run run{type.getNumElements(), 1};
  array.prefetch(runs.starts[0] + runs.getStep(stencil.extent), run, /*isContiguous=*/false);
  Packs zeros(stencil.taps.size(), Pack(emitter, emitter.integer(type, 0)));
  Packs picked = replaceIf(runs.hold[0], zeros, [&] {
    return llvm::map_to_vector<4>(stencil.taps, [&](const Stencil::Tap &tap) {
      Index step = runs.getStep(tap.offsets);
      Pack first = array.load(runs.starts[0] + step, 0, run);
      return select(runs.isOnFirst, first, array.load(runs.starts[1] + step, 0, run));
    });
  });
  return replaceIf((runs.hold ^ -1)[0], picked, [&] {
    return llvm::map_to_vector<4>(stencil.taps, [&](const Stencil::Tap &tap) {
      return gatherRows(array, runs.locate(tap), 0);
    });
  });
}
