#include "Pack.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using Floats = arith::CmpFPredicate;
using Integers = arith::CmpIPredicate;

static TypedAttr splat(Type type, TypedAttr element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? DenseElementsAttr::get(vector, Attribute(element)) : element;
}

Value Emitter::constant(TypedAttr value) {
  Value &result = constants[value];
  if (!result) {
    auto start = OpBuilder::atBlockBegin(entry);
    result = arith::ConstantOp::create(start, loc, value);
  }
  return result;
}

Value Emitter::constant(Type type, double number) {
  return constant(splat(type, builder.getFloatAttr(getElementTypeOrSelf(type), number)));
}

Value Emitter::integer(Type type, int64_t number) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return constant(type, static_cast<double>(number));
  return constant(splat(type, builder.getIntegerAttr(element, number)));
}

Value Emitter::opaqueConstant(Type type, double number) {
  Value plain = constant(type, number), &result = fenced[plain];
  if (!result) {
    OpBuilder after(entry, std::next(plain.getDefiningOp()->getIterator()));
    result = LLVM::CallIntrinsicOp::create(after, loc, type,
                                           after.getStringAttr("llvm.arithmetic.fence"), plain)
                 .getResult(0);
  }
  return result;
}

Value Emitter::allocateOnStack(Type element, int64_t size) {
  auto start = OpBuilder::atBlockBegin(entry);
  return memref::AllocaOp::create(start, loc, MemRefType::get({size}, element));
}

Type Pack::getElementType() const { return getElementTypeOrSelf(getType()); }

Type Pack::withElement(Type element) const {
  auto vector = dyn_cast<VectorType>(getType());
  return vector ? vector.clone(element) : element;
}

Pack Pack::spread(size_t count) const {
  return generate(count, [&](size_t part) { return (*this)[part]; });
}

Pack Pack::generate(size_t count, function_ref<Value(size_t)> make) const {
  Pack result(*emitter, {});
  for (size_t part = 0; part < count; ++part)
    result.parts.push_back(make(part));
  return result;
}

const Pack *Operand::getPack() const {
  const auto *pack = std::get_if<const Pack *>(&value);
  return pack ? *pack : nullptr;
}

Pack Operand::resolve(const Pack &model) const {
  if (const auto *number = std::get_if<double>(&value))
    return model.like(*number);
  if (const auto *number = std::get_if<int64_t>(&value))
    return model.likeInteger(*number);
  return *getPack();
}

static std::pair<Pack, Pack> resolve(Operand a, Operand b) {
  const Pack &model = a.getPack() ? *a.getPack() : *b.getPack();
  return {a.resolve(model), b.resolve(model)};
}

template <typename FloatOp, typename IntegerOp = FloatOp> static Pack binary(Operand a, Operand b) {
  auto [lhs, rhs] = resolve(a, b);
  return lhs.isFloat() ? apply<FloatOp>(lhs, rhs) : apply<IntegerOp>(lhs, rhs);
}

template <typename Op, typename Predicate>
static Pack compareWith(Predicate predicate, const Pack &a, const Pack &b) {
  return a.generate(std::max(a.size(), b.size()), [&](size_t part) {
    return a.getEmitter().create<Op>(predicate, a[part], b[part]);
  });
}

static Pack compareEither(Floats floats, Integers integers, Operand a, Operand b) {
  auto [lhs, rhs] = resolve(a, b);
  return lhs.isFloat() ? compareWith<arith::CmpFOp>(floats, lhs, rhs)
                       : compareWith<arith::CmpIOp>(integers, lhs, rhs);
}

namespace kred {

Pack operator+(Operand a, Operand b) { return binary<arith::AddFOp, arith::AddIOp>(a, b); }
Pack operator-(Operand a, Operand b) { return binary<arith::SubFOp, arith::SubIOp>(a, b); }
Pack operator*(Operand a, Operand b) { return binary<arith::MulFOp, arith::MulIOp>(a, b); }
Pack operator/(Operand a, Operand b) { return binary<arith::DivFOp>(a, b); }
Pack operator&(Operand a, Operand b) { return binary<arith::AndIOp>(a, b); }
Pack operator|(Operand a, Operand b) { return binary<arith::OrIOp>(a, b); }
Pack operator^(Operand a, Operand b) { return binary<arith::XOrIOp>(a, b); }
Pack operator<<(const Pack &a, int bits) { return binary<arith::ShLIOp>(a, bits); }
Pack operator>>(const Pack &a, int bits) { return binary<arith::ShRUIOp>(a, bits); }
Pack operator-(const Pack &a) { return apply<arith::NegFOp>(a); }

Pack operator<(Operand a, Operand b) { return compareEither(Floats::OLT, Integers::slt, a, b); }
Pack operator>(Operand a, Operand b) { return compareEither(Floats::OGT, Integers::sgt, a, b); }
Pack operator<=(Operand a, Operand b) { return compareEither(Floats::OLE, Integers::sle, a, b); }
Pack operator>=(Operand a, Operand b) { return compareEither(Floats::OGE, Integers::sge, a, b); }
Pack operator==(Operand a, Operand b) { return compareEither(Floats::OEQ, Integers::eq, a, b); }
Pack operator!=(Operand a, Operand b) { return compareEither(Floats::UNE, Integers::ne, a, b); }

Pack compare(Floats predicate, Operand a, Operand b) {
  auto [lhs, rhs] = resolve(a, b);
  return compareWith<arith::CmpFOp>(predicate, lhs, rhs);
}

Pack unsignedLess(const Pack &a, const Pack &b) {
  return compareWith<arith::CmpIOp>(Integers::ult, a, b);
}
Pack isNan(const Pack &a) { return compare(Floats::UNO, a, a); }

Pack select(const Pack &mask, Operand then, Operand otherwise) {
  auto [a, b] = resolve(then, otherwise);
  return apply<arith::SelectOp>(mask, a, b);
}

std::pair<Pack, Pack> swapWhere(const Pack &mask, const Pack &a, const Pack &b) {
  if (a.getEmitter().target.isGpu())
    return {select(mask, b, a), select(mask, a, b)};
  Pack difference = select(mask, toBits(a) ^ toBits(b), 0);
  auto flip = [&](const Pack &x) {
    return (toBits(x) ^ difference).cast<arith::BitcastOp>(x.getElementType());
  };
  return {flip(a), flip(b)};
}

Pack lesser(Operand a, Operand b) { return select(a < b, a, b); }
Pack greater(Operand a, Operand b) { return select(a > b, a, b); }
Pack abs(const Pack &a) { return apply<math::AbsFOp>(a); }
Pack sqrt(const Pack &a) { return apply<math::SqrtOp>(a); }
Pack copySign(const Pack &magnitude, const Pack &sign) {
  return apply<math::CopySignOp>(magnitude, sign);
}

Pack mulAdd(Operand a, Operand b, Operand c) {
  auto [lhs, rhs] = resolve(a, b);
  if (!lhs.getEmitter().target.hasFma)
    return lhs * rhs + c;
  return apply<math::FmaOp>(lhs, rhs, c.resolve(lhs));
}

Pack accumulate(const Pack &total, const Pack &term) {
  auto operand = [](const Pack &pack, unsigned number) {
    return pack.generate(
        pack.size(), [&](size_t part) { return pack[part].getDefiningOp()->getOperand(number); });
  };
  bool isNegated = term[0].getDefiningOp<arith::NegFOp>() != nullptr;
  Pack product = isNegated ? operand(term, 0) : term;
  if (!term.getEmitter().target.hasFma || !product[0].getDefiningOp<arith::MulFOp>() ||
      !llvm::all_of(product[0].getUsers(),
                    [](Operation *user) { return isa<arith::NegFOp>(user) && user->use_empty(); }))
    return isNegated ? total - product : total + term;
  Pack factor = operand(product, 0);
  return mulAdd(isNegated ? -factor : factor, operand(product, 1), total);
}

Pack addByFma(const Pack &a, const Pack &b) {
  Emitter &emitter = a.getEmitter();
  if (!emitter.target.hasFma || emitter.target.isGpu())
    return a + b;
  return mulAdd(b, Pack(emitter, emitter.opaqueConstant(a.getType(), 1)), a);
}

Pack greaterNumber(const Pack &a, const Pack &b) {
  return a.getEmitter().target.isGpu() ? apply<arith::MaxNumFOp>(a, b) : greater(a, b);
}

Pack flushDenormal(const Pack &a) {
  if (!a.getEmitter().target.isGpu() || !FloatFormat(a).wide)
    return a;
  return select(abs(a) < std::numeric_limits<double>::min(), a * 0.0, a);
}

Pack toBits(const Pack &a) {
  return a.cast<arith::BitcastOp>(a.getEmitter().builder.getIntegerType(a.getBitWidth()));
}

Pack fromBits(const Pack &a) {
  Builder &builder = a.getEmitter().builder;
  return a.cast<arith::BitcastOp>(a.getBitWidth() == 64 ? builder.getF64Type()
                                                        : builder.getF32Type());
}

Value any(const Pack &mask) {
  Emitter &emitter = mask.getEmitter();
  Value all = mask[0];
  for (size_t part = 1; part < mask.size(); ++part)
    all = emitter.create<arith::OrIOp>(all, mask[part]);
  if (!isa<VectorType>(all.getType()))
    return all;
  return emitter.create<vector::ReductionOp>(vector::CombiningKind::OR, all);
}

Value anyIsNan(ArrayRef<Pack> packs) {
  Packs parts;
  for (const Pack &pack : packs)
    for (size_t part = 0; part < pack.size(); ++part)
      parts.push_back(pack.getPart(part));
  Pack found;
  for (size_t at = 0; at < parts.size(); at += 2) {
    Pack either = compare(Floats::UNO, parts[at], parts[std::min(at + 1, parts.size() - 1)]);
    found = found ? found | either : either;
  }
  return any(found);
}

} // namespace kred
