// The k least terms on a GPU, where a branch costs only the warp that takes it.

#include "../Emit/Warp.h"
#include "SortedLists.h"

#include "kred/Runtime/DeviceAbi.h"

using namespace mlir;
using namespace kred;

namespace {

Pack getColumn(Emitter &emitter, Tile &tile, const Step &step, const PackArray &columns) {
  return tile.getColumns(
      splatIndex(emitter, step.number, cast<VectorType>(columns.zero().getType())));
}

/// Each thread keeps whole lists, and tests every term against their last entries.
struct ThreadKMin : SortedLists {
  explicit ThreadKMin(const Context &context) : SortedLists(context, context.attribute.getK()) {}

  void step(Emitter &emitter, Tile &tile, State state) const override {
    tile.forEachChunk(width, kOneAtATime, [&](const Index &c, int64_t) {
      PackArray keys = state[Keys].from(c * length), columns = state[Columns].from(c * length);
      tile.forEachStep({decode(keys.load(length - 1))}, [&](const Step &step, const Packs &last) {
        Pack terms = getTerm(step, c);
        return Packs{terms.generate(keys.getParts(), [&](size_t part) {
          Pack term = terms.getPart(part), threshold = last[0].getPart(part);
          auto own = static_cast<int64_t>(part);
          return repairIfAny(mayEnter(term, threshold, tile.isUnordered()), threshold, [&] {
            Pack key = encode(term), column = getColumn(emitter, tile, step, columns);
            if (tile.isUnordered())
              column = select(key == emptyKey(key), -1, column);
            insert(keys.part(own), columns.part(own), key, column,
                   /*losesTies=*/!tile.isUnordered(), context.inRegisters);
            return decode(keys.part(own).load(length - 1));
          })[0];
        })};
      });
    });
  }
};

/// A warp shares each list: lane 0 holds its first entries, lane 1 the next, and so on. All lanes
/// then do a share of an insertion.
class WarpKMin : public SortedLists {
public:
  explicit WarpKMin(const Context &context)
      : SortedLists(context, llvm::divideCeilSigned(context.attribute.getK(), kWarp)),
        k(context.attribute.getK()) {}

  void step(Emitter &emitter, Tile &tile, State state) const override {
    tile.forEachChunk(width, kOneAtATime, [&](const Index &c, int64_t) {
      tile.forEachStep({}, [&](const Step &step, const Packs &) {
        Pack key = encode(getTerm(step, c)),
             column = getColumn(emitter, tile, step, state[Columns]);
        Pack last = getLastKey(state, c);
        Pack enters = tile.isUnordered() ? (key <= last) & (key < emptyKey(key)) : key < last;
        offer(state, c, key, column, enters & (column >= 0));
        return Packs();
      });
    });
  }

  void merge(Emitter &emitter, State state, State other) const override {
    kred::Range slots(length);
    slots.mayUnroll = false;
    emitLoop(emitter, width, [&](const Index &c) {
      emitLoop(emitter, slots, [&](const Index &slot) {
        Pack key = other[Keys].load(c * length + slot),
             column = other[Columns].load(c * length + slot);
        offer(state, c, key, column, (key <= getLastKey(state, c)) & (column >= 0));
      });
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    Index first = getLane(emitter) * length;
    emitLoop(emitter, width, [&](const Index &c) {
      emitLoop(emitter, length, [&](const Index &slot) {
        emitIf(emitter, isLess(emitter, first + slot, k),
               [&] { give(state, c * length + slot, (first + slot) * width + c, output); });
      });
    });
  }

private:
  Pack getLastKey(State state, const Index &c) const {
    return shuffle(state[Keys].load(c * length + (k - 1) % length), Shuffle::From,
                   (k - 1) / length);
  }

  /// Inserts the entry of each lane in which `enters` is set.
  void offer(State state, const Index &c, const Pack &offeredKey, const Pack &offeredColumn,
             const Pack &enters) const {
    Emitter &emitter = enters.getEmitter();
    PackArray keys = state[Keys].from(c * length), columns = state[Columns].from(c * length);
    Pack lane = splatIndex(emitter, getLane(emitter), cast<VectorType>(offeredColumn.getType()));
    forEachIn(ballot(enters), {}, [&](const Index &source, const Packs &) {
      Pack key = shuffle(offeredKey, Shuffle::From, source);
      Pack column = shuffle(offeredColumn, Shuffle::From, source);
      Pack keyBelow = shuffle(keys.load(length - 1), Shuffle::Up, 1);
      Pack columnBelow = shuffle(columns.load(length - 1), Shuffle::Up, 1);
      // An entry that belongs further down pushes the last one of the lane below up to this lane.
      Pack pushed = precedes(key, column, keyBelow, columnBelow) & (lane > 0);
      insert(keys, columns, select(pushed, keyBelow, key), select(pushed, columnBelow, column),
             /*losesTies=*/false, context.inRegisters);
      return Packs();
    });
  }

  int64_t k;
};

} // namespace

std::unique_ptr<Reducer> kred::createGpuKMinReducer(const Reducer::Context &context) {
  if (context.holder == Reducer::Holder::Warp)
    return std::make_unique<WarpKMin>(context);
  return std::make_unique<ThreadKMin>(context);
}
