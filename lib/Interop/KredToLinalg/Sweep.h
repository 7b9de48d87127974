// A pass over all pairs that folds terms into tensors of states.

#ifndef KRED_INTEROP_KREDTOLINALG_SWEEP_H
#define KRED_INTEROP_KREDTOLINALG_SWEEP_H

#include "Fold.h"
#include "Formula.h"

namespace kred::tolinalg {

struct Accumulator {
  Fold fold;
  int64_t width;
  std::function<Features(const Formula &)> getTerms;
  /// In the formula, if it scatters.
  mlir::Value coordinates = {};
  /// Set by the sweep.
  Vals results = {};
};

class Sweep {
public:
  Sweep(Emitter &emitter, ReduceOp op);

  void run(llvm::ArrayRef<Accumulator *> accumulators);
  /// The coordinates in a result that keeps these axes, with those of the batch.
  static Vals getKept(Keep keep, const Point &point);

private:
  Vals start(const Accumulator &accumulator);
  Point makePoint(llvm::ArrayRef<Val> indices) const;
  Val getPosition(Keep keep, const Point &point);
  Vals runGeneric(const Accumulator &accumulator, const Vals &states);
  Vals forEachPair(const Vals &states, llvm::function_ref<Vals(const Point &, const Vals &)> body);
  Vals update(const Accumulator &accumulator, const Formula &formula, const Vals &states);
  Vals insert(const Accumulator &accumulator, const Vals &states, const Vals &row,
              const Vals &feature, const Vals &entry);

  Emitter &emitter;
  ReduceOp op;
  /// Of the batch, of i and of j.
  Sizes sizes;
};

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_SWEEP_H
