// Passes from linalg on tensors to the kred dialect.

#ifndef KRED_INTEROP_RAISING_H
#define KRED_INTEROP_RAISING_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kred {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kred/Interop/Raising.h.inc"

} // namespace kred

#endif // KRED_INTEROP_RAISING_H
