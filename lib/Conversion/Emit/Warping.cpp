// The table has a first row and a first column of infinities, but for a 0 in their corner, so that
// every other cell has three predecessors.

#include "Warping.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

namespace {

/// The soft minimum of a cell's predecessors is `least - gamma * logTotal`.
struct SoftMinimum {
  SoftMinimum(const Packs &cells, const Pack &inverseGamma)
      : least(lesser(lesser(cells[0], cells[1]), cells[2])) {
    for (const Pack &cell : cells) {
      // The least cell gets 0 even if it is infinite, or if gamma is 0.
      exponents.push_back(select(cell == least, 0.0, (least - cell) * inverseGamma));
      weights.push_back(apply<math::ExpOp>(exponents.back()));
    }
    total = weights[0] + weights[1] + weights[2];
    logTotal = apply<math::LogOp>(total);
  }

  Pack least, total, logTotal;
  Packs exponents, weights;
};

class Warping {
public:
  Warping(Operation *op, FormulaEmitter &formula, const PackArray &memory)
      : formula(formula), x(op->getOperand(0)), y(op->getOperand(1)), rows(getWidth(x)),
        columns(getWidth(y)), result(memory), table(memory.from(getWidth(op->getResult(0)))),
        zero(memory.zero()), infinity(zero.like(kInfinity).spread(zero.size())),
        gamma(formula.get(op->getOperand(2), 0)), inverseGamma(1.0 / abs(gamma)) {
    gamma = select(gamma < 0.0, kNan, gamma);
  }

  void emitValue() {
    fillTable(/*stride=*/0);
    result.store(0, table.load(columns));
  }

  /// Runs the table backwards. A cell's share is the derivative of the last cell in it.
  void emitGradient() {
    int64_t stride = columns + 1;
    fillTable(stride);
    PackArray fromBelow = table.from((rows + 1) * stride), byY = result.from(rows);
    fill(byY, columns, zero);
    fill(fromBelow, columns, zero);
    fromBelow.store(columns - 1, select(isNan(gamma), gamma, 1.0));
    Packs byGamma = loop(rows, {zero}, [&](const Index &countdown, const Packs &outer) {
      Index i = Index(rows - 1) - countdown;
      Pack point = formula.get(x, i);
      Packs totals =
          loop(columns, {zero, zero, zero, outer[0]}, [&](const Index &back, const Packs &carried) {
            const Pack &fromRight = carried[0], &toAbove = carried[1];
            Index j = Index(columns - 1) - back;
            PackArray corner = table.from(i * stride + j);
            SoftMinimum soft({corner.load(1), corner.load(0), corner.load(stride)}, inverseGamma);
            Pack share = fromBelow.load(j) + fromRight, scaled = share / soft.total;
            fromBelow.store(j, mulAdd(scaled, soft.weights[0], toAbove));
            Pack slope = 2.0 * share * (point - formula.get(y, j));
            byY.store(j, byY.load(j) - slope);
            return Packs{scaled * soft.weights[2], scaled * soft.weights[1], carried[2] + slope,
                         carried[3] - share * getEntropy(soft)};
          });
      result.store(i, totals[2]);
      return Packs{totals[3]};
    });
    result.store(rows + columns, byGamma[0]);
  }

private:
  static Pack getEntropy(const SoftMinimum &soft) {
    Pack mean = soft.total.like(0);
    for (auto [weight, exponent] : llvm::zip_equal(soft.weights, soft.exponents))
      mean = mean + select(weight == 0.0, 0.0, weight * exponent);
    return soft.logTotal - mean / soft.total;
  }

  /// Never unrolled, since the formula remembers what it loads at constant positions.
  Packs loop(int64_t count, const Packs &initial,
             function_ref<Packs(const Index &, const Packs &)> body) const {
    kred::Range range(count);
    range.mayUnroll = false;
    return emitLoop(zero.getEmitter(), range, initial, body);
  }

  void fill(const PackArray &array, int64_t count, const Pack &value) const {
    emitLoop(zero.getEmitter(), count, [&](const Index &at) { array.store(at, value); });
  }

  /// With a stride of 0, each row overwrites the one before.
  void fillTable(int64_t stride) {
    table.store(0, zero);
    fill(table.from(1), columns, infinity);
    loop(rows, {}, [&](const Index &i, const Packs &) {
      PackArray previous = table.from(i * stride), current = previous.from(stride);
      Pack point = formula.get(x, i), corner = previous.load(0);
      current.store(0, infinity);
      loop(columns, {corner, infinity}, [&](const Index &j, const Packs &carried) {
        Pack above = previous.load(j + 1), difference = point - formula.get(y, j);
        SoftMinimum soft({above, carried[0], carried[1]}, inverseGamma);
        Pack cell = mulAdd(difference, difference, mulAdd(-gamma, soft.logTotal, soft.least));
        current.store(j + 1, cell);
        return Packs{above, cell};
      });
      return Packs();
    });
  }

  FormulaEmitter &formula;
  Value x, y;
  int64_t rows, columns;
  PackArray result, table;
  Pack zero, infinity, gamma, inverseGamma;
};

} // namespace

int64_t kred::countWorkingCells(Operation *op) {
  int64_t rows = isa<SoftDtwOp>(op) ? 1 : getWidth(op->getOperand(0)) + 2;
  return rows * (getWidth(op->getOperand(1)) + 1);
}

void kred::emitWarping(Operation *op, FormulaEmitter &formula, const PackArray &memory) {
  Warping warping(op, formula, memory);
  isa<SoftDtwOp>(op) ? warping.emitValue() : warping.emitGradient();
}
