#include "Site.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

LogicalResult Site::checkLimit(int64_t moreVisits) const {
  constexpr int64_t kMostVisits = 100 * kMaxOps;
  OpCounter &counter = getCounter();
  counter.visits += moreVisits;
  if (counter.count > kMaxOps)
    return emitError(loc) << "the formula is past the limit of " << kMaxOps << " ops";
  if (counter.visits > kMostVisits)
    return emitError(loc) << "the formula's derivatives are past the limit of " << kMostVisits
                          << " steps";
  return success();
}

Type Site::type(int64_t width) const {
  if (width >= 1 && width <= kMaxWidth)
    return withWidth(builder.getF64Type(), width);
  error() << "the width must be from 1 to the limit of " << kMaxWidth << ", not " << width;
  return {};
}

Value Site::constant(double number, int64_t width) const {
  Type result = type(width);
  return result ? createSplat(builder, loc, result, number) : Value();
}

Value Site::broadcast(Value value, int64_t width) const {
  Type result = value ? type(width) : Type();
  if (!result)
    return {};
  if (getWidth(value) == width)
    return value;
  if (getWidth(value) == 1)
    return create<BroadcastOp>(result, value);
  error() << "widths " << width << " and " << getWidth(value)
          << " do not match; the dimensions must be equal, or one of them 1";
  return {};
}

LogicalResult Site::matchWidths(MutableArrayRef<Value> operands) const {
  if (llvm::is_contained(operands, Value()))
    return failure();
  int64_t width = 1;
  for (Value operand : operands)
    width = width == 1 ? getWidth(operand) : width;
  for (Value &operand : operands) {
    operand = broadcast(operand, width);
    if (!operand)
      return failure();
  }
  return success();
}

Value Site::choose(Value a, arith::CmpFPredicate predicate, Value b, Value then,
                   Value otherwise) const {
  std::array<Value, 4> all{a, b, then, otherwise};
  if (failed(matchWidths(all)))
    return {};
  return create<arith::SelectOp>(create<arith::CmpFOp>(predicate, all[0], all[1]), all[2], all[3]);
}

Value Site::compare(Value a, arith::CmpFPredicate predicate, Value b) const {
  return choose(a, predicate, b, constant(1), constant(0));
}

Value Site::power(Value base, Value exponent) const {
  if (!base || !exponent)
    return {};
  // Each squaring doubles the error so far, so large powers go through the logarithm.
  constexpr double kLargestExpanded = 16;
  std::optional<double> number = getWidth(exponent) == 1 ? matchSplat(exponent) : std::nullopt;
  if (!number || !(std::abs(*number) <= kLargestExpanded) || std::trunc(2 * *number) != 2 * *number)
    return apply<math::PowFOp>(base, exponent);

  auto halves = static_cast<unsigned>(std::abs(2 * *number));
  if (halves == 0)
    return constant(1, getWidth(base));
  Value result = halves % 2 == 1 ? apply<math::SqrtOp>(base) : Value(), square = base;
  for (unsigned bits = halves / 2; bits != 0; bits /= 2) {
    if (bits % 2 == 1)
      result = result ? apply<arith::MulFOp>(result, square) : square;
    if (bits > 1)
      square = apply<arith::MulFOp>(square, square);
  }
  if (*number > 0)
    return result;
  result = apply<arith::DivFOp>(constant(1), result);
  if (matchSplat(base) || halves == 2)
    return result;
  // The quotient rule would square the power, which may overflow.
  Value slope = apply<arith::DivFOp>(result, base);
  Value tangent = apply<arith::MulFOp>(apply<TangentOp>(base), exponent);
  return apply<WithDerivativeOp>(result, apply<arith::MulFOp>(tangent, slope));
}

static LogicalResult checkSpan(const Site &site, int64_t start, int64_t length, int64_t width) {
  if (start >= 0 && length >= 1 && start <= width - length)
    return success();
  return site.error() << length << (length == 1 ? " feature" : " features") << " from position "
                      << start << " cannot lie in a vector of width " << width;
}

Value Site::extract(Value value, int64_t start, int64_t width) const {
  if (failed(checkSpan(*this, start, width, getWidth(value))))
    return {};
  return create<ExtractOp>(type(width), value, start);
}

Value Site::embed(Value value, int64_t start, int64_t width) const {
  if (!type(width) || failed(checkSpan(*this, start, getWidth(value), width)))
    return {};
  SmallVector<Value> pieces;
  if (start > 0)
    pieces.push_back(constant(0, start));
  pieces.push_back(value);
  if (int64_t rest = width - start - getWidth(value); rest > 0)
    pieces.push_back(constant(0, rest));
  return concat(pieces);
}

Value Site::concat(ValueRange pieces) const {
  int64_t width = 0;
  for (Value piece : pieces)
    width += getWidth(piece);
  Type result = type(width);
  return result ? create<ConcatOp>(result, pieces) : Value();
}

Value Site::contract(Value lhs, Value rhs, int64_t depth) const {
  for (Value side : {lhs, rhs}) {
    if (getWidth(side) % depth != 0) {
      error() << "the matrix has width " << getWidth(side)
              << ", which is no multiple of the vector's width, " << depth;
      return {};
    }
  }
  Type result = type(getWidth(lhs) / depth * (getWidth(rhs) / depth));
  return result ? create<ContractOp>(result, lhs, rhs, depth) : Value();
}

Value Site::pin(Value value) const {
  return apply<WithDerivativeOp>(value, apply<TangentOp>(value));
}

bool kred::isVariable(Value value) {
  auto pinned = value.getDefiningOp<WithDerivativeOp>();
  auto tangent = pinned ? pinned.getRule().getDefiningOp<TangentOp>() : nullptr;
  return isa<BlockArgument>(value) || (tangent && tangent.getInput() == pinned.getInput());
}

std::optional<int64_t> kred::matchInteger(Value value) {
  constexpr double kLargestExact = 0x1p53;
  std::optional<double> number = getWidth(value) == 1 ? matchSplat(value) : std::nullopt;
  if (!number || !(std::abs(*number) <= kLargestExact) || std::trunc(*number) != *number)
    return std::nullopt;
  return static_cast<int64_t>(*number);
}
