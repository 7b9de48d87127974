// Opening reads, and the ops that only move elements.

#include "Reader.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

/// Terms are visited by recursion, which must fit a thread's stack.
constexpr unsigned kMaxDepth = 1000;

/// The number in a constant scalar, or in every element of a constant tensor.
static std::optional<double> matchNumber(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (auto fill = value.getDefiningOp<linalg::FillOp>(); fill && fill.value().getType() == type)
    value = fill.value();
  APFloat real(0.0);
  if ((type.isF32() || type.isF64()) && matchPattern(value, m_ConstantFloat(&real)))
    return real.convertToDouble();
  APInt integer;
  if (matchPattern(value, m_ConstantInt(&integer)) && integer.isSignedIntN(32))
    return static_cast<double>(integer.getSExtValue());
  return std::nullopt;
}

std::nullptr_t Reader::refuse(const Twine &why) {
  reason = why.str();
  return nullptr;
}

const Term *Reader::read(Value value, ArrayRef<Axes> subscripts) {
  if (std::optional<double> number = matchNumber(value))
    return terms.constant(getElementTypeOrSelf(value), *number);
  return terms.read(value, subscripts);
}

const Term *Reader::readAny(Value value) {
  Subscripts subscripts;
  if (auto type = dyn_cast<RankedTensorType>(value.getType()))
    for (unsigned dim : llvm::seq<unsigned>(type.getRank()))
      subscripts.push_back(
          terms.getAxes(value.getAsOpaquePointer(), dim, scope.sizes.get(value, dim)));
  return read(value, subscripts);
}

bool Reader::isPlain(const Term *read) {
  auto type = dyn_cast<RankedTensorType>(read->source.getType());
  if (!type)
    return read->source.getType().isIntOrFloat();
  auto shape = llvm::map_to_vector(
      read->subscripts, [&](const Axes &axes) { return terms.getSize(axes).getExtent(); });
  return !type.getEncoding() && flatten(read->subscripts).size() == read->axes.size() &&
         succeeded(verifyCompatibleShape(type.getShape(), shape));
}

const Term *Reader::defineReshape(Operation *op, const Subscripts &subscripts) {
  Value source = op->getOperand(0);
  auto type = cast<RankedTensorType>(source.getType());
  if (isa<tensor::CastOp>(op))
    return read(source, subscripts);
  SmallVector<Size> sizes;
  for (unsigned dim : llvm::seq<unsigned>(type.getRank()))
    sizes.push_back(scope.sizes.get(source, dim));

  Subscripts inner;
  auto deal = [&](ArrayRef<Axes> from, size_t count) {
    std::optional<Subscripts> dealt =
        terms.regroup(flatten(from), ArrayRef(sizes).slice(inner.size(), count));
    if (dealt)
      llvm::append_range(inner, *dealt);
    return dealt.has_value();
  };
  bool isDealt = true;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (const ReassociationIndices &group : expand.getReassociationIndices())
      isDealt = isDealt && deal(ArrayRef(subscripts).slice(group[0], group.size()), 1);
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
             collapse && !subscripts.empty()) {
    for (auto [subscript, group] : llvm::zip(subscripts, collapse.getReassociationIndices()))
      isDealt = isDealt && deal(subscript, group.size());
  } else {
    isDealt = deal(subscripts, sizes.size());
  }
  if (!isDealt)
    return refuse("'" + op->getName().getStringRef() + "' cuts across its axes");
  return read(source, inner);
}

const Term *Reader::define(Value value, const Subscripts &subscripts) {
  if (Value decomposed = scope.decompositions.lookup(value))
    return read(decomposed, subscripts);
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != &scope.block)
    return refuse("it is an input");
  auto isDense = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() && !llvm::is_contained(tensor.getShape(), 0)
                  : !isa<ShapedType>(type);
  };
  StringRef name = op->getName().getStringRef();
  if (!llvm::all_of(op->getOperandTypes(), isDense) || !isDense(value.getType()))
    return refuse("'" + name + "' is not on dense, ranked tensors that have elements");
  if (!isMemoryEffectFree(op))
    return refuse("'" + name + "' has side effects");

  if (auto loops = dyn_cast<linalg::LinalgOp>(op))
    return defineLoops(loops, cast<OpResult>(value).getResultNumber(), subscripts);
  if (isa<tensor::CastOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ReshapeOp>(op))
    return defineReshape(op, subscripts);
  if (isa<tensor::FromElementsOp, tensor::ExtractOp>(op) && op->getNumOperands() == 1)
    return read(op->getOperand(0), {});
  if (auto select = dyn_cast<arith::SelectOp>(op))
    if (std::optional<Size> truth = scope.sizes.evaluate(select.getCondition()))
      return read(truth->isOne() ? select.getTrueValue() : select.getFalseValue(), subscripts);
  if (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1) {
    SmallVector<const Term *> operands;
    for (Value operand : op->getOperands())
      operands.push_back(
          read(operand, isa<ShapedType>(operand.getType()) ? subscripts : Subscripts()));
    if (const Term *term = applyScalarOp(terms, op, operands))
      return term;
  }
  return refuse("it comes from '" + name + "'");
}

const Term *Reader::open(const Term *read) {
  if (const Term *known = opened.lookup(read))
    return known;
  const Term *term = define(read->source, read->subscripts);
  if (term)
    opened[read] = term;
  return term;
}

const Term *Reader::peel(const Term *term) {
  while (const Term *inner = term->isRead() ? open(term) : nullptr)
    term = inner;
  return term;
}

const Term *Reader::expand(const Term *root, function_ref<bool(const Term *)> mustOpen) {
  DenseMap<const Term *, const Term *> expanded;
  auto visit = [&](auto &self, const Term *term, unsigned depth) -> const Term * {
    if (const Term *known = expanded.lookup(term))
      return known;
    if (depth + term->depth > kMaxDepth || terms.size() > kMaxOps)
      return refuse("its formula is too large");
    Term copy = *term;
    for (const Term *&operand : copy.operands) {
      operand = self(self, operand, depth + 1);
      if (!operand)
        return nullptr;
    }
    const Term *result = terms.intern(copy);
    if (term->isRead()) {
      const Term *inner = open(term);
      if (mustOpen(term) || (inner && (inner->isRead() || inner->isConstant())))
        result = inner ? self(self, inner, depth + 1) : nullptr;
    }
    if (result && result->depth > kMaxDepth)
      return refuse("its formula is too large");
    return expanded[term] = result;
  };
  return visit(visit, root, 0);
}
