// The running state of a reducer, for one feature of one result.

#ifndef KRED_INTEROP_KREDTOLINALG_FOLD_H
#define KRED_INTEROP_KREDTOLINALG_FOLD_H

#include "Emitter.h"

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred::tolinalg {

/// Adds to a total in two floats, of which the first is always the rounded total.
Vals addExactly(const Vals &total, const Val &term);

/// A map, a sum, a product or a reducer that compares. Positions settle ties, so terms may come in
/// any order.
class Fold {
public:
  Fold(ReducerAttr reducer, mlir::Type element, Accumulation accumulation);

  ReducerAttr getReducer() const { return reducer; }
  Vals start(Emitter &emitter) const;
  /// `position` is an i64. A reducer with a k has no step: it inserts entries into a list.
  Vals step(const Vals &state, const Val &term, const Val &position) const;
  /// The results, from tensors of states.
  Vals finish(const Vals &states) const;

  /// A value and a position, which is -1 for an entry that is empty or skipped.
  Vals makeEntry(const Val &term, const Val &position) const;
  Val precedes(const Vals &entry, const Vals &other) const;

private:
  bool hasEntries() const { return reducer.getInfo().hasIndex || reducer.getInfo().takesK; }
  Val beats(const Val &a, const Val &b) const { return reducer.getInfo().greatest ? a > b : a < b; }

  ReducerAttr reducer;
  mlir::Type element, total;
};

Vals selectAll(const Val &condition, const Vals &yes, const Vals &no);

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_FOLD_H
