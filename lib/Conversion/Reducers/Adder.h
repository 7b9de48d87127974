// How the reducers that sum add their terms: within a tile, and from tile to tile.

#ifndef KRED_CONVERSION_REDUCERS_ADDER_H
#define KRED_CONVERSION_REDUCERS_ADDER_H

#include "../Emit/WideSum.h"
#include "Reducer.h"

namespace kred {

/// The sums of one tile are packs that its loop carries. Totals are WideSums in a state's field.
class Adder {
public:
  explicit Adder(const Reducer::Context &context);

  mlir::Type getTotalType() const { return totalType; }
  /// The packs of registers that one sum of a tile takes.
  int64_t getPacks() const { return isExact || totalType != floatType ? 2 : 1; }
  /// Roughly, the instructions that a term takes beyond those of a plain sum.
  int64_t getExtraCost() const { return isExact ? 6 : 4 * (getPacks() - 1); }

  /// `count` sums of no terms.
  Packs start(const PackArray &totals, int64_t count) const;
  void add(Packs &sums, int64_t number, const Pack &term) const;
  WideSum addToTotal(const WideSum &total, const Packs &sums, int64_t number) const;
  WideSum merge(const WideSum &a, const WideSum &b) const;
  WideSum scale(const WideSum &total, const Pack &factor) const;
  /// In the terms' precision.
  Pack round(const WideSum &total) const;

private:
  mlir::Type floatType, totalType;
  /// Every addition keeps its rounding error.
  bool isExact;
};

} // namespace kred

#endif // KRED_CONVERSION_REDUCERS_ADDER_H
