#include "Coordinates.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

Pack kred::floorIndex(const Pack &x, Type integer) {
  Pack limited = lesser(greater(x, -kMaxFloorIndex), kMaxFloorIndex);
  return apply<math::FloorOp>(limited).cast<arith::FPToSIOp>(integer);
}

Pack kred::getPeriod(Boundary rule, const Pack &size) {
  if (rule == Boundary::Wrap)
    return size;
  return greater(size + size - (rule == Boundary::Reflect ? 2 : 0), 1);
}

Pack kred::floorModulo(const Pack &number, const Pack &period) {
  Pack near = select(number < 0, number + period, select(number < period, number, number - period));
  return repairIfAny((near < 0) | (near >= period), near, [&] {
    Pack rest = apply<arith::RemSIOp>(number, period);
    return select(rest < 0, rest + period, rest);
  });
}

Pack kred::confine(Boundary rule, const Pack &coordinate, const Pack &length) {
  Pack size = greater(length, 1);
  if (rule == Boundary::Clamp)
    return lesser(greater(coordinate, 0), size - 1);
  Pack period = getPeriod(rule, size), rest = floorModulo(coordinate, period);
  if (rule == Boundary::Wrap)
    return rest;
  return select(rest < size, rest, period - rest - (rule == Boundary::Symmetric ? 1 : 0));
}
