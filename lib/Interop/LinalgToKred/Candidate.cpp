#include "Candidate.h"

#include "Relayout.h"
#include "Softmax.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

Candidate::Candidate(Scope &scope, OpResult root, Limits limits)
    : scope(scope), root(root), limits(limits), reader(scope) {
  if (!reader.settle([&] { return findReduction() && chooseRows(); }))
    formula.reset();
}

void Candidate::reject(const Twine &why) {
  reader.refuse(why);
  formula.reset();
}

bool Candidate::findReduction() {
  reduction = shift = divisor = nullptr;
  combiner = {};
  const Term *read = reader.readAny(root);
  const Term *top = read->isRead() ? reader.open(read) : nullptr;
  if (!top)
    return false;
  kept = read->subscripts;

  auto findSum = [&](const Term *term) {
    term = reader.peel(term);
    return term->reduces(ReducerKind::Sum) ? term : nullptr;
  };
  if (top->kind == Term::Kind::Reduce) {
    reduction = top;
  } else if (top->operands.size() == 2 && top->operands[1]->kind == Term::Kind::Reduce) {
    reduction = top->operands[1];
    combiner = top->op;
  } else if (top->is<arith::DivFOp>()) {
    reduction = findSum(top->operands[0]);
    divisor = top->operands[1];
  } else if (top->is<arith::AddFOp>()) {
    for (unsigned side : {0, 1})
      if (const Term *log = reader.peel(top->operands[side]);
          !reduction && log->is<math::LogOp>()) {
        reduction = findSum(log->operands[0]);
        shift = top->operands[1 - side];
      }
  }
  if (!reduction)
    reader.refuse("it reduces a single term, or starts from NaN");
  return reduction != nullptr;
}

bool Candidate::chooseRows() {
  auto count = [&](const Axes &axes) { return reader.terms.getSize(axes).getBound(); };
  if (count(reduction->reduced) < limits.minPoints) {
    reader.refuse("it reduces " + Twine(count(reduction->reduced)) + " terms, and min-points is " +
                  Twine(limits.minPoints));
    return false;
  }
  // The last first, since batch axes come in front.
  Subscripts choices;
  for (const Axes &subscript : llvm::reverse(kept)) {
    choices.push_back(subscript);
    if (subscript.size() > 1)
      for (Axis axis : llvm::reverse(subscript))
        choices.push_back({axis});
  }
  std::string reason =
      "it keeps no axis as long as min-points, " + std::to_string(limits.minPoints);
  int64_t longest = -1;
  for (const Axes &i : choices) {
    if (i.empty() || count(i) < limits.minPoints)
      continue;
    if (planWithRows(i))
      return true;
    if (count(i) > longest) {
      longest = count(i);
      reason = reader.reason;
    }
  }
  reader.refuse(reason);
  return false;
}

/// Chooses the reducer and gives its terms, with no tensor left that has both i and j.
SmallVector<const Term *> Candidate::getYielded(const Axes &i, Axes &pairAxes) {
  const Axes &j = reduction->reduced;
  auto isPair = [&](const Term *read) { return read->variesWith(i) && read->variesWith(j); };
  // An operand cannot be a mask.
  auto mustOpen = [&](const Term *read) { return isPair(read) || read->type != reduction->type; };
  pairTensors.clear();
  bool mixesTypes = false;
  const Term *body = reader.expand(reduction->operands[0], [&](const Term *read) {
    if (isPair(read) && reader.open(read) && !reader.peel(read)->isConstant()) {
      pairTensors.push_back(read->source);
      llvm::append_range(pairAxes, read->axes);
    }
    mixesTypes |= !isPair(read) && mustOpen(read) && !reader.open(read);
    return mustOpen(read);
  });
  if (mixesTypes) {
    reader.refuse("it mixes types, and a formula has floats of only one");
    return {};
  }
  if (!body) {
    reader.refuse("a tensor cannot be recomputed for each pair: " + reader.reason);
    return {};
  }
  if (pairTensors.empty()) {
    reader.refuse("it reads no tensor of pairs, so there is none to save");
    return {};
  }

  auto expand = [&](const Term *term) { return reader.expand(term, mustOpen); };
  SoftmaxMatcher matcher(reader, j, expand);
  reducer = shift ? ReducerKind::LogSumExp : ReducerKind::SoftmaxSum;
  SmallVector<const Term *> yielded;
  if (shift)
    yielded = matcher.matchLogSumExp(body, shift);
  else if (reduction->reduces(ReducerKind::Sum))
    yielded = matcher.matchSoftmaxSum(body, divisor);
  if (!yielded.empty() || shift || divisor)
    return yielded;
  reducer = reduction->reducer;
  return {body};
}

bool Candidate::planWithRows(const Axes &i) {
  Axes pairAxes;
  SmallVector<const Term *> yielded = getYielded(i, pairAxes);
  if (yielded.empty())
    return false;
  Axes used, leading;
  for (const Term *term : yielded)
    llvm::append_range(used, term->axes);
  walk(yielded, [&](const Term *term) {
    if (Axes stored = flatten(term->subscripts); !stored.empty())
      leading.push_back(stored[0]);
  });

  // Features share the work on a pair and batch items do not, but a batch needs no transposes.
  bool isExponential = getReducerInfo(reducer).exponential;
  Space space{{}, i, reduction->reduced};
  Axes features;
  bool followsRows = false;
  for (Axis axis : flatten(kept)) {
    if (llvm::is_contained(i, axis)) {
      followsRows = true;
      continue;
    }
    Size size = reader.terms.getSize(axis);
    bool sharesPairs = !llvm::is_contained(pairAxes, axis);
    if (sharesPairs && size.getBound() > reader.terms.getSize(i).getBound()) {
      reader.refuse("it would compute each pair more often than there are rows");
      return false;
    }
    if (size.isStatic() && !(isExponential && yielded[0]->variesWith(axis)) &&
        (followsRows || (sharesPairs && !llvm::is_contained(leading, axis))))
      features.push_back(axis);
    else
      space.batch.push_back({axis});
  }
  constexpr size_t kMaxBatchRank = 29;
  if (!subtract(space.getAxes(), used).empty() || space.batch.size() > kMaxBatchRank) {
    reader.refuse("its terms are the same along one of its axes, or it has too many");
    return false;
  }

  // With more features than columns, operands would be larger than the tensor that they save.
  int64_t maxWidth = std::min(limits.maxWidth, reader.terms.getSize(space.j).getBound());
  formula = std::make_unique<FormulaBuilder>(reader, space, reduction->type, maxWidth,
                                             root.getOwner()->getLoc());
  for (auto [position, term] : llvm::enumerate(yielded))
    if (failed(formula->yield(term, isExponential && position == 0 ? Axes() : features)))
      return false;
  produced = space.batch;
  produced.append({i, features});
  return true;
}

static Value getInit(OpResult result) {
  return cast<DestinationStyleOpInterface>(result.getOwner()).getTiedOpOperand(result)->get();
}

SmallVector<Value> Candidate::getOperands() const {
  SmallVector<Value> operands;
  for (const Input &input : formula->getInputs())
    operands.push_back(input.read->source);
  if (!combiner.empty())
    operands.push_back(getInit(root));
  return operands;
}

static Value createEmptyLike(OpBuilder &builder, Location loc, Value tensor) {
  return tensor::EmptyOp::create(builder, loc, tensor::getMixedSizes(builder, loc, tensor),
                                 getElementTypeOrSelf(tensor));
}

/// A sum of no terms is 0 however they are weighted, but the reducer divides last, and gives NaN.
Value Candidate::zeroIfEmpty(OpBuilder &builder, Value result) {
  Size columns = reader.terms.getSize(reduction->reduced);
  if (reducer != ReducerKind::SoftmaxSum || divisor || columns.isStatic())
    return result;
  Location loc = result.getLoc();
  auto count = cast<Value>(scope.sizes.materialize(builder, loc, columns));
  Value isEmpty = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, count,
                                        arith::ConstantIndexOp::create(builder, loc, 0));
  Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(reduction->type));
  Value zeros =
      linalg::FillOp::create(builder, loc, zero, createEmptyLike(builder, loc, result)).result();
  return arith::SelectOp::create(builder, loc, isEmpty, zeros, result);
}

Value Candidate::build() {
  OpBuilder builder(root.getOwner());
  Location loc = root.getOwner()->getLoc();
  unsigned batchRank = produced.size() - 2;
  SmallVector<Value> operands;
  for (const Input &input : formula->getInputs()) {
    SmallVector<int64_t> shape = getShape(reader.terms, input.layout);
    std::fill_n(shape.begin(), batchRank, ShapedType::kDynamic);
    operands.push_back(relayout(builder, loc, reader.terms, scope.sizes, input.read->source,
                                input.read->subscripts, input.layout, shape));
  }
  Value result = formula->finish(builder, operands, batchRank, reducer).getResult(0);
  result = relayout(builder, loc, reader.terms, scope.sizes, zeroIfEmpty(builder, result), produced,
                    kept, cast<ShapedType>(root.getType()).getShape());
  if (combiner.empty())
    return result;
  auto combine = [&](OpBuilder &body, Location at, ValueRange arguments) {
    Operation *step =
        body.create(at, body.getStringAttr(combiner), arguments.take_front(2), reduction->type);
    linalg::YieldOp::create(body, at, step->getResult(0));
  };
  return linalg::MapOp::create(builder, loc, ValueRange{getInit(root), result},
                               createEmptyLike(builder, loc, result), combine)
      ->getResult(0);
}
