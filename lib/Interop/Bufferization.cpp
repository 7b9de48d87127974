// One-shot bufferization of kred.reduce. To the analysis, the op reads its operands and allocates
// its results. It then becomes upstream ops, which have models of their own.

#include "KredToLinalg/LowerReduce.h"

#include "kred/Interop/Lowering.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace kred;

namespace {

// A model overrides by shadowing.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
struct ReduceModel : BufferizableOpInterface::ExternalModel<ReduceModel, ReduceOp> {
  bool bufferizesToAllocation(Operation *, Value value) const { return isa<OpResult>(value); }
  bool bufferizesToMemoryRead(Operation *, OpOperand &, const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &, const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &, const AnalysisState &) const {
    return {};
  }

  /// This is the last hook before the driver lists the ops to bufferize. By `bufferize`, it would
  /// have met those of the formula, whose tensors never get a buffer.
  LogicalResult resolveConflicts(Operation *op, RewriterBase &rewriter, const AnalysisState &,
                                 const BufferizationState &) const {
    auto reduce = cast<ReduceOp>(op);
    // The driver takes arithmetic on tensors for writes, and has guarded against them with copies.
    for (auto copy : llvm::make_early_inc_range(reduce.getBody()->getOps<AllocTensorOp>()))
      if (Value original = copy.getCopy())
        rewriter.replaceOp(copy, original);
    std::optional<SmallVector<Value>> results = tolinalg::lowerReduce(reduce);
    if (!results)
      return failure();
    rewriter.replaceAllOpUsesWith(op, *results);
    // The analysis still holds the op's values, so `bufferize` erases it. Until then the dead
    // formula has no tensor types, which makes the driver pass over it.
    Type none = rewriter.getNoneType();
    for (BlockArgument argument : reduce.getBody()->getArguments())
      argument.setType(none);
    for (Operation &inner : reduce.getBody()->without_terminator())
      inner.getResult(0).setType(none);
    return success();
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    if (!op->use_empty())
      return op->emitOpError() << "bufferizes only in a driver that inserts tensor copies; run "
                                  "'convert-kred-to-linalg' first";
    rewriter.eraseOp(op);
    return success();
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

} // namespace

void kred::registerBufferization(DialectRegistry &registry) {
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  registry.addExtension(+[](MLIRContext *context, KredDialect *) {
    ReduceOp::attachInterface<ReduceModel>(*context);
    // A running pass may not load dialects, and upstream's does not know that it needs these.
    context->loadDialect<linalg::LinalgDialect, math::MathDialect, scf::SCFDialect,
                         tensor::TensorDialect>();
  });
}
