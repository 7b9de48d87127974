#include "Interior.h"

using namespace mlir;
using namespace kred;

Pack kred::limitOffset(const Pack &offset) {
  constexpr int64_t kFar = int64_t{1} << 59;
  return lesser(greater(offset, -kFar), kFar);
}

Interval kred::findInterior(const GridContext &context) {
  Emitter &emitter = context.emitter;
  ReduceOp op = context.grid.op;
  const Variations &variations = *context.grid.variations;
  Interval interior(emitter, context.space.back());
  auto require = [&](const Pack &holds) { interior.end = select(holds, interior.end, 0); };
  auto requireBelow = [&](const Index &number, int64_t limit) {
    if (variations.areNarrow())
      require(toPack(emitter, number) < limit);
  };
  for (const Index &length : context.space)
    requireBelow(length, kMostNarrowLength);
  for (BlockArgument argument : op.getBody()->getArguments()) {
    if (op.getRole(argument) != Role::Whole)
      continue;
    const GridArray &array = context.getInput(argument);
    for (const Index &length : array.shape) {
      require(toPack(emitter, length) > 0);
      requireBelow(length, kMostNarrowLength);
    }
    requireBelow(array.countRows() * array.width, INT32_MAX);
  }

  for (const Position &plane : context.getPlanes()) {
    Points origin(context, plane);
    for (GatherOp gather : op.getOps<GatherOp>()) {
      std::optional<Shift> shift = variations.matchContiguous(gather.getCoordinates());
      if (!shift)
        continue;
      Pack length = toPack(emitter, context.getInput(gather.getSource()).shape.back());
      if (shift->rule)
        length = lesser(length, greater(toPack(emitter, origin.getIndex(shift->size)), 0));
      Pack offset = limitOffset(toPack(emitter, origin.getIndex(shift->unconfined)));
      interior.narrow(0 - offset, length - offset);
    }
  }
  return interior;
}
