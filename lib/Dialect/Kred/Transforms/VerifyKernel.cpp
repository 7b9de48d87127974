#include "kred/Dialect/Kred/Transforms/Passes.h"

#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSet.h"

namespace kred {
#define GEN_PASS_DEF_VERIFYKERNEL
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

bool isSourceOp(Operation *op) {
  if (isa<KredDialect>(op->getDialect()))
    return !isa<AssumeNormalOp>(op);
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return cast<arith::ArithIntegerOverflowFlagsInterface>(op).getOverflowAttr().getValue() ==
           arith::IntegerOverflowFlags::none;
  // No other divisor is safe.
  if (APInt divisor; isa<arith::DivSIOp>(op))
    return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) && divisor.isStrictlyPositive();
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::CmpIOp>(op))
    return true;
  return isa<arith::ConstantOp, arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
             arith::NegFOp, arith::MinimumFOp, arith::MaximumFOp, arith::CmpFOp, arith::SelectOp,
             arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SIToFPOp, math::AbsFOp,
             math::FloorOp, math::RoundOp, math::SqrtOp, math::FmaOp, math::ExpOp, math::Exp2Op,
             math::ExpM1Op, math::LogOp, math::Log1pOp, math::PowFOp, math::SinOp, math::CosOp,
             math::AsinOp, math::AcosOp, math::AtanOp, math::Atan2Op, math::TanhOp, math::ErfOp>(
      op);
}

LogicalResult verifyVersion(ModuleOp module) {
  auto version = module->getAttrOfType<IntegerAttr>(kVersionAttr);
  if (!version)
    return emitError(module.getLoc()) << "a kernel's module needs the attribute '" << kVersionAttr
                                      << " = " << kFormatVersion << "'";
  if (version.getValue() != kFormatVersion)
    return emitError(module.getLoc()) << "this kred reads format version " << kFormatVersion
                                      << ", not " << version << "; a newer kred may read it";
  return success();
}

LogicalResult verifyBoundary(func::FuncOp function) {
  llvm::StringSet<> names;
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    Attribute role = function.getArgAttr(number, kRoleAttr);
    if (role && !isa<RoleAttr>(role))
      return function.emitError() << "the '" << kRoleAttr << "' of argument #" << number
                                  << " must be a role";
    if (argument.use_empty() && !role)
      return function.emitError() << "argument #" << number
                                  << " is no operand of a 'kred.reduce', so it has no role";
    // The runtime reads ranges on the host, and other arguments where the kernel runs.
    for (OpOperand &use : argument.getUses())
      if (auto op = dyn_cast<ReduceOp>(use.getOwner());
          op && isRanges(op.getRole(use.getOperandNumber())) != isRanges(getArgumentRole(argument)))
        return function.emitError()
               << "argument #" << number << " holds ranges, and has another role";
    Attribute attribute = function.getArgAttr(number, kNameAttr);
    auto name = dyn_cast_or_null<StringAttr>(attribute);
    if (attribute && (!name || name.empty() || !names.insert(name).second))
      return function.emitError() << "the '" << kNameAttr << "' of argument #" << number
                                  << " must be a string that no other argument has";
  }
  Operation *end = function.front().getTerminator();
  if (end->getNumOperands() == 0 || llvm::any_of(end->getOperands(), llvm::IsaPred<BlockArgument>))
    return end->emitError() << "a kernel must return results of 'kred.reduce'";
  return success();
}

LogicalResult verifyResults(func::FuncOp function) {
  for (auto [number, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    if (Attribute name = function.getResultAttr(number, kNameAttr); name && !isa<StringAttr>(name))
      return function.emitError() << "the '" << kNameAttr << "' of result #" << number
                                  << " must be a string";
    Attribute attribute = function.getResultAttr(number, kLikeAttr);
    auto like = dyn_cast_or_null<IntegerAttr>(attribute);
    if (attribute && (!like || !like.getType().isSignlessInteger(64) ||
                      like.getValue().uge(function.getNumArguments()) ||
                      function.getArgument(like.getInt()).getType() != result.getType() ||
                      !holdsFloats(result) || function.getResultAttr(number, kSavedAttr)))
      return function.emitError() << "the '" << kLikeAttr << "' of result #" << number
                                  << " must be the position of a float argument of its type, and "
                                     "the result cannot be saved";
  }
  return success();
}

LogicalResult verifyBody(func::FuncOp function) {
  int64_t count = 0;
  for (Operation &op : function.front().without_terminator()) {
    auto reduce = dyn_cast<ReduceOp>(op);
    if (!reduce)
      return op.emitOpError() << "cannot be in a kernel's function, which holds only 'kred.reduce'";
    for (Operation &inner : reduce.getBody()->without_terminator()) {
      if (!isSourceOp(&inner))
        return inner.emitOpError() << "is not among the ops that a formula may use";
      if (!isa<arith::ConstantOp>(inner) && ++count > kMaxOps)
        return inner.emitError() << "the kernel is past the limit of " << kMaxOps << " ops";
    }
    if (failed(verifyRules(reduce)))
      return failure();
  }
  return success();
}

/// Later passes would act on other attributes, and trust them.
LogicalResult verifyAttributes(Operation *op) {
  auto allowOnly = [&](auto &&attributes, ArrayRef<StringRef> known) -> LogicalResult {
    for (NamedAttribute attribute : attributes)
      if (!llvm::is_contained(known, attribute.getName()))
        return op->emitOpError() << "has the attribute " << attribute.getName()
                                 << ", which source IR may not hold";
    return success();
  };
  auto allowInLists = [&](ArrayAttr lists, ArrayRef<StringRef> known) {
    return !lists || llvm::all_of(lists.getAsRange<DictionaryAttr>(), [&](DictionaryAttr list) {
      return succeeded(allowOnly(list, known));
    });
  };
  if (auto function = dyn_cast<func::FuncOp>(op))
    if (!allowInLists(function.getArgAttrsAttr(), {kNameAttr, kRoleAttr}) ||
        !allowInLists(function.getResAttrsAttr(),
                      {kNameAttr, kLikeAttr, kSavedAttr, kResidualAttr}))
      return failure();
  if (isa<func::FuncOp>(op)) {
    SmallVector<StringRef> known;
    if (op->getAttrOfType<AccumulationAttr>(kAccumulateAttr))
      known.push_back(kAccumulateAttr);
    if (auto tolerance = op->getAttrOfType<FloatAttr>(kToleranceAttr)) {
      if (!(tolerance.getValueAsDouble() >= 0 && tolerance.getValueAsDouble() < 1))
        return emitError(op->getLoc()) << "'" << kToleranceAttr << "' must be from 0 up to 1";
      known.push_back(kToleranceAttr);
    }
    return allowOnly(op->getDiscardableAttrs(), known);
  }
  if (isa<ModuleOp>(op))
    return allowOnly(op->getDiscardableAttrs(), {kVersionAttr});
  if (isa<arith::ConstantOp>(op))
    return allowOnly(op->getDiscardableAttrs(), {kExactAttr});
  if (isa<ReduceOp>(op->getParentOp()) && op->getAttrOfType<StringAttr>(kNameAttr))
    return allowOnly(op->getDiscardableAttrs(), {kNameAttr});
  return allowOnly(op->getDiscardableAttrs(), {});
}

LogicalResult verifyKernel(ModuleOp module) {
  if (failed(verifyVersion(module)))
    return failure();
  Block *body = module.getBody();
  auto function = llvm::hasSingleElement(*body) ? dyn_cast<func::FuncOp>(body->front()) : nullptr;
  if (!function || !function.getBody().hasOneBlock())
    return emitError(module.getLoc()) << "a kernel's module holds one 'func.func', of one block";
  if (failed(verifyKernelFunction(function)))
    return failure();
  return failure(
      module.walk([](Operation *op) { return WalkResult(verifyAttributes(op)); }).wasInterrupted());
}

struct VerifyKernelPass : kred::impl::VerifyKernelBase<VerifyKernelPass> {
  void runOnOperation() override {
    if (failed(verifyKernel(getOperation())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace

LogicalResult kred::verifyKernelFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError() << "a kernel's function has one block";
  return failure(failed(verifyBody(function)) || failed(verifyBoundary(function)) ||
                 failed(verifyResults(function)));
}

Role kred::getArgumentRole(BlockArgument argument) {
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  if (auto role = function.getArgAttrOfType<RoleAttr>(argument.getArgNumber(), kRoleAttr))
    return role.getValue();
  // Uses are listed from the last.
  Role role = Role::Param;
  for (OpOperand &use : argument.getUses())
    if (auto op = dyn_cast<ReduceOp>(use.getOwner()))
      role = op.getRole(use.getOperandNumber());
  return role;
}
