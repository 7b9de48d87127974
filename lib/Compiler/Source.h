// From the user's text to checked source IR and its signature.

#ifndef KRED_COMPILER_SOURCE_H
#define KRED_COMPILER_SOURCE_H

#include "kred/Formula/Formula.h"
#include "kred/Runtime/Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace kred {

struct Source {
  std::string text;
  Signature signature;
};

Status readFormula(const FormulaKernel &formula, Source &source);
Status readGrid(const GridFormula &grid, Source &source);
Status readIR(llvm::StringRef text, Source &source);
/// The pass is one on the kernel's function, from source IR to source IR.
Status transform(llvm::StringRef text, std::unique_ptr<mlir::Pass> pass, Source &source);
/// What Kernel::split gives.
Status split(llvm::StringRef text, std::string &description);

/// The function must be a kernel that the back ends lower.
mlir::FailureOr<Signature> inferSignature(mlir::func::FuncOp function);
std::string printModule(mlir::ModuleOp module);

} // namespace kred

#endif // KRED_COMPILER_SOURCE_H
