// Which ops the back ends lower, and with which kind of sweep.

#include "../Emit/FormulaEmitter.h"

#include "kred/Conversion/Passes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

static bool keeps(ReduceOp op, Keep keep) {
  return llvm::any_of(op.getReducers().getAsRange<ReducerAttr>(),
                      [&](ReducerAttr reducer) { return reducer.getKeep() == keep; });
}

static bool holdsIntegers(Value value) { return getElementTypeOrSelf(value).isInteger(64); }

bool kred::isTwoSided(ReduceOp op) {
  return keeps(op, Keep::J) && (keeps(op, Keep::I) || keeps(op, Keep::Scatter));
}

bool kred::isIndexed(ReduceOp op) {
  return op.hasPairArray() || op.findInput(Role::Whole) ||
         llvm::count_if(op.getInputs(), holdsIntegers) > (op.findRanges() ? 1 : 0) ||
         llvm::any_of(op.getBody()->without_terminator(),
                      [](Operation &inner) { return holdsIntegers(inner.getResult(0)); });
}

bool kred::isGrid(ReduceOp op) {
  auto isNarrow = [](Operation &inner) {
    auto contract = dyn_cast<ContractOp>(inner);
    return llvm::none_of(inner.getOperands(), isWide) &&
           llvm::none_of(inner.getResults(), isWide) && !isa<SoftDtwOp, SoftDtwGradientOp>(inner) &&
           !(contract && isLooped(contract));
  };
  return op.getJShape().empty() && !op.getIShape().empty() && !keeps(op, Keep::J) &&
         (isIndexed(op) || op.getIShape().size() > 1) && llvm::all_of(*op.getBody(), isNarrow);
}

/// Whether it reads an operand in a way that only a grid can.
static bool needsGrid(ReduceOp op) {
  return !op.getOps<SizeOp>().empty() ||
         llvm::any_of(op.getBody()->getArguments(), [](Value argument) {
           return getWidth(argument) == 0 || cast<ShapedType>(argument.getType()).getRank() > 2;
         });
}

static bool hasSlots(ReduceOp op) {
  return op.getJShape().size() == 2 && ShapedType::isStaticShape(op.getJShape()) &&
         op.hasPairArray() && !op.findInput(Role::J);
}

static bool hasSeveralAxes(ReduceOp op) {
  return op.getIShape().size() > 1 || (op.getJShape().size() > 1 && !hasSlots(op));
}

bool kred::computesOnGrids(ReduceOp op) {
  return needsGrid(op) || hasSeveralAxes(op) || llvm::any_of(*op.getBody(), [](Operation &inner) {
           return isa<FloorIndexOp, ConfineOp, arith::AddIOp, arith::SubIOp, arith::MulIOp,
                      arith::DivSIOp, arith::MinSIOp, arith::MaxSIOp, arith::CmpIOp>(inner);
         });
}

bool kred::hasRows(ReduceOp op, Role role) {
  return role == Role::Whole || !op.getShape(role == Role::Pair ? Role::I : role).empty();
}

static LogicalResult checkAxes(ReduceOp op) {
  constexpr size_t kMostAxes = 16;
  if (op.getIShape().size() > kMostAxes || op.getJShape().size() > kMostAxes ||
      llvm::any_of(op.getBody()->getArgumentTypes(), [](Type type) {
        return cast<ShapedType>(type).getShape().size() > kMostAxes + 1;
      }))
    return op.emitOpError() << "cannot be lowered: a grid may have " << kMostAxes << " axes";
  if (isGrid(op))
    return success();
  // With no indices and only one side, the axes are as good as one.
  bool isFlat = !isIndexed(op) && (op.getIShape().empty() || op.getJShape().empty());
  if (hasSeveralAxes(op) && !isFlat)
    return op.emitOpError() << "cannot be lowered: i and j may have one axis each, but in a grid, "
                               "which has no j and widths up to "
                            << kMaxUnrolledWidth;
  if (needsGrid(op))
    return op.emitOpError() << "cannot be lowered: a whole operand may have one axis, and no size "
                               "can be read, but in a grid, which has no j and widths up to "
                            << kMaxUnrolledWidth;
  return success();
}

static LogicalResult checkReducers(ReduceOp op) {
  for (const Reduction &reduction : op.getReductions()) {
    Keep keep = reduction.reducer.getKeep();
    ReducerKind kind = reduction.reducer.getKind();
    if (keep == Keep::None || (keep == Keep::J && op.hasPairArray()))
      return op.emitOpError() << "cannot be lowered: a result cannot keep '" << stringifyKeep(keep)
                              << "' here";
    if (isTwoSided(op) && kind != ReducerKind::Sum)
      return op.emitOpError() << "cannot be lowered: only sums may keep different sides";
    if (kind != ReducerKind::Map && keep != Keep::Scatter &&
        op.getShape(getOpposite(getReadingRole(keep))).empty())
      return op.emitOpError() << "cannot be lowered: only 'map' may have no axis to reduce";
    if (!holdsFloats(reduction.terms[0]))
      return op.emitOpError() << "cannot be lowered: a map must give floats";
  }
  return success();
}

static LogicalResult checkFormula(ReduceOp op) {
  Type element = getElementTypeOrSelf(op.getBody()->getTerminator()->getOperand(0));
  auto isComputable = [&](Value value) {
    Type type = getElementTypeOrSelf(value);
    return type.isInteger(1) || type == element || (holdsIntegers(value) && !isWide(value));
  };
  if (!llvm::all_of(op.getBody()->getArguments(), isComputable))
    return op.emitOpError()
           << "cannot be lowered: its operands must be floats of one type, or up to "
           << kMaxUnrolledWidth << " indices";
  for (Operation &inner : op.getBody()->without_terminator()) {
    auto constant = dyn_cast<arith::ConstantOp>(inner);
    if (!isComputable(inner.getResult(0)) || !(constant || isa<KredDialect>(inner.getDialect()) ||
                                               inner.hasTrait<OpTrait::Elementwise>()))
      return inner.emitOpError() << "cannot be lowered: a formula holds floats of one "
                                    "type, masks and indices";
    auto numbers = constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
    if (constant && (!numbers || (isWide(constant) && !numbers.isSplat())))
      return inner.emitOpError() << "must be dense, and uniform if wider than " << kMaxUnrolledWidth
                                 << "; pass it as a parameter";
  }
  return success();
}

/// The runtime tells batch axes, rows and features apart by position, so all ops must agree on
/// them.
static LogicalResult checkAxesAgree(ReduceOp op) {
  auto previous = dyn_cast_or_null<ReduceOp>(op->getPrevNode());
  if (previous && previous.getBatchRank() != op.getBatchRank())
    return op.emitOpError()
           << "cannot be lowered: the ops of a kernel must have the same batch axes";
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    auto producer = input.getDefiningOp<ReduceOp>();
    if (producer &&
        hasRows(producer, getReadingRole(producer.getReduction(input).reducer.getKeep())) !=
            hasRows(op, op.getRole(number)))
      return op.emitOpError() << "cannot be lowered: the rows of operand #" << number
                              << " are an axis of k";
  }
  return success();
}

static LogicalResult checkRanges(ReduceOp op) {
  OpOperand *ranges = op.findRanges();
  if (ranges && (isIndexed(op) || !isa<BlockArgument>(ranges->get())))
    return op.emitOpError() << "cannot be lowered: ranges must be an argument of the kernel, and "
                               "do not go with indices";
  return success();
}

LogicalResult kred::checkLowers(ReduceOp op) {
  return failure(failed(checkAxes(op)) || failed(checkRanges(op)) || failed(checkReducers(op)) ||
                 failed(checkAxesAgree(op)) || failed(checkFormula(op)));
}
