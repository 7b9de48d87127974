// The k least terms on a CPU: a sorted list in every lane, which only terms under its last entry
// touch.

#include "SortedLists.h"

using namespace mlir;
using namespace kred;

namespace {

class KMinReducer : public SortedLists {
public:
  explicit KMinReducer(const Context &context) : SortedLists(context, context.attribute.getK()) {}

  int64_t getMaxSteps() const override { return kStepsInSet; }
  int64_t getScratchSlots() const override { return 1; }
  Pack getThreshold(State state) const override { return decode(state[Keys].load(length - 1)); }

  void step(Emitter &emitter, Tile &tile, State state) const override {
    tile.forEachChunk(width, kOneAtATime, [&](const Index &c, int64_t) {
      stepFeature(emitter, tile, c, state[Keys].from(c * length), state[Columns].from(c * length));
    });
  }

private:
  static constexpr int64_t kLongestUnrolled = 16;

  /// Filters the tile twice, for all parts and then for each, and inserts what is left.
  void stepFeature(Emitter &emitter, Tile &tile, const Index &c, const PackArray &keys,
                   const PackArray &columns) const {
    PackArray terms = tile.getScratch(0);
    Pack threshold = decode(keys.load(length - 1));
    Pack candidates =
        tile.forEachStep({noSteps(emitter)}, [&](const Step &step, const Packs &found) {
          Pack term = getTerm(step, c);
          terms.store(step.number, term);
          return Packs{
              addStepIfAny(found[0], step.number, mayEnter(term, threshold, tile.isUnordered()))};
        })[0];

    emitIf(emitter, any(candidates != 0), [&] {
      emitLoop(emitter, keys.getParts(), [&](const Index &part) {
        Pack own = decode(keys.part(part).load(length - 1));
        Pack hits =
            forEachIn(candidates, {noSteps(emitter)}, [&](const Index &step, const Packs &found) {
              return Packs{addStepIfAny(
                  found[0], step, mayEnter(terms.part(part).load(step), own, tile.isUnordered()))};
            })[0];
        forEachIn(hits, {}, [&](const Index &step, const Packs &) {
          Pack key = encode(terms.part(part).load(step));
          auto type = cast<VectorType>(columns.zero().getType());
          Pack column = tile.isUnordered()
                            ? select(key == emptyKey(key), -1, tile.getUnorderedColumn(step, type))
                            : tile.getColumns(splatIndex(emitter, step, type), part);
          insert(keys.part(part), columns.part(part), key, column,
                 /*losesTies=*/!tile.isUnordered(), width == 1 && length <= kLongestUnrolled);
          return Packs();
        });
      });
    });
  }
};

} // namespace

std::unique_ptr<Reducer> kred::createKMinReducer(const Reducer::Context &context) {
  return std::make_unique<KMinReducer>(context);
}
