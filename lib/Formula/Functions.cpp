// Looks a function up, checks its arguments and expands it.

#include "Functions.h"

#include "Parser.h"
#include "Reductions.h"
#include "kred/Formula/Formula.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace kred;

namespace {

struct Parameter {
  StringRef name;
  bool integer;
  bool optional;
};

SmallVector<Parameter> readParameters(StringRef text) {
  SmallVector<Parameter> parameters;
  for (StringRef name : llvm::split(text, ", ")) {
    bool integer = name.consume_front("int "), optional = name.consume_back(" = 0");
    parameters.push_back({name, integer, optional});
  }
  return parameters;
}

const Function *findFunction(StringRef name) {
  for (const FunctionGroup &group : getFunctionTable())
    for (const Function &function : group.functions)
      if (function.name == name)
        return &function;
  return nullptr;
}

std::optional<int64_t> matchInteger(Value value) {
  constexpr double kLargestExact = 0x1p53;
  std::optional<double> number = getWidth(value) == 1 ? matchSplat(value) : std::nullopt;
  if (!number || !(std::abs(*number) <= kLargestExact) || std::trunc(*number) != *number)
    return std::nullopt;
  return static_cast<int64_t>(*number);
}

} // namespace

int64_t Call::integer(size_t position) const {
  return matchInteger(arguments[position]).value_or(0);
}

Value Call::expand(StringRef formula) const {
  Scope scope;
  for (auto [parameter, argument] : llvm::zip_equal(readParameters(parameters), arguments))
    scope.names[parameter.name] = argument;
  return expandDefinition(formula, scope, *this);
}

LogicalResult kred::checkIsFunction(StringRef name, Location loc) {
  if (findFunction(name))
    return success();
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

Value kred::callFunction(const Site &site, StringRef name, SmallVector<Value> arguments) {
  const Function &function = *findFunction(name);
  SmallVector<Parameter> parameters = readParameters(function.parameters);
  size_t given = arguments.size();
  while (arguments.size() < parameters.size() && parameters[arguments.size()].optional)
    arguments.push_back(site.constant(0));
  if (arguments.size() != parameters.size()) {
    emitError(site.loc) << name << "(" << function.parameters << ") was given " << given
                        << (given == 1 ? " argument" : " arguments");
    return {};
  }
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments)) {
    if (parameter.integer && !matchInteger(argument)) {
      site.error() << "'" << parameter.name << "' must be an integer literal";
      return {};
    }
  }
  Call call(site, function.parameters, arguments);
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
