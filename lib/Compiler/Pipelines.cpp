#include "kred/Compiler/Pipelines.h"

#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace kred;

void kred::buildOptimizePipeline(OpPassManager &passes, const Variant &variant) {
  passes.addPass(createSetPrecision({8U * variant.floatBytes, /*keepExact=*/false}));
  OpPassManager &function = passes.nest<func::FuncOp>();
  function.addPass(createStripAnnotations());
  // Shared terms come first, since the patterns look for one value used twice.
  function.addPass(createCSEPass());
  function.addPass(createSplitSweeps({/*forCpu=*/true}));
  function.addPass(createSimplify());
  if (variant.target->isGpu()) {
    function.addPass(createSplitSweeps());
    function.addPass(createSimplify());
  }
  function.addPass(createCSEPass());
  function.addPass(createRegroupProducts());
  function.addPass(createCSEPass());
  if (variant.foldScales) {
    function.addPass(createFoldScales());
    function.addPass(createCSEPass());
  }
  function.addPass(createHoistInvariants());
  function.addPass(createSimplify());
  if (!variant.target->isGpu())
    function.addPass(createFindProducts());
  if (variant.target->hasFma) {
    function.addPass(createFuseMultiplyAdd());
    function.addPass(createAllowEstimates({variant.target->isGpu()}));
    function.addPass(createCSEPass());
  }
}

void kred::buildAffinePipeline(OpPassManager &passes, const Variant &variant) {
  Variant optimized = variant;
  optimized.target = variant.helpsGpu ? &getGpuTarget() : variant.target;
  buildOptimizePipeline(passes, optimized);
  passes.addPass(createConvertKredToAffine({std::string(variant.target->name),
                                            getName(variant.schedule), variant.transposed,
                                            variant.wideIndices, variant.remarks, variant.pruned}));
}

static void lowerToBranches(OpPassManager &passes, const Target &target) {
  passes.addPass(createExpandMath({std::string(target.name)}));
  passes.addPass(createLowerAffinePass());
  passes.addPass(createCSEPass());
  passes.addPass(createSCFToControlFlowPass({/*allowPatternRollback=*/false}));
}

void kred::buildLLVMPipeline(OpPassManager &passes, const Variant &variant) {
  buildAffinePipeline(passes, variant);
  lowerToBranches(passes, *variant.target);
  passes.addPass(createPackArguments());
  ConvertToLLVMPassOptions toLLVM;
  toLLVM.allowPatternRollback = false;
  passes.addPass(createConvertToLLVMPass(toLLVM));
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void kred::buildGpuPipeline(OpPassManager &passes, const Variant &variant) {
  Variant onGpu = variant;
  onGpu.target = &getGpuTarget();
  buildOptimizePipeline(passes, onGpu);
  passes.addPass(
      createConvertKredToGPU({getName(variant.schedule), variant.wideIndices, variant.pruned}));
}

static void lowerToNvvm(OpPassManager &passes) {
  lowerToBranches(passes, getGpuTarget());
  passes.addPass(createLowerGpuToNVVM());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void kred::buildNvvmPipeline(OpPassManager &passes, const Variant &variant) {
  buildGpuPipeline(passes, variant);
  lowerToNvvm(passes);
}

void kred::buildHelpersPipeline(OpPassManager &passes, const Variant &variant) {
  passes.addPass(createAddGpuHelpers({variant.floatBytes == 8}));
  lowerToNvvm(passes);
}

void kred::registerDialects(DialectRegistry &registry) {
  registry.insert<KredDialect, affine::AffineDialect, arith::ArithDialect, func::FuncDialect,
                  gpu::GPUDialect, LLVM::LLVMDialect, NVVM::NVVMDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, vector::VectorDialect>();
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

namespace {

struct VariantOptions : PassPipelineOptions<VariantOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("avx512-amd, avx512, avx2, portable or cuda"),
                             llvm::cl::init("avx2")};
  Option<Schedule> schedule{
      *this, "schedule", llvm::cl::desc("What the SIMD lanes hold"), llvm::cl::init(Schedule::Rows),
      llvm::cl::values(clEnumValN(Schedule::Rows, "rows", "Rows"),
                       clEnumValN(Schedule::Columns, "columns", "Columns, for few rows"))};
  Option<bool> f64{*this, "f64", llvm::cl::desc("Compute in f64, not f32")};
  Option<bool> wideIndices{*this, "wide-indices",
                           llvm::cl::desc("Count columns in 64 bits in f32 kernels too")};
  Option<bool> foldScales{*this, "fold-scales", llvm::cl::desc("Run kred-fold-scales"),
                          llvm::cl::init(true)};
  Option<bool> transposed{*this, "transposed",
                          llvm::cl::desc("Put j in the lanes of a sweep that keeps both i and j")};
  Option<bool> remarks{*this, "remarks",
                       llvm::cl::desc("Say how each matrix product runs, and why")};
};

void registerPipeline(StringRef name, StringRef summary,
                      void (*build)(OpPassManager &, const Variant &)) {
  registerPassPipeline(
      name, summary,
      [build](OpPassManager &passes, StringRef text,
              function_ref<LogicalResult(const Twine &)> fail) {
        VariantOptions options;
        if (failed(options.parseFromString(text)))
          return failure();
        const Target *target = findTarget(options.target.getValue());
        if (!target)
          return fail("unknown target '" + options.target + "'");
        build(passes, {target, options.f64 ? 8 : 4, options.schedule, options.wideIndices,
                       options.foldScales, options.transposed, kOldestArch, options.remarks});
        return success();
      },
      [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
        describe(VariantOptions());
      });
}

} // namespace

void kred::registerPasses() {
  kred::registerTransformsPasses();
  kred::registerConversionPasses();
  registerPipeline("kred-optimize", "Optimise a kernel's source IR", buildOptimizePipeline);
  registerPipeline("kred-to-affine", "Optimise a kernel and lower it to loops",
                   buildAffinePipeline);
  registerPipeline("kred-to-llvm", "Optimise a kernel and lower it to the LLVM dialect",
                   buildLLVMPipeline);
  registerPipeline("kred-to-gpu", "Optimise a kernel and lower it to the gpu dialect",
                   buildGpuPipeline);
  registerPipeline("kred-to-nvvm", "Optimise a kernel and lower it to the NVVM dialect",
                   buildNvvmPipeline);
}
