// From kred to upstream dialects, for compilers that have a back end of their own.

#ifndef KRED_INTEROP_LOWERING_H
#define KRED_INTEROP_LOWERING_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

namespace kred {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kred/Interop/Lowering.h.inc"

/// Lets one-shot bufferization handle kred.reduce. This also registers upstream's models for the
/// dialects that the op turns into.
void registerBufferization(mlir::DialectRegistry &registry);

} // namespace kred

#endif // KRED_INTEROP_LOWERING_H
