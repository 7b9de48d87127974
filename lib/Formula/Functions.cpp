// Looks a function up, checks its arguments and expands it.

#include "Functions.h"

#include "Parser.h"
#include "Reductions.h"
#include "kred/Formula/Formula.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace kred;

using Kind = Parameter::Kind;

static const Function *findFunction(StringRef name) {
  for (const FunctionGroup &group : getFunctionTable())
    for (const Function &function : group.functions)
      if (function.name == name)
        return &function;
  return findGridFunction(name);
}

SmallVector<Parameter> kred::getParameters(StringRef name) {
  const Function *function = findFunction(name);
  if (!function)
    return {};
  SmallVector<Parameter> parameters;
  for (StringRef text : llvm::split(function->parameters, ", ")) {
    Kind kind = text.consume_front("int ")    ? Kind::Integer
                : text.consume_front("list ") ? Kind::List
                : text.consume_front("var ")  ? Kind::Variable
                                              : Kind::Term;
    auto [word, fallback] = text.split(" = ");
    parameters.push_back({word, kind, fallback});
  }
  return parameters;
}

int64_t Call::integer(size_t position) const { return matchInteger((*this)[position]).value_or(0); }

ArrayRef<int64_t> Call::list(size_t position) const {
  const auto &numbers = arguments[position].list;
  return numbers ? ArrayRef(*numbers) : ArrayRef<int64_t>();
}

InFlightDiagnostic Call::errorIn(size_t position) const {
  return error() << "'" << parameters[position].name << "' ";
}

bool Call::hasWidth(size_t position, int64_t width, bool orOne) const {
  int64_t given = getWidth((*this)[position]);
  if (given == width || (orOne && given == 1))
    return true;
  errorIn(position) << "must have width " << width << (orOne && width > 1 ? " or 1" : "")
                    << ", not " << given;
  return false;
}

Value Call::expand(StringRef formula) const {
  Scope scope;
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    scope.names[parameter.name] = argument.value;
  return expandDefinition(formula, scope, *this);
}

LogicalResult kred::checkIsFunction(StringRef name, Location loc) {
  if (findFunction(name) && !findGridFunction(name))
    return success();
  if (name.ends_with("_Reduction") || name.ends_with("_WithSavedForward"))
    return emitError(loc) << "kred lacks '" << name.take_front(60)
                          << "', which is internal to KeOps: a formula gives one pair's term, and "
                             "its reduction and gradients are asked for apart";
  InFlightDiagnostic error = emitError(loc) << "unknown function '" << name.take_front(60) << "'";
  unsigned least = 3;
  StringRef nearest;
  for (const FunctionGroup &group : getFunctionTable()) {
    for (const Function &function : group.functions) {
      unsigned distance = name.edit_distance_insensitive(function.name, true, least);
      if (distance < least)
        std::tie(least, nearest) = std::pair(distance, function.name);
    }
  }
  if (!nearest.empty())
    error << "; did you mean '" << nearest << "'?";
  return error;
}

/// What the argument should have been, or nothing if it is that.
static StringRef findMismatch(Kind kind, const Argument &argument) {
  if (kind == Kind::List)
    return argument.list ? "" : "a list of integers, such as [2, 3]";
  if (kind == Kind::Integer)
    return argument.value && matchInteger(argument.value) ? "" : "an integer literal";
  if (kind == Kind::Variable)
    return argument.value && isVariable(argument.value)
               ? ""
               : "a variable, or the name of a term that is bound first, as in 'd = x - y; ...'";
  return argument.value ? "" : "a term, not a list";
}

Value kred::callFunction(const Site &site, StringRef name, SmallVector<Argument> arguments) {
  const Function &function = *findFunction(name);
  SmallVector<Parameter> parameters = getParameters(name);
  size_t given = arguments.size();
  while (arguments.size() < parameters.size() && !parameters[arguments.size()].fallback.empty()) {
    double number = 0;
    bool isNone = parameters[arguments.size()].fallback.getAsDouble(number);
    arguments.push_back({isNone ? Value() : site.constant(number)});
  }
  if (arguments.size() != parameters.size()) {
    emitError(site.loc) << name << "(" << function.parameters << ") was given " << given
                        << (given == 1 ? " argument" : " arguments");
    return {};
  }
  Call call(site, parameters, arguments);
  for (size_t position = 0; position < given; ++position) {
    if (StringRef wanted = findMismatch(parameters[position].kind, arguments[position]);
        !wanted.empty()) {
      call.errorIn(position) << "must be " << wanted;
      return {};
    }
  }
  return function.build ? function.build(call) : call.expand(function.definition);
}

std::string kred::describeLanguage() {
  using llvm::json::Object;
  llvm::json::Array functions, reductions;
  for (const FunctionGroup &group : getFunctionTable())
    for (const Function &function : group.functions)
      functions.push_back(Object{{"name", function.name},
                                 {"group", group.title},
                                 {"parameters", function.parameters},
                                 {"definition", function.definition},
                                 {"doc", function.doc}});
  for (const ReducerInfo &info : getReducerTable())
    if (!info.name.empty())
      reductions.push_back(Object{{"name", info.name},
                                  {"kind", stringifyReducerKind(info.kind)},
                                  {"takes_k", info.takesK},
                                  {"takes_weight", info.weighted},
                                  {"doc", info.doc}});
  reductions.push_back(Object{{"name", kMean},
                              {"kind", "mean"},
                              {"takes_k", false},
                              {"takes_weight", false},
                              {"doc", "The sum over the number of terms; NaN for no terms."}});
  llvm::json::Value all =
      Object{{"functions", std::move(functions)}, {"reductions", std::move(reductions)}};
  return llvm::formatv("{0}", all);
}
