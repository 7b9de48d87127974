// Decides which candidates of a block to raise, and replaces them.

#include "Candidate.h"
#include "kred/Interop/Raising.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/TypeUtilities.h"

namespace kred {
#define GEN_PASS_DEF_CONVERTLINALGTOKRED
#include "kred/Interop/Raising.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;
using namespace kred::raising;

namespace {

/// Puts upstream's decomposition before each linalg.softmax, and returns the new ops.
SmallVector<Operation *> decomposeSoftmaxes(Block &block, DenseMap<Value, Value> &decompositions) {
  SmallVector<Operation *> added;
  for (auto softmax : block.getOps<linalg::SoftmaxOp>()) {
    auto type = dyn_cast<RankedTensorType>(softmax.getInput().getType());
    if (!type || type.getEncoding() ||
        !(type.getElementType().isF32() || type.getElementType().isF64()) ||
        softmax.getOutput().getType() != type ||
        softmax->getResultTypes() != TypeRange(ArrayRef<Type>{type}))
      continue;
    Operation *before = softmax->getPrevNode();
    OpBuilder builder(softmax);
    if (std::optional<SmallVector<Value>> values = softmax.decomposeOperation(builder))
      decompositions[softmax->getResult(0)] = values->front();
    for (Operation *op = softmax->getPrevNode(); op != before; op = op->getPrevNode()) {
      added.push_back(op);
      // Its maximum starts from NaN, unlike any reducer. From -inf, the softmax is the same.
      auto start = dyn_cast<arith::ConstantOp>(op);
      if (auto number = start ? dyn_cast<FloatAttr>(start.getValue()) : nullptr;
          number && number.getValue().isNaN())
        start.setValueAttr(builder.getFloatAttr(number.getType(), -kInfinity));
    }
  }
  return added;
}

bool reduces(Operation &op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  return loops ? loops.getNumReductionLoops() > 0 : isa<linalg::SoftmaxOp>(op);
}

/// Whether it asks for a size that `Sizes` can give without the tensor.
bool isSizeQuery(Operation &op) {
  auto dim = dyn_cast<tensor::DimOp>(op);
  std::optional<int64_t> position = dim ? dim.getConstantIndex() : std::nullopt;
  return position && dim.getSource().getType().hasRank() && *position >= 0 &&
         *position < dim.getSource().getType().getRank();
}

class BlockRaiser {
public:
  BlockRaiser(Scope &scope, Limits limits) : scope(scope) {
    for (auto op : scope.block.getOps<linalg::LinalgOp>())
      for (OpResult result : op->getResults())
        candidates[result] = std::make_unique<Candidate>(scope, result, limits);
  }

  /// Returns whether anything was raised.
  bool run() {
    do
      findNeeded();
    while (rejectUseless());
    remark();
    return replace();
  }

private:
  bool isNeeded(Value value) const { return needed.contains(value); }
  bool isNeeded(Operation &op) const {
    return llvm::any_of(op.getResults(), [&](Value result) { return isNeeded(result); });
  }

  bool isRaised(Operation &op) const {
    return isa<linalg::LinalgOp>(op) && isNeeded(op) &&
           llvm::all_of(op.getResults(), [&](Value result) {
             return !isNeeded(result) || candidates.at(result)->isRaisable();
           });
  }

  /// Finds the values that would remain if every candidate that can be raised were.
  void findNeeded() {
    needed.clear();
    for (Operation &op : llvm::reverse(scope.block)) {
      for (OpOperand &use : op.getUses())
        if (!scope.block.findAncestorOpInBlock(*use.getOwner()))
          needed.insert(use.get());
      if (isRaised(op)) {
        for (Value result : op.getResults())
          if (isNeeded(result))
            needed.insert_range(candidates.at(result)->getOperands());
      } else if (!isSizeQuery(op) && (isNeeded(op) || !wouldOpBeTriviallyDead(&op))) {
        op.walk([&](Operation *inner) { needed.insert_range(inner->getOperands()); });
      }
    }
  }

  /// Raising would only repeat the work of a tensor that is made anyway.
  bool rejectUseless() {
    bool changed = false;
    for (auto &[result, candidate] : candidates) {
      if (isNeeded(result) && candidate->isRaisable() &&
          llvm::any_of(candidate->getPairTensors(), [&](Value pairs) { return isNeeded(pairs); })) {
        candidate->reject("an op that stays needs its tensor of pairs");
        changed = true;
      }
    }
    return changed;
  }

  void remark() const {
    for (Operation &op : scope.block) {
      if (!reduces(op))
        continue;
      if (op.getNumResults() == 0)
        emitRemark(op.getLoc()) << "not raised: it is not on tensors";
      for (Value result : op.getResults()) {
        if (!isNeeded(result))
          continue;
        if (isa<linalg::SoftmaxOp>(op))
          emitRemark(op.getLoc()) << "not raised: an op that stays needs the whole softmax";
        else if (const Candidate &candidate = *candidates.at(result); !candidate.isRaisable())
          emitRemark(op.getLoc()) << "not raised: " << candidate.getReason();
      }
    }
  }

  bool replace() {
    SmallVector<std::pair<Value, Value>> replacements;
    SmallVector<tensor::DimOp> queries;
    for (Operation &op : scope.block) {
      if (isSizeQuery(op))
        queries.push_back(cast<tensor::DimOp>(op));
      for (Value result : op.getResults())
        if (isNeeded(result) && isRaised(op))
          replacements.emplace_back(result, candidates.at(result)->build());
    }
    if (replacements.empty())
      return false;
    for (tensor::DimOp query : queries) {
      Value source = query.getSource();
      if (isNeeded(source) || isa<BlockArgument>(source) || source.getParentBlock() != &scope.block)
        continue;
      OpBuilder builder(query);
      Size size = scope.sizes.getAsDefined(source, query.getConstantIndex().value_or(0));
      OpFoldResult extent = scope.sizes.materialize(builder, query.getLoc(), size);
      replacements.emplace_back(query,
                                getValueOrCreateConstantIndexOp(builder, query.getLoc(), extent));
    }
    // Only now, since candidates hold the old values, and may read each other.
    for (auto [old, replacement] : replacements)
      old.replaceAllUsesWith(replacement);
    return true;
  }

  Scope &scope;
  DenseMap<Value, std::unique_ptr<Candidate>> candidates;
  DenseSet<Value> needed;
};

void raiseBlock(Block &block, Limits limits) {
  DenseMap<Value, Value> decompositions;
  DenseSet<Operation *> added(llvm::from_range, decomposeSoftmaxes(block, decompositions));
  Scope scope{block, Sizes(block, /*isKernel=*/false), std::move(decompositions)};
  bool changed = BlockRaiser(scope, limits).run();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if ((changed || added.contains(&op)) && isOpTriviallyDead(&op))
      op.erase();
}

struct ConvertLinalgToKredPass : kred::impl::ConvertLinalgToKredBase<ConvertLinalgToKredPass> {
  using Base::Base;

  void runOnOperation() override {
    // Elsewhere a value may depend on itself.
    DominanceInfo dominance;
    auto isOrdered = [&](Block *block) {
      if (!dominance.hasSSADominance(block))
        return false;
      for (; block != nullptr; block = block->getParentOp()->getBlock()) {
        if (!dominance.isReachableFromEntry(block))
          return false;
        if (block->getParentOp() == getOperation())
          break;
      }
      return true;
    };
    // Inner blocks come first, since raising an outer one may erase them.
    SmallVector<Block *> blocks;
    getOperation()->walk([&](Block *block) {
      if (llvm::any_of(*block, reduces) && isOrdered(block))
        blocks.push_back(block);
    });
    for (Block *block : blocks)
      raiseBlock(*block, {minPoints, maxWidth});
  }
};

} // namespace
