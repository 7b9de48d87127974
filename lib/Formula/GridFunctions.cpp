// Functions on integers and whole arrays. Only kred's Python layer writes them, and it has checked
// their operands' types. A condition is a float, which holds if it is not 0.

#include "Functions.h"

using namespace mlir;
using namespace kred;

namespace {

Type getIntegers(const Call &c, int64_t width) { return withWidth(c.builder.getI64Type(), width); }

template <typename Op> Value binary(const Call &c) { return c.apply<Op>(c[0], c[1]); }

Value literal(const Call &c) {
  return c.create<arith::ConstantOp>(
      DenseElementsAttr::get(cast<ShapedType>(getIntegers(c, 1)), c.integer(0)));
}

Value index(const Call &c) {
  auto op = cast<ReduceOp>(c.builder.getInsertionBlock()->getParentOp());
  Value all =
      c.create<IndexOp>(getIntegers(c, static_cast<int64_t>(op.getIShape().size())), Role::I);
  return c.create<ExtractOp>(getIntegers(c, 1), all, c.integer(0));
}

Value size(const Call &c) {
  Value all =
      c.create<SizeOp>(getIntegers(c, cast<ShapedType>(c[0].getType()).getRank() - 1), c[0]);
  return c.create<ExtractOp>(getIntegers(c, 1), all, c.integer(1));
}

template <Boundary Rule> Value confine(const Call &c) {
  return c.create<ConfineOp>(Rule, c[0], c[1]);
}

Value toCondition(const Call &c, Value mask) {
  int64_t width = getWidth(mask);
  return c.create<arith::SelectOp>(mask, c.constant(1, width), c.constant(0, width));
}

Value toMask(const Call &c, Value condition) {
  auto choice = condition.getDefiningOp<arith::SelectOp>();
  if (choice && matchSplat(choice.getTrueValue()) == 1.0 &&
      matchSplat(choice.getFalseValue()) == 0.0)
    return choice.getCondition();
  return c.create<arith::CmpFOp>(arith::CmpFPredicate::UNE, condition,
                                 c.constant(0, getWidth(condition)));
}

template <arith::CmpIPredicate Predicate> Value compare(const Call &c) {
  return toCondition(c, c.create<arith::CmpIOp>(Predicate, c[0], c[1]));
}

template <typename Op> Value combine(const Call &c) {
  int64_t width = std::max(getWidth(c[0]), getWidth(c[1]));
  return toCondition(
      c, c.create<Op>(toMask(c, c.broadcast(c[0], width)), toMask(c, c.broadcast(c[1], width))));
}

Value where(const Call &c) {
  int64_t width = std::max({getWidth(c[0]), getWidth(c[1]), getWidth(c[2])});
  return c.create<arith::SelectOp>(toMask(c, c.broadcast(c[0], width)), c.broadcast(c[1], width),
                                   c.broadcast(c[2], width));
}

Value join(const Call &c) {
  return c.create<ConcatOp>(getIntegers(c, getWidth(c[0]) + getWidth(c[1])),
                            ValueRange{c[0], c[1]});
}

Value gather(const Call &c) { return c.create<GatherOp>(c.type(getWidth(c[0])), c[0], c[1]); }
Value toFloat(const Call &c) { return c.create<arith::SIToFPOp>(c.type(1), c[0]); }
Value toIndex(const Call &c) { return c.create<FloorIndexOp>(getIntegers(c, 1), c[0]); }

using Is = arith::CmpIPredicate;

constexpr Function kFunctions[] = {
    {"GridInteger", "int n", "", "", literal},
    {"GridIndex", "int axis", "", "", index},
    {"GridSize", "x, int axis", "", "", size},
    {"GridAdd", "a, b", "", "", binary<arith::AddIOp>},
    {"GridSubtract", "a, b", "", "", binary<arith::SubIOp>},
    {"GridMultiply", "a, b", "", "", binary<arith::MulIOp>},
    {"GridDivide", "a, b", "", "", binary<arith::DivSIOp>},
    {"GridMinimum", "a, b", "", "", binary<arith::MinSIOp>},
    {"GridMaximum", "a, b", "", "", binary<arith::MaxSIOp>},
    {"GridClamp", "a, size", "", "", confine<Boundary::Clamp>},
    {"GridSymmetric", "a, size", "", "", confine<Boundary::Symmetric>},
    {"GridReflect", "a, size", "", "", confine<Boundary::Reflect>},
    {"GridWrap", "a, size", "", "", confine<Boundary::Wrap>},
    {"GridLess", "a, b", "", "", compare<Is::slt>},
    {"GridAtMost", "a, b", "", "", compare<Is::sle>},
    {"GridEqual", "a, b", "", "", compare<Is::eq>},
    {"GridUnequal", "a, b", "", "", compare<Is::ne>},
    {"GridBoth", "p, q", "", "", combine<arith::AndIOp>},
    {"GridEither", "p, q", "", "", combine<arith::OrIOp>},
    {"GridWhere", "p, a, b", "", "", where},
    {"GridJoin", "a, b", "", "", join},
    {"GridGather", "x, coordinates", "", "", gather},
    {"GridFloat", "a", "", "", toFloat},
    {"GridFloor", "x", "", "", toIndex},
};

} // namespace

const Function *kred::findGridFunction(StringRef name) {
  const auto *found = llvm::find_if(kFunctions, [&](const Function &f) { return f.name == name; });
  return found == std::end(kFunctions) ? nullptr : found;
}
