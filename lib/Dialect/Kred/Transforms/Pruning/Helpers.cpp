// For each side that an op keeps, three ops: its sweep, the bounds of its terms, and with a
// tolerance a probe, which sums their magnitudes. Plan.h says how the runtime uses them.

#include "Intervals.h"
#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

namespace {

constexpr StringLiteral kHelperAttr = "kred.helper", kOperandsAttr = "kred.operands",
                        kGivesAttr = "kred.gives";
constexpr int64_t kMostWidth = 16;

double getTolerance(ReduceOp op) {
  auto tolerance = op->getParentOp()->getAttrOfType<FloatAttr>(kToleranceAttr);
  return tolerance ? tolerance.getValueAsDouble() : 0;
}

/// The operands that say where a point lies: those of a difference between the two sides, or
/// failing that, of a dot product.
DenseSet<Value> findCoordinates(ReduceOp op) {
  FormulaFacts facts(op);
  auto collect = [&](function_ref<bool(Operation &)> matches) {
    SmallVector<Value> pending;
    for (Operation &inner : *op.getBody()) {
      if (!matches(inner))
        continue;
      Dependence a = facts.getDependence(inner.getOperand(0)),
                 b = facts.getDependence(inner.getOperand(1));
      if (std::min(a, b) == Dependence::I && std::max(a, b) == Dependence::J)
        llvm::append_range(pending, inner.getOperands());
    }
    DenseSet<Value> seen, found;
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (facts.getDependence(value) == Dependence::Neither || !seen.insert(value).second)
        continue;
      if (Operation *inner = value.getDefiningOp())
        llvm::append_range(pending, inner->getOperands());
      else
        found.insert(value);
    }
    return found;
  };
  DenseSet<Value> found =
      collect([](Operation &inner) { return isa<arith::SubFOp, SqDistOp>(inner); });
  return found.empty() ? collect([](Operation &inner) { return isa<DotOp>(inner); }) : found;
}

/// Whether a choice in the formula could make its terms 0, or an exponent -inf, for many pairs.
bool hasCutoff(ReduceOp op) {
  FormulaFacts facts(op);
  return llvm::any_of(op.getBody()->without_terminator(), [&](Operation &inner) {
    return isa<arith::SelectOp, arith::MaximumFOp, arith::MinimumFOp>(inner) &&
           facts.getDependence(inner.getResult(0)) == Dependence::Pair;
  });
}

Pruning::Rule getRule(ArrayRef<Reduction> reductions) {
  const ReducerInfo &info = reductions[0].reducer.getInfo();
  if (reductions.size() == 1 && info.compares && reductions[0].getWidth() == 1)
    return Pruning::Compare;
  if (reductions.size() == 1 && info.exponential)
    return Pruning::Exponentiate;
  auto isSum = [](const Reduction &own) { return own.reducer.getKind() == ReducerKind::Sum; };
  return llvm::all_of(reductions, isSum) ? Pruning::Add : Pruning::None;
}

int64_t countChannels(ArrayRef<Reduction> reductions) {
  int64_t count = 0;
  for (const Reduction &reduction : reductions)
    for (Value term : reduction.terms)
      count += getWidth(term);
  return count;
}

SmallVector<Reduction> getKeeping(ReduceOp op, Keep keep) {
  return llvm::filter_to_vector(
      op.getReductions(), [&](const Reduction &own) { return own.reducer.getKeep() == keep; });
}

ReduceOp withReducers(ReduceOp op, ArrayRef<ReducerAttr> reducers, ValueRange terms) {
  OpBuilder builder(op);
  ReduceOp next = op.rebuild(builder, reducers, llvm::to_vector(terms));
  op.erase();
  eraseDeadOps(next);
  return next;
}

/// It has the columns' boxes for rows, and one box of rows for its only column. Its term is the
/// most that a pair could matter, in each channel.
ReduceOp makeBounds(ImplicitLocOpBuilder &builder, ReduceOp sweep, Pruning::Rule rule) {
  OpBuilder::InsertionGuard guard(builder);
  ReduceOp op = ReduceOp::start(builder, sweep.getLoc(), sweep.getJShape(), sweep.getIShape(),
                                sweep.getBatchRank());
  builder.setInsertionPointToEnd(op.getBody());
  SmallVector<Interval> operands;
  for (auto [number, input] : llvm::enumerate(sweep.getInputs())) {
    Role role = getOpposite(sweep.getRole(number));
    operands.push_back({{builder, op.addInput(input, role)}, {builder, op.addInput(input, role)}});
  }
  SmallVector<Interval> terms = boundTerms(sweep, operands);
  SmallVector<Expr> channels;
  for (const Interval &term : terms) {
    if (rule == Pruning::Compare)
      channels.push_back(sweep.getReductions()[0].reducer.getInfo().greatest ? term.high
                                                                             : -term.low);
    else if (rule == Pruning::Add)
      channels.push_back(term.getSize());
    else
      channels.push_back(channels.empty() ? term.high
                                          : channels[0] + apply<math::LogOp>(term.getSize()));
  }
  op = op.finish(ReducerAttr::get(op.getContext(), ReducerKind::Max), concat(channels).get());
  eraseDeadOps(op);
  return op;
}

ReduceOp makeProbe(ImplicitLocOpBuilder &builder, ReduceOp sweep, Pruning::Rule rule) {
  auto op = cast<ReduceOp>(builder.clone(*sweep));
  Operation *yield = op.getBody()->getTerminator();
  ImplicitLocOpBuilder inside(op.getLoc(), yield);
  if (rule == Pruning::Compare) {
    ReducerAttr own = op.getReductions()[0].reducer;
    Expr term(inside, yield->getOperand(0));
    ReducerKind kind = own.getInfo().takesK ? ReducerKind::KMinArgKMin : ReducerKind::MinArgMin;
    return withReducers(op, own.with(kind, Keep::I, own.getLike()),
                        (own.getInfo().greatest ? -term : term).get());
  }
  SmallVector<Expr> sizes;
  for (Value term : yield->getOperands())
    sizes.push_back(apply<math::AbsFOp>(Expr(inside, term)));
  auto reducer = [&](ReducerKind kind) { return ReducerAttr::get(op.getContext(), kind); };
  if (rule == Pruning::Add)
    return withReducers(op, reducer(ReducerKind::Sum), concat(sizes).get());
  if (sizes.size() == 1)
    return withReducers(op, reducer(ReducerKind::LogSumExp), yield->getOperand(0));
  sizes[0] = sizes[0].like(1);
  return withReducers(op, reducer(ReducerKind::WeightedLogSumExp),
                      {yield->getOperand(0), concat(sizes).get()});
}

void addHelpers(ImplicitLocOpBuilder &builder, ReduceOp op, Keep keep, bool forGpu) {
  SmallVector<int64_t> gives;
  for (const Reduction &reduction : getKeeping(op, keep))
    for (Value result : reduction.results)
      gives.push_back(cast<OpResult>(result).getResultNumber());
  if (gives.empty())
    return;
  auto sweep = cast<ReduceOp>(builder.clone(*op));
  if (keep == Keep::J)
    sweep.swapSides();
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms;
  for (const Reduction &reduction : getKeeping(sweep, Keep::I)) {
    reducers.push_back(reduction.reducer);
    llvm::append_range(terms, reduction.terms);
  }
  sweep = withReducers(sweep, reducers, terms);

  DenseSet<Value> coordinates = findCoordinates(op);
  SmallVector<int64_t> operands;
  for (BlockArgument argument : op.getBody()->getArguments()) {
    Role role = sweep.getRole(argument.getArgNumber());
    operands.append({role == Role::Param ? Pruning::Shared
                     : role == Role::I   ? Pruning::OfRows
                                         : Pruning::OfColumns,
                     getWidth(argument), coordinates.contains(argument) ? 1 : 0});
  }
  Pruning::Rule rule = getRule(sweep.getReductions());
  double tolerance = rule == Pruning::Compare ? 0 : getTolerance(op);
  int64_t channels = countChannels(sweep.getReductions());
  auto mark = [&](ReduceOp helper, Pruning::Helper kind, int64_t count) {
    helper->setAttr(kHelperAttr, builder.getDenseI64ArrayAttr(
                                     {kind, rule, count, llvm::bit_cast<int64_t>(tolerance)}));
  };
  if (!forGpu)
    mark(makeBounds(builder, sweep, rule), Pruning::Bounds, channels);
  if (tolerance > 0)
    mark(makeProbe(builder, sweep, rule), Pruning::Probe, channels);
  if (forGpu && rule == Pruning::Compare)
    mark(makeProbe(builder, sweep, rule), Pruning::Probe, std::max<int64_t>(1, reducers[0].getK()));
  mark(sweep, Pruning::Sweep, channels);
  sweep->setAttr(kOperandsAttr, builder.getDenseI64ArrayAttr(operands));
  sweep->setAttr(kGivesAttr, builder.getDenseI64ArrayAttr(gives));
}

} // namespace

bool kred::mayPrune(ReduceOp op) {
  // The bounds take about ten ops for each.
  constexpr size_t kMostOps = 300;
  auto isUnfit = [](Value value) {
    return getWidth(value) > kMostWidth || getElementTypeOrSelf(value).isInteger(64);
  };
  if (op.getIShape().size() != 1 || op.getJShape().size() != 1 || op.findInput(Role::Whole) ||
      op.hasPairArray() || op.getBody()->getOperations().size() > kMostOps ||
      llvm::any_of(op.getBody()->getArguments(), isUnfit) ||
      llvm::any_of(*op.getBody(),
                   [&](Operation &inner) { return llvm::any_of(inner.getResults(), isUnfit); }))
    return false;
  size_t kept = 0;
  for (Keep keep : {Keep::I, Keep::J}) {
    SmallVector<Reduction> reductions = getKeeping(op, keep);
    kept += reductions.size();
    if (reductions.empty())
      continue;
    Pruning::Rule rule = getRule(reductions);
    if (rule == Pruning::None || countChannels(reductions) > Pruning::kMostChannels ||
        (rule != Pruning::Compare && getTolerance(op) == 0 && !hasCutoff(op)))
      return false;
  }
  int64_t ofRows = 0, ofColumns = 0;
  for (Value argument : findCoordinates(op))
    (op.getRole(cast<BlockArgument>(argument)) == Role::I ? ofRows : ofColumns) +=
        getWidth(argument);
  return kept == op.getReducers().size() && ofRows > 0 && ofColumns > 0 &&
         std::max(ofRows, ofColumns) <= Pruning::kMostCoordinates;
}

void kred::addPruningHelpers(func::FuncOp function, bool forGpu) {
  for (ReduceOp op : llvm::to_vector(function.getOps<ReduceOp>())) {
    if (!mayPrune(op))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op->getNextNode());
    addHelpers(builder, op, Keep::I, forGpu);
    addHelpers(builder, op, Keep::J, forGpu);
  }
}

ArrayRef<int64_t> kred::describeHelper(ReduceOp op, Stage &stage) {
  auto numbers = op->getAttrOfType<DenseI64ArrayAttr>(kHelperAttr);
  if (!numbers)
    return {};
  std::tie(stage.helper, stage.rule, stage.channels, stage.toleranceBits) =
      std::tuple(numbers[0], numbers[1], numbers[2], numbers[3]);
  if (stage.helper != Pruning::Sweep)
    return {};
  stage.operands = op->getAttrOfType<DenseI64ArrayAttr>(kOperandsAttr).asArrayRef().vec();
  return op->getAttrOfType<DenseI64ArrayAttr>(kGivesAttr).asArrayRef();
}
