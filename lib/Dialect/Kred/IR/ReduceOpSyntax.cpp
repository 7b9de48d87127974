// The text form of kred.reduce.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace kred;

/// Parses `name = [?, 3]`.
static ParseResult parseAxes(OpAsmParser &parser, StringRef name, SmallVector<int64_t> &shape) {
  if (parser.parseKeyword(name) || parser.parseEqual())
    return failure();
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&]() -> ParseResult {
    shape.push_back(ShapedType::kDynamic);
    return succeeded(parser.parseOptionalQuestion()) ? success()
                                                     : parser.parseInteger(shape.back());
  });
}

static void printAxes(OpAsmPrinter &printer, StringRef name, ArrayRef<int64_t> shape) {
  printer << name << " = [";
  llvm::interleaveComma(shape, printer, [&](int64_t size) {
    if (ShapedType::isDynamic(size))
      printer << '?';
    else
      printer << size;
  });
  printer << ']';
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<int64_t> iShape, jShape;
  int32_t batchRank = 0;
  if (parser.parseKeyword("over") || parser.parseLParen() || parseAxes(parser, "i", iShape) ||
      parser.parseComma() || parseAxes(parser, "j", jShape))
    return failure();
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("batch") || parser.parseEqual() || parser.parseInteger(batchRank)))
    return failure();
  if (parser.parseRParen())
    return failure();

  SmallVector<Attribute> roles;
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseInput = [&](Role role) -> ParseResult {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    OpAsmParser::UnresolvedOperand operand;
    RankedTensorType type;
    if (parser.parseArgument(argument) || parser.parseEqual() || parser.parseOperand(operand) ||
        parser.parseColonType(type))
      return failure();
    // A wrong rank is the verifier's to report.
    argument.type = type.clone(role == Role::Whole ? type.getShape().drop_front(std::clamp<int64_t>(
                                                         batchRank, 0, type.getRank()))
                                                   : type.getShape().take_back());
    if (role == Role::Pair)
      argument.type = type.clone({1});
    roles.push_back(RoleAttr::get(parser.getContext(), role));
    return parser.resolveOperand(operand, type, state.operands);
  };
  while (failed(parser.parseOptionalKeyword("into"))) {
    SMLoc loc = parser.getCurrentLocation();
    StringRef word;
    std::optional<Role> role =
        succeeded(parser.parseOptionalKeyword(&word)) ? symbolizeRole(word) : std::nullopt;
    if (!role)
      return parser.emitError(loc, "expected 'i', 'j', 'param', 'whole', 'ij', 'ranges' or 'into'");
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                       [&] { return parseInput(*role); }))
      return failure();
  }

  Builder &builder = parser.getBuilder();
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.roles = builder.getArrayAttr(roles);
  properties.iShape = builder.getDenseI64ArrayAttr(iShape);
  properties.jShape = builder.getDenseI64ArrayAttr(jShape);
  properties.batchRank = builder.getI32IntegerAttr(batchRank);
  return failure(parser.parseAttribute(properties.reducers) ||
                 parser.parseArrowTypeList(state.types) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), arguments));
}

void ReduceOp::print(OpAsmPrinter &printer) {
  printAxes(printer, " over(i", getIShape());
  printAxes(printer, ", j", getJShape());
  if (getBatchRank() > 0)
    printer << ", batch = " << getBatchRank();
  printer << ')';

  auto continueLine = [&] {
    printer.printNewline();
    printer << "    ";
  };
  for (unsigned number = 0, count = getNumOperands(); number < count; ++number) {
    if (number == 0 || getRole(number) != getRole(number - 1)) {
      continueLine();
      printer << stringifyRole(getRole(number)) << '(';
    }
    printer << getBody()->getArgument(number) << " = " << getOperand(number) << " : "
            << getOperand(number).getType();
    printer << (number + 1 < count && getRole(number + 1) == getRole(number) ? ", " : ")");
  }
  continueLine();
  printer << "into " << getReducers();
  printer.printArrowTypeList(getResultTypes());
  printer.printOptionalAttrDictWithKeyword((*this)->getDiscardableAttrDictionary().getValue());
  printer << ' ';
  printer.printRegion(getFormula(), /*printEntryBlockArgs=*/false);
}

void ReduceOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  auto function = dyn_cast_or_null<FunctionOpInterface>((*this)->getParentOp());
  if (!function)
    return;
  for (auto [inner, input] : llvm::zip(region.getArguments(), getInputs())) {
    auto outer = dyn_cast<BlockArgument>(input);
    if (!outer || outer.getOwner() != &function.front())
      continue;
    if (auto name = function.getArgAttrOfType<StringAttr>(outer.getArgNumber(), kNameAttr))
      setName(inner, name);
  }
}
