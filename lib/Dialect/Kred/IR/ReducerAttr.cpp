// The table of reducers, and the attribute that names one.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace kred;

namespace {

enum Fact : unsigned {
  Values = 1,
  Indices = 2,
  K = 4,
  Compares = 8,
  Exponent = 16,
  Weight = 32,
  Parts = 64,
  Greatest = 128 | Compares
};

constexpr ReducerInfo row(ReducerKind kind, StringLiteral name, unsigned facts, StringLiteral doc) {
  auto has = [facts](Fact fact) { return (facts & fact) == fact; };
  return {kind,          name,          has(Values), has(Indices), has(K), has(Compares),
          has(Greatest), has(Exponent), has(Weight), has(Parts),   doc};
}

using Kind = ReducerKind;

/// In the order of ReducerKind.
constexpr ReducerInfo kTable[] = {
    row(Kind::Map, "", Values, "The term itself."),
    row(Kind::Sum, "Sum", Values, "The sum; 0 for no terms."),
    row(Kind::Prod, "Prod", Values, "The product; 1 for no terms."),
    row(Kind::Min, "Min", Values | Compares, "The least term; inf for no terms."),
    row(Kind::Max, "Max", Values | Greatest, "The greatest term; -inf for no terms."),
    row(Kind::ArgMin, "ArgMin", Indices | Compares, "The index of the first least term."),
    row(Kind::ArgMax, "ArgMax", Indices | Greatest, "The index of the first greatest term."),
    row(Kind::MinArgMin, "Min_ArgMin", Values | Indices | Compares, "Both Min and ArgMin."),
    row(Kind::MaxArgMax, "Max_ArgMax", Values | Indices | Greatest, "Both Max and ArgMax."),
    row(Kind::KMin, "KMin", Values | K | Compares, "The k least terms, ascending, with NaN last."),
    row(Kind::ArgKMin, "ArgKMin", Indices | K | Compares, "The indices of the k least terms."),
    row(Kind::KMinArgKMin, "KMin_ArgKMin", Values | Indices | K | Compares,
        "Both KMin and ArgKMin."),
    row(Kind::LogSumExp, "LogSumExp", Values | Exponent, "log Σ exp(f), for f of width 1."),
    row(Kind::WeightedLogSumExp, "LogSumExp", Values | Exponent | Weight,
        "log Σ exp(f) g, for f of width 1 and a weight g."),
    row(Kind::SoftmaxSum, "SumSoftMaxWeight", Values | Exponent | Weight,
        "Σ exp(f) g / Σ exp(f), for f of width 1 and a weight g. Also named SoftMax."),
    row(Kind::LogSumExpParts, "", Values | Exponent | Parts, ""),
    row(Kind::WeightedLogSumExpParts, "", Values | Exponent | Weight | Parts, ""),
    row(Kind::SoftmaxSumParts, "", Values | Exponent | Weight | Parts, ""),
    row(Kind::KMax, "KMax", Values | K | Greatest,
        "The k greatest terms, descending, with NaN last."),
    row(Kind::ArgKMax, "ArgKMax", Indices | K | Greatest, "The indices of the k greatest terms."),
    row(Kind::KMaxArgKMax, "KMax_ArgKMax", Values | Indices | K | Greatest,
        "Both KMax and ArgKMax."),
};
static_assert(std::size(kTable) == getMaxEnumValForReducerKind() + 1);

template <typename Enum> ParseResult parseEnum(AsmParser &parser, StringRef what, Enum &result) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  std::optional<Enum> value = symbolizeEnum<Enum>(word);
  if (!value)
    return parser.emitError(loc) << "unknown " << what << " '" << word << "'";
  result = *value;
  return success();
}

} // namespace

ArrayRef<ReducerInfo> kred::getReducerTable() { return kTable; }

const ReducerInfo &kred::getReducerInfo(ReducerKind kind) {
  return kTable[static_cast<size_t>(kind)];
}

LogicalResult ReducerAttr::verify(function_ref<InFlightDiagnostic()> emitError, ReducerKind kind,
                                  Keep keep, int64_t k, bool skipNan, int64_t like) {
  const ReducerInfo &info = getReducerInfo(kind);
  StringRef name = stringifyReducerKind(kind);
  if (info.takesK && (k < 1 || k > kMaxWidth))
    return emitError() << "'" << name << "' needs a k from 1 to " << kMaxWidth << ", not " << k;
  if (!info.takesK && k != 0)
    return emitError() << "'" << name << "' takes no k";
  if (skipNan && !info.compares)
    return emitError() << "'" << name << "' cannot skip NaN; only min, max and k-min can";
  if (keep == Keep::Scatter && kind != ReducerKind::Sum)
    return emitError() << "'" << name << "' cannot scatter; only 'sum' can";
  if (keep == Keep::Pair && kind != ReducerKind::Map)
    return emitError() << "'" << name << "' cannot keep 'ij'; only 'map' can";
  if ((keep == Keep::Scatter) != (like >= 0))
    return emitError() << "'keep = scatter' and 'like' go together";
  return success();
}

Attribute ReducerAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  ReducerKind kind = ReducerKind::Sum;
  Keep keep = Keep::I;
  int64_t k = 0, like = -1;
  bool skipNan = false;
  if (parser.parseLess() || parseEnum(parser, "reducer", kind))
    return {};
  llvm::StringSet<> seen;
  while (succeeded(parser.parseOptionalComma())) {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key))
      return {};
    if (!llvm::is_contained({"k", "keep", "like", "skip_nan"}, key) || !seen.insert(key).second) {
      parser.emitError(loc) << "expected 'k', 'keep', 'like' or 'skip_nan', once each";
      return {};
    }
    if (key == "skip_nan")
      skipNan = true;
    else if (parser.parseEqual() || (key == "keep" ? parseEnum(parser, "'keep'", keep)
                                                   : parser.parseInteger(key == "k" ? k : like)))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<ReducerAttr>(start, parser.getContext(), kind, keep, k, skipNan, like);
}

void ReducerAttr::print(AsmPrinter &printer) const {
  printer << '<' << stringifyReducerKind(getKind());
  if (getInfo().takesK)
    printer << ", k = " << getK();
  if (getKeep() != Keep::I)
    printer << ", keep = " << stringifyKeep(getKeep());
  if (getKeep() == Keep::Scatter)
    printer << ", like = " << getLike();
  if (getSkipNan())
    printer << ", skip_nan";
  printer << '>';
}
