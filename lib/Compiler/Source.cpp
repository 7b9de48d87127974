#include "Source.h"

#include "../Dialect/Kred/IR/Version.h"
#include "Diagnostics.h"
#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;
using namespace kred;

namespace {

/// Knows only the dialects of source IR, so the parser refuses the rest.
struct SourceContext : MLIRContext {
  SourceContext() : MLIRContext(Threading::DISABLED) {
    loadDialect<KredDialect, func::FuncDialect, math::MathDialect>();
  }
};

Status accept(OwningOpRef<ModuleOp> module, const ErrorCapture &errors, Source &source) {
  if (!module)
    return errors.asBadValue();
  PassManager passes(module->getContext());
  passes.addPass(createVerifyKernel());
  passes.addPass(createSetPrecision({64, /*keepExact=*/false}));
  if (failed(passes.run(*module)))
    return errors.asBadValue();
  auto function = cast<func::FuncOp>(module->getBody()->front());
  for (ReduceOp op : function.getOps<ReduceOp>())
    if (failed(checkLowers(op)))
      return errors.asBadValue();
  std::optional<Signature> signature = inferSignature(function);
  if (!signature)
    return errors.asBadValue();
  source = {printModule(*module), std::move(*signature)};
  return {};
}

/// From an opening quote to the closing one.
size_t skipString(StringRef text, size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at)
    at += text[at] == '\\';
  return at;
}

/// MLIR recurses without a bound into brackets, chains of aliases and affine expressions.
Status checkNesting(StringRef text) {
  int depth = 0, aliases = 0;
  for (size_t at = 0; at < text.size() && depth <= kMaxNesting; ++at) {
    char c = text[at];
    if (c == '"') {
      at = skipString(text, at);
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.size(), text.find('\n', at));
    } else if (text.substr(at).starts_with("->")) {
      ++at;
    } else if (text.substr(at).starts_with("affine_map") ||
               text.substr(at).starts_with("affine_set")) {
      return badValue("the IR holds an affine map or set, which source IR may not");
    } else {
      aliases += depth == 0 && c == '=';
      depth = std::max(0, depth + StringRef("([{<").contains(c) - StringRef(")]}>").contains(c));
    }
  }
  if (std::max(depth, aliases) <= kMaxNesting)
    return {};
  return badValue("the IR is past the limit of " + std::to_string(kMaxNesting) +
                  (depth > kMaxNesting ? " levels of nesting" : " aliases"));
}

/// Looks at the text itself, since IR of a newer version need not parse.
Status checkVersion(StringRef text) {
  for (size_t at = 0; at < text.size(); ++at) {
    StringRef rest = text.substr(at);
    if (text[at] == '"') {
      at = skipString(text, at);
    } else if (rest.starts_with("//")) {
      at = std::min(text.size(), text.find('\n', at));
    } else if (rest.consume_front(kVersionAttr) && rest.ltrim().starts_with("=")) {
      rest = rest.ltrim().drop_front().ltrim();
      uint64_t version = 0;
      if (!rest.take_while(llvm::isAlnum).getAsInteger(10, version) && version > kFormatVersion)
        return badValue(describeWrongVersion(Twine(version)));
      break;
    }
  }
  return {};
}

} // namespace

std::string kred::printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().assumeVerified());
  return text;
}

Status kred::readFormula(const FormulaKernel &formula, Source &source) {
  SourceContext context;
  ErrorCapture errors(context);
  errors.addText(kFormulaFile, formula.formula);
  if (formula.weight)
    errors.addText(kWeightFile, *formula.weight);
  for (auto [position, alias] : llvm::enumerate(formula.aliases))
    errors.addText(getAliasFile(position), alias);
  return accept(importFormula(formula, context), errors, source);
}

Status kred::readGrid(const GridFormula &grid, Source &source) {
  SourceContext context;
  ErrorCapture errors(context);
  return accept(importGrid(grid, context), errors, source);
}

Status kred::readIR(StringRef text, Source &source) {
  // MLIR's reader of bytecode trusts its counts and types, so one damaged byte can end the process.
  if (isBytecode(llvm::MemoryBufferRef(text, "IR")))
    return badValue("the IR is MLIR bytecode, but kred compiles only text; convert it with "
                    "'kred-opt kernel.mlirbc -o kernel.mlir'");
  // The IR of the largest formula fits.
  constexpr size_t kMaxMegabytes = 32;
  if (text.size() > kMaxMegabytes << 20)
    return badValue("the IR has " + std::to_string(text.size()) +
                    " bytes of text, past the limit of " + std::to_string(kMaxMegabytes) + " MB");
  if (Status status = checkVersion(text); status.failed())
    return status;
  SourceContext context;
  ErrorCapture errors(context);
  errors.addText("IR", text);
  Status status = checkNesting(text);
  if (!status.failed())
    status = accept(parseSourceString<ModuleOp>(text, &context, "IR"), errors, source);
  if (status.failed() &&
      (text.contains(kPlanAttr) || text.contains(AssumeNormalOp::getOperationName())))
    status.message += "\nThis is IR of a later stage; only the stage 'kred' compiles back.";
  return status;
}

Status kred::transform(StringRef text, std::unique_ptr<Pass> pass, Source &source) {
  SourceContext context;
  ErrorCapture errors(context);
  errors.addText("IR", text);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context, "IR");
  PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(std::move(pass));
  if (!module || failed(passes.run(*module)))
    return errors.asBadValue();
  return accept(std::move(module), errors, source);
}
