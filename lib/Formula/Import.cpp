// Wraps a parsed formula in a kred.reduce and a function.

#include "Parser.h"
#include "Reductions.h"
#include "Variables.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"

using namespace mlir;
using namespace kred;

std::string kred::getAliasFile(size_t position) {
  return "aliases[" + std::to_string(position) + "]";
}

/// Lexes the formula, then the weight, and declares all variables.
static LogicalResult readTexts(const FormulaKernel &kernel, Builder &builder,
                               SmallVector<TokenStream> &texts, Variables &variables) {
  for (auto [position, alias] : llvm::enumerate(kernel.aliases)) {
    std::optional<TokenStream> tokens =
        TokenStream::lex(alias, builder.getStringAttr(getAliasFile(position)));
    if (!tokens || failed(variables.addAlias(*tokens, static_cast<int64_t>(position))))
      return failure();
  }
  auto read = [&](StringRef text, StringRef file) {
    std::optional<TokenStream> tokens = TokenStream::lex(text, builder.getStringAttr(file));
    return tokens && succeeded(variables.addInline(texts.emplace_back(std::move(*tokens))));
  };
  if (!read(kernel.formula, kFormulaFile) || (kernel.weight && !read(*kernel.weight, kWeightFile)))
    return failure();
  return variables.verify(builder.getUnknownLoc());
}

/// Starts the op, with each variable as an argument of the function and an operand.
static ReduceOp startReduce(func::FuncOp function, const Variables &variables) {
  auto axisOf = [&](Role side) -> int64_t {
    bool present =
        llvm::any_of(variables.inOrder(), [&](const Variable &v) { return v.role == side; });
    return present ? ShapedType::kDynamic : 1;
  };
  auto builder = OpBuilder::atBlockEnd(function.addEntryBlock());
  Location loc = function.getLoc();
  ReduceOp op = ReduceOp::start(builder, loc, {axisOf(Role::I)}, {axisOf(Role::J)}, 0);
  for (const Variable &variable : variables.inOrder()) {
    SmallVector<int64_t> shape(op.getShape(variable.role));
    shape.push_back(variable.width);
    op.addInput(
        function.front().addArgument(RankedTensorType::get(shape, builder.getF64Type()), loc),
        variable.role);
  }
  return op;
}

static void finishFunction(func::FuncOp function, ValueRange results, const Variables &variables) {
  auto builder = OpBuilder::atBlockEnd(&function.front());
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), results.getTypes()));
  SmallVector<DictionaryAttr> attributes;
  for (const Variable &variable : variables.inOrder()) {
    NamedAttribute name(kNameAttr, builder.getStringAttr(variable.name));
    attributes.push_back(variable.name.empty() ? builder.getDictionaryAttr({})
                                               : builder.getDictionaryAttr(name));
  }
  // Grad may have added arguments.
  attributes.resize(function.getNumArguments(), builder.getDictionaryAttr({}));
  function.setAllArgAttrs(attributes);
}

OwningOpRef<ModuleOp> kred::importFormula(const FormulaKernel &kernel, MLIRContext &context) {
  context.loadDialect<KredDialect, func::FuncDialect, math::MathDialect>();
  OpBuilder builder(&context);
  std::optional<Reductions> reductions = Reductions::read(kernel, builder.getUnknownLoc());
  SmallVector<TokenStream> texts;
  Variables variables;
  if (!reductions || failed(readTexts(kernel, builder, texts, variables)))
    return nullptr;

  Location loc = FileLineColLoc::get(&context, kFormulaFile, 1, 1);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  (*module)->setAttr(kVersionAttr, builder.getI64IntegerAttr(kFormatVersion));
  builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(builder, loc, "kernel", builder.getFunctionType({}, {}));
  ReduceOp op = startReduce(function, variables);

  Scope scope;
  for (const auto &entry : variables.getPositions())
    scope.names[entry.getKey()] = op.getBody()->getArgument(entry.getValue());
  for (TokenStream &tokens : texts)
    scope.findPinnedNames(tokens);
  OpCounter counter;
  auto inside = OpBuilder::atBlockEnd(op.getBody(), &counter);
  SmallVector<Value> terms;
  for (TokenStream &tokens : texts)
    if (!terms.emplace_back(parseFormula(tokens, scope, inside)))
      return nullptr;
  std::optional<SmallVector<Value>> results = reductions->finish(op, terms);
  if (!results)
    return nullptr;
  finishFunction(function, *results, variables);
  return module;
}
