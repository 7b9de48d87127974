#include "Variables.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace kred;

/// The limit on a kernel's arguments.
constexpr int64_t kMaxArguments = 10'000;

static std::optional<Role> roleOfWord(StringRef word) {
  return llvm::StringSwitch<std::optional<Role>>(word)
      .Cases({"Vi", "Vx"}, Role::I)
      .Cases({"Vj", "Vy"}, Role::J)
      .Case("Pm", Role::Param)
      .Default(std::nullopt);
}

bool kred::atDeclaration(const TokenStream &tokens) {
  StringRef word = tokens.peek().text;
  return (word == "Var" || roleOfWord(word)) && tokens.peek(1).is("(");
}

FailureOr<Variable> kred::parseDeclaration(TokenStream &tokens, std::optional<int64_t> position) {
  Location loc = tokens.locate(tokens.peek());
  if (!atDeclaration(tokens))
    return emitError(loc) << "expected Vi(width), Vj(width), Pm(width) or Var(position, width, "
                             "category), not "
                          << tokens.peek().describe();
  StringRef word = tokens.take().text;
  tokens.take();
  bool isFictitious = word == "Var" && !position && tokens.takeIf("-");
  SmallVector<int64_t> numbers;
  do {
    const Token &token = tokens.take();
    if (token.kind != Token::Kind::Number || token.text.getAsInteger(10, numbers.emplace_back()))
      return emitError(tokens.locate(token)) << "expected a whole number, not " << token.describe();
  } while (tokens.takeIf(","));
  if (!tokens.takeIf(")"))
    return emitError(tokens.locate(tokens.peek()))
           << "expected ')', not " << tokens.peek().describe();

  std::optional<Role> role = roleOfWord(word);
  if (!role) {
    if (numbers.size() != 3 || numbers[2] > 2)
      return emitError(loc) << "Var takes a position, a width, and a category: 0 for i, 1 for j or "
                               "2 for a parameter";
    role = static_cast<Role>(numbers.pop_back_val());
  }
  if (numbers.size() == 2)
    position = numbers[0];
  if (numbers.size() > 2 || !position)
    return emitError(loc) << word
                          << " takes a position and a width; an alias may omit the position";
  if (numbers.back() < 1 || numbers.back() > kMaxWidth)
    return emitError(loc) << "the width must be from 1 to the limit of " << kMaxWidth << ", not "
                          << numbers.back();
  if (*position >= kMaxArguments)
    return emitError(loc) << "position " << *position << " is past the limit of " << kMaxArguments
                          << " arguments";
  return Variable{isFictitious ? -*position : *position, numbers.back(), *role, ""};
}

LogicalResult Variables::add(const Variable &variable, Location loc) {
  Variable &known = byPosition.try_emplace(variable.position, variable).first->second;
  if (known.width != variable.width || known.role != variable.role)
    return emitError(loc) << "argument " << variable.position
                          << " is declared twice, with different widths or categories";
  if (known.name.empty())
    known.name = variable.name;
  if (!variable.name.empty() && !positions.try_emplace(variable.name, variable.position).second)
    return emitError(loc) << "two aliases have the name '" << variable.name << "'";
  return success();
}

LogicalResult Variables::addAlias(TokenStream tokens, int64_t position) {
  Location loc = tokens.locate(tokens.peek());
  StringRef name;
  if (tokens.peek().kind == Token::Kind::Name && tokens.peek(1).is("=")) {
    name = tokens.take().text;
    tokens.take();
  }
  std::optional<Variable> variable = parseDeclaration(tokens, position);
  if (!variable)
    return failure();
  if (!tokens.atEnd())
    return emitError(tokens.locate(tokens.peek()))
           << "expected the end of the alias, not " << tokens.peek().describe();
  variable->name = name;
  return add(*variable, loc);
}

LogicalResult Variables::addInline(TokenStream &tokens) {
  while (!tokens.atEnd()) {
    if (!atDeclaration(tokens)) {
      tokens.take();
      continue;
    }
    Location loc = tokens.locate(tokens.peek());
    std::optional<Variable> variable = parseDeclaration(tokens, std::nullopt);
    if (!variable || (variable->position >= 0 && failed(add(*variable, loc))))
      return failure();
  }
  tokens.rewind();
  return success();
}

LogicalResult Variables::verify(Location loc) const {
  for (auto [expected, variable] : llvm::enumerate(inOrder()))
    if (variable.position != static_cast<int64_t>(expected))
      return emitError(loc) << "aliases: argument " << variable.position
                            << " is declared, but argument " << expected << " is not";
  return success();
}
