#include "PartOrder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace kred;

static bool mayMove(Operation &op) {
  return op.getNumRegions() == 0 &&
         (isMemoryEffectFree(&op) || hasSingleEffect<MemoryEffects::Read>(&op));
}

void kred::orderByParts(ArrayRef<Pack> carried) {
  Emitter &emitter = carried[0].getEmitter();
  size_t parts = carried[0].size();
  Block *body = emitter.builder.getInsertionBlock();
  auto ops = llvm::make_range(body->begin(), emitter.builder.getInsertionPoint());
  if (static_cast<int64_t>((carried.size() + 1) * parts) < emitter.target.vectorRegisters ||
      !llvm::all_of(ops, mayMove))
    return;

  // An op goes with the first part that needs it, and the ops of one part keep their order.
  DenseMap<Operation *, size_t> firstParts;
  auto need = [&](Value value, size_t part) {
    size_t &first = firstParts.try_emplace(value.getDefiningOp(), part).first->second;
    first = std::min(first, part);
  };
  for (const Pack &pack : carried)
    for (size_t part = 0; part < parts; ++part)
      need(pack[part], part);
  SmallVector<Operation *> order = llvm::to_vector(llvm::make_pointer_range(ops));
  for (Operation *op : llvm::reverse(order)) {
    size_t part = firstParts.try_emplace(op, parts).first->second;
    for (Value operand : op->getOperands())
      need(operand, part);
  }
  for (size_t part = 0; part <= parts; ++part) {
    // This takes no instruction, but keeps LLVM from bringing neighbouring loads together again.
    if (part > 0 && part < parts)
      emitter.create<LLVM::FenceOp>(LLVM::AtomicOrdering::acquire, "singlethread");
    for (Operation *op : order)
      if (firstParts.at(op) == part)
        op->moveBefore(body, emitter.builder.getInsertionPoint());
  }
}
