#include "Listing.h"

#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using namespace mlir;
using namespace kred;
using Is = arith::CmpFPredicate;

std::string kred::formatNumber(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string kred::formatList(ArrayRef<int64_t> numbers) {
  return llvm::formatv("[{0}]", llvm::make_range(numbers.begin(), numbers.end()));
}

std::pair<StringRef, StringRef> kred::getFunctionNames(Operation *op) {
  constexpr std::array<StringLiteral, 3> kNames[] = {{"arith.minimumf", "Minimum", "minimum"},
                                                     {"arith.maximumf", "Maximum", "maximum"},
                                                     {"math.absf", "Abs", "abs"},
                                                     {"math.floor", "Floor", "floor"},
                                                     {"math.round", "Round", "_round"},
                                                     {"math.sqrt", "Sqrt", "sqrt"},
                                                     {"kred.rsqrt", "Rsqrt", "_rsqrt"},
                                                     {"math.exp", "Exp", "exp"},
                                                     {"math.expm1", "Expm1", "expm1"},
                                                     {"math.log", "Log", "log"},
                                                     {"math.log1p", "Log1p", "log1p"},
                                                     {"math.powf", "Powf", "pow"},
                                                     {"math.sin", "Sin", "sin"},
                                                     {"math.cos", "Cos", "cos"},
                                                     {"math.asin", "Asin", "asin"},
                                                     {"math.acos", "Acos", "acos"},
                                                     {"math.atan", "Atan", "atan"},
                                                     {"math.atan2", "Atan2", "atan2"},
                                                     {"math.tanh", "Tanh", "tanh"},
                                                     {"math.erf", "Erf", "_erf"}};
  for (const auto &[name, formula, python] : kNames)
    if (name == op->getName().getStringRef())
      return {formula, python};
  return {};
}

/// Leaves only ops that both languages have.
static void expandRareOps(ReduceOp op) {
  for (Operation &inner : op.getBody()->without_terminator()) {
    ImplicitLocOpBuilder builder(inner.getLoc(), &inner);
    Value result = inner.getResult(0);
    if (auto fma = dyn_cast<math::FmaOp>(inner))
      result.replaceAllUsesWith(arith::AddFOp::create(
          builder, arith::MulFOp::create(builder, fma.getA(), fma.getB()), fma.getC()));
    if (isa<math::Exp2Op>(inner))
      result.replaceAllUsesWith(math::PowFOp::create(
          builder, createSplat(builder, inner.getLoc(), result.getType(), 2), inner.getOperand(0)));
    auto constant = dyn_cast<arith::ConstantOp>(inner);
    if (auto numbers = constant ? cast<DenseElementsAttr>(constant.getValue()) : nullptr;
        numbers && !numbers.isSplat()) {
      auto type = cast<ShapedType>(withWidth(result.getType(), 1));
      auto pieces =
          llvm::map_to_vector(numbers.getValues<Attribute>(), [&](Attribute number) -> Value {
            return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, number));
          });
      result.replaceAllUsesWith(ConcatOp::create(builder, result.getType(), pieces));
    }
  }
  eraseDeadOps(op);
}

Listing::Listing(ModuleOp kernel, StringRef reserved)
    : function(*kernel.getOps<func::FuncOp>().begin()) {
  for (BlockArgument argument : function.getArguments())
    function.setArgAttr(argument.getArgNumber(), kRoleAttr,
                        RoleAttr::get(kernel.getContext(), getArgumentRole(argument)));
  function.walk(stripRules);
  simplifySource(function);
  function.walk(expandRareOps);

  for (StringRef name : llvm::split(reserved, ' '))
    names[name] = 1;
  for (BlockArgument argument : function.getArguments()) {
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr);
    arrayNames[argument] =
        claimName(name ? name.str() : "arg" + std::to_string(argument.getArgNumber()));
  }
  for (auto [number, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    auto name = function.getResultAttrOfType<StringAttr>(number, kNameAttr);
    if (!arrayNames.contains(result))
      arrayNames[result] = claimName(name                  ? name.getValue()
                                     : holdsFloats(result) ? "out"
                                                           : "index");
  }
}

std::string Listing::claimName(StringRef wish) {
  constexpr size_t kLongest = 100;
  std::string stem = wish.take_front(kLongest).str();
  std::replace_if(stem.begin(), stem.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  if (stem.empty() || !llvm::isAlpha(stem[0]))
    stem = "v" + stem;
  std::string name = stem;
  while (names[name]++ > 0)
    name = stem + "_" + std::to_string(names[stem]++);
  return name;
}

const std::string &Listing::getArrayName(Value array) {
  if (!arrayNames.contains(array))
    arrayNames[array] = claimName(describeResult(array));
  return arrayNames[array];
}

void Listing::setName(Value value, std::string name) { terms[value] = {1, {{std::move(name)}}}; }

void Listing::defineTerms(ReduceOp op) {
  // These are as short as a name.
  auto isTrivial = llvm::IsaPred<arith::ConstantOp, arith::NegFOp, BroadcastOp, IotaOp>;
  DenseMap<Value, int> uses;
  for (Operation &inner : llvm::reverse(*op.getBody())) {
    int count = isTrivial(&inner) && !inner.hasAttr(kNameAttr)
                    ? std::min(2, uses.lookup(inner.getResult(0)))
                    : 1;
    for (Value operand : inner.getOperands())
      uses[operand] += count;
  }
  constexpr size_t kLongest = 72;
  for (Operation &inner : op.getBody()->without_terminator()) {
    Value result = inner.getResult(0);
    Term term = build(&inner);
    auto name = inner.getAttrOfType<StringAttr>(kNameAttr);
    std::string text = close(term).text;
    if (!term.isNumber() &&
        (name || text.size() > kLongest || (uses[result] > 1 && !isTrivial(&inner)))) {
      std::string chosen = name ? claimName(name) : "";
      while (chosen.empty())
        if (std::string next = "t" + std::to_string(termCount++); !names.contains(next))
          chosen = claimName(next);
      define(chosen, text);
      term = {1, {{chosen}}, {}, term.isNarrow};
    }
    terms[result] = std::move(term);
  }
}

Listing::Term Listing::build(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && holdsFloats(constant))
    return {matchSplat(constant).value_or(0), {}, {}, true};
  auto operand = [&](unsigned number) { return terms.at(op->getOperand(number)); };
  Term term;
  if (isa<BroadcastOp, arith::NegFOp>(op))
    term = multiply(operand(0), {isa<BroadcastOp>(op) ? 1.0 : -1.0}, false);
  else if (isa<arith::MulFOp, arith::DivFOp>(op))
    term = multiply(operand(0), operand(1), isa<arith::DivFOp>(op));
  else if (isa<arith::AddFOp, arith::SubFOp>(op))
    term.factors.push_back(
        add(operand(0), multiply(operand(1), {isa<arith::AddFOp>(op) ? 1.0 : -1.0}, false)));
  else
    term.factors.push_back(spell(op));
  term.isNarrow =
      isa<BroadcastOp, arith::ConstantOp>(op) ||
      (op->hasTrait<OpTrait::Elementwise>() &&
       llvm::all_of(op->getOperands(), [&](Value value) { return terms.at(value).isNarrow; }));
  return term;
}

Listing::Term Listing::multiply(Term a, const Term &b, bool divides) const {
  bool isSign = std::abs(b.coefficient) == 1;
  if (divides && !(isSign && b.divisors.empty())) {
    a.divisors.push_back(close(b));
    return a;
  }
  // Two numbers stay apart if their product is out of range.
  if (isSign || std::abs(a.coefficient) == 1 || std::isnormal(a.coefficient * b.coefficient))
    a.coefficient *= b.coefficient;
  else
    a.factors.push_back(close({b.coefficient}));
  llvm::append_range(divides ? a.divisors : a.factors, b.factors);
  llvm::append_range(a.divisors, b.divisors);
  return a;
}

static std::string enclose(const Phrase &phrase, Precedence least) {
  return phrase.precedence < least ? "(" + phrase.text + ")" : phrase.text;
}

Phrase Listing::add(const Term &a, Term b) const {
  const char *sign = b.coefficient < 0 ? " - " : " + ";
  b.coefficient = std::abs(b.coefficient);
  return {enclose(close(a), Precedence::Additive) + sign +
              enclose(close(b), Precedence::Multiplicative),
          Precedence::Additive};
}

/// Each distinct factor, with its exponent.
static SmallVector<std::string> listPowers(ArrayRef<Phrase> factors) {
  llvm::MapVector<StringRef, std::pair<const Phrase *, int>> powers;
  for (const Phrase &factor : factors)
    ++powers.try_emplace(factor.text, &factor, 0).first->second.second;
  return llvm::map_to_vector(llvm::make_second_range(powers), [](auto power) {
    return enclose(*power.first, Precedence::Atom) +
           (power.second > 1 ? "**" + std::to_string(power.second) : "");
  });
}

Phrase Listing::close(const Term &term) const {
  if (term.coefficient == 1 && term.factors.size() == 1 && term.divisors.empty())
    return term.factors[0];
  SmallVector<std::string> factors = listPowers(term.factors), divisors = listPowers(term.divisors);
  if (std::abs(term.coefficient) != 1 || factors.empty())
    factors.insert(factors.begin(), spellNumber(std::abs(term.coefficient)));
  bool isNegative = term.coefficient < 0;
  std::string text = (isNegative ? "-" : "") + llvm::join(factors, " * ");
  for (const std::string &divisor : divisors)
    text += " / " + divisor;
  return {text, term.isNumber() && !isNegative ? Precedence::Atom : Precedence::Multiplicative};
}

std::string Listing::get(Value value, Precedence least) const {
  return enclose(close(terms.at(value)), least);
}

std::string Listing::getWhole(Value value) {
  return terms.at(value).isNarrow && getWidth(value) > 1 ? repeat(value, getWidth(value))
                                                         : get(value);
}

Phrase Listing::spellComparison(arith::CmpFOp op, StringRef invert, StringRef both) {
  std::string a = get(op.getLhs(), Precedence::Additive),
              b = get(op.getRhs(), Precedence::Additive);
  auto spellAs = [&](Is predicate) -> std::string {
    constexpr std::pair<Is, StringLiteral> kSymbols[] = {{Is::OEQ, " == "}, {Is::UNE, " != "},
                                                         {Is::OLT, " < "},  {Is::OLE, " <= "},
                                                         {Is::OGT, " > "},  {Is::OGE, " >= "}};
    for (auto [known, symbol] : kSymbols)
      if (known == predicate)
        return (a + symbol + b).str();
    auto join = [&](const std::string &first, const std::string &second) {
      return "(" + first + ") " + both.str() + " (" + second + ")";
    };
    if (predicate == Is::ORD)
      return join(a + " == " + a, b + " == " + b);
    if (predicate == Is::ONE)
      return join(join(a + " == " + a, b + " == " + b), a + " != " + b);
    if (predicate == Is::AlwaysFalse)
      return a + " < " + a;
    return predicate == Is::UNO && a == b ? a + " != " + a : "";
  };
  std::string text = spellAs(op.getPredicate());
  constexpr std::pair<Is, Is> kOpposites[] = {{Is::UEQ, Is::ONE},
                                              {Is::UGT, Is::OLE},
                                              {Is::UGE, Is::OLT},
                                              {Is::ULT, Is::OGE},
                                              {Is::ULE, Is::OGT},
                                              {Is::UNO, Is::ORD},
                                              {Is::AlwaysTrue, Is::AlwaysFalse}};
  for (auto [predicate, opposite] : kOpposites)
    if (text.empty() && predicate == op.getPredicate())
      text = invert.str() + "(" + spellAs(opposite) + ")";
  return {text, Precedence::Comparison};
}
