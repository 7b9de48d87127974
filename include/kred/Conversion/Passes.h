// Passes that lower kernels.

#ifndef KRED_CONVERSION_PASSES_H
#define KRED_CONVERSION_PASSES_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "kred/Runtime/Plan.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kred {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kred/Conversion/Passes.h.inc"

/// Reports valid IR that the back ends cannot lower.
mlir::LogicalResult checkLowers(ReduceOp op);

/// Whether some of the op's sums keep j and others do not, as in a backward pass.
bool isTwoSided(ReduceOp op);
/// Whether the op is a narrow map or scatter that computes with indices, or has several axes.
bool isGrid(ReduceOp op);
/// Whether it has arrays of several axes, or does arithmetic on integers.
bool computesOnGrids(ReduceOp op);
/// Whether the op computes with indices. Unless it is a grid, it then runs one pair at a time.
bool isIndexed(ReduceOp op);
/// Whether an array that the op would read in this role has rows.
bool hasRows(ReduceOp op, Role role);

/// The attribute of a lowered module that holds its plan.
constexpr llvm::StringLiteral kPlanAttr = "kred.plan";
mlir::DictionaryAttr encodePlan(const Plan &plan, mlir::MLIRContext *context);
/// The inverse of encodePlan. The plan's functions are null.
Plan decodePlan(mlir::DictionaryAttr attribute);

} // namespace kred

#endif // KRED_CONVERSION_PASSES_H
