// Log-sum-exp and softmax: sums of exp(f - shift), where the shift follows the greatest f.

#include "Adder.h"

#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

namespace {

enum { Shift, Sums };

/// The shift moves only when f passes it by this much. Every move rounds the sums, but also shrinks
/// them, so the errors of a long, slowly rising sequence do not pile up.
constexpr double kSlack = 1;

/// An infinite shift would give inf - inf.
Pack finite(const Pack &shift) {
  double largest = FloatFormat(shift).largest;
  return lesser(largest, greater(-largest, shift));
}

/// exp(f - shift), where f is at most kSlack above the shift.
Pack expBelow(const Pack &f, const Pack &shift) {
  Pack result = apply<math::Exp2Op>((f - shift) * llvm::numbers::log2e);
  for (size_t part = 0; part < result.size(); ++part)
    result[part].getDefiningOp()->setAttr(kNoOverflowAttr, f.getEmitter().builder.getUnitAttr());
  return result;
}

/// The sums are one for each feature of the weight, if there is one, then that of exp alone, if the
/// result needs it.
class ExponentialReducer : public Reducer {
public:
  explicit ExponentialReducer(const Context &context)
      : Reducer(context), info(context.attribute.getInfo()), weights(info.weighted ? width : 0),
        hasTotal(!info.isWeightedLogSumExp()), sums(weights + hasTotal), adder(context) {}

  SmallVector<Field> getFields() const override {
    return {{context.floatType, 1}, {adder.getTotalType(), 2 * sums}};
  }
  int64_t getScratchSlots() const override { return weights > 0 && !isProduct() ? 2 : 1; }
  int64_t getStepCost() const override { return 16 + 3 * weights + adder.getExtraCost() * sums; }
  std::optional<double> getNeutralTerm() const override { return -kInfinity; }

  void init(Emitter &emitter, State state) const override {
    state[Shift].fill(0, -kInfinity);
    emitLoop(emitter, 2 * sums, [&](const Index &at) { state[Sums].fill(at, 0.0); });
  }

  void step(Emitter &emitter, Tile &tile, State state) const override {
    PackArray exponents = tile.getScratch(0), terms = tile.getScratch(getScratchSlots() - 1);
    Pack old = state[Shift].load(), top = findTop(emitter, tile, exponents, old);
    Pack moved = select(top > old + kSlack, top, old), shift = finite(moved);
    state[Shift].store(0, moved);

    Packs total = tile.forEachStep(adder.start(state[Sums], 1), [&](const Step &step, Packs sum) {
      Pack term = expBelow(exponents.load(step.number), shift);
      if (weights > 0)
        terms.store(step.number, term);
      adder.add(sum, 0, term);
      return sum;
    });
    Pack scale = expBelow(finite(old), shift);
    auto add = [&](const Index &at, const Packs &ofTile, int64_t number) {
      adder.addToTotal(adder.scale(WideSum::load(state[Sums], at), scale), ofTile, number)
          .store(state[Sums], at);
    };
    if (hasTotal)
      add(weights, total, 0);

    tile.forEachChunk(weights, adder.getPacks(), [&](const Index &first, int64_t count) {
      Packs weighted = tile.sumOverSteps(
          adder.start(state[Sums], count), /*hasOwnGuards=*/isProduct(),
          [&](const Step &step, Packs next) {
            Pack term = terms.load(step.number), present;
            // A term of -inf is absent, even if its weight is not finite.
            if (!step.skipsGuards)
              present = (isProduct() ? step.term(0, 0) : exponents.load(step.number)) != -kInfinity;
            for (int64_t c = 0; c < count; ++c) {
              Pack weight = step.term(1, first + c);
              adder.add(next, c, term * (present ? select(present, weight, 0.0) : weight));
            }
            return next;
          });
      for (int64_t c = 0; c < count; ++c)
        add(first + c, weighted, c);
    });
  }

  void merge(Emitter &emitter, State state, State other) const override {
    Pack own = state[Shift].load(), theirs = other[Shift].load(), top = greater(own, theirs);
    state[Shift].store(0, top);
    Pack ownScale = expBelow(finite(own), finite(top)),
         theirScale = expBelow(finite(theirs), finite(top));
    emitLoop(emitter, sums, [&](const Index &at) {
      WideSum added = adder.scale(WideSum::load(other[Sums], at), theirScale);
      adder.merge(adder.scale(WideSum::load(state[Sums], at), ownScale), added)
          .store(state[Sums], at);
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    Pack shift = state[Shift].load();
    auto getSum = [&](const Index &at) { return adder.round(WideSum::load(state[Sums], at)); };
    emitLoop(emitter, width, [&](const Index &c) {
      Pack sum = getSum(c);
      if (info.isSoftmax())
        output(0, c, select(shift == kInfinity, kNan, sum / getSum(weights)));
      else
        output(0, c, shift + apply<math::LogOp>(sum));
      if (info.hasParts && !info.isSoftmax())
        output(2, c, sum);
    });
    if (info.hasParts)
      output(1, 0, shift);
    if (info.hasParts && info.isSoftmax())
      output(2, 0, getSum(weights));
  }

private:
  /// The weights are many, and the exponents seldom needed again: the terms take their place.
  bool isProduct() const { return context.holder == Holder::Lane && weights >= kLeastProductWidth; }

  /// Stores the tile's exponents, and returns the greatest of them and `top`.
  Pack findTop(Emitter &emitter, Tile &tile, const PackArray &exponents, Pack top) const {
    top = tile.forEachStep({top}, [&](const Step &step, const Packs &carried) {
      Pack f = step.term(0, 0);
      // A term of weight 0 must not set the shift, or the others could all underflow.
      if (info.isWeightedLogSumExp() && weights == 1)
        f = select(step.term(1, 0) == 0.0, -kInfinity, f);
      exponents.store(step.number, f);
      return Packs{greaterNumber(f, carried[0])};
    })[0];
    emitIf(emitter, any(top == kInfinity), [&] {
      tile.forEachStep({}, [&](const Step &step, const Packs &) {
        exponents.store(step.number, lesser(FloatFormat(top).largest, exponents.load(step.number)));
        return Packs();
      });
    });
    return top;
  }

  const ReducerInfo &info;
  int64_t weights;
  bool hasTotal;
  int64_t sums;
  Adder adder;
};

} // namespace

std::unique_ptr<Reducer> kred::createExponentialReducer(const Reducer::Context &context) {
  return std::make_unique<ExponentialReducer>(context);
}
