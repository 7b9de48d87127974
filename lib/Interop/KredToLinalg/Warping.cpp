// Soft dynamic time warping. Cell (i, j) of the table is for the first i points of x and the first
// j of y, so the first row and column hold infinities, but for a 0 in their corner.

#include "Formula.h"

using namespace mlir;

namespace kred::tolinalg {
namespace {

class Warping {
public:
  Warping(Operation *op, const Formula &formula)
      : x(formula.get(op->getOperand(0))), y(formula.get(op->getOperand(1))),
        gamma(formula.get(op->getOperand(2), 0)), emitter(gamma.getEmitter()),
        rows(getWidth(op->getOperand(0))), columns(getWidth(op->getOperand(1))),
        keptRows(isa<SoftDtwOp>(op) ? 2 : rows + 1),
        inverseGamma(gamma.like(1) / gamma.apply<math::AbsFOp>()) {
    gamma = select(gamma < 0, std::numeric_limits<double>::quiet_NaN(), gamma);
  }

  Features computeValue() {
    return fromScalars({fillTable().load(getCell(emitter.index(rows), emitter.index(columns)))});
  }

  /// Each cell, from the last, passes its share of the derivative on to its predecessors.
  Features computeGradient() {
    Val table = fillTable();
    Val shares = makeFilled(keptRows * (columns + 1), 0)
                     .store(getCell(emitter.index(rows), emitter.index(columns)),
                            select(gamma.isNan(), gamma, 1));
    Vals state{shares, makeFilled(rows + columns + 1, 0)};
    return fromTensor(forEachCell(state, [&](const Vals &countdown, Vals next) {
      Val i = emitter.index(rows - 1) - countdown[0], j = emitter.index(columns - 1) - countdown[1];
      Vals before = getPredecessors(i, j);
      SoftMinimum soft = soften(table, before);
      Val share = next[0].load(getCell(i + 1, j + 1)), mean = gamma.like(0);
      for (auto [cell, weight, exponent] : llvm::zip_equal(before, soft.weights, soft.exponents)) {
        next[0] = addTo(next[0], cell, share / soft.total * weight);
        mean = mean + select(weight == 0, 0, weight * exponent);
      }
      Val slope = share * 2 * (x(i) - y(j));
      next[1] = addTo(next[1], i, slope);
      next[1] = addTo(next[1], j + rows, slope.apply<arith::NegFOp>());
      next[1] = addTo(next[1], emitter.index(rows + columns),
                      share * (mean / soft.total - soft.total.apply<math::LogOp>()));
      return next;
    })[1]);
  }

private:
  /// It is `least - gamma * log(total)`.
  struct SoftMinimum {
    Val least, total;
    Vals exponents, weights;
  };

  static Val addTo(const Val &tensor, const Val &index, const Val &term) {
    return tensor.store(index, tensor.load(index) + term);
  }

  Val makeFilled(int64_t size, double number) {
    return emitter.fill(emitter.scratch(size, gamma.getType()), gamma.like(number));
  }

  Val getCell(const Val &i, const Val &j) const { return i % keptRows * (columns + 1) + j; }

  /// Those of the cell that pairs x[i] with y[j].
  Vals getPredecessors(const Val &i, const Val &j) const {
    return {getCell(i, j + 1), getCell(i, j), getCell(i + 1, j)};
  }

  Vals forEachCell(const Vals &initial, Emitter::Body body) {
    return emitter.nest({emitter.getIndexAttr(rows), emitter.getIndexAttr(columns)}, initial, body);
  }

  SoftMinimum soften(const Val &table, const Vals &cells) const {
    Vals costs{table.load(cells[0]), table.load(cells[1]), table.load(cells[2])};
    SoftMinimum soft{costs[0].atMost(costs[1]).atMost(costs[2]), gamma.like(0), {}, {}};
    for (const Val &cost : costs) {
      // The least cell gets 0 even if it is infinite, or if gamma is 0.
      soft.exponents.push_back(select(cost == soft.least, 0, (soft.least - cost) * inverseGamma));
      soft.weights.push_back(soft.exponents.back().apply<math::ExpOp>());
      soft.total = soft.total + soft.weights.back();
    }
    return soft;
  }

  Val fillTable() {
    Val start = makeFilled(keptRows * (columns + 1), kInf).store(emitter.index(0), gamma.like(0));
    return forEachCell({start}, [&](const Vals &at, const Vals &carried) {
      const Val &i = at[0], &j = at[1];
      // A row that reuses the memory of the first must not inherit its corner.
      Val table = carried[0].store(getCell(i + 1, emitter.index(0)), gamma.like(kInf));
      SoftMinimum soft = soften(table, getPredecessors(i, j));
      Val difference = x(i) - y(j), cost = soft.least - gamma * soft.total.apply<math::LogOp>();
      return Vals{table.store(getCell(i + 1, j + 1), difference * difference + cost)};
    })[0];
  }

  Features x, y;
  Val gamma;
  Emitter &emitter;
  int64_t rows, columns, keptRows;
  Val inverseGamma;
};

} // namespace

Features computeWarping(Operation *op, const Formula &formula) {
  Warping warping(op, formula);
  return isa<SoftDtwOp>(op) ? warping.computeValue() : warping.computeGradient();
}

} // namespace kred::tolinalg
