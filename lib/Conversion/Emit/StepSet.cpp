#include "StepSet.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

static Index toIndex(const Pack &number) {
  return Index(number.cast<arith::IndexCastUIOp>(number.getEmitter().builder.getIndexType())[0]);
}

Pack kred::noSteps(Emitter &emitter) {
  return {emitter, emitter.integer(emitter.builder.getI64Type(), 0)};
}

Pack kred::addStepIfAny(const Pack &steps, const Index &step, const Pack &mask) {
  Emitter &emitter = steps.getEmitter();
  Pack position =
      Pack(emitter, materialize(emitter, step)).cast<arith::IndexCastUIOp>(steps.getType());
  return steps | apply<arith::ShLIOp>(
                     Pack(emitter, any(mask)).cast<arith::ExtUIOp>(steps.getType()), position);
}

Index kred::countSteps(const Pack &steps) { return toIndex(apply<math::CtPopOp>(steps)); }

Index kred::takeStep(Pack &steps) {
  Index lowest = toIndex(apply<math::CountTrailingZerosOp>(steps));
  steps = steps & (steps - 1);
  return lowest;
}

Packs kred::forEachIn(const Pack &steps, Packs initial,
                      function_ref<Packs(const Index &, const Packs &)> body) {
  initial.push_back(steps);
  Packs results =
      emitLoop(steps.getEmitter(), countSteps(steps), initial, [&](const Index &, Packs carried) {
        Pack left = carried.pop_back_val();
        Packs next = body(takeStep(left), carried);
        next.push_back(left);
        return next;
      });
  results.pop_back();
  return results;
}
