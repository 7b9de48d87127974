#include "ProductTiling.h"

#include "../Emit/FormulaEmitter.h"
#include "kred/Conversion/Passes.h"

using namespace mlir;
using namespace kred;

static int64_t countSlices(const Leaves &leaves, Role role) {
  return static_cast<int64_t>(leaves.getSlices(role).size());
}

std::optional<TiledFold> TiledFold::choose(Operation *op) {
  if (!isFold(op) || !isWide(op->getOperand(0)) || getWidth(op->getOperand(0)) > kMostProductWidth)
    return std::nullopt;
  std::optional<Leaves> leaves = Leaves::find(op->getOperands());
  if (!leaves || leaves->getSlices(Role::I).empty() || leaves->getSlices(Role::J).empty())
    return std::nullopt;
  TiledFold fold{op, getWidth(op->getOperand(0)), *leaves};
  if (std::optional<Distance> distance = Distance::match(op)) {
    fold.expansion = getExpansion(op);
    fold.distance = *distance;
  }
  if (fold.width > kMostSummedWidth && !fold.isExpanded())
    return std::nullopt;
  return fold;
}

int64_t TiledFold::countSteps(const Target &target, int64_t parts) const {
  // Each step holds its totals and its column's features, while the parts go by one at a time.
  bool isOneFma = isExpanded() || (isa<DotOp>(op) && leaves.operations == 0);
  int64_t ofColumn = isExpanded() ? 1 : countSlices(leaves, Role::J);
  int64_t shared = isExpanded() ? 1 : static_cast<int64_t>(leaves.slices.size()) - ofColumn;
  shared += (isOneFma ? 0 : 2) + (target.hasFma ? 0 : 1);
  for (int64_t steps : {12, 6, 4, 3, 2})
    if (steps * (parts + ofColumn) + shared <= target.vectorRegisters)
      return steps;
  return 1;
}

int64_t kred::chooseFeatureBlock(int64_t width, bool isShort) {
  int64_t longest = width > 4096 ? 128 : 64;
  if (isShort && width <= 128)
    longest = 32;
  return llvm::divideCeilSigned(width, llvm::divideCeilSigned(width, longest));
}

SmallVector<Value> FeatureSum::getTerms() const {
  return rowTerm ? SmallVector<Value>{columnTerm, rowTerm} : SmallVector<Value>{columnTerm};
}

/// The rows' features and their sums stay in registers while the steps go by.
static void chooseRegisters(FeatureSum &sum, const Target &target, int64_t lanes) {
  constexpr int64_t kFewestRows = 4, kMostRows = 8, kForOtherValues = 8;
  int64_t resident = std::max<int64_t>(1, countSlices(sum.leaves, Role::I) + (sum.row ? 1 : 0));
  int64_t room = std::max<int64_t>(1, (target.vectorRegisters - kForOtherValues) / resident);
  int64_t all = llvm::divideCeilSigned(sum.width, lanes);
  sum.chunks = llvm::divideCeilSigned(all, std::max<int64_t>(1, room / kFewestRows));
  sum.vectors = llvm::divideCeilSigned(all, sum.chunks);
  sum.rows = std::min<int64_t>(kMostRows,
                               static_cast<int64_t>(llvm::bit_floor<uint64_t>(room / sum.vectors)));
}

SmallVector<FeatureSum, 1> FeatureSum::choose(const StageOp &op, const Target &target) {
  SmallVector<FeatureSum, 1> sums;
  if (isIndexed(op.op))
    return sums;
  int64_t lanes = target.vectorBytes / bytesOf(op.floatType);
  for (auto [side, reduction] : llvm::enumerate(op.sideReductions)) {
    int64_t width = reduction.getWidth();
    std::optional<Leaves> leaves = Leaves::find(reduction.terms[0]);
    if (width < std::max(lanes, kLeastProductWidth) || width > kMostProductWidth || !leaves)
      continue;
    FeatureSum sum{side, std::nullopt, reduction.terms[0], {}, width, *leaves};
    bool hasBothSides = countSlices(*leaves, Role::I) > 0 && countSlices(*leaves, Role::J) > 0;
    for (size_t row = 0; hasBothSides && !sum.row && row < op.rowReductions.size(); ++row) {
      Value term = op.rowReductions[row].terms[0];
      if (getWidth(term) != width ||
          llvm::any_of(sums, [&](const FeatureSum &other) { return other.row == row; }))
        continue;
      std::optional<Leaves> own = Leaves::find(term), both = Leaves::find({sum.columnTerm, term});
      if (!own || !both || own->slices.size() != both->slices.size() ||
          leaves->slices.size() != both->slices.size())
        continue;
      sum.row = row;
      sum.rowTerm = term;
      sum.leaves = *both;
    }
    chooseRegisters(sum, target, lanes);
    sums.push_back(sum);
  }
  return sums;
}
