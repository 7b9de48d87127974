#include "Relayout.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

SmallVector<int64_t> raising::getShape(const Terms &terms, ArrayRef<Axes> subscripts) {
  return llvm::map_to_vector(subscripts,
                             [&](const Axes &axes) { return terms.getSize(axes).getExtent(); });
}

static Subscripts dropUnits(Subscripts subscripts) {
  llvm::erase(subscripts, Axes());
  return subscripts;
}

static Subscripts separate(const Subscripts &subscripts) {
  Subscripts singles;
  for (Axis axis : flatten(subscripts))
    singles.push_back({axis});
  return singles;
}

/// The dimensions of `fine` that make up each of `coarse`, which has no unit dimension.
static SmallVector<ReassociationIndices> reassociate(const Subscripts &fine,
                                                     const Subscripts &coarse) {
  SmallVector<ReassociationIndices> groups(coarse.size());
  size_t group = 0;
  for (size_t dim = 0; dim < fine.size() && !coarse.empty(); ++dim) {
    group += !fine[dim].empty() && !llvm::is_contained(coarse[group], fine[dim][0]);
    groups[group].push_back(static_cast<int64_t>(dim));
  }
  return groups;
}

Value raising::relayout(OpBuilder &builder, Location loc, const Terms &terms, Sizes &sizes,
                        Value value, const Subscripts &from, const Subscripts &to,
                        ArrayRef<int64_t> shape) {
  Type element = getElementTypeOrSelf(value);
  auto getType = [&](const Subscripts &subscripts) {
    return RankedTensorType::get(getShape(terms, subscripts), element);
  };
  auto getExtents = [&](const Subscripts &subscripts) {
    return llvm::map_to_vector(subscripts, [&](const Axes &axes) {
      return sizes.materialize(builder, loc, terms.getSize(axes));
    });
  };
  auto castTo = [&](Type type) {
    if (value.getType() != type)
      value = tensor::CastOp::create(builder, loc, type, value);
  };
  Subscripts now = from;
  auto reshape = [&](const Subscripts &next) {
    if (next.size() < now.size())
      value = tensor::CollapseShapeOp::create(builder, loc, getType(next), value,
                                              reassociate(now, next));
    else if (next.size() > now.size())
      value = tensor::ExpandShapeOp::create(builder, loc, getType(next), value,
                                            reassociate(next, now), getExtents(next));
    now = next;
  };

  if (!isa<TensorType>(value.getType()))
    value = tensor::FromElementsOp::create(builder, loc, getType({}), value);
  castTo(getType(from));
  if (from != to) {
    reshape(dropUnits(from));
    if (now != dropUnits(to))
      reshape(separate(from));
    if (flatten(from) != flatten(to)) {
      now = separate(to);
      Value empty = tensor::EmptyOp::create(builder, loc, getExtents(now), element);
      value = linalg::TransposeOp::create(builder, loc, value, empty,
                                          getPermutation(flatten(from), flatten(to)))
                  ->getResult(0);
    }
    reshape(dropUnits(to));
    reshape(to);
  }
  castTo(RankedTensorType::get(shape, element));
  return value;
}
