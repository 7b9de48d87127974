#include "Formula.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kred::tolinalg {

Vals getBatchIndices(const Val &array, const Vals &batch) {
  Vals indices;
  for (const Val &index : batch) {
    Val size = array.getEmitter().toIndex(array.getSize(static_cast<int64_t>(indices.size())));
    indices.push_back(select(size == 1, 0, index));
  }
  return indices;
}

Val locate(const Val &array, int64_t firstAxis, const Features &coordinates, Vals &indices) {
  Emitter &emitter = array.getEmitter();
  Val isInside = emitter.make(emitter.getI1Type(), 1);
  for (int64_t axis = firstAxis; axis + 1 < cast<ShapedType>(array.getType()).getRank(); ++axis) {
    Val coordinate = coordinates(emitter.index(axis - firstAxis));
    isInside = (coordinate >= 0) & isInside;
    isInside =
        (coordinate < emitter.toIndex(array.getSize(axis)).to(coordinate.getType())) & isInside;
    indices.push_back(coordinate.to(emitter.getIndexType()));
  }
  return isInside;
}

static Val confine(Boundary rule, const Val &coordinate, const Val &length) {
  Val size = length.atLeast(1);
  if (rule == Boundary::Clamp)
    return coordinate.atLeast(0).atMost(size - 1);
  Val period = rule == Boundary::Wrap ? size : size * 2 - (rule == Boundary::Reflect ? 2 : 0);
  period = period.atLeast(1);
  Val rest = coordinate % period;
  rest = select(rest < 0, rest + period, rest);
  return select(rest < size, rest, period - rest - (rule == Boundary::Symmetric ? 1 : 0));
}

static bool givesItsInput(Operation *op) {
  return isa<StopGradientOp, AssumeNormalOp, WithDerivativeOp, WithCotangentOp>(op);
}

static bool worksOnScalars(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() && op->hasTrait<OpTrait::Scalarizable>();
}

SmallVector<Operation *> getLiveOps(ReduceOp op) {
  OperandRange terms = op.getBody()->getTerminator()->getOperands();
  DenseSet<Value> needed(terms.begin(), terms.end());
  SmallVector<Operation *> live;
  for (Operation &inner : llvm::reverse(op.getBody()->without_terminator())) {
    if (!needed.contains(inner.getResult(0)))
      continue;
    live.push_back(&inner);
    needed.insert_range(givesItsInput(&inner) ? inner.getOperands().take_front()
                                              : inner.getOperands());
  }
  std::reverse(live.begin(), live.end());
  return live;
}

LogicalResult checkFormula(ReduceOp op) {
  for (Operation *inner : getLiveOps(op)) {
    if (isa<TangentOp, CotangentOp>(inner))
      return inner->emitOpError() << "has no value outside of a rule for a derivative";
    if (!isa<GatherOp, SizeOp>(inner) && !llvm::all_of(inner->getOperandTypes(), isFeatureVector))
      return inner->emitOpError() << "cannot read a whole operand; only 'kred.gather' can";
  }
  return success();
}

bool isNarrow(ReduceOp op) {
  return llvm::all_of(getLiveOps(op), [](Operation *inner) {
    bool isKnown = isa<KredDialect>(inner->getDialect())
                       ? !isa<SoftDtwOp, SoftDtwGradientOp>(inner)
                       : isa<arith::ConstantOp>(inner) || worksOnScalars(inner);
    return isKnown && getWidth(inner->getResult(0)) <= kMaxNarrowWidth;
  });
}

Formula::Formula(Emitter &emitter, ReduceOp op, Point point)
    : emitter(emitter), op(op), point(std::move(point)) {
  for (BlockArgument argument : op.getBody()->getArguments())
    if (!argument.use_empty() && op.getRole(argument) != Role::Whole)
      known[argument] = read(argument);
  for (Operation *inner : getLiveOps(op)) {
    emitter.setLoc(inner->getLoc());
    Features features = compute(inner);
    known[inner->getResult(0)] = std::move(features);
  }
  emitter.setLoc(op.getLoc());
}

Features Formula::tabulateLike(Value value, FeatureRule rule) {
  return tabulate(emitter, getWidth(value), getElementTypeOrSelf(value), rule);
}

Features Formula::read(BlockArgument argument) {
  Val array = emitter.wrap(op.getOperand(argument.getArgNumber()));
  Role role = op.getRole(argument);
  Vals row = getBatchIndices(array, point.batch);
  if (role == Role::I || role == Role::Pair)
    row.append(point.i);
  if (role == Role::J || role == Role::Pair)
    row.append(point.j);
  if (role == Role::Pair)
    return fromScalars({array.load(row)});
  Features features = [array, row](const Val &c) { return array.load(join(row, c)); };
  return getWidth(argument) > kMaxNarrowWidth ? features : tabulateLike(argument, features);
}

Features Formula::compute(Operation *inner) {
  if (givesItsInput(inner))
    return get(inner->getOperand(0));
  Value result = inner->getResult(0);
  Type element = getElementTypeOrSelf(result);
  Features x = inner->getNumOperands() > 0 ? get(inner->getOperand(0)) : nullptr;
  Features y = inner->getNumOperands() > 1 ? get(inner->getOperand(1)) : nullptr;
  auto each = [&](FeatureRule rule) { return tabulateLike(result, rule); };
  auto sum = [&](FeatureRule rule) {
    return fromScalars({sumFeatures(emitter, getWidth(inner->getOperand(0)), element, rule)});
  };
  return TypeSwitch<Operation *, Features>(inner)
      .Case([&](arith::ConstantOp constant) { return computeConstant(constant); })
      .Case([&](ConcatOp concat) { return computeConcat(concat); })
      .Case([&](GatherOp gather) { return computeGather(gather); })
      .Case<SoftDtwOp, SoftDtwGradientOp>([&](auto) { return computeWarping(inner, *this); })
      .Case([&](BroadcastOp) { return [only = x(emitter.index(0))](const Val &) { return only; }; })
      .Case([&](ExtractOp extract) {
        return each([&](const Val &c) { return x(c + static_cast<int64_t>(extract.getStart())); });
      })
      .Case([&](SumOp) { return sum(x); })
      .Case([&](DotOp) { return sum([&](const Val &c) { return x(c) * y(c); }); })
      .Case([&](SqDistOp) {
        return sum([&](const Val &c) {
          Val difference = x(c) - y(c);
          return difference * difference;
        });
      })
      .Case<MinOp, MaxOp>([&](auto) {
        return fromScalars(forEachFeature(
            emitter, getWidth(inner->getOperand(0)), {x(emitter.index(0))},
            [&](const Val &c, const Vals &best) {
              return Vals{isa<MinOp>(inner) ? best[0].atMost(x(c)) : best[0].atLeast(x(c))};
            }));
      })
      .Case([&](ContractOp contract) {
        int64_t depth = contract.getInner(), columns = contract.getColumns();
        return each([&](const Val &c) {
          Val rowStart = c / columns * depth, column = c % columns;
          return sumFeatures(emitter, depth, element, [&](const Val &d) {
            return x(rowStart + d) * y(d * columns + column);
          });
        });
      })
      .Case([&](PermuteOp permute) {
        SmallVector<int64_t> strides = computeSuffixProduct(permute.getShape());
        return each([&](const Val &c) {
          Val rest = c, source = emitter.index(0);
          for (int64_t axis : llvm::reverse(permute.getAxes())) {
            source = rest % permute.getShape()[axis] * strides[axis] + source;
            rest = rest / permute.getShape()[axis];
          }
          return x(source);
        });
      })
      .Case([&](IotaOp) {
        return each([&](const Val &c) {
          return c.to(emitter.getI64Type()).cast<arith::SIToFPOp>(element);
        });
      })
      .Case([&](RsqrtOp) {
        return each([&](const Val &c) {
          Val input = x(c), inverse = input.like(1) / input.apply<math::SqrtOp>();
          return select(input == 0, 0, inverse);
        });
      })
      .Case([&](IndexOp index) {
        Features coordinates = fromScalars(index.getSide() == Role::I ? point.i : point.j);
        return each([&](const Val &c) { return coordinates(c).to(element); });
      })
      .Case([&](SizeOp size) {
        auto source = cast<BlockArgument>(size.getSource());
        Val array = emitter.wrap(op.getOperand(source.getArgNumber()));
        Vals lengths;
        for (int64_t axis = 0; axis < getWidth(result); ++axis)
          lengths.push_back(emitter.toIndex(array.getSize(op.getBatchRank() + axis)).to(element));
        return fromScalars(lengths);
      })
      .Case([&](FloorIndexOp) {
        return each([&](const Val &c) {
          Val input = x(c), limited = select(input > -kMaxFloorIndex, input, -kMaxFloorIndex);
          return limited.atMost(kMaxFloorIndex)
              .apply<math::FloorOp>()
              .cast<arith::FPToSIOp>(element);
        });
      })
      .Case([&](ConfineOp confining) {
        return each([&](const Val &c) { return confine(confining.getRule(), x(c), y(c)); });
      })
      .Default([&](Operation *) { return computeOther(inner); });
}

Features Formula::computeConstant(arith::ConstantOp constant) {
  auto numbers = dyn_cast<DenseIntOrFPElementsAttr>(constant.getValue());
  if (!numbers || !numbers.getElementType().isIntOrIndexOrFloat() ||
      (!numbers.isSplat() && numbers.size() > kMaxNarrowWidth))
    return fromTensor(emitter.wrap(arith::ConstantOp::create(emitter, constant.getValue())));
  Vals scalars;
  for (int64_t c = 0; c < (numbers.isSplat() ? 1 : numbers.size()); ++c)
    scalars.push_back(emitter.wrap(
        arith::ConstantOp::create(emitter, cast<TypedAttr>(numbers.getValues<Attribute>()[c]))));
  if (numbers.isSplat())
    return [only = scalars[0]](const Val &) { return only; };
  return fromScalars(scalars);
}

Features Formula::computeConcat(ConcatOp concat) {
  if (getWidth(concat) <= kMaxNarrowWidth) {
    Vals scalars;
    for (Value piece : concat.getInputs())
      for (int64_t c = 0; c < getWidth(piece); ++c)
        scalars.push_back(get(piece, c));
    return fromScalars(scalars);
  }
  Vals joined{emitter.scratch(getWidth(concat), getElementTypeOrSelf(concat.getType()))};
  int64_t start = 0;
  for (Value piece : concat.getInputs()) {
    joined = forEachFeature(emitter, getWidth(piece), joined, [&](const Val &c, const Vals &into) {
      return Vals{into[0].store(c + start, get(piece)(c))};
    });
    start += getWidth(piece);
  }
  return fromTensor(joined[0]);
}

Features Formula::computeGather(GatherOp gather) {
  Value source = gather.getSource();
  Val array = emitter.wrap(op.getOperand(cast<BlockArgument>(source).getArgNumber()));
  Vals row = getBatchIndices(array, point.batch);
  Val isInside = locate(array, op.getBatchRank(), get(gather.getCoordinates()), row);
  Val zero = emitter.make(getElementTypeOrSelf(source), 0);
  return tabulateLike(gather, [&](const Val &c) {
    return emitter.branch(isInside, [&] { return Vals{array.load(join(row, c))}; }, {zero})[0];
  });
}

/// An op of another dialect is copied: for each feature if it is elementwise, and else as it is.
Features Formula::computeOther(Operation *inner) {
  auto copy = [&](Type type, function_ref<Val(Value)> getOperand) {
    IRMapping operands;
    for (Value operand : inner->getOperands())
      operands.map(operand, getOperand(operand).get());
    Value result = emitter.clone(*inner, operands)->getResult(0);
    result.setType(type);
    return emitter.wrap(result);
  };
  Value result = inner->getResult(0);
  if (worksOnScalars(inner))
    return tabulateLike(result, [&](const Val &c) {
      return copy(getElementTypeOrSelf(result), [&](Value operand) { return get(operand)(c); });
    });
  return fromTensor(copy(result.getType(), [&](Value operand) {
    return toTensor(emitter, getWidth(operand), getElementTypeOrSelf(operand), get(operand));
  }));
}

} // namespace kred::tolinalg
