// Wraps the formula of a grid in a kred.reduce and a function.

#include "Parser.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"

using namespace mlir;
using namespace kred;

OwningOpRef<ModuleOp> kred::importGrid(const GridFormula &grid, MLIRContext &context) {
  context.loadDialect<KredDialect, func::FuncDialect, math::MathDialect>();
  OpBuilder builder(&context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  (*module)->setAttr(kVersionAttr, builder.getI64IntegerAttr(kFormatVersion));
  builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(builder, loc, "kernel", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());

  SmallVector<int64_t> space(grid.rank, ShapedType::kDynamic);
  if (grid.planes > 0)
    space.insert(space.begin(), grid.planes);
  ReduceOp op = ReduceOp::start(builder, loc, space, {}, 0);
  SmallVector<DictionaryAttr> attributes;
  auto addArgument = [&](StringRef name, Role role, SmallVector<int64_t> shape, int64_t width) {
    shape.push_back(width);
    attributes.push_back(builder.getDictionaryAttr(
        {{kNameAttr, builder.getStringAttr(name)}, {kRoleAttr, builder.getAttr<RoleAttr>(role)}}));
    Type element = width == 0 ? Type(builder.getI64Type()) : builder.getF64Type();
    return op.addInput(function.front().addArgument(RankedTensorType::get(shape, element), loc),
                       role);
  };
  Scope scope;
  scope.hasGridFunctions = true;
  for (auto [number, operand] : llvm::enumerate(grid.operands)) {
    Role role = operand.isWhole ? Role::Whole : operand.rank == 0 ? Role::Param : Role::I;
    scope.names["a" + std::to_string(number)] =
        addArgument(operand.name, role, SmallVector<int64_t>(operand.rank, ShapedType::kDynamic),
                    operand.width);
  }
  addArgument("grid", Role::I, space, 0);
  scope.names["grid"] = op.addInput(function.front().getArguments().back(), Role::Whole);

  std::optional<TokenStream> tokens =
      TokenStream::lex(grid.formula, builder.getStringAttr(kFormulaFile));
  OpCounter counter;
  auto inside = OpBuilder::atBlockEnd(op.getBody(), &counter);
  Value term = tokens ? parseFormula(*tokens, scope, inside) : Value();
  if (!term)
    return nullptr;
  Value result = op.finish(ReducerAttr::get(&context, ReducerKind::Map), term).getResult(0);
  for (Operation &inner :
       llvm::make_early_inc_range(result.getDefiningOp<ReduceOp>().getBody()->getOperations()))
    if (isa<arith::ConstantOp>(inner) && inner.use_empty())
      inner.erase();
  func::ReturnOp::create(builder, loc, result);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(), result.getType()));
  function.setAllArgAttrs(attributes);
  return module;
}
