#include "Fold.h"

#include <cmath>

using namespace mlir;

namespace kred::tolinalg {
namespace {

struct Format {
  explicit Format(Type type)
      : bits(IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())),
        mantissaBits(type.isF32() ? 23 : 52), bias(type.isF32() ? 127 : 1023) {}

  Type bits;
  int mantissaBits, bias;
};

/// x as a mantissa from 1 to 2 and an i64 exponent. Zero, infinity and NaN are their own mantissas.
Vals split(const Val &number) {
  Format format(number.getType());
  Val isDenormal = number.apply<math::AbsFOp>() < std::ldexp(1.0, 1 - format.bias);
  Val x = select(isDenormal, number * std::ldexp(1.0, format.mantissaBits), number);
  Val bits = x.cast<arith::BitcastOp>(format.bits);
  Val field = bits & (int64_t{2 * format.bias + 1} << format.mantissaBits);
  Val mantissa = (bits - field) | (int64_t{format.bias} << format.mantissaBits);
  Val exponent = field.apply<arith::ShRUIOp>(format.mantissaBits) - format.bias;
  exponent = select(isDenormal, exponent - format.mantissaBits, exponent);
  Val isOrdinary = x.isFinite();
  isOrdinary = isOrdinary & (x != 0);
  return {select(isOrdinary, mantissa.cast<arith::BitcastOp>(x.getType()), x),
          exponent.to(number.getEmitter().getI64Type())};
}

/// The inverse of split, for any exponent.
Val scale(Val mantissa, Val exponent) {
  Format format(mantissa.getType());
  // Two normal factors reach past both ends of the range.
  for (int factor = 0; factor < 2; ++factor) {
    Val share = exponent.atLeast(1 - format.bias).atMost(format.bias);
    exponent = exponent - share;
    Val power = (share + format.bias).to(format.bits).apply<arith::ShLIOp>(format.mantissaBits);
    mantissa = mantissa * power.cast<arith::BitcastOp>(mantissa.getType());
  }
  return mantissa;
}

} // namespace

Vals addExactly(const Vals &total, const Val &term) {
  Val sum = total[0] + term, added = sum - total[0];
  Val lost = total[0] - (sum - added);
  lost = lost + (term - added);
  lost = lost + total[1];
  // Next to an infinity, the rounding error is NaN.
  lost = select(lost.isFinite(), lost, 0);
  // Moving the error up at every step keeps the second float small, however many terms there are.
  Val high = sum + lost;
  return {high, lost - (high - sum)};
}

Vals selectAll(const Val &condition, const Vals &yes, const Vals &no) {
  Vals chosen;
  for (auto [first, second] : llvm::zip_equal(yes, no))
    chosen.push_back(select(condition, first, second));
  return chosen;
}

Fold::Fold(ReducerAttr reducer, Type element, Accumulation accumulation)
    : reducer(reducer), element(element),
      total(accumulation == Accumulation::Float64 ? Float64Type::get(element.getContext())
                                                  : element) {}

Vals Fold::start(Emitter &emitter) const {
  switch (reducer.getKind()) {
  case ReducerKind::Map:
    return {emitter.make(element, 0)};
  case ReducerKind::Sum:
    return Vals(2, emitter.make(total, 0));
  case ReducerKind::Prod:
    return {emitter.make(element, 1), emitter.make(emitter.getI64Type(), 0)};
  default:
    Vals state{emitter.make(element, reducer.getInfo().greatest ? -kInf : kInf)};
    if (hasEntries())
      state.push_back(emitter.make(emitter.getI64Type(), -1));
    return state;
  }
}

Vals Fold::step(const Vals &state, const Val &term, const Val &position) const {
  switch (reducer.getKind()) {
  case ReducerKind::Map:
    return {term};
  case ReducerKind::Sum:
    return addExactly(state, term.to(total));
  case ReducerKind::Prod: {
    Vals factor = split(term), product = split(state[0] * factor[0]);
    return {product[0], state[1] + factor[1] + product[1]};
  }
  default:
    if (hasEntries()) {
      Vals entry = makeEntry(term, position);
      return selectAll(precedes(entry, state), entry, state);
    }
    if (reducer.getSkipNan())
      return {select(beats(term, state[0]), term, state[0])};
    return {reducer.getInfo().greatest ? state[0].atLeast(term) : state[0].atMost(term)};
  }
}

Vals Fold::finish(const Vals &states) const {
  Emitter &emitter = states[0].getEmitter();
  if (reducer.getKind() == ReducerKind::Prod)
    return {emitter.map(states, element, [](const Vals &v) { return scale(v[0], v[1]); })};
  if (reducer.getKind() == ReducerKind::Sum && total != element)
    return {emitter.map({states[0]}, element, [&](const Vals &v) { return v[0].to(element); })};
  Vals results;
  if (reducer.getInfo().hasValue)
    results.push_back(states[0]);
  if (reducer.getInfo().hasIndex)
    results.push_back(states[1]);
  return results;
}

Vals Fold::makeEntry(const Val &term, const Val &position) const {
  return {term, reducer.getSkipNan() ? select(term.isNan(), -1, position) : position};
}

Val Fold::precedes(const Vals &entry, const Vals &other) const {
  Val isNan = entry[0].isNan(), otherIsNan = other[0].isNan(), isEarlier = entry[1] < other[1];
  Val amongNumbers = select(entry[0] == other[0], isEarlier, beats(entry[0], other[0]));
  // NaN wins a min or a max, but comes last in a list.
  Val withNan =
      select(isNan == otherIsNan, isEarlier, reducer.getInfo().takesK ? otherIsNan : isNan);
  Val wins = select(isNan | otherIsNan, withNan, amongNumbers);
  wins = wins | (other[1] < 0);
  return wins & (entry[1] >= 0);
}

} // namespace kred::tolinalg
