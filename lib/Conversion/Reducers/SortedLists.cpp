#include "SortedLists.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

/// Its own inverse.
static Pack flipNegatives(const Pack &bits) {
  return select(bits < 0, bits ^ llvm::maxIntN(bits.getBitWidth()), bits);
}

Pack SortedLists::decode(const Pack &keys) { return fromBits(flipNegatives(keys)); }

Pack SortedLists::getTerm(const Step &step, const Index &feature) const {
  Pack term = step.term(0, feature);
  return context.attribute.getInfo().greatest ? -term : term;
}

Pack SortedLists::encode(const Pack &values) const {
  // Adding 0 turns -0 into 0, so that the two tie.
  Pack keys = flipNegatives(toBits(values + 0.0));
  return select(isNan(values), emptyKey(keys) - (context.attribute.getSkipNan() ? 0 : 1), keys);
}

Pack SortedLists::mayEnter(const Pack &term, const Pack &threshold, bool winsTies) {
  return compare(winsTies ? arith::CmpFPredicate::ULE : arith::CmpFPredicate::ULT, term, threshold);
}

Pack SortedLists::precedes(const Pack &key, const Pack &column, const Pack &heldKey,
                           const Pack &heldColumn) {
  return (key < heldKey) | ((key == heldKey) & unsignedLess(column, heldColumn));
}

SmallVector<Reducer::Field> SortedLists::getFields() const {
  Type key =
      IntegerType::get(context.floatType.getContext(), context.floatType.getIntOrFloatBitWidth());
  return {{key, width * length}, {context.indexType, width * length}};
}

int64_t SortedLists::getMergeCost() const {
  return llvm::SaturatingMultiply<uint32_t>(std::min(12 * width * length, kMaxWidth),
                                            context.attribute.getK());
}

Pack SortedLists::getLastColumn(State state) const {
  return context.attribute.getInfo().hasIndex ? state[Columns].load(context.attribute.getK() - 1)
                                              : Pack();
}

void SortedLists::init(Emitter &emitter, State state) const {
  emitLoop(emitter, width * length, [&](const Index &at) {
    state[Keys].fill(at, emptyKey(state[Keys].zero()));
    state[Columns].fill(at, -1);
  });
}

void SortedLists::merge(Emitter &emitter, State state, State other) const {
  Range slots(length);
  slots.mayUnroll = false;
  emitLoop(emitter, width, [&](const Index &c) {
    emitLoop(emitter, slots, [&](const Index &slot) {
      Pack key = other[Keys].load(c * length + slot);
      insert(state[Keys].from(c * length), state[Columns].from(c * length), key,
             other[Columns].load(c * length + slot), /*losesTies=*/false, emitter.unrolls);
    });
  });
}

void SortedLists::finish(Emitter &emitter, State state, Output output) const {
  emitLoop(emitter, width, [&](const Index &c) {
    emitLoop(emitter, length,
             [&](const Index &slot) { give(state, c * length + slot, slot * width + c, output); });
  });
}

void SortedLists::give(State state, const Index &at, const Index &position, Output output) const {
  const ReducerInfo &info = context.attribute.getInfo();
  if (info.hasValue) {
    Pack key = state[Keys].load(at), value = select(key == emptyKey(key), kInfinity, decode(key));
    // Unlike a negation, the difference leaves 0 positive.
    output(0, position, select(isNan(value), kNan, info.greatest ? 0.0 - value : value));
  }
  if (info.hasIndex)
    output(info.hasValue, position, state[Columns].load(at));
}

void SortedLists::insert(const PackArray &keys, const PackArray &columns, const Pack &key,
                         const Pack &column, bool losesTies, bool unrolled) const {
  Emitter &emitter = key.getEmitter();
  llvm::SaveAndRestore unrolling(emitter.unrolls, unrolled);
  emitLoop(emitter, length, {key, column}, [&](const Index &slot, const Packs &carried) {
    Pack heldKey = keys.load(slot), heldColumn = columns.load(slot);
    Pack moves = losesTies ? key < heldKey : precedes(key, column, heldKey, heldColumn);
    // AVX2 has a min and a max only for 32 bits.
    auto [keptKey, nextKey] = key.getBitWidth() == 32 ? std::pair(lesser(heldKey, carried[0]),
                                                                  greater(heldKey, carried[0]))
                                                      : swapWhere(moves, heldKey, carried[0]);
    auto [keptColumn, nextColumn] = swapWhere(moves, heldColumn, carried[1]);
    keys.store(slot, keptKey);
    columns.store(slot, keptColumn);
    return Packs{nextKey, nextColumn};
  });
}
