#include "Fold.h"
#include "Formula.h"
#include "LowerReduce.h"

#include "../../Dialect/Kred/IR/Version.h"
#include "kred/Interop/Lowering.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace kred {
#define GEN_PASS_DEF_CONVERTKREDTOLINALG
#include "kred/Interop/Lowering.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;
using namespace kred::tolinalg;

namespace {

/// Sums `result` over the batch axes along which `argument`, of the same type, broadcasts.
Value sumLike(const Val &result, const Val &argument, int64_t batchRank) {
  Emitter &emitter = result.getEmitter();
  auto type = cast<ShapedType>(result.getType());
  Sizes from, to;
  for (int64_t axis = 0; axis < type.getRank(); ++axis) {
    from.push_back(result.getSize(axis));
    to.push_back(axis < batchRank ? argument.getSize(axis) : from.back());
  }
  Val zero = emitter.make(type.getElementType(), 0);
  auto makeZeros = [&] { return emitter.fill(emitter.empty(to, zero.getType()), zero); };
  return emitter
      .nest(from, {makeZeros(), makeZeros()},
            [&](const Vals &indices, const Vals &totals) {
              Vals at = getBatchIndices(argument, Vals(ArrayRef(indices).take_front(batchRank)));
              llvm::append_range(at, llvm::drop_begin(indices, batchRank));
              Vals sum = addExactly({totals[0].load(at), totals[1].load(at)}, result.load(indices));
              return Vals{totals[0].store(at, sum[0]), totals[1].store(at, sum[1])};
            })[0]
      .get();
}

/// In a kernel, the runtime would do what the attribute kred.like asks for.
LogicalResult applyLikes(func::ReturnOp end) {
  auto function = cast<func::FuncOp>(end->getParentOp());
  for (OpOperand &result : end->getOpOperands()) {
    auto like = function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), kLikeAttr);
    auto producer = result.get().getDefiningOp<ReduceOp>();
    if (!like || !producer || producer.getBatchRank() == 0)
      continue;
    uint64_t number = like.getValue().getLimitedValue();
    if (number >= function.getNumArguments() || !holdsFloats(result.get()) ||
        function.getArgument(number).getType() != result.get().getType())
      return function.emitError() << "the '" << kLikeAttr << "' of result #"
                                  << result.getOperandNumber()
                                  << " must be the position of a float argument of its type";
    Emitter emitter(end);
    result.set(sumLike(emitter.wrap(result.get()), emitter.wrap(function.getArgument(number)),
                       producer.getBatchRank()));
  }
  return success();
}

DictionaryAttr dropKredEntries(DictionaryAttr attributes) {
  auto isForeign = [](NamedAttribute entry) {
    return !entry.getName().strref().starts_with("kred.");
  };
  return DictionaryAttr::get(attributes.getContext(),
                             llvm::filter_to_vector(attributes.getValue(), isForeign));
}

/// A tool without the dialect could not even parse some of them.
void dropKredAttributes(Operation *op) {
  op->setDiscardableAttrs(dropKredEntries(op->getDiscardableAttrDictionary()));
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return;
  for (unsigned number = 0; number < function.getNumArguments(); ++number)
    if (DictionaryAttr attributes = function.getArgAttrDict(number))
      function.setArgAttrs(number, dropKredEntries(attributes));
  for (unsigned number = 0; number < function.getNumResults(); ++number)
    if (DictionaryAttr attributes = function.getResultAttrDict(number))
      function.setResultAttrs(number, dropKredEntries(attributes));
}

LogicalResult convert(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    std::optional<SmallVector<Value>> results = lowerReduce(reduce);
    if (!results)
      return failure();
    op->replaceAllUsesWith(*results);
    op->erase();
  } else if (isa_and_nonnull<KredDialect>(op->getDialect()) &&
             !isa_and_nonnull<ReduceOp>(op->getParentOp())) {
    return op->emitOpError() << "can be converted only in the formula of a 'kred.reduce'";
  }
  return success();
}

struct ConvertKredToLinalgPass : kred::impl::ConvertKredToLinalgBase<ConvertKredToLinalgPass> {
  void runOnOperation() override {
    Operation *root = getOperation();
    auto forEachOp = [&](function_ref<LogicalResult(Operation *)> action) {
      return failure(
          root->walk([&](Operation *op) { return WalkResult(action(op)); }).wasInterrupted());
    };
    if (isa<ReduceOp>(root)) {
      root->emitOpError() << "cannot replace itself; run the pass on its function or module";
      return signalPassFailure();
    }
    auto prepare = [](Operation *op) {
      if (auto end = dyn_cast<func::ReturnOp>(op))
        return applyLikes(end);
      return isa<ModuleOp>(op) ? checkVersionAround(op) : success();
    };
    if (failed(forEachOp(prepare)) || failed(forEachOp(convert)))
      return signalPassFailure();
    root->walk(dropKredAttributes);
  }
};

} // namespace
