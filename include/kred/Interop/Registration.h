// All that a tool needs to run kred's passes among upstream's.

#ifndef KRED_INTEROP_REGISTRATION_H
#define KRED_INTEROP_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace kred {

/// The kred dialect, with its bufferization, and the upstream dialects that its passes write.
void registerAllDialects(mlir::DialectRegistry &registry);
/// Every pass and pipeline, by name.
void registerAllPasses();

} // namespace kred

#endif // KRED_INTEROP_REGISTRATION_H
