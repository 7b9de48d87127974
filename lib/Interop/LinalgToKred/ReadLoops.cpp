// Reads a linalg op, named or generic, from its indexing maps and its body.

#include "Reader.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

static bool isZero(AffineExpr expression) {
  auto constant = dyn_cast<AffineConstantExpr>(expression);
  return constant && constant.getValue() == 0;
}

const Term *Reader::readOperand(linalg::LinalgOp op, OpOperand &operand, const Subscripts &loops) {
  Subscripts subscripts;
  for (auto [dim, result] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(result))
      subscripts.push_back(loops[loop.getPosition()]);
    else if (isZero(result) && scope.sizes.get(operand.get(), dim).isOne())
      subscripts.emplace_back();
    else
      return refuse("an indexing map takes a slice or a window");
  }
  return read(operand.get(), subscripts);
}

const Term *Reader::readExtract(linalg::LinalgOp op, Operation *extract, const Subscripts &loops) {
  Value source = extract->getOperand(0);
  Subscripts subscripts;
  for (auto [dim, subscript] : llvm::enumerate(extract->getOperands().drop_front())) {
    Size size = scope.sizes.get(source, dim);
    std::optional<LoopSubscript> match = matchLoopSubscript(subscript);
    if (size.isOne())
      subscripts.emplace_back();
    else if (match && op->isAncestor(subscript.getDefiningOp()) &&
             size == scope.sizes.getLoop(op, match->loop) &&
             (!match->unless || scope.sizes.evaluate(match->unless) == size))
      subscripts.push_back(loops[match->loop]);
    else
      return refuse("'tensor.extract' reads at a computed position");
  }
  if (op->isAncestor(source.getParentBlock()->getParentOp()))
    return refuse("a body makes a tensor");
  return read(source, subscripts);
}

const Term *Reader::readBody(linalg::LinalgOp op, Value root, const Subscripts &loops) {
  Block *body = op.getBlock();
  // Other results may use what a formula cannot, such as the index beside a maximum.
  DenseSet<Value> needed{root};
  for (Operation &inner : llvm::reverse(*body))
    if (!isa<tensor::ExtractOp>(inner) &&
        llvm::any_of(inner.getResults(), [&](Value result) { return needed.contains(result); }))
      needed.insert_range(inner.getOperands());

  DenseMap<Value, const Term *> values;
  for (auto [operand, argument] :
       llvm::zip(op.getOpOperandsMatchingBBargs(), body->getArguments())) {
    if (!needed.contains(argument))
      continue;
    if (op.isDpsInit(operand) && op.getNumReductionLoops() > 0)
      return refuse("a reduction's terms depend on its running total");
    const Term *term = readOperand(op, *operand, loops);
    if (!term)
      return nullptr;
    values[argument] = term;
  }
  auto get = [&](Value value) {
    const Term *term = values.lookup(value);
    return term ? term : read(value, {});
  };
  for (Operation &inner : body->without_terminator()) {
    if (llvm::none_of(inner.getResults(), [&](Value result) { return needed.contains(result); }))
      continue;
    const Term *term = nullptr;
    refuse("a formula cannot hold '" + inner.getName().getStringRef() + "'");
    if (isa<tensor::ExtractOp>(inner))
      term = readExtract(op, &inner, loops);
    else if (isa<arith::ConstantOp>(inner) && get(inner.getResult(0))->isConstant())
      term = get(inner.getResult(0));
    else if (llvm::none_of(inner.getOperandTypes(), llvm::IsaPred<ShapedType>))
      term = applyScalarOp(terms, &inner, llvm::map_to_vector(inner.getOperands(), get));
    if (!term)
      return nullptr;
    values[inner.getResult(0)] = term;
  }
  return get(root);
}

const Term *Reader::defineReduction(linalg::LinalgOp op, unsigned result, const Subscripts &loops,
                                    const Term *init) {
  Block *body = op.getBlock();
  Value total = op.getMatchingBlockArgument(op.getDpsInitOperand(result));
  Operation *step = body->getTerminator()->getOperand(result).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MulFOp, arith::MinimumFOp, arith::MaximumFOp,
                       arith::MinNumFOp, arith::MaxNumFOp>(step) ||
      !llvm::is_contained(step->getOperands(), total))
    return refuse("a reduction is no sum, product, minimum or maximum of floats");
  const Term *term = readBody(op, step->getOperand(step->getOperand(0) == total), loops);
  if (!term)
    return nullptr;

  auto [kind, identity, combiner] = [&]() -> std::tuple<ReducerKind, double, StringRef> {
    if (isa<arith::AddFOp>(step))
      return {ReducerKind::Sum, 0, arith::AddFOp::getOperationName()};
    if (isa<arith::MulFOp>(step))
      return {ReducerKind::Prod, 1, arith::MulFOp::getOperationName()};
    if (isa<arith::MinimumFOp, arith::MinNumFOp>(step))
      return {ReducerKind::Min, kInfinity, arith::MinimumFOp::getOperationName()};
    return {ReducerKind::Max, -kInfinity, arith::MaximumFOp::getOperationName()};
  }();
  SmallVector<unsigned> positions;
  op.getReductionDims(positions);
  Axes reduced;
  for (unsigned position : positions)
    llvm::append_range(reduced, loops[position]);
  if (!isa<arith::MinNumFOp, arith::MaxNumFOp>(step))
    term = terms.reduce(kind, reduced, term);
  else if (!init->isConstant())
    return refuse("a reduction that skips NaN does not start from a constant");
  else if (std::isnan(init->number))
    return terms.reduceNumbers(kind, reduced, term, /*orNan=*/true);
  else
    term = terms.reduceNumbers(kind, reduced, term, /*orNan=*/false);
  return init->isConstant(identity) ? term : terms.apply(combiner, {init, term});
}

const Term *Reader::defineLoops(linalg::LinalgOp op, unsigned result,
                                const Subscripts &subscripts) {
  OpOperand *init = op.getDpsInitOperand(result);
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  Subscripts loops(iterators.size());
  BitVector isKept(iterators.size());
  for (auto [dim, entry] : llvm::enumerate(op.getMatchingIndexingMap(init).getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(entry);
    if (isZero(entry) && scope.sizes.get(init->get(), dim).isOne())
      continue;
    if (!loop || isKept[loop.getPosition()] ||
        iterators[loop.getPosition()] != utils::IteratorType::parallel)
      return refuse("an op does not write each element of its result once");
    isKept.set(loop.getPosition());
    loops[loop.getPosition()] = subscripts[dim];
  }
  for (unsigned loop : llvm::seq<unsigned>(iterators.size())) {
    if (isKept[loop])
      continue;
    Size size = scope.sizes.getLoop(op, loop);
    if (size.factor == 0 || (iterators[loop] == utils::IteratorType::parallel && !size.isOne()))
      return refuse("an op does not write each element of its result once");
    loops[loop] = terms.getAxes(op.getOperation(), loop, size);
  }
  if (op.getNumReductionLoops() > 0)
    return defineReduction(op, result, loops, read(init->get(), subscripts));
  return readBody(op, op.getBlock()->getTerminator()->getOperand(result), loops);
}
