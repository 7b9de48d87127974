#include "Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace kred;
using namespace kred::raising;

Size Size::operator*(const Size &other) const {
  Size product;
  if (llvm::MulOverflow(factor, other.factor, product.factor))
    product.factor = INT64_MAX;
  if (product.factor != 0)
    std::merge(symbols.begin(), symbols.end(), other.symbols.begin(), other.symbols.end(),
               std::back_inserter(product.symbols));
  return product;
}

std::optional<Size> Size::divide(const Size &divisor) const {
  if (factor <= 0 || divisor.factor <= 0 || factor % divisor.factor != 0 ||
      !std::includes(symbols.begin(), symbols.end(), divisor.symbols.begin(),
                     divisor.symbols.end()))
    return std::nullopt;
  Size quotient{factor / divisor.factor};
  std::set_difference(symbols.begin(), symbols.end(), divisor.symbols.begin(),
                      divisor.symbols.end(), std::back_inserter(quotient.symbols));
  return quotient;
}

std::optional<LoopSubscript> raising::matchLoopSubscript(Value subscript) {
  Value unless;
  if (auto select = subscript.getDefiningOp<arith::SelectOp>()) {
    auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
        !matchPattern(test.getRhs(), m_One()) || !matchPattern(select.getTrueValue(), m_Zero()))
      return std::nullopt;
    unless = test.getLhs();
    subscript = select.getFalseValue();
  }
  if (auto index = subscript.getDefiningOp<linalg::IndexOp>())
    return LoopSubscript{static_cast<unsigned>(index.getDim()), unless};
  return std::nullopt;
}

static unsigned getRankOrZero(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getRank() : 0;
}

Sizes::Sizes(Block &block, bool isKernel) : isKernel(isKernel) {
  auto number = [&](ValueRange values) {
    for (Value value : values)
      for (unsigned dim : llvm::seq(getRankOrZero(value)))
        get(value, dim);
  };
  number(block.getArguments());
  for (Operation &op : block) {
    number(op.getOperands());
    visit(&op);
    number(op.getResults());
  }
}

Size Sizes::lookup(Source source) {
  auto [entry, isNew] = known.try_emplace(source);
  if (isNew) {
    entry->second.symbols.push_back(symbols.size());
    symbols.push_back(source);
  }
  return resolve(entry->second);
}

Size Sizes::get(Value tensor, unsigned dim) {
  int64_t extent = cast<RankedTensorType>(tensor.getType()).getDimSize(dim);
  return ShapedType::isStatic(extent) ? Size{extent} : lookup({tensor, dim});
}

Size Sizes::getAsDefined(Value tensor, unsigned dim) {
  Size size = get(tensor, dim);
  return cast<RankedTensorType>(tensor.getType()).isDynamicDim(dim) ? known.at({tensor, dim})
                                                                    : size;
}

Size Sizes::getLoop(linalg::LinalgOp op, unsigned loop) {
  Value operand;
  unsigned dim = 0;
  // A loop that indexes nothing by itself, which no reader accepts.
  if (failed(op.mapIterationSpaceDimToOperandDim(loop, operand, dim)))
    return {0};
  return get(operand, dim);
}

Size Sizes::getExtent(OpFoldResult extent) {
  if (auto attribute = dyn_cast<Attribute>(extent))
    return {cast<IntegerAttr>(attribute).getInt()};
  std::optional<Size> size = evaluate(cast<Value>(extent));
  return size && size->factor >= 0 ? *size : lookup({cast<Value>(extent), -1});
}

Size Sizes::resolve(const Size &size) const {
  Size resolved{size.factor};
  for (unsigned symbol : size.symbols) {
    auto binding = bindings.find(symbol);
    resolved =
        resolved * (binding == bindings.end() ? Size{1, {symbol}} : resolve(binding->second));
  }
  return resolved;
}

void Sizes::equate(Size lhs, Size rhs) {
  lhs = resolve(lhs);
  rhs = resolve(rhs);
  if (lhs.factor <= 0 || rhs.factor <= 0)
    return;
  int64_t common = std::gcd(lhs.factor, rhs.factor);
  lhs.factor /= common;
  rhs.factor /= common;
  for (auto [symbol, value] : {std::pair(&lhs, &rhs), std::pair(&rhs, &lhs)})
    if (symbol->factor == 1 && symbol->symbols.size() == 1 &&
        (value->isStatic() || value->symbols.back() < symbol->symbols[0]))
      bindings[symbol->symbols[0]] = *value;
}

void Sizes::define(Value tensor, unsigned dim, const Size &size) {
  known[{tensor, dim}] = size;
  equate(get(tensor, dim), size);
}

std::optional<Size> Sizes::evaluate(Value integer) {
  APInt number;
  if (integer.getType().isIntOrIndex() && matchPattern(integer, m_ConstantInt(&number)) &&
      number.getBitWidth() <= 64)
    return Size{number.getBitWidth() == 1 ? number.isOne() : number.getSExtValue()};
  if (auto dim = integer.getDefiningOp<tensor::DimOp>()) {
    std::optional<int64_t> position = dim.getConstantIndex();
    if (position && *position >= 0 && *position < getRankOrZero(dim.getSource()))
      return get(dim.getSource(), *position);
  }
  auto found = integers.find(integer);
  if (found != integers.end())
    return resolve(found->second);
  if (auto test = integer.getDefiningOp<arith::CmpIOp>())
    // Sizes that a later op equates are only checked by then, so only a kernel may rely on them.
    if (isKernel && !test.getLhs().getType().isInteger(1))
      if (std::optional<bool> truth = compare(test))
        return Size{*truth};
  return std::nullopt;
}

std::optional<bool> Sizes::compare(arith::CmpIOp op) {
  using Predicate = arith::CmpIPredicate;
  if (op.getLhs().getType().isInteger(1))
    return std::nullopt;
  std::optional<Size> lhs = evaluate(op.getLhs()), rhs = evaluate(op.getRhs());
  if (!lhs || !rhs)
    return std::nullopt;
  Predicate predicate = op.getPredicate();
  bool isSign = rhs->factor == 0 && lhs->factor > 0 &&
                (isKernel || predicate == Predicate::slt || predicate == Predicate::sge);
  if (*lhs != *rhs && !isSign && !(lhs->isStatic() && rhs->isStatic()))
    return std::nullopt;
  return arith::applyCmpPredicate(predicate, APInt(64, lhs->factor, /*isSigned=*/true),
                                  APInt(64, rhs->factor, /*isSigned=*/true));
}

std::optional<Size> Sizes::compute(Operation *op) {
  if (auto test = dyn_cast<arith::CmpIOp>(op)) {
    std::optional<bool> truth = compare(test);
    return truth ? std::optional(Size{*truth}) : std::nullopt;
  }
  // Narrower integers could wrap.
  Type type = op->getResult(0).getType();
  if (!(type.isIndex() || type.isInteger(64)) || op->getNumOperands() == 0)
    return std::nullopt;
  std::optional<Size> first = evaluate(op->getOperand(0));
  if (!first)
    return std::nullopt;
  if (op->getOperand(0).getType().isInteger(1)) {
    if (isa<arith::SelectOp>(op))
      return evaluate(op->getOperand(first->isOne() ? 1 : 2));
    return isa<arith::ExtUIOp>(op) ? first : std::nullopt;
  }
  if (isa<arith::IndexCastOp>(op))
    return first;
  std::optional<Size> second = evaluate(op->getOperands().back());
  if (!second)
    return std::nullopt;
  if (isa<arith::MulIOp>(op)) {
    // Each squaring doubles the symbols, and more than these overflow unless they are 0 or 1.
    constexpr size_t kMaxSymbols = 64;
    Size product = *first * *second;
    if (product.factor == INT64_MAX || product.symbols.size() > kMaxSymbols)
      return std::nullopt;
    return product;
  }
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return first->divide(*second);
  int64_t sum = 0;
  if (isa<arith::AddIOp>(op) && first->isStatic() && second->isStatic() &&
      !llvm::AddOverflow(first->factor, second->factor, sum))
    return Size{sum};
  return std::nullopt;
}

void Sizes::visitLoops(linalg::LinalgOp op) {
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, result] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(result))
        equate(get(operand.get(), dim), getLoop(op, loop.getPosition()));
  if (!isKernel)
    return;
  for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>())
    for (auto [dim, subscript] : llvm::enumerate(extract.getIndices()))
      if (std::optional<LoopSubscript> match = matchLoopSubscript(subscript);
          match && match->unless && evaluate(match->unless) == get(extract.getTensor(), dim))
        equate(get(extract.getTensor(), dim), getLoop(op, match->loop));
}

void Sizes::visitElementwise(Operation *op) {
  Value result = op->getResult(0);
  unsigned rank = getRankOrZero(result);
  // One truth picks a whole tensor, so the other may have any size.
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && select.getCondition().getType().isInteger(1)) {
    std::optional<Size> truth = evaluate(select.getCondition());
    for (unsigned dim : llvm::seq(rank))
      if (Size yes = get(select.getTrueValue(), dim), no = get(select.getFalseValue(), dim);
          truth || yes == no)
        define(result, dim, truth && truth->isOne() ? yes : no);
    return;
  }
  auto tensors = llvm::filter_to_vector(
      op->getOperands(), [&](Value operand) { return getRankOrZero(operand) == rank; });
  for (unsigned dim : llvm::seq(tensors.empty() ? 0 : rank)) {
    for (Value other : llvm::drop_begin(tensors))
      equate(get(tensors[0], dim), get(other, dim));
    define(result, dim, get(tensors[0], dim));
  }
}

void Sizes::visitSweep(ReduceOp op) {
  unsigned batchRank = op.getBatchRank();
  for (unsigned dim : llvm::seq(batchRank)) {
    Size size;
    for (Value input : op.getInputs())
      if (Size own = get(input, dim); size.isOne())
        size = own;
      else if (!own.isOne())
        equate(size, own);
    for (Value result : op.getResults())
      define(result, dim, size);
  }
  auto equateRows = [&](Value array, Role role) {
    Value sizer = op.findInput(role);
    if (sizer && op.getShape(role).size() == 1)
      equate(get(sizer, batchRank), get(array, batchRank));
  };
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    equateRows(input, op.getRole(number));
  for (const Reduction &reduction : op.getReductions())
    for (Value result : reduction.results)
      equateRows(result, getReadingRole(reduction.reducer.getKeep()));
}

void Sizes::visit(Operation *op) {
  if (auto loops = dyn_cast<linalg::LinalgOp>(op); loops && loops.hasPureTensorSemantics())
    visitLoops(loops);
  if (auto sweep = dyn_cast<ReduceOp>(op); sweep && isKernel)
    visitSweep(sweep);
  if (op->getNumResults() == 0)
    return;
  auto copy = [&](Value from, Value to) {
    for (unsigned dim : llvm::seq(std::min(getRankOrZero(from), getRankOrZero(to))))
      define(to, dim, get(from, dim));
  };
  auto multiply = [&](Value tensor, ArrayRef<int64_t> dims) {
    Size size;
    for (int64_t dim : dims)
      size = size * get(tensor, dim);
    return size;
  };
  Value result = op->getResult(0);
  auto assign = [&](ArrayRef<OpFoldResult> extents) {
    for (auto [dim, extent] : llvm::enumerate(extents))
      define(result, dim, getExtent(extent));
  };
  if (auto passing = dyn_cast<DestinationStyleOpInterface>(op)) {
    for (auto [init, own] : llvm::zip(passing.getDpsInits(), op->getResults()))
      copy(init, own);
  } else if (isa<tensor::CastOp>(op)) {
    copy(op->getOperand(0), result);
  } else if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    assign(empty.getMixedSizes());
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    assign(expand.getMixedOutputShape());
    for (auto [dim, group] : llvm::enumerate(expand.getReassociationIndices()))
      equate(get(expand.getSrc(), dim), multiply(result, group));
  } else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    auto shape = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
    for (unsigned dim : llvm::seq(shape ? getRankOrZero(result) : 0))
      if (std::optional<Size> size = evaluate(shape.getElements()[dim]); size && size->factor >= 0)
        define(result, dim, *size);
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    for (auto [dim, group] : llvm::enumerate(collapse.getReassociationIndices()))
      define(result, dim, multiply(collapse.getSrc(), group));
  } else if (op->hasTrait<OpTrait::Elementwise>() && getRankOrZero(result) > 0) {
    visitElementwise(op);
  } else if (std::optional<Size> size = compute(op)) {
    integers[result] = *size;
  }
}

OpFoldResult Sizes::materialize(OpBuilder &builder, Location loc, const Size &size) {
  if (size.isStatic())
    return builder.getIndexAttr(size.factor);
  Value product;
  if (size.factor != 1)
    product = arith::ConstantIndexOp::create(builder, loc, size.factor);
  for (unsigned symbol : size.symbols) {
    auto [value, dim] = symbols[symbol];
    if (dim >= 0)
      value = tensor::DimOp::create(builder, loc, value, dim);
    product = product ? arith::MulIOp::create(builder, loc, product, value) : value;
  }
  return product;
}
