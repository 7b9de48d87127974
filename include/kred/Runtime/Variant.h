// The choices with which a kernel is compiled.

#ifndef KRED_RUNTIME_VARIANT_H
#define KRED_RUNTIME_VARIANT_H

#include "kred/Runtime/Plan.h"
#include "kred/Runtime/Target.h"

namespace kred {

/// One of the few ways to compile a kernel. No size and no scalar's value is part of it.
struct Variant {
  const Target *target;
  int floatBytes = 4;
  Schedule schedule = Schedule::Rows;
  bool wideIndices = false;
  /// Off when a call's scalars are too extreme for kred-fold-scales.
  bool foldScales = true;
  /// Sweeps that keep both sides put j in the lanes.
  bool transposed = false;
  /// For a GPU: the compute capability that the PTX names, times ten.
  int arch = kOldestArch;
  /// The lowering explains its choices. The code is the same.
  bool remarks = false;
  /// It has the helpers that skip pairs.
  bool pruned = false;
  /// It runs on the host, but has the stages of a GPU's plan, whose work lists it makes.
  bool helpsGpu = false;
};

} // namespace kred

#endif // KRED_RUNTIME_VARIANT_H
