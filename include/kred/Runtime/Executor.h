// Runs a plan on arrays.

#ifndef KRED_RUNTIME_EXECUTOR_H
#define KRED_RUNTIME_EXECUTOR_H

#include "kred/Runtime/Signature.h"
#include "kred/Runtime/Threads.h"

#include <algorithm>

namespace kred {

/// A call that has passed checkCall. The results are dense, and overlap no argument.
struct Invocation {
  bool isEmpty() const {
    return std::all_of(signature.results.begin(), signature.results.end(),
                       [&](const auto &result) { return shapes.getSize(result, arguments) == 0; });
  }

  const Signature &signature;
  const Shapes &shapes;
  const Array *arguments;
  void *const *results;
  int floatBytes;
  Threads threads;
  Poller poller;
  /// Null unless the plan has helpers. A stage that is pruned leaves there the share of the pairs
  /// that it swept.
  double *prunedShare = nullptr;
};

/// Clears `assumptionsHold`, and leaves the results unfinished, if a buffer that the plan assumes
/// to be normal is not. A rehearsal clears it if that could happen.
Status execute(const Plan &plan, const Invocation &call, bool &assumptionsHold);

} // namespace kred

#endif // KRED_RUNTIME_EXECUTOR_H
