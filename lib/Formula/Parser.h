// The grammar of formulas. Operators have Python's precedence.
//
//   formula    = { name "=" expression ";" } expression
//   expression = operand { operator operand }
//   operand    = ( "-" | "+" ) operand | atom [ "**" operand ]
//   atom       = number | name | name "(" argument { "," argument } ")" | "(" expression ")"
//   argument   = expression | "[" [ expression { "," expression } ] "]"

#ifndef KRED_FORMULA_PARSER_H
#define KRED_FORMULA_PARSER_H

#include "Lexer.h"
#include "Site.h"
#include "llvm/ADT/StringSet.h"

namespace kred {

struct Scope {
  /// Notes the names that a text takes derivatives in. Comes before any text is parsed.
  void findPinnedNames(TokenStream &tokens);

  llvm::StringMap<mlir::Value> names;
  llvm::StringSet<> pinned;
  bool hasGridFunctions = false;
};

/// Builds a formula, and adds the names that it binds to `scope`. Null after an error. The
/// builder's listener must be an OpCounter.
mlir::Value parseFormula(TokenStream &tokens, Scope &scope, mlir::OpBuilder &builder);

/// Builds a function's definition. Its ops and errors belong to the call at `site`.
mlir::Value expandDefinition(llvm::StringRef definition, Scope &scope, const Site &site);

} // namespace kred

#endif // KRED_FORMULA_PARSER_H
