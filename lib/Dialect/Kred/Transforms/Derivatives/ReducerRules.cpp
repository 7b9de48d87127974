// The derivative of each reducer, and the residuals that it needs.

#include "Derivatives.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;
using Kind = ReducerKind;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Kind withResiduals(Kind kind) {
  switch (kind) {
  case Kind::Min:
    return Kind::MinArgMin;
  case Kind::Max:
    return Kind::MaxArgMax;
  case Kind::KMin:
    return Kind::KMinArgKMin;
  case Kind::KMax:
    return Kind::KMaxArgKMax;
  case Kind::LogSumExp:
    return Kind::LogSumExpParts;
  case Kind::WeightedLogSumExp:
    return Kind::WeightedLogSumExpParts;
  case Kind::SoftmaxSum:
    return Kind::SoftmaxSumParts;
  default:
    return kind;
  }
}

bool isConstant(const Reduction &reduction) {
  return llvm::all_of(reduction.terms,
                      [](Value term) { return term.getDefiningOp<StopGradientOp>(); });
}

/// Whether a product's derivative may divide by its terms: they are `f == 0 ? 1 : f`.
bool isNeverZero(Value term) {
  auto choice = term.getDefiningOp<arith::SelectOp>();
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  return test && test.getPredicate() == Is::OEQ && test.getLhs() == choice.getFalseValue() &&
         matchSplat(test.getRhs()) == 0.0 && matchSplat(choice.getTrueValue()) == 1.0;
}

/// The reducers that a product is split into.
enum ProductPart { Exact, NonZero, Zeros, Powers1, Powers2, Powers3, kProductParts };

void splitProduct(Expr f, Keep keep, SmallVector<ReducerAttr> &reducers,
                  SmallVector<Value> &terms) {
  Expr isZero = compare(f, Is::OEQ, 0), t = select(isZero, f), square = t * t;
  for (Expr term : {apply<StopGradientOp>(f), select(isZero, f.like(1), f),
                    select(isZero, f.like(1)), t, square, square * t})
    terms.push_back(term.get());
  reducers.append(Zeros, ReducerAttr::get(f.get().getContext(), Kind::Prod, keep));
  reducers.append(kProductParts - Zeros, ReducerAttr::get(f.get().getContext(), Kind::Sum, keep));
}

/// The zero terms have tangents too. Newton's identities give their product from the sums of their
/// powers. Past three zeros, the first three derivatives vanish, and the next must not pass for
/// right.
Value joinProduct(ReduceOp op, Keep keep, ValueRange parts) {
  ImplicitLocOpBuilder builder(op.getLoc(), op->getNextNode());
  ArrayRef<int64_t> rows = op.getShape(getReadingRole(keep));
  ReduceOp map = ReduceOp::start(builder, op.getLoc(), rows, {}, op.getBatchRank());
  builder.setInsertionPointToEnd(map.getBody());
  auto p = llvm::map_to_vector(
      parts, [&](Value part) { return Expr(builder, map.addInput(part, Role::I)); });
  Expr one = p[Powers1], two = 0.5 * (one * one - p[Powers2]);
  Expr three = 1.0 / 3 * (two * one - one * p[Powers2] + p[Powers3]);
  Expr zeros = apply<math::PowFOp>(one, one.like(3.5));
  for (auto [count, product] : llvm::enumerate(std::array{one.like(1), one, two, three}))
    zeros = select(compare(p[Zeros], Is::OEQ, static_cast<double>(count)), product, zeros);
  Expr product = apply<WithDerivativeOp>(p[Exact], apply<TangentOp>(p[NonZero] * zeros));
  return map.finish(ReducerAttr::get(op.getContext(), Kind::Map), product.get()).getResult(0);
}

void addResiduals(ReduceOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getBody()->getTerminator());
  SmallVector<ReducerAttr> reducers;
  SmallVector<Value> terms;
  SmallVector<Reduction> reductions = op.getReductions();
  // For each old reduction, its first new one, and whether it was split.
  SmallVector<std::pair<size_t, bool>> places;
  for (const Reduction &reduction : reductions) {
    ReducerAttr reducer = reduction.reducer;
    bool splits = reducer.getKind() == Kind::Prod && !isConstant(reduction) &&
                  !isNeverZero(reduction.terms[0]);
    places.emplace_back(reducers.size(), splits);
    if (splits) {
      splitProduct({builder, reduction.terms[0]}, reducer.getKeep(), reducers, terms);
      continue;
    }
    reducers.push_back(
        reducer.with(withResiduals(reducer.getKind()), reducer.getKeep(), reducer.getLike()));
    llvm::append_range(terms, reduction.terms);
  }

  ReduceOp next = op.rebuild(builder, reducers, terms);
  SmallVector<Reduction> rebuilt = next.getReductions();
  for (auto [old, place] : llvm::zip_equal(reductions, places)) {
    ValueRange results = rebuilt[place.first].results;
    if (place.second) {
      unsigned first = cast<OpResult>(results[0]).getResultNumber();
      old.results[0].replaceAllUsesWith(
          joinProduct(next, old.reducer.getKeep(), next.getResults().slice(first, kProductParts)));
      continue;
    }
    for (auto [from, to] : llvm::zip(old.results, results))
      from.replaceAllUsesWith(to);
  }
  op.erase();
}

/// The map whose pair (i, j) is row i of a reduction, and the winner of its slot j.
Value buildWinners(ReduceOp op, const Reduction &reduction) {
  Role kept = getReadingRole(reduction.reducer.getKeep());
  Value indices = reduction.results[1];
  ArrayRef<int64_t> slots = cast<ShapedType>(indices.getType())
                                .getShape()
                                .drop_front(op.getBatchRank() + op.getShape(kept).size());
  ImplicitLocOpBuilder builder(op.getLoc(), op->getNextNode());
  ReduceOp map = ReduceOp::start(builder, op.getLoc(), op.getShape(kept), slots, op.getBatchRank());
  builder.setInsertionPointToEnd(map.getBody());
  Value winner = map.addInput(indices, Role::Pair);
  IRMapping mapping;
  for (auto [argument, input] : llvm::zip_equal(op.getBody()->getArguments(), op.getInputs())) {
    Role role = op.getRole(argument);
    if (role == getOpposite(kept))
      mapping.map(argument, GatherOp::create(builder, argument.getType(),
                                             map.addInput(input, Role::Whole), winner));
    else if (!isRanges(role))
      mapping.map(argument, map.addInput(input, role == kept ? Role::I : role));
  }
  for (Operation &inner : op.getBody()->without_terminator())
    builder.clone(inner, mapping);

  Expr term(builder, mapping.lookup(reduction.terms[0]));
  auto toFloat = [&](Expr number) {
    return number.create<arith::SIToFPOp>(withWidth(term.get().getType(), 1), number.get());
  };
  if (term.width() > 1) {
    auto axes = static_cast<int64_t>(slots.size());
    Expr slot = term.create<IndexOp>(withWidth(winner.getType(), axes), Role::J);
    Expr feature = toFloat(slot.extract(axes - 1, 1));
    term = sum(select(compare(term.create<IotaOp>(term.get().getType()), Is::OEQ, feature), term));
  }
  // A slot that no term filled has the index -1.
  double identity = reduction.reducer.getInfo().greatest ? -kInfinity : kInfinity;
  term = select(compare(toFloat({builder, winner}), Is::OGE, 0), term, term.like(identity));
  return map.finish(ReducerAttr::get(op.getContext(), Kind::Map, Keep::Pair), term.get())
      .getResult(0);
}

} // namespace

void kred::addResiduals(func::FuncOp function) {
  for (ReduceOp op : llvm::to_vector(function.getOps<ReduceOp>()))
    ::addResiduals(op);
}

ValueRange kred::getResiduals(const Reduction &reduction) {
  const ReducerInfo &info = reduction.reducer.getInfo();
  if (!info.hasValue || info.kind == Kind::Map || info.kind == Kind::Sum)
    return {};
  return reduction.results.drop_front(info.compares || (info.hasParts && !info.isSoftmax()));
}

LogicalResult kred::gatherWinners(func::FuncOp function) {
  for (ReduceOp op : llvm::to_vector(function.getOps<ReduceOp>())) {
    for (const Reduction &reduction : op.getReductions()) {
      const ReducerInfo &info = reduction.reducer.getInfo();
      if (!info.compares || !info.hasValue)
        continue;
      Role reduced = getOpposite(getReadingRole(reduction.reducer.getKeep()));
      if (op.getShape(reduced).size() != 1 || op.hasPairArray() || !op.getOps<IndexOp>().empty())
        return op.emitOpError() << "has no derivative: a min, max or k-min must reduce one axis, "
                                   "and read neither an index nor an 'ij' operand";
      reduction.results[0].replaceAllUsesWith(buildWinners(op, reduction));
    }
  }
  return success();
}

SmallVector<Expr> kred::getTangentTerms(ReducerAttr reducer, ArrayRef<Expr> f, ArrayRef<Expr> d,
                                        ArrayRef<Expr> out) {
  if (reducer.getKind() == Kind::Prod)
    return {d[0] / f[0] * out[0]};
  if (!reducer.getInfo().exponential)
    return {d[0]};

  // A term of -inf is absent, whatever its slope and its weight.
  const ReducerInfo &info = reducer.getInfo();
  Expr present = compare(f[0], Is::UNE, -kInfinity);
  Expr shifted = apply<math::ExpOp>(f[0] - apply<StopGradientOp>(out.end()[-2]));
  Expr inverse = out.back().like(1) / out.back();
  Expr ofTotal = d[0] * shifted;
  // Only a weight of 0 lets a term pass the shift by much.
  if (info.isWeightedLogSumExp())
    ofTotal = select(compare(shifted, Is::UNE, kInfinity), d[0] * f[1] * shifted) + d[1] * shifted;
  Expr ofValue = ofTotal;
  if (info.isSoftmax()) {
    // Where one term dominates, its weight cancels the value exactly. A product fused into the
    // difference would not, and the select prevents that.
    Expr weight = f[1].get().getDefiningOp<arith::MulFOp>() ? select(present, f[1]) : f[1];
    ofValue = (d[0] * (weight - out[0]) + d[1]) * shifted;
  }
  return {select(present, ofValue * inverse), {}, select(present, ofTotal)};
}
