#include "Reductions.h"

#include "kred/Dialect/Kred/Transforms/Passes.h"

using namespace mlir;
using namespace kred;

/// Prefers the form that takes a weight if there is one.
static const ReducerInfo *findReducer(StringRef name, bool hasWeight, Location loc) {
  if (name == kMean)
    return &getReducerInfo(ReducerKind::Sum);
  if (name == "SoftMax")
    name = getReducerInfo(ReducerKind::SoftmaxSum).name;
  const ReducerInfo *found = nullptr;
  SetVector<StringRef> names;
  for (const ReducerInfo &info : getReducerTable()) {
    if (info.name.empty())
      continue;
    if (info.name == name && (!found || info.weighted == hasWeight))
      found = &info;
    names.insert(info.name);
  }
  names.insert(kMean);
  if (!found)
    emitError(loc) << "reduction: unknown name '" << name.take_front(60) << "'; choose from "
                   << names.getArrayRef();
  return found;
}

FailureOr<Reductions> Reductions::read(const FormulaKernel &kernel, Location loc) {
  constexpr size_t kMostReductions = 64;
  if (kernel.reductions.empty() || kernel.reductions.size() > kMostReductions)
    return emitError(loc) << "reduction: give from 1 to " << kMostReductions << " names, not "
                          << kernel.reductions.size();
  if (kernel.axis != 0 && kernel.axis != 1)
    return emitError(loc) << "axis: must be 0, to reduce i, or 1, to reduce j; not " << kernel.axis;
  std::optional<Accumulation> accumulation = symbolizeAccumulation(kernel.accumulate);
  if (!accumulation)
    return emitError(loc) << "accumulate: must be 'block', 'kahan' or 'float64', not '"
                          << StringRef(kernel.accumulate).take_front(60) << "'";

  Reductions reductions;
  reductions.accumulation = *accumulation;
  bool takesK = false, takesWeight = false;
  for (StringRef name : kernel.reductions) {
    const ReducerInfo *info = findReducer(name, kernel.weight.has_value(), loc);
    if (!info)
      return failure();
    if (info->weighted && !kernel.weight)
      return emitError(loc) << "weight: the reduction " << info->name << " needs one";
    if (info->takesK && (kernel.k < 1 || kernel.k > kMaxWidth))
      return emitError(loc) << "k: the reduction " << info->name
                            << " needs a k from 1 to the limit of " << kMaxWidth;
    takesK |= info->takesK;
    takesWeight |= info->weighted;
    reductions.entries.push_back(
        {ReducerAttr::get(loc.getContext(), info->kind, kernel.axis == 1 ? Keep::I : Keep::J,
                          info->takesK ? kernel.k : 0, kernel.skipNan && info->compares, -1),
         name == kMean});
  }
  if (kernel.weight && !takesWeight)
    return emitError(loc) << "weight: the reduction " << kernel.reductions[0] << " takes none";
  if (kernel.k != 0 && !takesK)
    return emitError(loc) << "k: the reduction " << kernel.reductions[0] << " takes none";
  return reductions;
}

static Value divideRows(ReduceOp op, Keep keep, Value sums, Value counts) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  builder.setInsertionPointToEnd(op->getBlock());
  ReduceOp map = ReduceOp::start(builder, op.getLoc(), op.getShape(getReadingRole(keep)), {}, 0);
  builder.setInsertionPointToEnd(map.getBody());
  Value sum = map.addInput(sums, Role::I);
  Value count = builder.createOrFold<BroadcastOp>(sum.getType(), map.addInput(counts, Role::I));
  Value mean = arith::DivFOp::create(builder, sum, count);
  return map.finish(ReducerAttr::get(op.getContext(), ReducerKind::Map), mean).getResult(0);
}

FailureOr<SmallVector<Value>> Reductions::finish(ReduceOp op, ValueRange terms) const {
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> yielded;
  for (const Entry &entry : entries) {
    const ReducerInfo &info = entry.reducer.getInfo();
    if (info.exponential && getWidth(terms[0]) != 1)
      return op.emitError() << "the reduction " << info.name << " needs a formula of width 1, not "
                            << getWidth(terms[0]);
    reducers.push_back(entry.reducer);
    llvm::append_range(yielded, terms.take_front(entry.reducer.getNumTerms()));
  }
  Keep keep = reducers[0].getKeep();
  // The terms are counted pair by pair, since ranges may leave some out.
  if (llvm::any_of(entries, [](const Entry &entry) { return entry.isMean; })) {
    auto builder = OpBuilder::atBlockEnd(op.getBody());
    reducers.push_back(ReducerAttr::get(op.getContext(), ReducerKind::Sum, keep));
    yielded.push_back(createSplat(builder, op.getLoc(), withWidth(terms[0].getType(), 1), 1));
  }
  op = op.finish(reducers, yielded);
  eraseDeadOps(op);
  if (failed(verifyRules(op, /*isWritten=*/true)))
    return failure();
  if (accumulation != Accumulation::Block)
    op->getParentOp()->setAttr(kAccumulateAttr,
                               AccumulationAttr::get(op.getContext(), accumulation));

  SmallVector<Value> results;
  for (auto [entry, reduction] : llvm::zip(entries, op.getReductions())) {
    if (entry.isMean)
      results.push_back(divideRows(op, keep, reduction.results[0], op.getResults().back()));
    else
      llvm::append_range(results, reduction.results);
  }
  return results;
}
