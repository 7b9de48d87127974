// Passes from the kred dialect to itself.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_PASSES_H
#define KRED_DIALECT_KRED_TRANSFORMS_PASSES_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kred {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"

/// Erases the ops of a formula that nothing uses.
void eraseDeadOps(ReduceOp op);

/// Whether a CPU could add to rows and to columns in one sweep of this op.
bool canShareSweep(ReduceOp op);

/// kred-simplify and CSE for source IR: every op keeps its orientation and the kernel's arguments.
void simplifySource(mlir::func::FuncOp function);

/// Checks that tangents and cotangents stand only in rules, and that tangent rules are linear. In
/// a formula as it was written, a cotangent must also be that of its rule's own input; a derivative
/// applies the same rule to a tangent.
mlir::LogicalResult verifyRules(ReduceOp op, bool isWritten = false);
/// Replaces each op that only carries a rule by its input.
void stripRules(ReduceOp op);

/// What kred-verify-kernel asks of a kernel's function.
mlir::LogicalResult verifyKernelFunction(mlir::func::FuncOp function);
/// The role that callers see.
Role getArgumentRole(mlir::BlockArgument argument);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_PASSES_H
