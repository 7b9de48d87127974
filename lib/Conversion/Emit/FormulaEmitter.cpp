#include "FormulaEmitter.h"

#include "Coordinates.h"
#include "WideSum.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

bool kred::isLooped(ContractOp op) {
  constexpr int64_t kMostUnrolledProducts = 64;
  return isWide(op) || op.getInner() > kMaxUnrolledWidth ||
         getWidth(op) * op.getInner() > kMostUnrolledProducts;
}

SmallVector<OperandRange> kred::splitIntoRuns(ConcatOp op) {
  SmallVector<OperandRange> runs;
  int64_t unrolled = 0;
  for (auto [number, piece] : llvm::enumerate(op.getInputs())) {
    int64_t features = isWide(piece) ? 1 : getWidth(piece);
    if (number == 0 || unrolled + features > kMaxUnrolledWidth) {
      runs.push_back(op.getInputs().slice(number, 0));
      unrolled = 0;
    }
    runs.back() = op.getInputs().slice(number - runs.back().size(), runs.back().size() + 1);
    unrolled += features;
  }
  return runs;
}

static Pack addProduct(const Pack &total, const Pack &a, const Pack &b) {
  return total ? mulAdd(a, b, total) : a * b;
}

Pack FormulaEmitter::get(Value value, const Index &feature) {
  bool simple = feature.isConstant() || (feature.terms.size() == 1 && feature.terms[0].second == 1);
  std::tuple key(value, feature.isConstant() ? Value() : feature.terms[0].first, feature.offset);
  if (auto found = known.find(key); simple && found != known.end())
    return found->second;
  Pack result = load(value, feature);
  if (!result)
    result = compute(value, feature);
  if (simple)
    known[key] = result;
  return result;
}

void FormulaEmitter::getAll(ValueRange pieces, int64_t start, Storer store) {
  for (Value piece : pieces) {
    forEach(getWidth(piece), isWide(piece),
            [&](FormulaEmitter &inner, const Index &c) { store(c + start, inner.get(piece, c)); });
    start += getWidth(piece);
  }
}

void FormulaEmitter::computeAll(Value value, Storer store) {
  auto contract = value.getDefiningOp<ContractOp>();
  forEach(getWidth(value), contract ? isLooped(contract) : isWide(value),
          [&](FormulaEmitter &inner, const Index &c) {
            Pack result = inner.compute(value, c);
            store(c, result);
            if (c.isConstant())
              inner.known[{value, Value(), c.offset}] = result;
          });
}

void FormulaEmitter::forEach(int64_t count, bool looped,
                             function_ref<void(FormulaEmitter &, const Index &)> body) {
  if (looped) {
    return emitLoop(zero.getEmitter(), count, [&](const Index &c) {
      FormulaEmitter inner = nested();
      body(inner, c);
    });
  }
  for (int64_t c = 0; c < count; ++c)
    body(*this, c);
}

Pack FormulaEmitter::compute(Value value, const Index &feature) {
  Emitter &emitter = zero.getEmitter();
  llvm::SaveAndRestore located(emitter.loc, value.getLoc());
  return TypeSwitch<Operation *, Pack>(value.getDefiningOp())
      .Case([&](arith::ConstantOp op) { return computeConstant(op, feature); })
      .Case([&](BroadcastOp op) { return get(op.getInput(), 0); })
      .Case([&](AssumeNormalOp op) { return get(op.getInput(), feature); })
      .Case([&](ExtractOp op) {
        return get(op.getInput(), feature + static_cast<int64_t>(op.getStart()));
      })
      .Case<IndexOp, SizeOp, GatherOp>([&](Operation *op) { return index(*this, op, feature); })
      .Case([&](FloorIndexOp op) {
        return floorIndex(get(op.getInput(), feature), getElementType(op));
      })
      .Case([&](ConfineOp op) {
        Pack coordinate = get(op.getInput(), feature);
        return confine(op.getRule(), coordinate, get(op.getSize(), feature));
      })
      .Case([&](ContractOp op) { return computeContraction(op, feature); })
      .Case([&](PermuteOp op) { return computePermutation(op, feature); })
      .Case([&](MinOp op) { return computeExtremum<arith::MinimumFOp>(op.getInput(), kInfinity); })
      .Case([&](MaxOp op) { return computeExtremum<arith::MaximumFOp>(op.getInput(), -kInfinity); })
      .Case([&](ConcatOp op) {
        int64_t position = feature.offset;
        auto piece = op.getInputs().begin();
        for (; position >= getWidth(*piece); ++piece)
          position -= getWidth(*piece);
        return get(*piece, position);
      })
      .Case([&](IotaOp) {
        if (feature.isConstant())
          return zero.likeInteger(feature.offset);
        VectorType integers = cast<VectorType>(zero.getType()).clone(emitter.builder.getI32Type());
        return splatIndex(emitter, feature, integers).cast<arith::SIToFPOp>(zero.getElementType());
      })
      .Case([&](RsqrtOp op) {
        Pack x = get(op.getInput(), feature);
        return select(x == 0.0, 0.0, 1.0 / sqrt(x));
      })
      .Case<SumOp, DotOp, SqDistOp>([&](Operation *op) {
        return sum(getWidth(op->getOperand(0)),
                   [&](FormulaEmitter &inner, const Index &c, const Pack &total) {
                     return inner.addShare(op, c, total);
                   });
      })
      .Case([&](arith::SelectOp op) {
        return skipsGuards && isGuard(op) ? get(op.getTrueValue(), feature)
                                          : computeElementwise(op, feature);
      })
      .Case([&](arith::DivFOp op) { return computeQuotient(op, feature); })
      .Case([&](math::AbsFOp op) {
        auto difference = op.getOperand().getDefiningOp<arith::SubFOp>();
        if (!difference || !difference->hasOneUse())
          return computeElementwise(op, feature);
        if (Pack stored = load(difference, feature))
          return abs(stored);
        return abs(subtractEitherWay(difference.getLhs(), difference.getRhs(), feature));
      })
      .Default([&](Operation *op) { return computeElementwise(op, feature); });
}

Type FormulaEmitter::getElementType(Value value) const {
  Type element = getElementTypeOrSelf(value);
  return integerType && element.isInteger(64) ? integerType : element;
}

Pack FormulaEmitter::addShare(Operation *fold, const Index &feature, const Pack &total) {
  Value first = fold->getOperand(0);
  if (isa<SqDistOp>(fold)) {
    Pack difference = subtractEitherWay(first, fold->getOperand(1), feature);
    return addProduct(total, difference, difference);
  }
  Pack term = get(first, feature);
  if (isa<DotOp>(fold))
    return addProduct(total, term, get(fold->getOperand(1), feature));
  if (!total)
    return term;
  bool fmaIsIdle = isa_and_nonnull<math::AbsFOp, arith::AddFOp, arith::SubFOp, arith::MinimumFOp,
                                   arith::MaximumFOp>(first.getDefiningOp());
  return fmaIsIdle ? addByFma(total, term) : total + term;
}

/// An x86 instruction can read only its last operand from memory. That should be the one with many
/// parts, each of which is used once. On a GPU it is better to match the formula's own differences.
Pack FormulaEmitter::subtractEitherWay(Value a, Value b, const Index &feature) {
  Pack lhs = get(a, feature), rhs = get(b, feature);
  return lhs.size() > rhs.size() && !zero.getEmitter().target.isGpu() ? rhs - lhs : lhs - rhs;
}

Pack FormulaEmitter::computeConstant(arith::ConstantOp op, const Index &feature) {
  auto numbers = cast<DenseElementsAttr>(op.getValue());
  Attribute number = numbers.getValues<Attribute>()[numbers.isSplat() ? 0 : feature.offset];
  VectorType type = cast<VectorType>(zero.getType()).clone(numbers.getElementType());
  return {zero.getEmitter(), zero.getEmitter().constant(DenseElementsAttr::get(type, number))};
}

Pack FormulaEmitter::computeElementwise(Operation *op, const Index &feature) {
  Packs operands;
  size_t parts = 1;
  for (Value operand : op->getOperands())
    parts = std::max(parts, operands.emplace_back(get(operand, feature)).size());
  Type type = cast<VectorType>(zero.getType()).clone(getElementType(op->getResult(0)));
  return zero.generate(parts, [&](size_t part) {
    Operation *copy = zero.getEmitter().builder.clone(*op);
    for (auto [number, operand] : llvm::enumerate(operands))
      copy->setOperand(number, operand[part]);
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  });
}

Pack FormulaEmitter::computeQuotient(arith::DivFOp op, const Index &feature) {
  if (!bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn) || isWide(op) ||
      !op.getRhs().getDefiningOp<BroadcastOp>())
    return computeElementwise(op, feature);
  // CSE leaves one inverse for all the features. That of a huge divisor flushes to zero.
  Pack divisor = get(op.getRhs(), 0), inverse = 1.0 / divisor, flushed = inverse == 0.0;
  Pack dividend = get(op.getLhs(), feature), product = dividend * inverse;
  return repairIfAny(flushed, product,
                     [&] { return select(flushed, dividend / divisor, product); });
}

Pack FormulaEmitter::computeContraction(ContractOp op, const Index &feature) {
  int64_t depth = op.getInner(), columns = op.getColumns();
  Index row = op.getRows() == 1 ? 0 : quotient(zero.getEmitter(), feature, columns);
  Index column = feature - row * columns;
  return sum(depth, [&](FormulaEmitter &inner, const Index &d, const Pack &total) {
    Pack lhs = inner.get(op.getLhs(), row * depth + d);
    return addProduct(total, lhs, inner.get(op.getRhs(), d * columns + column));
  });
}

Pack FormulaEmitter::computePermutation(PermuteOp op, const Index &feature) {
  SmallVector<int64_t> strides = computeSuffixProduct(op.getShape());
  Index rest = feature, source;
  for (int64_t axis : llvm::reverse(op.getAxes())) {
    Index coordinate = axis == op.getAxes()[0]
                           ? rest
                           : takeRemainder(zero.getEmitter(), rest, op.getShape()[axis]);
    source = source + coordinate * strides[axis];
  }
  return get(op.getInput(), source);
}

template <typename Op> Pack FormulaEmitter::computeExtremum(Value input, double identity) {
  auto pick = [&](FormulaEmitter &inner, const Index &c, const Pack &best) {
    Pack term = inner.get(input, c);
    return best ? apply<Op>(best, term) : term;
  };
  if (!isWide(input))
    return foldUnrolled(getWidth(input), pick);
  return emitLoop(zero.getEmitter(), getWidth(input), {zero.like(identity).spread(zero.size())},
                  [&](const Index &c, const Packs &best) {
                    FormulaEmitter inner = nested();
                    return Packs{pick(inner, c, best[0])};
                  })[0];
}

Pack FormulaEmitter::foldUnrolled(int64_t count, Folder add) {
  Pack total;
  for (int64_t c = 0; c < count; ++c)
    total = add(*this, c, total);
  return total;
}

Pack FormulaEmitter::sum(int64_t count, Folder add) {
  if (count <= kMaxUnrolledWidth)
    return foldUnrolled(count, add);

  // Two chains hide the latency of an addition, and blocks bound the error.
  constexpr int64_t kBlock = 128;
  Emitter &emitter = zero.getEmitter();
  int64_t even = count - count % 2;
  auto sumBlock = [&](const Index &first, ArrayRef<Index> ends) {
    Packs chains =
        emitLoop(emitter, {first, ends, 2}, {zero, zero}, [&](const Index &c, const Packs &totals) {
          FormulaEmitter inner = nested();
          return Packs{add(inner, c, totals[0]), add(inner, c + 1, totals[1])};
        });
    return chains[0] + chains[1];
  };
  Pack total;
  if (even <= kBlock) {
    total = sumBlock(0, Index(even));
  } else {
    Packs wide = emitLoop(emitter, {0, Index(even), kBlock}, {zero, zero},
                          [&](const Index &first, const Packs &totals) {
                            WideSum next = WideSum{totals[0], totals[1]}.plus(
                                sumBlock(first, {first + kBlock, even}));
                            return Packs{next.high, next.low};
                          });
    total = wide[0] + wide[1];
  }
  return even == count ? total : add(*this, even, total);
}
