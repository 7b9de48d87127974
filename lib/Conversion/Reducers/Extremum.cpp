// Min and max, with or without the index.

#include "Reducer.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

enum { Best, Column };

/// An empty state holds the identity and the column -1, which as an unsigned number loses any tie.
class ExtremumReducer : public Reducer {
public:
  explicit ExtremumReducer(const Context &context)
      : Reducer(context), greatest(context.attribute.getInfo().greatest),
        indexed(context.attribute.getInfo().hasIndex), skipsNan(context.attribute.getSkipNan()),
        identity(greatest ? -kInfinity : kInfinity) {}

  SmallVector<Field> getFields() const override {
    SmallVector<Field> fields{{context.floatType, width}};
    if (indexed)
      fields.push_back({context.indexType, width});
    return fields;
  }

  /// Even the identity would fill an empty state with its column.
  std::optional<double> getNeutralTerm() const override {
    if (skipsNan)
      return kNan;
    return indexed ? std::nullopt : std::optional(identity);
  }

  Pack getThreshold(State state) const override {
    Pack best = state[Best].load();
    return greatest ? -best : best;
  }

  Pack getLastColumn(State state) const override { return indexed ? state[Column].load() : Pack(); }

  void init(Emitter &emitter, State state) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      state[Best].fill(c, identity);
      if (indexed)
        state[Column].fill(c, -1);
    });
  }

  void step(Emitter &emitter, Tile &tile, State state) const override {
    tile.forEachChunk(width, 2, [&](const Index &first, int64_t count) {
      if (indexed)
        stepIndexed(emitter, tile, state, first, count);
      else
        stepPlain(tile, state, first, count);
    });
  }

  void offerTerm(State state, const Pack &term, const Pack &column) const override {
    offerAny(state, 0, term, column);
  }

  void merge(Emitter &emitter, State state, State other) const override {
    emitLoop(emitter, width, [&](const Index &c) {
      offer(state, c, other[Best].load(c), indexed ? other[Column].load(c) : Pack());
    });
  }

  void finish(Emitter &emitter, State state, Output output) const override {
    bool hasValue = context.attribute.getInfo().hasValue;
    emitLoop(emitter, width, [&](const Index &c) {
      if (hasValue)
        output(0, c, state[Best].load(c));
      if (indexed)
        output(hasValue, c, state[Column].load(c));
    });
  }

private:
  Pack beats(const Pack &a, const Pack &b) const { return greatest ? a > b : a < b; }

  /// Keeps the better of the state and a candidate. A reducer that skips NaN never offers one.
  void offer(State state, const Index &c, const Pack &value, const Pack &column) const {
    Pack best = state[Best].load(c), valueIsNan = isNan(value);
    Pack wins = beats(value, best) | (valueIsNan & (best == best));
    if (indexed) {
      Pack held = state[Column].load(c);
      wins = wins | (((value == best) | valueIsNan) & unsignedLess(column, held));
      state[Column].store(c, swapWhere(wins, held, column).first);
    }
    state[Best].store(c, swapWhere(wins, best, value).first);
  }

  void offerAny(State state, const Index &c, Pack value, Pack column) const {
    if (skipsNan) {
      column = select(isNan(value), -1, column);
      value = select(isNan(value), identity, value);
    }
    offer(state, c, value, column);
  }

  /// The hardware's min and max lose NaN, so a second pack keeps any that goes by.
  void stepPlain(Tile &tile, State state, const Index &first, int64_t count) const {
    Pack zero = state[Best].zero();
    Packs initial(count, zero.like(identity).spread(zero.size()));
    initial.append(count, zero);
    Packs found = tile.forEachStep(initial, [&](const Step &step, Packs next) {
      for (int64_t c = 0; c < count; ++c) {
        Pack term = step.term(0, first + c);
        next[c] = select(beats(term, next[c]), term, next[c]);
        if (!skipsNan)
          next[count + c] = select(isNan(term), term, next[count + c]);
      }
      return next;
    });
    for (int64_t c = 0; c < count; ++c)
      offer(state, first + c, select(isNan(found[count + c]), found[count + c], found[c]), {});
  }

  /// Where NaN wins, a tile starts at its first step, in case all terms equal the identity. Where
  /// NaN is skipped, it starts with NaN, which any number replaces.
  void stepIndexed(Emitter &emitter, Tile &tile, State state, const Index &first,
                   int64_t count) const {
    Pack zero = state[Column].zero();
    Packs initial(count, state[Best].zero().like(skipsNan ? kNan : identity).spread(zero.size()));
    initial.append(count, zero);
    Packs found = tile.forEachStep(initial, [&](const Step &step, Packs next) {
      Pack number = splatIndex(emitter, step.number, cast<VectorType>(zero.getType()));
      for (int64_t c = 0; c < count; ++c) {
        Pack term = step.term(0, first + c), best = next[c];
        const Pack &guarded = skipsNan ? term : best;
        Pack wins =
            compare(greatest ? Is::UGT : Is::ULT, term, best) & compare(Is::ORD, guarded, guarded);
        next[c] = select(wins, term, best);
        next[count + c] = select(wins, number, next[count + c]);
      }
      return next;
    });
    for (int64_t c = 0; c < count; ++c)
      offerAny(state, first + c, found[c], tile.getColumns(found[count + c]));
  }

  bool greatest, indexed, skipsNan;
  double identity;
};

} // namespace

std::unique_ptr<Reducer> kred::createExtremumReducer(const Reducer::Context &context) {
  return std::make_unique<ExtremumReducer>(context);
}
