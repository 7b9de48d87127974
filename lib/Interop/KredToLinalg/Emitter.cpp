#include "Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace kred::tolinalg {

using Floats = arith::CmpFPredicate;
using Integers = arith::CmpIPredicate;

static SmallVector<Value> unwrap(ArrayRef<Val> values) {
  return llvm::to_vector_of<Value>(llvm::map_range(values, [](const Val &v) { return v.get(); }));
}

Val Val::like(const Operand &number) const { return emitter->make(getType(), number); }

Val Val::to(Type type) const {
  if (type == getType())
    return *this;
  if (type.isIndex() || getType().isIndex())
    return cast<arith::IndexCastOp>(type);
  bool widens = type.getIntOrFloatBitWidth() > getType().getIntOrFloatBitWidth();
  if (isa<FloatType>(type))
    return widens ? cast<arith::ExtFOp>(type) : cast<arith::TruncFOp>(type);
  return widens ? cast<arith::ExtSIOp>(type) : cast<arith::TruncIOp>(type);
}

template <typename FloatOp, typename IntegerOp> Val Val::combine(const Operand &other) const {
  return isa<FloatType>(getType()) ? apply<FloatOp>(other) : apply<IntegerOp>(other);
}

Val Val::compare(Floats floats, Integers integers, const Operand &other) const {
  Value rhs = like(other).value;
  return emitter->wrap(isa<FloatType>(getType())
                           ? emitter->createOrFold<arith::CmpFOp>(floats, value, rhs)
                           : emitter->createOrFold<arith::CmpIOp>(integers, value, rhs));
}

Val Val::operator+(const Operand &b) const { return combine<arith::AddFOp, arith::AddIOp>(b); }
Val Val::operator-(const Operand &b) const { return combine<arith::SubFOp, arith::SubIOp>(b); }
Val Val::operator*(const Operand &b) const { return combine<arith::MulFOp, arith::MulIOp>(b); }
Val Val::operator/(const Operand &b) const { return combine<arith::DivFOp, arith::DivSIOp>(b); }
Val Val::operator%(const Operand &b) const { return apply<arith::RemSIOp>(b); }
Val Val::operator&(const Operand &b) const { return apply<arith::AndIOp>(b); }
Val Val::operator|(const Operand &b) const { return apply<arith::OrIOp>(b); }
Val Val::operator==(const Operand &b) const { return compare(Floats::OEQ, Integers::eq, b); }
Val Val::operator!=(const Operand &b) const { return compare(Floats::UNE, Integers::ne, b); }
Val Val::operator<(const Operand &b) const { return compare(Floats::OLT, Integers::slt, b); }
Val Val::operator>(const Operand &b) const { return compare(Floats::OGT, Integers::sgt, b); }
Val Val::operator>=(const Operand &b) const { return compare(Floats::OGE, Integers::sge, b); }
Val Val::isNan() const { return compare(Floats::UNO, Integers::ne, *this); }
Val Val::isFinite() const { return apply<math::AbsFOp>() < kInf; }
Val Val::atLeast(const Operand &b) const { return combine<arith::MaximumFOp, arith::MaxSIOp>(b); }
Val Val::atMost(const Operand &b) const { return combine<arith::MinimumFOp, arith::MinSIOp>(b); }

Val Val::load(ArrayRef<Val> indices) const {
  return emitter->wrap(tensor::ExtractOp::create(*emitter, value, unwrap(indices)));
}

Val Val::store(ArrayRef<Val> indices, const Val &element) const {
  return emitter->wrap(tensor::InsertOp::create(*emitter, element.value, value, unwrap(indices)));
}

OpFoldResult Val::getSize(int64_t axis) const {
  int64_t size = llvm::cast<ShapedType>(getType()).getDimSize(axis);
  if (ShapedType::isStatic(size))
    return emitter->getIndexAttr(size);
  return tensor::DimOp::create(*emitter, value, axis).getResult();
}

Val select(const Val &condition, const Operand &yes, const Operand &no) {
  const Val &model = yes.value.get() ? yes.value : no.value;
  Value first = model.like(yes).get(), second = model.like(no).get();
  Emitter &emitter = condition.getEmitter();
  return emitter.wrap(emitter.createOrFold<arith::SelectOp>(condition.get(), first, second));
}

Vals join(ArrayRef<Val> first, ArrayRef<Val> second) {
  Vals both(first);
  llvm::append_range(both, second);
  return both;
}

Vals Emitter::wrapAll(ValueRange values) {
  return llvm::to_vector_of<Val>(llvm::map_range(values, [&](Value v) { return wrap(v); }));
}

Val Emitter::make(Type type, const Operand &number) {
  if (number.value.get())
    return number.value;
  TypedAttr value = isa<FloatType>(type) ? TypedAttr(getFloatAttr(type, number.real))
                                         : TypedAttr(getIntegerAttr(type, number.integer));
  return wrap(arith::ConstantOp::create(*this, value));
}

Val Emitter::toIndex(OpFoldResult size) {
  if (auto value = dyn_cast<Value>(size))
    return wrap(value);
  return index(cast<IntegerAttr>(cast<Attribute>(size)).getInt());
}

Vals Emitter::loop(const Val &first, const Val &end, const Vals &initial,
                   function_ref<Vals(const Val &, const Vals &)> body) {
  auto op = scf::ForOp::create(*this, first.get(), end.get(), index(1).get(), unwrap(initial));
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(*this,
                       unwrap(body(wrap(op.getInductionVar()), wrapAll(op.getRegionIterArgs()))));
  return wrapAll(op.getResults());
}

Vals Emitter::nest(ArrayRef<OpFoldResult> sizes, const Vals &initial, Body body) {
  if (sizes.empty())
    return body({}, initial);
  return loop(index(0), toIndex(sizes[0]), initial, [&](const Val &outer, const Vals &carried) {
    return nest(sizes.drop_front(), carried, [&](const Vals &inner, const Vals &innermost) {
      return body(join(outer, inner), innermost);
    });
  });
}

Vals Emitter::branch(const Val &condition, function_ref<Vals()> yes, const Vals &no) {
  SmallVector<Value> otherwise = unwrap(no);
  auto op = scf::IfOp::create(*this, TypeRange(ValueRange(otherwise)), condition.get(),
                              /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.thenBlock());
  scf::YieldOp::create(*this, unwrap(yes()));
  setInsertionPointToEnd(op.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return wrapAll(op.getResults());
}

Val Emitter::empty(ArrayRef<OpFoldResult> sizes, Type element) {
  return wrap(tensor::EmptyOp::create(*this, sizes, element));
}

Val Emitter::scratch(int64_t size, Type element) {
  InsertionGuard guard(*this);
  if (getInsertionBlock() != home)
    setInsertionPoint(home->findAncestorOpInBlock(*getInsertionBlock()->getParentOp()));
  return empty(OpFoldResult(getIndexAttr(size)), element);
}

Val Emitter::fill(const Val &tensor, const Val &element) {
  return wrap(linalg::FillOp::create(*this, element.get(), tensor.get()).getResult(0));
}

Vals Emitter::generic(const Vals &inputs, const Vals &outputs, ArrayRef<AffineMap> maps,
                      ArrayRef<utils::IteratorType> iterators, Body body) {
  SmallVector<Value> destinations = unwrap(outputs);
  auto op = linalg::GenericOp::create(*this, TypeRange(ValueRange(destinations)), unwrap(inputs),
                                      destinations, maps, iterators);
  InsertionGuard guard(*this);
  Block *block = createBlock(&op.getRegion());
  for (Value operand : op.getOperands())
    block->addArgument(getElementTypeOrSelf(operand), getLoc());
  Vals indices;
  for (size_t axis = 0; axis < iterators.size(); ++axis)
    indices.push_back(wrap(linalg::IndexOp::create(*this, axis)));
  linalg::YieldOp::create(*this, unwrap(body(indices, wrapAll(block->getArguments()))));
  return wrapAll(op.getResults());
}

Val Emitter::map(const Vals &inputs, Type element, function_ref<Val(const Vals &)> body) {
  auto type = cast<ShapedType>(inputs[0].getType());
  Sizes sizes;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    sizes.push_back(inputs[0].getSize(axis));
  AffineMap identity = getMultiDimIdentityMap(sizes.size());
  AffineMap repeating = identity.dropResult(type.getRank() - 1)
                            .insertResult(getAffineConstantExpr(0), sizes.size() - 1);
  SmallVector<AffineMap> maps;
  for (const Val &input : inputs)
    maps.push_back(cast<ShapedType>(input.getType()).getShape() == type.getShape() ? identity
                                                                                   : repeating);
  maps.push_back(identity);
  SmallVector<utils::IteratorType> iterators(sizes.size(), utils::IteratorType::parallel);
  return generic(inputs, {empty(sizes, element)}, maps, iterators,
                 [&](const Vals &, const Vals &elements) { return Vals{body(elements)}; })[0];
}

} // namespace kred::tolinalg
