// The k least terms on a CPU, for a k so large that inserting each in its place would be slow.
// Terms under the last entry wait unsorted. When their room runs out, a bitonic network sorts them
// into the list, in all lanes at once.

#include "SortedLists.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace kred;

namespace {

Pack toPack(Emitter &emitter, const Index &index) { return {emitter, materialize(emitter, index)}; }

/// The only lane of a pack.
Pack getScalar(const Pack &pack) {
  Emitter &emitter = pack.getEmitter();
  return {emitter, emitter.create<vector::ExtractOp>(pack[0], 0).getResult()};
}

/// The lanes in which a mask of one part is set, as a set of steps.
Pack getLanes(const Pack &mask) {
  Emitter &emitter = mask.getEmitter();
  Type word = emitter.builder.getIntegerType(cast<VectorType>(mask.getType()).getNumElements());
  Value bits = emitter.create<vector::BitCastOp>(VectorType::get(1, word), mask[0]);
  return getScalar(Pack(emitter, bits)).cast<arith::ExtUIOp>(emitter.builder.getI64Type());
}

/// A feature's keys and columns are the sorted list, and then as much room for waiting terms.
class LargeKMinReducer : public SortedLists {
public:
  explicit LargeKMinReducer(const Context &context)
      : SortedLists(context, 2 * getRoom(context.attribute.getK())), k(context.attribute.getK()),
        room(length / 2), levels(llvm::Log2_64(room)) {}

  SmallVector<Field> getFields() const override {
    SmallVector<Field> fields = SortedLists::getFields();
    fields.push_back({context.indexType, width});
    return fields;
  }
  int64_t getMaxSteps() const override { return kStepsInSet; }
  int64_t getScratchSlots() const override { return 1; }
  int64_t getStepCost() const override { return width * (4 + levels * levels); }
  int64_t getMergeCost() const override { return 8 * width * room * levels * levels; }
  Pack getThreshold(State state) const override { return decode(state[Keys].load(k - 1)); }

  void init(Emitter &emitter, State state) const override {
    SortedLists::init(emitter, state);
    emitLoop(emitter, width, [&](const Index &c) { state[Waiting].fill(c, 0); });
  }

  void step(Emitter &emitter, Tile &tile, State state) const override {
    tile.forEachChunk(width, kOneAtATime, [&](const Index &c, int64_t) {
      List all = getList(state, c);
      PackArray terms = tile.getScratch(0);
      Pack threshold = decode(all.keys.load(k - 1));
      Pack candidates =
          tile.forEachStep({noSteps(emitter)}, [&](const Step &step, const Packs &found) {
            Pack term = getTerm(step, c);
            terms.store(step.number, term);
            return Packs{
                addStepIfAny(found[0], step.number, mayEnter(term, threshold, tile.isUnordered()))};
          })[0];
      emitLoop(emitter, terms.getParts(), [&](const Index &part) {
        List list{all.keys.part(part), all.columns.part(part), all.waiting.part(part)};
        append(tile, list, terms.part(part), part, candidates);
        emitIf(emitter, any(list.waiting.load() > room - kStepsInSet),
               [&] { sortIn(emitter, list); });
      });
    });
  }

  void merge(Emitter &emitter, State state, State other) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      List own = getList(state, c), theirs = getList(other, c);
      for (const List &list : {own, theirs})
        emitIf(emitter, any(list.waiting.load() > 0), [&] { sortIn(emitter, list); });
      emitLoop(emitter, room, [&](const Index &slot) {
        own.keys.store(slot + room, theirs.keys.load(slot));
        own.columns.store(slot + room, theirs.columns.load(slot));
      });
      mergeHalves(emitter, own);
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      List list = getList(state, c);
      emitIf(emitter, any(list.waiting.load() > 0), [&] { sortIn(emitter, list); });
      emitLoop(emitter, k, [&](const Index &slot) {
        give(state, c * length + slot, slot * width + c, output);
      });
    });
  }

private:
  /// The third field counts the terms that wait.
  enum { Waiting = Columns + 1 };

  struct List {
    PackArray keys, columns, waiting;
  };

  static int64_t getRoom(int64_t k) {
    return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max(k, 2 * kStepsInSet)));
  }

  List getList(State state, const Index &c) const {
    return {state[Keys].from(c * length), state[Columns].from(c * length), state[Waiting].from(c)};
  }

  /// Finds each lane's own set of steps, and copies their terms one by one.
  void append(Tile &tile, const List &list, const PackArray &terms, const Index &part,
              const Pack &candidates) const {
    Emitter &emitter = candidates.getEmitter();
    Type word = emitter.builder.getI64Type();
    auto type = cast<VectorType>(list.columns.zero().getType());
    int64_t lanes = type.getNumElements();
    Pack threshold = decode(list.keys.load(k - 1));
    Pack none(emitter, emitter.integer(type.clone(word), 0));
    Pack sets = forEachIn(candidates, {none}, [&](const Index &step, const Packs &found) {
      Pack bit = splatIndex(emitter, Index(getBit(emitter, step)[0]), type.clone(word));
      return Packs{select(mayEnter(terms.load(step), threshold, tile.isUnordered()), found[0] | bit,
                          found[0])};
    })[0];

    // A lane's columns rise evenly with the steps.
    Pack first = list.columns.zero(), stride = first;
    if (!tile.isUnordered()) {
      first = tile.getColumns(first, part);
      stride = tile.getColumns(first.likeInteger(1), part) - first;
    }
    PackArray ownSets(emitter, emitter.allocateOnStack(word, lanes), 0, lanes, lanes, 1, 0);
    PackArray lines(emitter, emitter.allocateOnStack(context.indexType, 2 * lanes), 0, lanes, lanes,
                    1, 0);
    ownSets.store(0, sets);
    lines.store(0, first);
    lines.store(1, stride);
    forEachIn(getLanes(sets != 0), {}, [&](const Index &lane, const Packs &) {
      Pack start = lines.lane(lane).load(0), pace = lines.lane(lane).load(1);
      Packs waiting = forEachIn(
          getScalar(ownSets.lane(lane).load()), {list.waiting.lane(lane).load()},
          [&](const Index &step, const Packs &count) {
            Index slot(
                getScalar(count[0]).cast<arith::IndexCastOp>(emitter.builder.getIndexType())[0]);
            Pack key = encode(terms.lane(lane).load(step));
            auto single = cast<VectorType>(start.getType());
            Pack column = tile.isUnordered() ? tile.getUnorderedColumn(step, single)
                                             : start + pace * splatIndex(emitter, step, single);
            list.keys.lane(lane).store(slot + room, key);
            list.columns.lane(lane).store(slot + room, select(key == emptyKey(key), -1, column));
            return Packs{count[0] + 1};
          });
      list.waiting.lane(lane).store(0, waiting[0]);
      return Packs();
    });
  }

  /// Orders `pairs` pairs from slot `first` on. The lower slot of each has the bit `bit` clear, and
  /// the other differs from it in the bits `flipped`.
  static void orderPairs(Emitter &emitter, const List &list, int64_t first, int64_t pairs,
                         const Pack &bit, const Pack &flipped) {
    emitLoop(emitter, pairs, [&](const Index &pair) {
      Pack number = toPack(emitter, pair), low = number + (number & (0 - bit));
      Index a = Index(low[0]) + first, b = Index((low ^ flipped)[0]) + first;
      Pack keyA = list.keys.load(a), keyB = list.keys.load(b);
      Pack columnA = list.columns.load(a), columnB = list.columns.load(b);
      Pack swaps = precedes(keyB, columnB, keyA, columnA);
      auto [lowColumn, highColumn] = swapWhere(swaps, columnA, columnB);
      list.keys.store(a, lesser(keyA, keyB));
      list.keys.store(b, greater(keyA, keyB));
      list.columns.store(a, lowColumn);
      list.columns.store(b, highColumn);
    });
  }

  static Pack getBit(Emitter &emitter, const Index &position) {
    return apply<arith::ShLIOp>(toPack(emitter, 1), toPack(emitter, position));
  }

  void sortIn(Emitter &emitter, const List &list) const {
    emitLoop(emitter, levels, [&](const Index &level) {
      emitLoop(emitter, level + 1, [&](const Index &round) {
        Pack bit = getBit(emitter, level - round);
        orderPairs(emitter, list, room, room / 2, bit,
                   select(toPack(emitter, round) == 0, bit + bit - 1, bit));
      });
    });
    mergeHalves(emitter, list);
  }

  /// Both are sorted. Keeps the lesser entries, and leaves no term waiting.
  void mergeHalves(Emitter &emitter, const List &list) const {
    orderPairs(emitter, list, 0, room, toPack(emitter, room), toPack(emitter, length - 1));
    emitLoop(emitter, levels, [&](const Index &round) {
      Pack bit = getBit(emitter, Index(levels - 1) - round);
      orderPairs(emitter, list, 0, room / 2, bit, bit);
    });
    emitLoop(emitter, {room, Index(length)}, [&](const Index &slot) {
      list.keys.fill(slot, emptyKey(list.keys.zero()));
      list.columns.fill(slot, -1);
    });
    list.waiting.fill(0, 0);
  }

  int64_t k, room, levels;
};

} // namespace

std::unique_ptr<Reducer> kred::createLargeKMinReducer(const Reducer::Context &context) {
  return std::make_unique<LargeKMinReducer>(context);
}
