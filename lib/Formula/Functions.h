// The table of the formula language's functions.

#ifndef KRED_FORMULA_FUNCTIONS_H
#define KRED_FORMULA_FUNCTIONS_H

#include "Site.h"
#include "kred/Dialect/Kred/Transforms/Expr.h"

namespace kred {

struct Parameter {
  enum class Kind { Term, Integer, List, Variable };

  llvm::StringRef name;
  Kind kind;
  /// An integer, or "None"; empty if the argument is required.
  llvm::StringRef fallback;
};

/// A value, or a list of integers. It is neither if it was left out.
struct Argument {
  mlir::Value value;
  std::optional<llvm::SmallVector<int64_t>> list = {};
};

/// A call whose arguments have been checked for their count and their kinds.
class Call : public Site {
public:
  Call(const Site &site, llvm::ArrayRef<Parameter> parameters, llvm::ArrayRef<Argument> arguments)
      : Site(site), located(site.loc, site.builder), parameters(parameters), arguments(arguments) {}

  /// Null if it was left out.
  mlir::Value operator[](size_t position) const { return arguments[position].value; }
  /// For arithmetic on arguments whose widths are known to fit.
  Expr expr(size_t position) const { return {located, (*this)[position]}; }
  int64_t integer(size_t position) const;
  bool hasList(size_t position) const { return arguments[position].list.has_value(); }
  llvm::ArrayRef<int64_t> list(size_t position) const;
  /// Starts an error about an argument, with its name.
  mlir::InFlightDiagnostic errorIn(size_t position) const;
  /// Reports any other width. With `orOne`, 1 will do too.
  bool hasWidth(size_t position, int64_t width, bool orOne = false) const;
  /// Builds a formula over the function's parameters.
  mlir::Value expand(llvm::StringRef formula) const;

  /// The builder of those Exprs.
  mutable mlir::ImplicitLocOpBuilder located;

private:
  llvm::ArrayRef<Parameter> parameters;
  llvm::ArrayRef<Argument> arguments;
};

struct Function {
  llvm::StringLiteral name;
  /// Such as "x, int start", "x, list shape", "f, var v, e = None" or "x, n, offset = 0".
  llvm::StringLiteral parameters;
  llvm::StringLiteral doc;
  /// A formula over the parameters; empty if there is a `build`.
  llvm::StringLiteral definition = "";
  mlir::Value (*build)(const Call &) = nullptr;
};

struct FunctionGroup {
  llvm::StringLiteral title;
  llvm::ArrayRef<Function> functions;
};

llvm::ArrayRef<FunctionGroup> getFunctionTable();
/// One of those that are no part of the language, or null.
const Function *findGridFunction(llvm::StringRef name);

/// Checks and builds a call. The function must exist.
mlir::Value callFunction(const Site &site, llvm::StringRef name,
                         llvm::SmallVector<Argument> arguments);
/// None, for a name that is no function.
llvm::SmallVector<Parameter> getParameters(llvm::StringRef name);
/// Reports a name that is no function, with the nearest that is.
mlir::LogicalResult checkIsFunction(llvm::StringRef name, mlir::Location loc);

} // namespace kred

#endif // KRED_FORMULA_FUNCTIONS_H
