// Passes that lower kernels.

#ifndef KRED_CONVERSION_PASSES_TD
#define KRED_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar TargetOption = Option<"targetName", "target", "std::string", "\"avx2\"",
                             "avx512-amd, avx512, avx2, portable or cuda">;

def ConvertKredToAffine : Pass<"convert-kred-to-affine", "::mlir::ModuleOp"> {
  let summary = "Lower a kernel to tile functions and a plan";
  let description = [{
    Each `kred.reduce` becomes a stage: the functions `pack`, `init`, `sweep`, `merge` and `finish`,
    made of `affine` loops over `vector` values. The module's attribute `kred.plan` tells the
    runtime which buffers they take.
  }];
  let options = [
    TargetOption,
    Option<"scheduleName", "schedule", "std::string", "\"rows\"",
           "What the SIMD lanes hold: rows, or columns when rows are few">,
    Option<"transposed", "transposed", "bool", "false",
           "Put j in the lanes of a sweep that keeps both i and j">,
    Option<"wideIndices", "wide-indices", "bool", "false",
           "Count columns in 64 bits in f32 kernels too">,
    Option<"remarks", "remarks", "bool", "false", "Say how each matrix product runs, and why">,
    Option<"pruned", "pruned", "bool", "false", "Add the stages that let the runtime skip pairs">
  ];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

defvar GpuDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
  "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
];

def ConvertKredToGPU : Pass<"convert-kred-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower a kernel to a `gpu.module` and a plan";
  let description = [{
    Each `kred.reduce` becomes a stage: the kernel `sweep`, and the kernel `merge` for calls that
    split the columns across blocks. No op may keep both i and j.
  }];
  let options = [
    Option<"scheduleName", "schedule", "std::string", "\"rows\"",
           "rows, which gives each thread its own; or columns, where a warp shares its rows">,
    Option<"wideIndices", "wide-indices", "bool", "false",
           "Count columns in 64 bits in f32 kernels too">,
    Option<"pruned", "pruned", "bool", "false", "Add the stages that let the runtime skip pairs">
  ];
  let dependentDialects = GpuDialects;
}

def AddGpuHelpers : Pass<"kred-add-gpu-helpers", "::mlir::ModuleOp"> {
  let summary = "Add a `gpu.module` of the kernels with which the runtime copies and adds arrays";
  let options = [Option<"f64", "f64", "bool", "false", "For plans in f64, not f32">];
  let dependentDialects = GpuDialects;
}

def LowerGpuToNVVM : Pass<"kred-lower-gpu-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower each `gpu.module` to the NVVM and LLVM dialects, with no call of libdevice";
  let description = [{
    A kernel's arguments must be 1-D memrefs and indices. They become one array of 64-bit words.
  }];
  let dependentDialects = GpuDialects;
}

def ExpandMath : Pass<"kred-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace math functions by inline arithmetic";
  let description = [{
    Handles f32 and f64, as scalars or vectors. Neighbouring calls of one function are interleaved,
    which hides their latency. A module with very many calls shares one copy of each function. Only
    the sine and cosine of a huge argument call the C library, and with the target `cuda` nothing
    does.
  }];
  let options = [TargetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def PackArguments : Pass<"kred-pack-arguments", "::mlir::ModuleOp"> {
  let summary = "Give every public function the runtime's one C signature";
  let description = [{
    That is `void (void *const *buffers, const int64_t *numbers)`. A function's arguments must be
    1-D memrefs and indices.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect"];
}

#endif // KRED_CONVERSION_PASSES_TD
