#include "KernelMaker.h"
#include "kred/Interop/Raising.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace kred {
#define GEN_PASS_DEF_MAKEKERNEL
#include "kred/Interop/Raising.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;
using namespace kred::raising;

namespace {

/// Leaves the caller as many batch axes as the arrays' layouts allow.
OwningOpRef<func::FuncOp> makeKernel(func::FuncOp function) {
  unsigned batchRank = 0;
  for (ReduceOp op : function.getOps<ReduceOp>())
    batchRank = std::max(batchRank, op.getBatchRank());
  KernelMaker first(function, batchRank);
  OwningOpRef<func::FuncOp> kernel = first.run();
  while (!kernel && batchRank > 0)
    kernel = KernelMaker(function, --batchRank).run();
  if (!kernel)
    emitError(first.errorLoc) << "cannot make a kernel of " << first.error;
  return kernel;
}

struct MakeKernelPass : kred::impl::MakeKernelBase<MakeKernelPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(kVersionAttr))
      return markAllAnalysesPreserved();
    Block *body = module.getBody();
    auto function = llvm::hasSingleElement(*body) ? dyn_cast<func::FuncOp>(body->front()) : nullptr;
    if (!function || !function.getBody().hasOneBlock()) {
      emitError(module.getLoc(), "cannot make a kernel unless the module holds one 'func.func', of "
                                 "one block");
      return signalPassFailure();
    }
    OwningOpRef<func::FuncOp> kernel = makeKernel(function);
    if (!kernel)
      return signalPassFailure();
    function.erase();
    body->push_back(kernel.release());
    module->setDiscardableAttrs(
        {NamedAttribute(kVersionAttr, Builder(module).getI64IntegerAttr(kFormatVersion))});
  }
};

} // namespace
