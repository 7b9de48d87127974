// Recognises the chains of reductions that one exponential reducer computes.

#ifndef KRED_INTEROP_LINALGTOKRED_SOFTMAX_H
#define KRED_INTEROP_LINALGTOKRED_SOFTMAX_H

#include "Reader.h"

namespace kred::raising {

/// Matches the terms of a sum over `j`. Only exponentials that are shifted by their maximum match,
/// since others overflow where kred's reducers would not.
class SoftmaxMatcher {
public:
  /// `expand` must have given the terms, so that it can bring other reductions to the same form.
  SoftmaxMatcher(Reader &reader, Axes j, llvm::function_ref<const Term *(const Term *)> expand)
      : reader(reader), j(std::move(j)), expand(expand) {}

  /// The exponent and the weight, if the sum of `term`, over `divisor` if any, is a `softmax_sum`.
  /// Otherwise nothing. A `divisor` must be the softmax's own total.
  llvm::SmallVector<const Term *> matchSoftmaxSum(const Term *term, const Term *divisor);
  /// The exponent, if `shift` plus the logarithm of the sum of `term` is a `logsumexp`.
  llvm::SmallVector<const Term *> matchLogSumExp(const Term *term, const Term *shift);

private:
  const Term *getTerms(const Term *total, ReducerKind reducer);
  bool isMaximum(const Term *shift, const Term *exponent);
  const Term *skipStart(const Term *shift);
  const Term *skipGuard(const Term *shift);

  Reader &reader;
  Axes j;
  llvm::function_ref<const Term *(const Term *)> expand;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_SOFTMAX_H
