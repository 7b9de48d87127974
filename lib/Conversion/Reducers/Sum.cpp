// Sums: one for each tile, which then joins a wide total.

#include "Adder.h"

#include "kred/Runtime/Plan.h"

using namespace mlir;
using namespace kred;

namespace {

struct SumReducer : Reducer {
  explicit SumReducer(const Context &context) : Reducer(context), adder(context) {}

  SmallVector<Field> getFields() const override { return {{adder.getTotalType(), 2 * width}}; }
  int64_t getMaxSteps() const override { return kMaxPlainTerms; }
  std::optional<double> getNeutralTerm() const override { return -0.0; }
  int64_t getStepCost() const override { return (4 + adder.getExtraCost()) * width; }

  void init(Emitter &emitter, State state) const override {
    emitLoop(emitter, 2 * width, [&](const Index &at) { state[0].fill(at, 0.0); });
  }

  void step(Emitter &, Tile &tile, State state) const override {
    tile.forEachChunk(width, adder.getPacks(), [&](const Index &first, int64_t count) {
      Packs sums = tile.sumOverSteps(adder.start(state[0], count), /*hasOwnGuards=*/false,
                                     [&](const Step &step, Packs next) {
                                       for (int64_t c = 0; c < count; ++c)
                                         adder.add(next, c, step.term(0, first + c));
                                       return next;
                                     });
      for (int64_t c = 0; c < count; ++c)
        adder.addToTotal(WideSum::load(state[0], first + c), sums, c).store(state[0], first + c);
    });
  }

  void merge(Emitter &emitter, State state, State other) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      adder.merge(WideSum::load(state[0], c), WideSum::load(other[0], c)).store(state[0], c);
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    emitLoop(emitter, width,
             [&](const Index &c) { output(0, c, adder.round(WideSum::load(state[0], c))); });
  }

  Adder adder;
};

} // namespace

std::unique_ptr<Reducer> kred::createSumReducer(const Reducer::Context &context) {
  return std::make_unique<SumReducer>(context);
}
