// Arithmetic that emits IR, so that math functions and reducers read like their formulas.

#ifndef KRED_CONVERSION_EMIT_PACK_H
#define KRED_CONVERSION_EMIT_PACK_H

#include "kred/Runtime/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

#include <variant>

namespace kred {

class Pack;

/// Where IR goes, within one function.
class Emitter {
public:
  /// Constants go to the start of `entry`, and other ops, for now, to its end.
  Emitter(mlir::Block *entry, mlir::Location loc, const Target &target)
      : builder(mlir::OpBuilder::atBlockEnd(entry)), loc(loc), target(target), entry(entry) {}

  template <typename Op, typename... Arguments> Op create(Arguments &&...arguments) {
    return Op::create(builder, loc, std::forward<Arguments>(arguments)...);
  }

  /// A scalar or a vector, of floats or integers.
  mlir::Value constant(mlir::Type type, double number);
  mlir::Value integer(mlir::Type type, int64_t number);
  mlir::Value constant(mlir::TypedAttr value);
  /// A constant that LLVM cannot fold.
  mlir::Value opaqueConstant(mlir::Type type, double number);
  /// A small buffer that lasts as long as the function.
  mlir::Value allocateOnStack(mlir::Type element, int64_t size);

  mlir::OpBuilder builder;
  mlir::Location loc;
  const Target &target;
  /// Loops of constant length are unrolled, so that the arrays they index can live in registers.
  bool unrolls = false;

private:
  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<mlir::Value, mlir::Value> fenced;
};

/// A register tile: a few independent values of one type, scalars or vectors. Each operation emits
/// its op for all the parts in turn, which interleaves their dependency chains. A pack of one part
/// combines with any other, as if repeated.
class Pack {
public:
  Pack() = default;
  Pack(Emitter &emitter, mlir::ValueRange parts) : emitter(&emitter), parts(parts) {}

  explicit operator bool() const { return !parts.empty(); }
  size_t size() const { return parts.size(); }
  mlir::Value operator[](size_t part) const { return parts[parts.size() == 1 ? 0 : part]; }
  Emitter &getEmitter() const { return *emitter; }
  mlir::Type getType() const { return parts[0].getType(); }
  mlir::Type getElementType() const;
  unsigned getBitWidth() const { return getElementType().getIntOrFloatBitWidth(); }
  bool isFloat() const { return mlir::isa<mlir::FloatType>(getElementType()); }

  /// Constants of this pack's type.
  Pack like(double number) const { return {*emitter, emitter->constant(getType(), number)}; }
  Pack likeInteger(int64_t number) const { return {*emitter, emitter->integer(getType(), number)}; }
  /// One part, as a pack.
  Pack getPart(size_t part) const { return {*emitter, (*this)[part]}; }
  /// This pack, with exactly `count` parts.
  Pack spread(size_t count) const;
  /// A pack of `count` parts, each made by `make`.
  Pack generate(size_t count, llvm::function_ref<mlir::Value(size_t)> make) const;
  /// Applies a cast op, to get elements of another type.
  template <typename Op> Pack cast(mlir::Type element) const {
    if (element == getElementType())
      return *this;
    mlir::Type type = withElement(element);
    return generate(size(), [&](size_t part) { return emitter->create<Op>(type, parts[part]); });
  }

private:
  mlir::Type withElement(mlir::Type element) const;

  Emitter *emitter = nullptr;
  llvm::SmallVector<mlir::Value, 4> parts;
};

using Packs = llvm::SmallVector<Pack, 4>;

/// A pack, or a number that takes the type of the pack beside it.
class Operand {
public:
  Operand(const Pack &pack) : value(&pack) {}
  Operand(double number) : value(number) {}
  Operand(int64_t number) : value(number) {}
  Operand(int number) : value(int64_t{number}) {}

  const Pack *getPack() const;
  Pack resolve(const Pack &model) const;

private:
  std::variant<const Pack *, double, int64_t> value;
};

/// An op on each part of its operands.
template <typename Op, typename... Rest> Pack apply(const Pack &first, const Rest &...rest) {
  return first.generate(std::max({first.size(), rest.size()...}), [&](size_t part) {
    return first.getEmitter().create<Op>(first[part], rest[part]...);
  });
}

// On floats or integers. Integers compare as signed; floats compare false on NaN, but for !=.
Pack operator+(Operand a, Operand b);
Pack operator-(Operand a, Operand b);
Pack operator*(Operand a, Operand b);
Pack operator<(Operand a, Operand b);
Pack operator>(Operand a, Operand b);
Pack operator<=(Operand a, Operand b);
Pack operator>=(Operand a, Operand b);
Pack operator==(Operand a, Operand b);
Pack operator!=(Operand a, Operand b);
Pack select(const Pack &mask, Operand then, Operand otherwise);
/// a and b, swapped where the mask is set. For updating memory this beats `select`, which LLVM
/// would turn into a masked store: on AMD that takes tens of cycles.
std::pair<Pack, Pack> swapWhere(const Pack &mask, const Pack &a, const Pack &b);
/// `b` where either is NaN. That is what one x86 instruction does.
Pack lesser(Operand a, Operand b);
Pack greater(Operand a, Operand b);

// On floats.
Pack operator/(Operand a, Operand b);
Pack operator-(const Pack &a);
Pack compare(mlir::arith::CmpFPredicate predicate, Operand a, Operand b);
Pack isNan(const Pack &a);
Pack abs(const Pack &a);
Pack sqrt(const Pack &a);
Pack copySign(const Pack &magnitude, const Pack &sign);
/// a * b + c, with one rounding where the target can.
Pack mulAdd(Operand a, Operand b, Operand c);
/// total + term. If the term is a product that nothing has used, or its negation, the two are
/// fused.
Pack accumulate(const Pack &total, const Pack &term);
/// a + b, to the bit, but on the FMA units. AMD has separate adders, which a run of differences and
/// sums would saturate.
Pack addByFma(const Pack &a, const Pack &b);
/// `greater`, for a `b` that is never NaN.
Pack greaterNumber(const Pack &a, const Pack &b);
/// For code that reads a float's bits. Only a GPU's f64 has denormals left to flush.
Pack flushDenormal(const Pack &a);
Pack toBits(const Pack &a);

// On integers and masks.
Pack operator&(Operand a, Operand b);
Pack operator|(Operand a, Operand b);
Pack operator^(Operand a, Operand b);
Pack operator<<(const Pack &a, int bits);
/// Shifts zeros in.
Pack operator>>(const Pack &a, int bits);
Pack unsignedLess(const Pack &a, const Pack &b);
Pack fromBits(const Pack &a);
/// Whether the mask is set in any lane of any part, as an i1.
mlir::Value any(const Pack &mask);
/// The same for NaN, in packs of one type.
mlir::Value anyIsNan(llvm::ArrayRef<Pack> packs);

/// The layout of a float type.
struct FloatFormat {
  explicit FloatFormat(const Pack &pack) : wide(pack.getBitWidth() == 64) {}

  bool wide;
  int mantissaBits = wide ? 52 : 23;
  int bias = wide ? 1023 : 127;
  int64_t mantissaMask = (int64_t{1} << mantissaBits) - 1;
  /// From here on, floats are whole numbers.
  double wholeFrom = std::ldexp(1.0, mantissaBits);
  double largest = wide ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

} // namespace kred

#endif // KRED_CONVERSION_EMIT_PACK_H
