// A kernel's arguments, declared by aliases such as "x = Vi(3)" and by Var(...) in a formula.

#ifndef KRED_FORMULA_VARIABLES_H
#define KRED_FORMULA_VARIABLES_H

#include "Lexer.h"
#include "kred/Dialect/Kred/IR/Kred.h"
#include "llvm/ADT/StringMap.h"

#include <map>

namespace kred {

struct Variable {
  /// Negative for one that is no argument, and stands only in what a derivative then removes.
  int64_t position;
  int64_t width;
  Role role;
  /// Empty if it has no alias.
  std::string name;
};

/// Whether the next tokens start a declaration: Var(, Vi(, Vj( or Pm(.
bool atDeclaration(const TokenStream &tokens);
/// Parses one. Without `position`, the text must give it.
mlir::FailureOr<Variable> parseDeclaration(TokenStream &tokens, std::optional<int64_t> position);

class Variables {
public:
  mlir::LogicalResult addAlias(TokenStream tokens, int64_t position);
  /// Adds the declarations inside a formula, and rewinds it.
  mlir::LogicalResult addInline(TokenStream &tokens);
  /// Checks that the positions leave no gap.
  mlir::LogicalResult verify(mlir::Location loc) const;

  auto inOrder() const { return llvm::make_second_range(byPosition); }
  const llvm::StringMap<int64_t> &getPositions() const { return positions; }

private:
  mlir::LogicalResult add(const Variable &variable, mlir::Location loc);

  std::map<int64_t, Variable> byPosition;
  llvm::StringMap<int64_t> positions;
};

} // namespace kred

#endif // KRED_FORMULA_VARIABLES_H
