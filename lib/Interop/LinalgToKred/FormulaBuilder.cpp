#include "FormulaBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

FormulaBuilder::FormulaBuilder(Reader &reader, Space space, Type element, int64_t maxWidth,
                               Location loc)
    : reader(reader), space(std::move(space)), element(element),
      maxWidth(std::min(maxWidth, kMaxWidth)), loc(loc), builder(loc.getContext()) {
  builder.setInsertionPointToEnd(&block);
}

RankedTensorType FormulaBuilder::getType(const Axes &features, Type type) {
  return RankedTensorType::get({reader.terms.getSize(features).factor}, type);
}

bool FormulaBuilder::fits(const Axes &features) {
  Size width = reader.terms.getSize(features);
  if (!width.isStatic())
    reader.refuse("it needs a dynamic number of features");
  else if (width.factor < 1 || width.factor > maxWidth)
    reader.refuse("it needs " + Twine(width.factor) + " features, and may have 1 to " +
                  Twine(maxWidth));
  else
    return true;
  return false;
}

Value FormulaBuilder::permute(Value value, const Axes &from, const Axes &to) {
  if (from == to)
    return value;
  auto shape =
      llvm::map_to_vector(from, [&](Axis axis) { return reader.terms.getSize(axis).factor; });
  return PermuteOp::create(builder, loc, value.getType(), value, shape, getPermutation(from, to));
}

Value FormulaBuilder::emitRead(const Term *read, const Axes &features) {
  Role role = read->variesWith(space.i)   ? Role::I
              : read->variesWith(space.j) ? Role::J
                                          : Role::Param;
  Subscripts layout;
  for (const Axes &batch : space.batch)
    layout.push_back(read->variesWith(batch) ? batch : Axes());
  if (role != Role::Param)
    layout.push_back(role == Role::I ? space.i : space.j);
  Axes stored = subtract(flatten(read->subscripts), space.getAxes());
  layout.push_back(stored);
  if (!reader.isPlain(read) || flatten(layout).size() != read->axes.size()) {
    reader.refuse("an operand is sparse, is read on a diagonal, or has only a part of i or of j");
    return {};
  }
  auto *found = llvm::find_if(inputs, [&](const Input &input) { return input.read == read; });
  size_t number = found - inputs.begin();
  if (number == inputs.size()) {
    inputs.push_back({read, role, layout});
    block.addArgument(getType(stored, element), read->source.getLoc());
  }
  return permute(block.getArgument(number), stored, features);
}

Value FormulaBuilder::emitApply(const Term *term, const Axes &features) {
  bool jumps = term->is<math::FloorOp>() ||
               (term->is<arith::CmpFOp>() && term->predicate != arith::CmpFPredicate::UNO);
  if (jumps && term->hasLogQuotient) {
    reader.refuse("a formula's 'log2' or 'log10' is not exact enough for a floor or a comparison");
    return {};
  }
  SmallVector<Value> operands;
  for (const Term *operand : term->operands) {
    operands.push_back(emit(operand, features));
    if (!operands.back())
      return {};
  }
  if (term->is<arith::CmpFOp>())
    return arith::CmpFOp::create(builder, loc, term->predicate, operands[0], operands[1]);
  return builder.create(loc, builder.getStringAttr(term->op), operands, operands.back().getType())
      ->getResult(0);
}

/// The sum over `reduced` of a product whose factors share no other features.
Value FormulaBuilder::contract(const Term *lhs, const Term *rhs, const Axes &reduced,
                               const Axes &features) {
  Axes rows = intersect(features, lhs->axes), columns = subtract(features, rows);
  Value left = emit(lhs, flatten({rows, reduced}));
  Value right = left ? emit(rhs, flatten({reduced, columns})) : Value();
  if (!right)
    return {};
  Value product = ContractOp::create(builder, loc, getType(features, element), left, right,
                                     reader.terms.getSize(reduced).factor);
  return permute(product, flatten({rows, columns}), features);
}

Value FormulaBuilder::emitReduce(const Term *term, const Axes &features) {
  const Term *body = term->operands[0];
  bool isSum = term->reduces(ReducerKind::Sum);
  bool isProduct = isSum && body->is<arith::MulFOp>();
  const Term *lhs = isProduct ? body->operands[0] : body;
  const Term *rhs = isProduct ? body->operands[1] : body;
  if (isSum && !features.empty()) {
    if (isProduct && !lhs->variesWith(intersect(features, rhs->axes)))
      return contract(lhs, rhs, term->reduced, features);
    return contract(body, reader.terms.constant(element, 1), term->reduced, features);
  }
  if (!features.empty() || term->reduces(ReducerKind::Prod)) {
    reader.refuse("a formula cannot take a product of features, nor an extremum of only some");
    return {};
  }

  bool isDistance = isProduct && lhs == rhs && lhs->is<arith::SubFOp>();
  Value left = emit(isDistance ? lhs->operands[0] : lhs, term->reduced);
  Value right = left ? emit(isDistance ? lhs->operands[1] : rhs, term->reduced) : Value();
  if (!right)
    return {};
  if (isDistance)
    return SqDistOp::create(builder, loc, left, right);
  if (isProduct)
    return DotOp::create(builder, loc, left, right);
  if (isSum)
    return SumOp::create(builder, loc, left);
  if (term->reduces(ReducerKind::Min))
    return MinOp::create(builder, loc, left);
  return MaxOp::create(builder, loc, left);
}

Value FormulaBuilder::emit(const Term *term, const Axes &features) {
  if (auto found = emitted.find({term, features}); found != emitted.end())
    return found->second;
  bool isMask = term->type.isInteger(1) && !term->isRead();
  if (!isMask && (term->type != element || term->is<arith::ExtFOp>())) {
    reader.refuse("it mixes types, and a formula has floats of only one");
    return {};
  }
  if (!fits(features))
    return {};

  RankedTensorType type = getType(features, term->type);
  Axes own = intersect(features, term->axes);
  Value value;
  if (term->isConstant()) {
    value = isMask ? arith::ConstantOp::create(builder, loc,
                                               DenseElementsAttr::get(type, term->number != 0))
                   : createSplat(builder, loc, type, term->number);
  } else if (own.empty() && !features.empty()) {
    if (Value narrow = emit(term, {}))
      value = BroadcastOp::create(builder, loc, type, narrow);
  } else if (own != features && !isMask) {
    // An outer product with ones repeats it along the other features.
    value = contract(term, reader.terms.constant(element, 1), {}, features);
  } else if (term->isRead()) {
    value = emitRead(term, features);
  } else {
    value =
        term->kind == Term::Kind::Apply ? emitApply(term, features) : emitReduce(term, features);
  }
  return emitted[{term, features}] = value;
}

LogicalResult FormulaBuilder::yield(const Term *term, const Axes &features) {
  if ((!element.isF32() && !element.isF64()) || term->type != element) {
    reader.refuse("a formula computes in f32 or f64");
    return failure();
  }
  yielded.push_back(emit(term, features));
  return success(yielded.back() != nullptr);
}

ReduceOp FormulaBuilder::finish(OpBuilder &outer, ValueRange operands, unsigned batchRank,
                                ReducerKind reducer) {
  auto getShape = [&](const Axes &axes) {
    return SmallVector<int64_t>(!axes.empty(), reader.terms.getSize(axes).getExtent());
  };
  auto op = ReduceOp::start(outer, loc, getShape(space.i), getShape(space.j), batchRank);
  for (auto [input, operand, argument] : llvm::zip_equal(inputs, operands, block.getArguments())) {
    Value own = op.addInput(operand, input.role);
    argument.replaceAllUsesWith(own);
    llvm::replace(yielded, Value(argument), own);
  }
  op.getBody()->getOperations().splice(op.getBody()->end(), block.getOperations());
  return op.finish(ReducerAttr::get(outer.getContext(), reducer), yielded);
}
