// What the k-min reducers share: a sorted list for each feature, in every lane or thread.

#ifndef KRED_CONVERSION_REDUCERS_SORTEDLISTS_H
#define KRED_CONVERSION_REDUCERS_SORTEDLISTS_H

#include "../Emit/StepSet.h"
#include "Reducer.h"

namespace kred {

/// The lists hold integer keys, which order all floats at one comparison each: numbers, then NaN,
/// then the empty slot. The last two read back as NaN. A k-max is the k-min of negated terms.
class SortedLists : public Reducer {
public:
  llvm::SmallVector<Field> getFields() const override;
  int64_t getStepCost() const override { return width * (2 + length / 4); }
  int64_t getMergeCost() const override;

  Pack getLastColumn(State state) const override;

  void init(Emitter &emitter, State state) const override;
  void merge(Emitter &emitter, State state, State other) const override;
  void finish(Emitter &emitter, State state, Output output) const override;

protected:
  enum { Keys, Columns };
  /// As the packs of a chunk, this leaves room for one feature.
  static constexpr int64_t kOneAtATime = 1000;

  SortedLists(const Context &context, int64_t length) : Reducer(context), length(length) {}

  /// A feature of a step's term, as the lists order it.
  Pack getTerm(const Step &step, const Index &feature) const;
  static int64_t emptyKey(const Pack &keys) { return llvm::maxIntN(keys.getBitWidth()); }
  Pack encode(const Pack &values) const;
  static Pack decode(const Pack &keys);
  /// NaN on either side passes, and the keys decide.
  static Pack mayEnter(const Pack &term, const Pack &threshold, bool winsTies = false);
  /// By key, then by column.
  static Pack precedes(const Pack &key, const Pack &column, const Pack &heldKey,
                       const Pack &heldColumn);

  /// Puts an entry in its place, and moves the rest down. If columns only rise, a newcomer
  /// `losesTies`.
  void insert(const PackArray &keys, const PackArray &columns, const Pack &key, const Pack &column,
              bool losesTies, bool unrolled) const;
  /// Gives entry number `at` of the state as a position of the results.
  void give(State state, const Index &at, const Index &position, Output output) const;

  int64_t length;
};

} // namespace kred

#endif // KRED_CONVERSION_REDUCERS_SORTEDLISTS_H
