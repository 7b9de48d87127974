// Every term is an array of shape (batch..., i, j, feature), with 1 where it does not vary.

#include "Listing.h"
#include "PythonHelpers.h"

#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kred;
using llvm::formatv;

namespace {

constexpr StringLiteral kReserved =
    "xp dtype batch shapes full False None True and as assert async await break class continue "
    "def del elif else except finally for from global if import in is lambda nonlocal not or pass "
    "raise return try while with yield";

class PythonListing final : public Listing {
public:
  explicit PythonListing(ModuleOp kernel)
      : Listing(kernel, kReserved),
        batchRank((*function.getOps<ReduceOp>().begin()).getBatchRank()) {}

  std::string print() {
    for (ReduceOp op : function.getOps<ReduceOp>())
      print(op);
    std::string text = printHeader() + body + "\n" + printReturn();
    for (StringRef helper : llvm::split(kPythonHelpers.rtrim(), "\n\n\n"))
      if (StringRef(text).contains(helper.slice(strlen("def "), helper.find('(') + 1)))
        text += ("\n\n" + helper + "\n").str();
    return text;
  }

private:
  int64_t getRank(Value array) const {
    return cast<ShapedType>(array.getType()).getRank() - batchRank;
  }

  std::string printHeader() {
    SmallVector<std::string> names, ranks, indices;
    for (BlockArgument argument : function.getArguments()) {
      names.push_back(getArrayName(argument));
      ranks.push_back(std::to_string(getRank(argument)));
      if (!holdsFloats(argument))
        indices.push_back(std::to_string(argument.getArgNumber()));
    }
    std::string list = llvm::join(names, ", ");
    std::string text =
        formatv("def kernel({0}{1}*, xp=None):\n"
                "    \"\"\"The kernel, computed densely. Terms have the axes (batch..., i, j, "
                "feature).\"\"\"\n"
                "    xp, dtype, batch, shapes, [{0}] = _prepare(xp, [{0}], [{2}]{3})\n",
                list, names.empty() ? "" : ", ", llvm::join(ranks, ", "),
                indices.empty() ? "" : ", [" + llvm::join(indices, ", ") + "]");
    if (usesFull)
      text += "\n    def full(number):\n        return xp.full((1, 1, 1), number, dtype=dtype)\n";
    return text;
  }

  std::string printReturn() {
    SmallVector<std::string> results;
    bool isTuple = function.getNumResults() > 1;
    for (auto [number, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
      results.push_back(getArrayName(result));
      if (auto like = function.getResultAttrOfType<IntegerAttr>(number, kLikeAttr)) {
        results.back() = formatv("_sum_to(xp, {0}, shapes[{1}])", results.back(), like.getInt());
        isTuple = true;
      }
    }
    return formatv("    return {0}\n", isTuple && results.size() == 1 ? "(" + results[0] + ",)"
                                                                      : llvm::join(results, ", "));
  }

  std::string getSize(ReduceOp op, Role side) {
    if (ShapedType::isStaticShape(op.getShape(side)))
      return std::to_string(llvm::product_of(op.getShape(side)));
    Value array = op.findSizer(side);
    return formatv("{0}.shape[-{1}]", getArrayName(array), getRank(array));
  }

  void readOperand(ReduceOp op, BlockArgument argument) {
    Role role = op.getRole(argument);
    std::string array = getArrayName(op.getOperand(argument.getArgNumber()));
    if (role == Role::Whole || argument.use_empty())
      return setName(argument, array);
    std::string view = array + "[..., None, None, :]";
    if (role == Role::Pair)
      view = formatv("xp.reshape({0}, (*batch, {1}, {2}, 1))", array, sizes[0], sizes[1]);
    else if (!op.getShape(role).empty())
      view = array + (role == Role::I ? "[..., :, None, :]" : "[..., None, :, :]");
    auto [known, isNew] = views.try_emplace(view);
    if (isNew) {
      known->second =
          claimName(array + "_" + (role == Role::Param ? "p" : stringifyRole(role).str()));
      define(known->second, view);
    }
    setName(argument, known->second);
  }

  void print(ReduceOp op) {
    body += "\n";
    sizes = {getSize(op, Role::I), getSize(op, Role::J)};
    for (BlockArgument argument : op.getBody()->getArguments())
      readOperand(op, argument);
    defineTerms(op);
    FormulaFacts facts(op);
    for (const Reduction &reduction : op.getReductions()) {
      auto terms = llvm::map_to_vector(reduction.terms, [&](Value term) -> std::string {
        if (facts.getDependence(term) == Dependence::Pair && op.getOps<IndexOp>().empty() &&
            op.getOps<GatherOp>().empty())
          return getWhole(term);
        return formatv("xp.broadcast_to({0}, (*batch, {1}, {2}, {3}))", getArray(term), sizes[0],
                       sizes[1], getWidth(term));
      });
      printReduction(op, reduction, terms);
    }
  }

  void printReduction(ReduceOp op, const Reduction &reduction, MutableArrayRef<std::string> terms) {
    Keep keep = reduction.reducer.getKeep();
    SmallVector<std::string> values;
    bool isShaped = !op.getShape(getReadingRole(keep)).empty();
    if (keep == Keep::Scatter) {
      values.push_back(formatv("_scatter(xp, {0}, {1}, {2}.shape[-2])", terms[0], terms[1],
                               getArrayName(op.getOperand(reduction.reducer.getLike()))));
      isShaped = true;
    } else if (keep == Keep::Pair) {
      values.push_back(terms[0]);
    } else {
      values = spellReducer(reduction.reducer, terms);
      const ReducerInfo &info = reduction.reducer.getInfo();
      isShaped &= info.takesK ? reduction.getWidth() > 1 : !reduction.reducer.getSkipNan();
    }
    for (auto [result, value] : llvm::zip_equal(reduction.results, values)) {
      auto shape = llvm::map_to_vector(
          cast<ShapedType>(result.getType()).getShape().drop_front(batchRank), [&](int64_t size) {
            return ShapedType::isDynamic(size) ? sizes[keep == Keep::J] : std::to_string(size);
          });
      define(getArrayName(result),
             isShaped
                 ? value
                 : formatv("xp.reshape({0}, (*batch, {1}))", value, llvm::join(shape, ", ")).str());
    }
  }

  /// Each result.
  static SmallVector<std::string> spellReducer(ReducerAttr reducer,
                                               MutableArrayRef<std::string> terms) {
    const ReducerInfo &info = reducer.getInfo();
    bool keepsJ = reducer.getKeep() == Keep::J;
    bool isMax = info.greatest;
    auto reduce = [&](StringRef name) -> std::string {
      return formatv("xp.{0}({1}, axis={2})", name, terms[0], keepsJ ? -3 : -2);
    };
    auto pick = [&](const std::string &value, const std::string &index) {
      SmallVector<std::string> results(info.hasValue, value);
      results.append(info.hasIndex, index);
      return results;
    };
    if (info.kind == ReducerKind::Map)
      return {"(" + terms[0] + (keepsJ ? ")[..., 0, :, :]" : ")[..., 0, :]")};
    if (info.kind == ReducerKind::Sum || info.kind == ReducerKind::Prod)
      return {reduce(stringifyReducerKind(info.kind))};
    if (info.compares && !info.takesK && !reducer.getSkipNan())
      return pick(reduce(isMax ? "max" : "min"), reduce(isMax ? "argmax" : "argmin"));

    // The helpers reduce over j.
    for (std::string &term : terms)
      term = keepsJ ? formatv("xp.moveaxis({0}, -3, -2)", term).str() : term;
    if (info.compares) {
      std::string both =
          formatv("_least(xp, {0}, {1}, {2})", isMax ? "-(" + terms[0] + ")" : terms[0],
                  std::max<int64_t>(reducer.getK(), 1), reducer.getSkipNan() ? "True" : "False");
      return pick((isMax ? "-" : "") + both + "[0]", both + "[1]");
    }
    SmallVector<std::string> results{formatv(
        "{0}(xp, {1})", info.isSoftmax() ? "_softmax_sum" : "_logsumexp", llvm::join(terms, ", "))};
    std::string parts =
        formatv("_sum_exp(xp, {0})", info.isSoftmax() ? terms[0] : llvm::join(terms, ", "));
    if (info.hasParts)
      results.append({parts + "[0]", parts + "[1]"});
    return results;
  }

  /// Functions take no bare numbers.
  std::string getArray(Value value) {
    usesFull |= isNumber(value);
    return isNumber(value) ? "full(" + get(value) + ")" : get(value);
  }

  std::string getWholeArray(Value value) {
    return isNumber(value) && getWidth(value) == 1 ? getArray(value) : getWhole(value);
  }

  Phrase call(StringRef name, ValueRange operands, bool isElementwise, StringRef more = "") {
    auto texts = llvm::map_to_vector(operands, [&](Value value) {
      return isElementwise ? getArray(value) : getWholeArray(value);
    });
    return {formatv(name.starts_with("_") ? "{0}(xp, {1}{2})" : "xp.{0}({1}{2})", name,
                    llvm::join(texts, ", "), more)};
  }

  Phrase spellIndex(IndexOp index) {
    bool isI = index.getSide() == Role::I;
    std::string positions =
        formatv("xp.arange({0})[{1}, None]", sizes[!isI], isI ? ":, None" : "None, :");
    if (getWidth(index) == 1)
      return {positions};
    return {formatv("_concat(xp, {0} // {1}, {0} % {1})", positions,
                    index.getParentOp().getJShape()[1])};
  }

  Phrase spell(Operation *op) override {
    if (StringRef name = getFunctionNames(op).second; !name.empty())
      return call(name, op->getOperands(), true);
    auto infix = [&](StringRef symbol) {
      return Phrase{get(op->getOperand(0), Precedence::Atom) + symbol.str() +
                        get(op->getOperand(1), Precedence::Atom),
                    Precedence::Comparison};
    };
    constexpr StringLiteral kOverFeatures = ", axis=-1, keepdims=True";
    auto sumOver = [&](const char *pattern) {
      std::string term = formatv(pattern, enclose(op->getOperand(0)), enclose(op->getOperand(1)));
      return Phrase{"xp.sum(" + term + kOverFeatures.str() + ")"};
    };
    return TypeSwitch<Operation *, Phrase>(op)
        .Case([&](arith::ConstantOp constant) {
          APInt number = cast<SplatElementsAttr>(constant.getValue()).getSplatValue<APInt>();
          if (number.getBitWidth() == 1)
            return Phrase{formatv("xp.full((1, 1, 1), {0})", number.isOne() ? "True" : "False")};
          return Phrase{formatv("xp.full((1, 1, 1), {0}, dtype=xp.int64)", number.getSExtValue())};
        })
        .Case([&](arith::CmpFOp comparison) { return spellComparison(comparison, "~", "&"); })
        .Case([&](arith::SelectOp) { return call("where", op->getOperands(), true); })
        .Case([&](arith::AndIOp) { return infix(" & "); })
        .Case([&](arith::OrIOp) { return infix(" | "); })
        .Case([&](arith::XOrIOp flip) {
          if (getElementTypeOrSelf(flip).isInteger(1) && matchPattern(flip.getRhs(), m_One()))
            return Phrase{"~" + get(flip.getLhs(), Precedence::Atom), Precedence::Multiplicative};
          return infix(" ^ ");
        })
        .Case([&](arith::SIToFPOp) { return call("astype", op->getOperands(), true, ", dtype"); })
        .Case([&](SumOp) { return call("sum", op->getOperands(), false, kOverFeatures); })
        .Case([&](MinOp) { return call("min", op->getOperands(), false, kOverFeatures); })
        .Case([&](MaxOp) { return call("max", op->getOperands(), false, kOverFeatures); })
        .Case([&](DotOp) { return sumOver("{0} * {1}"); })
        .Case([&](SqDistOp) { return sumOver("({0} - {1}) ** 2"); })
        .Case([&](ContractOp product) {
          return call("_contract", op->getOperands(), false,
                      ", " + std::to_string(product.getInner()));
        })
        .Case([&](PermuteOp order) {
          return call("_permute", op->getOperands(), false,
                      ", " + formatList(order.getShape()) + ", " + formatList(order.getAxes()));
        })
        .Case([&](SoftDtwOp) { return call("_soft_dtw", op->getOperands(), false); })
        .Case(
            [&](SoftDtwGradientOp) { return call("_soft_dtw_gradient", op->getOperands(), false); })
        .Case([&](IotaOp iota) {
          return Phrase{formatv("xp.arange({0}, dtype=dtype)[None, None, :]", getWidth(iota))};
        })
        .Case([&](ConcatOp) { return call("_concat", op->getOperands(), false); })
        .Case([&](ExtractOp part) {
          return Phrase{formatv("{0}[..., {1}:{2}]", enclose(part.getInput()), part.getStart(),
                                part.getStart() + getWidth(part))};
        })
        .Case([&](IndexOp index) { return spellIndex(index); })
        .Case([&](GatherOp) { return call("_gather", op->getOperands(), true); })
        .DefaultUnreachable("no op of source IR");
  }

  /// The whole array, fit to stand beside any operator.
  std::string enclose(Value value) {
    std::string text = getWholeArray(value);
    return text == get(value) ? get(value, Precedence::Atom) : text;
  }

  std::string spellNumber(double number) const override {
    if (!std::isfinite(number))
      return std::isnan(number) ? "xp.nan" : "xp.inf";
    // Some libraries cannot convert a large int.
    std::string text = formatNumber(number);
    return number > INT32_MAX && llvm::all_of(text, llvm::isDigit) ? text + ".0" : text;
  }

  std::string repeat(Value value, int64_t width) override {
    return formatv("_repeat(xp, {0}, {1})", getArray(value), width);
  }
  void define(StringRef name, StringRef text) override {
    body += ("    " + name + " = " + text + "\n").str();
  }

  unsigned batchRank;
  std::string body;
  bool usesFull = false;
  /// Of the current op's i and j.
  std::array<std::string, 2> sizes;
  /// The name of each view of an array that has been defined.
  llvm::StringMap<std::string> views;
};

} // namespace

std::string kred::printAsPython(ModuleOp kernel) { return PythonListing(kernel).print(); }
