// Products, as a mantissa and an exponent: no order of the terms can then overflow on the way.

#include "Reducer.h"

using namespace mlir;
using namespace kred;

namespace {

enum { Mantissa, Exponent };

/// x as a mantissa from 1 to 2 and an exponent. Zero, infinity and NaN are their own mantissas.
std::pair<Pack, Pack> split(const Pack &number) {
  Pack x = flushDenormal(number);
  FloatFormat format(x);
  Pack size = abs(x), field = toBits(size) & ~format.mantissaMask;
  Pack mantissa = fromBits((toBits(x) ^ field) | (int64_t{format.bias} << format.mantissaBits));
  return {select((size > 0.0) & (size < kInfinity), mantissa, x),
          (field >> format.mantissaBits) - format.bias};
}

void multiplyInto(State state, const Index &c, const Pack &mantissa, const Pack &exponent) {
  auto [rest, carry] = split(state[Mantissa].load(c) * mantissa);
  Pack total = state[Exponent].load(c);
  Type i64 = total.getElementType();
  state[Mantissa].store(c, rest);
  state[Exponent].store(c, total + exponent.cast<arith::ExtSIOp>(i64) +
                               carry.cast<arith::ExtSIOp>(i64));
}

struct ProductReducer : Reducer {
  using Reducer::Reducer;

  SmallVector<Field> getFields() const override {
    return {{context.floatType, width},
            {IntegerType::get(context.floatType.getContext(), 64), width}};
  }
  int64_t getStepCost() const override { return 12 * width; }
  std::optional<double> getNeutralTerm() const override { return 1; }

  void init(Emitter &emitter, State state) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      state[Mantissa].fill(c, 1.0);
      state[Exponent].fill(c, 0);
    });
  }

  void step(Emitter &, Tile &tile, State state) const override {
    Pack zero = state[Mantissa].zero();
    tile.forEachChunk(width, 2, [&](const Index &first, int64_t count) {
      Packs initial(count, zero.like(1).spread(zero.size()));
      initial.append(count, toBits(zero));
      Packs parts = tile.forEachStep(initial, [&](const Step &step, Packs next) {
        for (int64_t c = 0; c < count; ++c) {
          auto [mantissa, exponent] = split(step.term(0, first + c));
          next[c] = next[c] * mantissa;
          next[count + c] = next[count + c] + exponent;
        }
        return next;
      });
      for (int64_t c = 0; c < count; ++c)
        multiplyInto(state, first + c, parts[c], parts[count + c]);
    });
  }

  void merge(Emitter &emitter, State state, State other) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      multiplyInto(state, c, other[Mantissa].load(c), other[Exponent].load(c));
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      Pack product = state[Mantissa].load(c), exponent = state[Exponent].load(c);
      FloatFormat format(product);
      // Two normal factors reach past both ends of the range.
      for (int factor = 0; factor < 2; ++factor) {
        Pack share = lesser(greater(exponent, 1 - format.bias), format.bias);
        exponent = exponent - share;
        Pack field =
            (share + format.bias)
                .cast<arith::TruncIOp>(emitter.builder.getIntegerType(product.getBitWidth()));
        product = product * fromBits(field << format.mantissaBits);
      }
      output(0, c, product);
    });
  }
};

} // namespace

std::unique_ptr<Reducer> kred::createProductReducer(const Reducer::Context &context) {
  return std::make_unique<ProductReducer>(context);
}
