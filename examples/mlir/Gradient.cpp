// A small compiler on kred's libraries. It reads a kernel, differentiates it in its first argument,
// and prints the gradient in upstream dialects alone.

#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Interop/Lowering.h"
#include "kred/Interop/Registration.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: gradient KERNEL.mlir\n";
    return 2;
  }
  mlir::DialectRegistry registry;
  kred::registerAllDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);

  mlir::PassManager passes(&context);
  passes.addNestedPass<mlir::func::FuncOp>(kred::createDifferentiate({"vjp", {0}, {}}));
  passes.addPass(kred::createConvertKredToLinalg());
  if (!module || failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
  return 0;
}
