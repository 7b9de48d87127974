// The named pipelines. kred-opt and the JIT run the same ones.

#ifndef KRED_COMPILER_PIPELINES_H
#define KRED_COMPILER_PIPELINES_H

#include "kred/Runtime/Status.h"
#include "kred/Runtime/Variant.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace kred {

/// Sets a variant's target, from its name or a GPU's, such as sm_90. No name is the current one.
Status parseTarget(llvm::StringRef name, Variant &variant);

/// kred-optimize: from source IR to the kred IR that is lowered.
void buildOptimizePipeline(mlir::OpPassManager &passes, const Variant &variant);
/// kred-to-affine: the same, then on to loops and a plan.
void buildAffinePipeline(mlir::OpPassManager &passes, const Variant &variant);
/// kred-to-llvm: the same, then on to the LLVM dialect.
void buildLLVMPipeline(mlir::OpPassManager &passes, const Variant &variant);

/// kred-to-gpu: kred-optimize for the target "cuda", then on to the gpu dialect and a plan.
void buildGpuPipeline(mlir::OpPassManager &passes, const Variant &variant);
/// kred-to-nvvm: the same, then on to the NVVM and LLVM dialects.
void buildNvvmPipeline(mlir::OpPassManager &passes, const Variant &variant);
/// From an empty module to the runtime's GPU helpers, in those dialects.
void buildHelpersPipeline(mlir::OpPassManager &passes, const Variant &variant);

/// Everything that the pipelines need.
void registerDialects(mlir::DialectRegistry &registry);
/// Makes kred's passes and pipelines known by name.
void registerPasses();

} // namespace kred

#endif // KRED_COMPILER_PIPELINES_H
