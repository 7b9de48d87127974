// Says how each matrix product of a stage runs, and why.

#include "Tiling.h"

#include "../Emit/FormulaEmitter.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kred;

static std::string describeFold(const Tiling &tiling, Operation *op) {
  int64_t width = getWidth(op->getOperand(0));
  const char *name = "sum";
  if (Distance::match(op))
    name = "squared distance";
  else if (std::optional<Leaves> leaves = Leaves::find(op->getOperands());
           isa<DotOp>(op) && leaves && leaves->operations == 0)
    name = "dot product";
  std::string text = llvm::formatv("{0} of {1} features: ", name, width);
  const TiledFold *fold = tiling.findFold(op);
  if (!isWide(op->getOperand(0)))
    return text + "unrolled, since it is narrow";
  if (!fold)
    return text + (width > kMostSummedWidth
                       ? "one step at a time, with a compensated total, since it is very wide"
                       : "one step at a time, since its terms are not short expressions of both "
                         "i and j operands");
  text += llvm::formatv("{0} in register tiles of {1} vector(s) by {2} step(s)",
                        fold->isExpanded() ? "expanded into a matrix product" : "computed directly",
                        tiling.stage.parts, fold->countSteps(tiling.target, tiling.stage.parts));
  if (fold->expansion != getExpansion(op))
    return text + "; the formula is too long to screen an expansion";
  return getReason(op).empty() ? text : text + "; " + getReason(op).str();
}

void Tiling::explain(size_t stageNumber) const {
  if (isMap() || stage.lanes == 1)
    return;
  auto remark = [&](Value value, const std::string &text) {
    emitRemark(value.getLoc()) << "stage " << stageNumber << ": " << text;
  };
  for (Operation &inner : ReduceOp(op).getBody()->without_terminator())
    if (isFold(&inner) && getWidth(inner.getOperand(0)) >= kLeastProductWidth)
      remark(inner.getResult(0), describeFold(*this, &inner));
  for (auto [number, reduction] : llvm::enumerate(rowReductions)) {
    const ReducerInfo &info = reduction.reducer.getInfo();
    if (reduction.getWidth() >= kLeastProductWidth && !findFeatureSum(number) &&
        (info.weighted || info.kind == ReducerKind::Sum))
      remark(
          reduction.terms.back(),
          llvm::formatv("sum of {0} features for each row: in register tiles of {1} vector(s) by "
                        "{2} feature(s)",
                        reduction.getWidth(), stage.parts, getChunk(1)));
  }
  for (const FeatureSum &sum : featureSums)
    remark(sum.columnTerm,
           llvm::formatv(
               "sum of {0} features for each {1}: features in the lanes, since they fill a "
               "vector, in register tiles of {2} vector(s) by {3} row(s)",
               sum.width, sum.row ? "row and each column" : "column", sum.vectors, sum.rows));
}
