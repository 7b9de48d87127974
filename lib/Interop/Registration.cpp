#include "kred/Interop/Registration.h"

#include "kred/Compiler/Pipelines.h"
#include "kred/Interop/Lowering.h"
#include "kred/Interop/Raising.h"

void kred::registerAllDialects(mlir::DialectRegistry &registry) {
  registerDialects(registry);
  registry.insert<mlir::linalg::LinalgDialect, mlir::tensor::TensorDialect>();
  registerBufferization(registry);
}

void kred::registerAllPasses() {
  registerPasses();
  registerLoweringPasses();
  registerRaisingPasses();
}
