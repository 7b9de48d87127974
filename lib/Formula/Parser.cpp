#include "Parser.h"

#include "Functions.h"
#include "Variables.h"
#include "kred/Formula/Formula.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

namespace {

enum Precedence : int { Comparison = 1, Dot, Additive, Multiplicative };

struct Operator {
  StringLiteral symbol;
  Precedence precedence;
  Value (*build)(const Site &, Value, Value);
};

template <typename Op> Value binary(const Site &site, Value a, Value b) {
  return site.apply<Op>(a, b);
}
template <Is Predicate> Value compare(const Site &site, Value a, Value b) {
  return site.compare(a, Predicate, b);
}

constexpr Operator kOperators[] = {
    {"<", Comparison, compare<Is::OLT>},
    {"<=", Comparison, compare<Is::OLE>},
    {">", Comparison, compare<Is::OGT>},
    {">=", Comparison, compare<Is::OGE>},
    {"==", Comparison, compare<Is::OEQ>},
    {"!=", Comparison, compare<Is::UNE>},
    {"|", Dot, binary<DotOp>},
    {"+", Additive, binary<arith::AddFOp>},
    {"-", Additive, binary<arith::SubFOp>},
    {"*", Multiplicative, binary<arith::MulFOp>},
    {"/", Multiplicative, binary<arith::DivFOp>},
};

const Operator *findOperator(const Token &token) {
  const auto *found =
      llvm::find_if(kOperators, [&](const Operator &op) { return token.is(op.symbol); });
  return found == std::end(kOperators) ? nullptr : found;
}

bool hasKind(ArrayRef<Parameter> parameters, size_t position, Parameter::Kind kind) {
  return position < parameters.size() && parameters[position].kind == kind;
}

/// Each method returns null after reporting an error.
class Parser {
public:
  Parser(TokenStream &tokens, Scope &scope, OpBuilder &builder, const Site *caller)
      : tokens(tokens), scope(scope), builder(builder), caller(caller) {}

  Value parse() {
    while (tokens.peek().kind == Token::Kind::Name && tokens.peek(1).is("=")) {
      const Token &name = tokens.take();
      tokens.take();
      if (scope.names.contains(name.text))
        return fail(name, name.describe() + " is already defined");
      Value value = parseExpression();
      if (!value)
        return {};
      if (!tokens.takeIf(";"))
        return expected("an operator or ';'");
      scope.names[name.text] = value;
      // Printed derivatives use the name again.
      if (Operation *op = value.getDefiningOp();
          op && !caller && !isa<arith::ConstantOp>(op) && !op->hasAttr(kNameAttr))
        op->setAttr(kNameAttr, builder.getStringAttr(name.text));
      if (scope.pinned.contains(name.text))
        scope.names[name.text] = siteOf(name).pin(value);
    }
    Value value = parseExpression();
    return !value || tokens.atEnd() ? value : expected("an operator or the end of the text");
  }

private:
  Site siteOf(const Token &token) const {
    return caller ? *caller : Site(builder, tokens.locate(token), token.text);
  }

  Value fail(const Token &token, const Twine &message) const {
    emitError(tokens.locate(token), message);
    return {};
  }

  Value expected(const Twine &what) const {
    return fail(tokens.peek(), "expected " + what + ", not " + tokens.peek().describe());
  }

  Value withinLimit(Value value, const Token &token) const {
    return value && succeeded(siteOf(token).checkLimit()) ? value : Value();
  }

  Value parseExpression(int weakest = Comparison) {
    Value value = parseOperand();
    for (bool compared = false; value;) {
      const Operator *op = findOperator(tokens.peek());
      if (!op || op->precedence < weakest)
        break;
      const Token &token = tokens.take();
      if (op->precedence == Comparison && std::exchange(compared, true))
        return fail(token, "comparisons do not chain; write (a < b) * (b < c)");
      Value rhs = parseExpression(op->precedence + 1);
      value = withinLimit(op->build(siteOf(token), value, rhs), token);
    }
    return value;
  }

  Value parseOperand() {
    const Token &first = tokens.peek();
    if (depth > kMaxNesting)
      return fail(first,
                  "the formula is past the limit of " + Twine(kMaxNesting) + " levels of nesting");
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (tokens.takeIf("+"))
      return parseOperand();
    if (tokens.takeIf("-"))
      return withinLimit(siteOf(first).apply<arith::NegFOp>(parseOperand()), first);
    Value base = parseAtom();
    const Token &next = tokens.peek();
    if (!base || !tokens.takeIf("**"))
      return base;
    return withinLimit(siteOf(next).power(base, parseOperand()), next);
  }

  Value parseAtom() {
    const Token &token = tokens.peek();
    if (token.kind == Token::Kind::Number)
      return parseNumber(tokens.take());
    if (atDeclaration(tokens))
      return parseVariable();
    if (token.kind == Token::Kind::Name)
      return tokens.peek(1).is("(") ? parseCall(tokens.take()) : lookUp(tokens.take());
    if (!tokens.takeIf("("))
      return expected("a number, a name or '('");
    Value value = parseExpression();
    return !value || tokens.takeIf(")") ? value : unclosed(token, "')'");
  }

  Value parseVariable() {
    Site site = siteOf(tokens.peek());
    std::optional<Variable> variable = parseDeclaration(tokens, std::nullopt);
    if (!variable)
      return {};
    if (variable->position >= 0)
      return builder.getInsertionBlock()->getArgument(variable->position);
    Value &fictitious =
        scope.names[(Twine(variable->position) + "," + Twine(variable->width)).str()];
    if (!fictitious)
      fictitious = site.pin(site.constant(NAN, variable->width));
    return fictitious;
  }

  Value unclosed(const Token &open, const Twine &what) const {
    return tokens.atEnd() ? fail(open, "this " + open.describe() + " is never closed")
                          : expected("an operator or " + what);
  }

  Value parseNumber(const Token &token) {
    double number = 0;
    StringRef text = token.text;
    if (text.find_first_not_of("0123456789.eE+-") != StringRef::npos ||
        StringRef("eE+-").contains(text.back()) || text.getAsDouble(number))
      return fail(token, token.describe() + " is not a number that fits a float64");
    return siteOf(token).constant(number);
  }

  Value lookUp(const Token &name) const {
    Value value = scope.names.lookup(name.text);
    if (!value && name.text == "inf")
      return siteOf(name).constant(INFINITY);
    return value
               ? value
               : fail(name, "unknown variable " + name.describe() + "; declare it in the aliases");
  }

  /// From an opening bracket to its match. As in Python, a comma may follow the last item.
  bool parseItems(function_ref<bool()> parseItem) {
    const Token &open = tokens.take();
    StringRef close = open.is("[") ? "]" : ")";
    while (!tokens.takeIf(close)) {
      if (!parseItem())
        return false;
      if (!tokens.takeIf(",") && !tokens.peek().is(close))
        return bool(unclosed(open, "',' or '" + close + "'"));
    }
    return true;
  }

  bool parseList(SmallVector<int64_t> &numbers) {
    return parseItems([&] {
      const Token &first = tokens.peek();
      Value value = parseExpression();
      std::optional<int64_t> number = value ? matchInteger(value) : std::nullopt;
      if (number)
        numbers.push_back(*number);
      else if (value)
        fail(first, "a list holds only integer literals");
      return number.has_value();
    });
  }

  Value parseCall(const Token &name) {
    if (!(scope.hasGridFunctions && findGridFunction(name.text)) &&
        failed(checkIsFunction(name.text, tokens.locate(name))))
      return {};
    SmallVector<Parameter> parameters = getParameters(name.text);
    SmallVector<Argument> arguments;
    auto parseArgument = [&] {
      bool takesList = hasKind(parameters, arguments.size(), Parameter::Kind::List);
      Argument &argument = arguments.emplace_back();
      if (tokens.peek().is("[") || (takesList && tokens.peek().is("(")))
        return parseList(argument.list.emplace());
      argument.value = parseExpression();
      return bool(argument.value);
    };
    if (!parseItems(parseArgument))
      return {};
    return withinLimit(callFunction(siteOf(name), name.text, std::move(arguments)), name);
  }

  TokenStream &tokens;
  Scope &scope;
  OpBuilder &builder;
  /// Null in the user's own text.
  const Site *caller;
  int depth = 0;
};

} // namespace

void Scope::findPinnedNames(TokenStream &tokens) {
  // For each open bracket, the token before it and the position of the current item.
  SmallVector<std::pair<StringRef, size_t>> open;
  for (StringRef previous; !tokens.atEnd(); previous = tokens.take().text) {
    const Token &token = tokens.peek();
    if (token.is("(") || token.is("["))
      open.emplace_back(previous, 0);
    else if (open.empty())
      continue;
    else if (token.is(")") || token.is("]"))
      open.pop_back();
    else if (token.is(","))
      ++open.back().second;
    else if (previous == "," && token.kind == Token::Kind::Name &&
             hasKind(getParameters(open.back().first), open.back().second,
                     Parameter::Kind::Variable))
      pinned.insert(token.text);
  }
  tokens.rewind();
}

Value kred::parseFormula(TokenStream &tokens, Scope &scope, OpBuilder &builder) {
  return Parser(tokens, scope, builder, nullptr).parse();
}

Value kred::expandDefinition(StringRef definition, Scope &scope, const Site &site) {
  std::optional<TokenStream> tokens =
      TokenStream::lex(definition, site.builder.getStringAttr("definition"));
  return tokens ? Parser(*tokens, scope, site.builder, &site).parse() : Value();
}
