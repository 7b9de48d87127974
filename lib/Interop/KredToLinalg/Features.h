// Feature vectors: scalars if they are narrow, and tensors if they are wide.

#ifndef KRED_INTEROP_KREDTOLINALG_FEATURES_H
#define KRED_INTEROP_KREDTOLINALG_FEATURES_H

#include "Emitter.h"

#include <functional>

namespace kred::tolinalg {

/// Up to this width, loops over features are unrolled.
constexpr int64_t kMaxNarrowWidth = 8;

/// Gives the feature at an index.
using Features = std::function<Val(const Val &)>;
using FeatureRule = llvm::function_ref<Val(const Val &)>;

Features fromScalars(Vals scalars);
Features fromTensor(const Val &tensor);
/// Computes each feature once, here.
Features tabulate(Emitter &emitter, int64_t width, mlir::Type element, FeatureRule rule);
/// The same, into a tensor of its own at any width.
Val toTensor(Emitter &emitter, int64_t width, mlir::Type element, FeatureRule rule);

Vals forEachFeature(Emitter &emitter, int64_t width, Vals carried,
                    llvm::function_ref<Vals(const Val &, const Vals &)> body);
Val sumFeatures(Emitter &emitter, int64_t width, mlir::Type element, FeatureRule rule);

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_FEATURES_H
