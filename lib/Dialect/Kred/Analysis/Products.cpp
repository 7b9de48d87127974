#include "kred/Dialect/Kred/Analysis/Products.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;

namespace {

constexpr StringLiteral kExpansionAttr = "kred.expansion", kReasonAttr = "kred.reason";
constexpr StringLiteral kExpansionNames[] = {"none", "checked", "screened", "loose"};

bool isSliceOf(Value value, Role role) {
  BlockArgument argument = FeatureSlice::match(value).argument;
  return argument && cast<ReduceOp>(argument.getOwner()->getParentOp()).getRole(argument) == role;
}

} // namespace

Expansion kred::getExpansion(Operation *op) {
  auto name = op->getAttrOfType<StringAttr>(kExpansionAttr);
  const StringLiteral *found = llvm::find(kExpansionNames, name ? name.getValue() : "");
  return found == std::end(kExpansionNames) ? Expansion::None
                                            : static_cast<Expansion>(found - kExpansionNames);
}

void kred::setExpansion(Operation *op, Expansion expansion, StringRef reason) {
  Builder builder(op->getContext());
  op->setAttr(kExpansionAttr, builder.getStringAttr(kExpansionNames[static_cast<int>(expansion)]));
  op->setAttr(kReasonAttr, builder.getStringAttr(reason));
}

StringRef kred::getReason(Operation *op) {
  auto reason = op->getAttrOfType<StringAttr>(kReasonAttr);
  return reason ? reason.getValue() : "";
}

bool kred::hasGuards(Value term) {
  SetVector<Value> values;
  values.insert(term);
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (isGuard(op))
      return true;
    if (isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::NegFOp, math::FmaOp>(op))
      values.insert_range(op->getOperands());
  }
  return false;
}

FeatureSlice FeatureSlice::match(Value value) {
  auto extract = value.getDefiningOp<ExtractOp>();
  if (!extract)
    return {dyn_cast<BlockArgument>(value)};
  return {dyn_cast<BlockArgument>(extract.getInput()), static_cast<int64_t>(extract.getStart())};
}

std::optional<Leaves> Leaves::find(ValueRange values) {
  constexpr size_t kMostValues = 16;
  Leaves leaves;
  SetVector<Value> seen(llvm::from_range, values);
  for (size_t next = 0; next < seen.size(); ++next) {
    Value value = seen[next];
    Operation *op = value.getDefiningOp();
    if (seen.size() > kMostValues)
      return std::nullopt;
    if (FeatureSlice::match(value).argument) {
      leaves.slices.insert(value);
    } else if (isa<BroadcastOp>(op)) {
      leaves.broadcasts.insert(value);
    } else if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp,
                   arith::MinimumFOp, arith::MaximumFOp, arith::CmpFOp, arith::SelectOp,
                   math::AbsFOp, math::FmaOp>(op)) {
      leaves.operations += isGuard(op) || isa<arith::NegFOp>(op) ? 0 : 1;
      seen.insert_range(op->getOperands());
    } else if (!matchSplat(value)) {
      return std::nullopt;
    }
  }
  return leaves;
}

SmallVector<Value> Leaves::getSlices(Role role) const {
  return llvm::filter_to_vector(slices, [&](Value slice) { return isSliceOf(slice, role); });
}

std::optional<Distance> Distance::match(Operation *op) {
  if (!isFold(op))
    return std::nullopt;
  constexpr size_t kMostFactors = 12;
  Distance distance;
  SmallVector<Operation *> differences;
  SmallVector<Weight> factors;
  if (isa<SqDistOp>(op))
    differences = {op, op};
  else
    for (Value operand : op->getOperands())
      factors.push_back({operand, false});
  for (size_t next = 0; next < factors.size(); ++next) {
    auto [value, divides] = factors[next];
    Operation *inner = value.getDefiningOp();
    if (matchSplat(value) || isSliceOf(skipBroadcast(value), Role::Param))
      distance.weights.push_back({value, divides});
    else if (!divides && isa_and_nonnull<arith::SubFOp>(inner))
      differences.push_back(inner);
    else if (!divides && isa_and_nonnull<arith::MulFOp, arith::DivFOp>(inner) &&
             factors.size() < kMostFactors)
      factors.append(
          {{inner->getOperand(0), false}, {inner->getOperand(1), isa<arith::DivFOp>(inner)}});
    else
      return std::nullopt;
  }
  if (differences.size() != 2 || differences[0] != differences[1])
    return std::nullopt;
  distance.row = differences[0]->getOperand(0);
  distance.column = differences[0]->getOperand(1);
  if (isSliceOf(distance.row, Role::J))
    std::swap(distance.row, distance.column);
  if (!isSliceOf(distance.row, Role::I) || !isSliceOf(distance.column, Role::J))
    return std::nullopt;
  return distance;
}
