// A log-sum-exp or a softmax takes two sweeps: one for the greatest exponent, and one for sums
// that are shifted by it. Nothing is ever rescaled, and the features share one exp.

#include "LowerReduce.h"

#include "../../Dialect/Kred/IR/Version.h"
#include "Sweep.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

#include <deque>

using namespace mlir;

namespace kred::tolinalg {
namespace {

/// The op may sit in a loop or a branch of the function that has the attribute.
Accumulation findAccumulation(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto chosen = op->getAttrOfType<AccumulationAttr>(kAccumulateAttr))
      return chosen.getValue();
  return Accumulation::Block;
}

Val getExponent(const Reduction &reduction, const Formula &formula) {
  Val f = formula.get(reduction.terms[0], 0);
  // A term of weight 0 must not set the shift, or the others could all underflow.
  if (reduction.reducer.getInfo().isWeightedLogSumExp() && reduction.getWidth() == 1)
    return select(formula.get(reduction.terms[1], 0) == 0, -kInf, f);
  return f;
}

/// exp(f - shift), but never by way of inf - inf.
Val expBelow(const Val &f, const Val &shift) {
  double largest =
      f.getType().isF32() ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  Val finiteShift = shift.atLeast(-largest).atMost(largest);
  return (f.atMost(largest) - finiteShift).apply<math::ExpOp>();
}

class Lowering {
public:
  explicit Lowering(ReduceOp op) : emitter(op), op(op), sweep(emitter, op) {}

  SmallVector<Value> run() {
    SmallVector<std::function<Vals()>> finishers;
    for (const Reduction &reduction : op.getReductions())
      finishers.push_back(reduction.reducer.getInfo().exponential ? addExponential(reduction)
                                                                  : addPlain(reduction));
    if (!firstSweep.empty())
      sweep.run(firstSweep);
    sweep.run(secondSweep);
    SmallVector<Value> results;
    for (const auto &finish : finishers)
      for (const Val &result : finish())
        results.push_back(result.get());
    return results;
  }

private:
  Accumulator *add(SmallVector<Accumulator *> &list, ReducerAttr reducer, Value model,
                   std::function<Features(const Formula &)> getTerms) {
    Fold fold(reducer, getElementTypeOrSelf(model), findAccumulation(op));
    accumulators.push_back({fold, getWidth(model), std::move(getTerms)});
    return list.emplace_back(&accumulators.back());
  }

  std::function<Vals()> addPlain(const Reduction &reduction) {
    Value term = reduction.terms[0];
    Accumulator *accumulator = add(secondSweep, reduction.reducer, term,
                                   [term](const Formula &formula) { return formula.get(term); });
    if (reduction.reducer.getKeep() == Keep::Scatter)
      accumulator->coordinates = reduction.terms.back();
    return [accumulator] { return accumulator->results; };
  }

  std::function<Vals()> addExponential(const Reduction &reduction) {
    const ReducerInfo &info = reduction.reducer.getInfo();
    Keep keep = reduction.reducer.getKeep();
    Value exponent = reduction.terms[0];
    auto max = ReducerAttr::get(op.getContext(), ReducerKind::Max, keep, 0, /*skipNan=*/true, -1);
    auto sum = ReducerAttr::get(op.getContext(), ReducerKind::Sum, keep);
    Accumulator *shift = add(firstSweep, max, exponent, [reduction](const Formula &formula) {
      return fromScalars({getExponent(reduction, formula)});
    });
    auto getExp = [this, shift, keep](const Formula &formula, const Val &f) {
      Vals at = join(Sweep::getKept(keep, formula.getPoint()), emitter.index(0));
      return expBelow(f, shift->results[0].load(at));
    };

    Accumulator *total = nullptr, *weighted = nullptr;
    if (!info.isWeightedLogSumExp())
      total = add(secondSweep, sum, exponent, [=](const Formula &formula) {
        return fromScalars({getExp(formula, getExponent(reduction, formula))});
      });
    if (info.weighted)
      weighted = add(secondSweep, sum, reduction.terms[1], [=](const Formula &formula) -> Features {
        // A term of -inf is absent, even if its weight is not finite.
        Val f = getExponent(reduction, formula), factor = getExp(formula, f), isAbsent = f == -kInf;
        return [=, weight = formula.get(reduction.terms[1])](const Val &c) {
          return factor * select(isAbsent, 0, weight(c));
        };
      });
    return [this, &info, shift, total, weighted] {
      return finishExponential(info, shift->results[0], (total ? total : weighted)->results[0],
                               (weighted ? weighted : total)->results[0]);
    };
  }

  Vals finishExponential(const ReducerInfo &info, const Val &shift, const Val &total,
                         const Val &weighted) {
    Type element = getElementTypeOrSelf(shift.getType());
    Val value;
    if (info.isSoftmax())
      value = emitter.map({weighted, total, shift}, element, [](const Vals &v) {
        return select(v[2] == kInf, std::numeric_limits<double>::quiet_NaN(), v[0] / v[1]);
      });
    else
      value = emitter.map({total, shift}, element,
                          [](const Vals &v) { return v[1] + v[0].apply<math::LogOp>(); });
    return info.hasParts ? Vals{value, shift, total} : Vals{value};
  }

  Emitter emitter;
  ReduceOp op;
  Sweep sweep;
  std::deque<Accumulator> accumulators;
  SmallVector<Accumulator *> firstSweep, secondSweep;
};

/// Each sweep evaluates the whole formula, and reads only a part of it.
void eraseDeadOps(Operation *after, Operation *before, ValueRange results) {
  for (Operation *top = before->getPrevNode(), *next = nullptr; top != after; top = next) {
    next = top->getPrevNode();
    top->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      auto isResult = [&](Value value) { return llvm::is_contained(results, value); };
      if (isOpTriviallyDead(op) && llvm::none_of(op->getResults(), isResult))
        op->erase();
    });
  }
}

} // namespace

FailureOr<SmallVector<Value>> lowerReduce(ReduceOp op) {
  if (failed(checkVersionAround(op)) || failed(checkFormula(op)))
    return failure();
  Operation *previous = op->getPrevNode();
  SmallVector<Value> results = Lowering(op).run();
  eraseDeadOps(previous, op, results);
  return results;
}

} // namespace kred::tolinalg
