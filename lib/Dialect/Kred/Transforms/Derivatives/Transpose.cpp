// Reverse mode within a formula: the transpose of each op that tangents are made of.

#include "Derivatives.h"

#include "../Factors.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kred;

namespace {

/// A cotangent that counts only where its mask is set. Multiplying a zero into the slope of an
/// untaken branch could give NaN, so the mask travels along, and is applied as late as possible.
struct Masked {
  Expr value;
  /// Empty if all features count.
  Expr mask = {};
  /// The value is already 0 where the mask is clear.
  bool isClean = false;

  Expr get() const {
    if (!mask || isClean)
      return value;
    // The cotangents of x and y in x - y can then share their select.
    if (auto negation = value.get().getDefiningOp<arith::NegFOp>())
      return -select(mask, value.wrap(negation.getOperand()));
    return select(mask, value);
  }
  Masked with(Expr other) const { return {other, mask}; }
  Masked where(Expr condition) const { return {value, mask ? mask & condition : condition}; }
  Masked extract(int64_t start, int64_t width) const {
    return {value.extract(start, width), mask.extract(start, width), isClean};
  }
  Masked broadcast(int64_t width) const {
    return {value.broadcast(width), mask.broadcast(width), isClean};
  }
  Masked permute(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) const {
    return {value.permute(shape, axes), mask.permute(shape, axes), isClean};
  }

  /// For a map that mixes features. Its result counts if any of them does.
  Masked mix(function_ref<Expr(Expr)> map) const {
    if (!mask || mask.narrow().width() == 1) {
      Expr result = map(value);
      return {result, mask ? mask.narrow().broadcast(result.width()) : mask};
    }
    Expr result = map(get());
    Expr any = compare(apply<MaxOp>(select(mask, value.like(1))), arith::CmpFPredicate::OGT, 0);
    return {result, any.broadcast(result.width())};
  }
};

bool isInverse(Expr mask, Expr other) {
  auto flip = mask.narrow().get().getDefiningOp<arith::XOrIOp>();
  return flip && flip.getLhs() == other.narrow().get() && matchPattern(flip.getRhs(), m_One());
}

Masked operator+(const Masked &a, const Masked &b) {
  if (!a.value || !b.value)
    return a.value ? a : b;
  if (a.mask && b.mask && a.mask.narrow().get() == b.mask.narrow().get())
    return {a.value + b.value, a.mask, a.isClean && b.isClean};
  if (a.mask && b.mask && (isInverse(a.mask, b.mask) || isInverse(b.mask, a.mask)))
    return {select(a.mask, a.value, b.value)};
  Expr first = a.get(), total = first + b.get();
  return {total, a.mask && b.mask ? a.mask | b.mask : Expr(), true};
}

/// The cotangent of the features from `start` on.
struct Piece {
  int64_t start;
  Masked cotangent;

  int64_t getEnd() const { return start + cotangent.value.width(); }
};

/// Adds up pieces, which may overlap and leave gaps.
Masked assemble(ArrayRef<Piece> pieces, int64_t width) {
  SmallVector<int64_t> cuts{0, width};
  for (const Piece &piece : pieces)
    cuts.append({piece.start, piece.getEnd()});
  llvm::sort(cuts);
  cuts.erase(llvm::unique(cuts), cuts.end());
  SmallVector<Masked> spans(cuts.size() - 1);
  for (const Piece &piece : pieces)
    for (size_t at = llvm::lower_bound(cuts, piece.start) - cuts.begin(); cuts[at] < piece.getEnd();
         ++at)
      spans[at] =
          spans[at] + piece.cotangent.extract(cuts[at] - piece.start, cuts[at + 1] - cuts[at]);
  if (spans.size() == 1)
    return spans[0];

  Expr zero = pieces[0].cotangent.value.like(0);
  Expr never = compare(zero, arith::CmpFPredicate::AlwaysFalse, zero);
  SmallVector<Expr> values, masks;
  bool isMasked = false, isClean = true;
  for (auto [at, span] : llvm::enumerate(spans)) {
    int64_t count = cuts[at + 1] - cuts[at];
    values.push_back(span.value ? span.value : zero.broadcast(count));
    masks.push_back(span.mask ? span.mask : never.like(span.value ? 1 : 0, count));
    isMasked |= span.mask || !span.value;
    isClean &= !span.mask || span.isClean;
  }
  return {concat(values), isMasked ? concat(masks) : Expr(), isClean};
}

/// The sum of a cotangent's features. Numbers stay outside a wide one, which leaves a dot product.
Expr sumFeatures(Expr cotangent) {
  Factors factors;
  if (cotangent.width() >= kLeastProductWidth)
    factors.add(cotangent.get());
  if (factors.numbers.empty() || factors.vectors.empty())
    return sum(cotangent);
  Expr product = cotangent.wrap(factors.vectors[0]);
  for (Value vector : llvm::drop_begin(factors.vectors))
    product = product * cotangent.wrap(vector);
  Expr total = sum(product);
  for (Value number : factors.numbers)
    total = total * cotangent.wrap(number).extract(0, 1);
  return factors.isNegated ? -total : total;
}

// For c = a b, where a has `rows` rows and b has `depth`.

Expr transposeToLhs(Expr c, Expr b, int64_t rows, int64_t columns) {
  if (rows == 1 && columns > 1)
    return contract(b, c, columns);
  return contract(c, b.permute({b.width() / columns, columns}, {1, 0}), columns);
}

Expr transposeToRhs(Expr c, Expr a, int64_t rows, int64_t columns) {
  if (columns == 1)
    return contract(c, a, rows);
  return contract(a.permute({rows, a.width() / rows}, {1, 0}), c, rows);
}

class Transposer {
public:
  Transposer(ImplicitLocOpBuilder &builder, const RuleBodies &rules, ArrayRef<Operation *> formula,
             ValueRange tangents)
      : builder(builder), rules(rules), linear(llvm::from_range, tangents) {
    for (Operation &op : llvm::make_pointee_range(formula)) {
      if (llvm::any_of(op.getOperands(), [&](Value operand) { return linear.contains(operand); })) {
        linear.insert(op.getResult(0));
        ops.push_back(&op);
      }
    }
  }

  void add(Value value, const Masked &cotangent, int64_t start = 0) {
    if (linear.contains(value))
      pieces[value].push_back({start, cotangent});
  }

  Transposed run(ValueRange tangents) {
    for (Operation *op : llvm::reverse(ops)) {
      builder.setLoc(op->getLoc());
      if (pieces.contains(op->getResult(0)))
        visit(op, take(op->getResult(0)));
    }
    for (Value tangent : tangents)
      if (pieces.contains(tangent))
        result.cotangents[tangent] = take(tangent).get();
    return std::move(result);
  }

private:
  Masked take(Value value) { return assemble(pieces[value], getWidth(value)); }

  void visit(Operation *op, const Masked &c) {
    Value first = op->getOperand(0), last = op->getOperands().back();
    // Of a product.
    bool isOnLeft = linear.contains(first);
    Value tangent = isOnLeft ? first : last;
    Expr factor(builder, isOnLeft ? last : first);
    TypeSwitch<Operation *>(op)
        .Case([&](arith::AddFOp) {
          add(first, c);
          add(last, c);
        })
        .Case([&](arith::SubFOp) {
          add(first, c);
          add(last, {-c.value, c.mask, c.isClean});
        })
        .Case([&](arith::NegFOp) { add(first, {-c.value, c.mask, c.isClean}); })
        .Case([&](arith::MulFOp) { add(tangent, c.with(c.value * factor)); })
        .Case([&](arith::DivFOp) { add(first, c.with(c.value / factor)); })
        .Case([&](arith::SelectOp choice) {
          add(choice.getTrueValue(), c.where({builder, first}));
          add(choice.getFalseValue(), c.where(invert({builder, first})));
        })
        .Case([&](SumOp) { add(first, c.broadcast(getWidth(first))); })
        .Case([&](BroadcastOp) { add(first, c.mix(sumFeatures)); })
        .Case([&](DotOp) { add(tangent, c.broadcast(factor.width()).with(c.value * factor)); })
        .Case([&](ContractOp product) {
          add(tangent, c.mix([&](Expr value) {
            return (isOnLeft ? transposeToLhs : transposeToRhs)(value, factor, product.getRows(),
                                                                product.getColumns());
          }));
        })
        .Case([&](ExtractOp part) { add(first, c, static_cast<int64_t>(part.getStart())); })
        .Case([&](ConcatOp) {
          int64_t start = 0;
          for (Value piece : op->getOperands()) {
            add(piece, c.extract(start, getWidth(piece)));
            start += getWidth(piece);
          }
        })
        .Case([&](PermuteOp order) {
          add(first, c.permute(order.getResultShape(), invertPermutationVector(order.getAxes())));
        })
        .Case([&](GatherOp) { result.scatters.push_back({first, last, c.get()}); })
        .Case([&](WithCotangentOp custom) {
          add(first, c.mix([&](Expr value) { return rules.instantiate(builder, custom, value); }));
        })
        .DefaultUnreachable("no rule makes a tangent with this op");
  }

  ImplicitLocOpBuilder &builder;
  const RuleBodies &rules;
  DenseSet<Value> linear;
  SmallVector<Operation *> ops;
  DenseMap<Value, SmallVector<Piece, 1>> pieces;
  Transposed result;
};

} // namespace

Transposed kred::transpose(ImplicitLocOpBuilder &builder, const RuleBodies &rules,
                           ValueRange tangents, ArrayRef<std::pair<Expr, Expr>> seeds) {
  Transposer transposer(builder, rules,
                        llvm::to_vector(llvm::make_pointer_range(*builder.getInsertionBlock())),
                        tangents);
  for (auto [value, cotangent] : seeds)
    transposer.add(value.get(), {cotangent});
  return transposer.run(tangents);
}

Expr kred::transpose(ImplicitLocOpBuilder &builder, const RuleBodies &rules,
                     ArrayRef<Operation *> ops, Value tangent, Value output, Expr cotangent,
                     int64_t start) {
  Transposer transposer(builder, rules, ops, tangent);
  transposer.add(output, {cotangent}, start);
  return transposer.run(tangent).cotangents.lookup(tangent);
}
