// One element of a tensor as an expression over named axes.

#ifndef KRED_INTEROP_LINALGTOKRED_TERMS_H
#define KRED_INTEROP_LINALGTOKRED_TERMS_H

#include "Sizes.h"

#include <map>
#include <set>

namespace kred::raising {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An index variable.
using Axis = unsigned;
/// As a subscript, the position that these variables count in row-major order. None is position 0.
using Axes = llvm::SmallVector<Axis, 4>;
/// A subscript for each dimension of a tensor.
using Subscripts = llvm::SmallVector<Axes, 4>;

Axes flatten(llvm::ArrayRef<Axes> subscripts);
/// Those of `axes` that are in `others`, or that are not, in the order of `axes`.
Axes intersect(llvm::ArrayRef<Axis> axes, llvm::ArrayRef<Axis> others);
Axes subtract(llvm::ArrayRef<Axis> axes, llvm::ArrayRef<Axis> others);
/// The position in `from` of each of `to`.
llvm::SmallVector<int64_t> getPermutation(llvm::ArrayRef<Axis> from, llvm::ArrayRef<Axis> to);

/// Equal terms of one `Terms` have one address.
struct Term {
  enum class Kind { Constant, Read, Apply, Reduce };

  Kind kind = Kind::Constant;
  mlir::Type type;
  double number = 0;
  /// A read's tensor or scalar.
  mlir::Value source;
  Subscripts subscripts;
  /// The name of the op that it applies.
  llvm::StringRef op;
  mlir::arith::CmpFPredicate predicate = mlir::arith::CmpFPredicate::AlwaysFalse;
  ReducerKind reducer = ReducerKind::Map;
  Axes reduced;
  llvm::SmallVector<const Term *, 2> operands;
  /// The axes that it varies with.
  Axes axes;
  unsigned depth = 0;
  /// It holds a `log2` or `log10` as a quotient, which can miss the whole number that the op gives.
  bool hasLogQuotient = false;

  template <typename Op> bool is() const { return op == Op::getOperationName(); }
  bool isRead() const { return kind == Kind::Read; }
  bool isConstant() const { return kind == Kind::Constant; }
  bool isConstant(double value) const { return isConstant() && number == value; }
  bool reduces(ReducerKind with) const { return kind == Kind::Reduce && reducer == with; }
  bool variesWith(llvm::ArrayRef<Axis> any) const { return !intersect(axes, any).empty(); }
  bool operator<(const Term &other) const;
};

/// Calls `visit` once on each term in `roots`, at any depth.
void walk(llvm::ArrayRef<const Term *> roots, llvm::function_ref<void(const Term *)> visit);

/// Owns terms and their axes.
class Terms {
public:
  const Term *constant(mlir::Type type, double number);
  const Term *read(mlir::Value source, llvm::ArrayRef<Axes> subscripts);
  const Term *apply(llvm::StringRef op, llvm::ArrayRef<const Term *> operands);
  template <typename Op> const Term *apply(llvm::ArrayRef<const Term *> operands) {
    return apply(Op::getOperationName(), operands);
  }
  const Term *compare(mlir::arith::CmpFPredicate predicate, const Term *lhs, const Term *rhs);
  /// `replacement` where `term` is NaN, and else `otherwise`.
  const Term *ifNan(const Term *term, const Term *replacement, const Term *otherwise);
  const Term *reduce(ReducerKind reducer, const Axes &reduced, const Term *body);
  /// A minimum or maximum that skips NaN. With `orNan`, it is NaN if that leaves no term.
  const Term *reduceNumbers(ReducerKind reducer, const Axes &reduced, const Term *body, bool orNan);
  /// The term with these fields, whose axes and depth follow from the others.
  const Term *intern(Term term);
  /// The body of a reduction, as a term over `axes`; null if they do not span its own.
  const Term *rebind(const Term *reduction, const Axes &axes);

  /// The axes that count through a loop or a dimension, which `owner` and `position` name. An op
  /// is never among its own operands, so a reduction that is named for it captures no axis.
  Axes getAxes(const void *owner, unsigned position, const Size &size);
  Size getSize(llvm::ArrayRef<Axis> axes) const;
  /// Deals `axes` out to dimensions of these sizes, which hold as many elements. It fails if an
  /// axis straddles two. Where it can, it then splits that axis, for the sake of the next attempt.
  std::optional<Subscripts> regroup(llvm::ArrayRef<Axis> axes, llvm::ArrayRef<Size> sizes);
  /// Whether an axis was split since the last call, so that terms should be read again.
  bool takeSplit() { return std::exchange(hasSplit, false); }
  size_t size() const { return terms.size(); }

private:
  struct AxisInfo {
    Size size;
    Axes parts = {};
  };

  Axis addAxis(const Size &size);
  Axes getParts(Axis axis) const;

  std::set<Term> terms;
  std::vector<AxisInfo> infos;
  std::map<std::pair<const void *, unsigned>, Axis> named;
  bool hasSplit = false;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_TERMS_H
