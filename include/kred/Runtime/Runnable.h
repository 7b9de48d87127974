// A kernel as the runtime sees it, whether it is compiled on demand or was compiled ahead.

#ifndef KRED_RUNTIME_RUNNABLE_H
#define KRED_RUNTIME_RUNNABLE_H

#include "kred/Runtime/Executor.h"
#include "kred/Runtime/Variant.h"

#include <atomic>
#include <limits>

namespace kred {

/// Any number of threads may use one at once.
class Runnable {
public:
  explicit Runnable(Signature signature) : signature(std::move(signature)) {}
  Runnable(const Runnable &) = delete;
  Runnable &operator=(const Runnable &) = delete;
  virtual ~Runnable() = default;

  const Signature &getSignature() const { return signature; }

  Status run(int floatBytes, const Array *arguments, size_t count, void *const *results,
             Threads threads, Poller poller) const;
  Status runOnDevice(int floatBytes, const Array *arguments, size_t count, void *const *results,
                     const kred_private_device &device, Poller poller) const;

  // The same for a call that has been checked, in the thread's arena.
  Status execute(Invocation call) const;
  Status executeOnDevice(Invocation call, const kred_private_device &device) const;

protected:
  /// For a call that names no GPU.
  virtual Status chooseTarget(const Target *&target) const = 0;
  /// The plan lasts as long as this object.
  virtual Status findPlan(const Variant &variant, Poller poller, const Plan *&plan) const = 0;
  /// An empty plan, whose program has the runtime's own GPU kernels.
  virtual Status findHelpers(int floatBytes, Poller poller, const Plan *&plan) const = 0;

  Signature signature;
  /// Of the last call that was large enough to be pruned: its share of the pairs, or infinity if it
  /// ran dense. NaN before any.
  mutable std::atomic<double> prunedShare = std::numeric_limits<double>::quiet_NaN();
};

} // namespace kred

#endif // KRED_RUNTIME_RUNNABLE_H
