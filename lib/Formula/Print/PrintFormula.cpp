#include "Listing.h"

#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kred;
using llvm::formatv;

namespace {

class FormulaListing final : public Listing {
public:
  explicit FormulaListing(ModuleOp kernel) : Listing(kernel, "inf") {}

  std::string print() {
    SmallVector<std::string> aliases;
    for (BlockArgument argument : function.getArguments()) {
      Role role = getArgumentRole(argument);
      axes[argument] = role == Role::J ? "j" : "i";
      aliases.push_back(formatv("{0}={1}({2})", getArrayName(argument),
                                role == Role::Param ? "Pm" : "V" + axes[argument].str(),
                                getWidth(argument)));
    }
    text = llvm::join(aliases, ", ") + "\n";
    for (ReduceOp op : function.getOps<ReduceOp>())
      print(op);
    return text;
  }

private:
  /// A derivative's op may have the user's j as its i, so the letters follow the arrays.
  void nameAxes(ReduceOp op) {
    Value i = op.findSizer(Role::I), j = op.findSizer(Role::J);
    auto other = [](StringRef axis) -> StringRef { return axis == "i" ? "j" : "i"; };
    iAxis = i ? axes.lookup(i) : j ? other(axes.lookup(j)) : "i";
    jAxis = op.hasPairArray() ? "k" : j && !i ? axes.lookup(j) : other(iAxis);
  }

  void print(ReduceOp op) {
    text += "\n";
    nameAxes(op);
    for (auto [argument, input] : llvm::zip_equal(op.getBody()->getArguments(), op.getInputs()))
      setName(argument, getArrayName(input) + (op.getRole(argument) == Role::Pair ? "[k]" : ""));
    defineTerms(op);
    for (const Reduction &reduction : op.getReductions()) {
      Keep keep = reduction.reducer.getKeep();
      SmallVector<std::string> names;
      for (Value result : reduction.results) {
        names.push_back(getArrayName(result));
        StringRef axis = keep == Keep::Scatter
                             ? axes.lookup(op.getOperand(reduction.reducer.getLike()))
                         : keep == Keep::J ? jAxis
                                           : iAxis;
        axes[result] = axis;
      }
      text += llvm::join(names, ", ") + spellReduction(reduction) + "\n";
    }
  }

  std::string spellReduction(const Reduction &reduction) {
    ReducerAttr reducer = reduction.reducer;
    const ReducerInfo &info = reducer.getInfo();
    auto terms = llvm::map_to_vector(reduction.terms, [&](Value term) { return getWhole(term); });
    if (reducer.getKeep() == Keep::Scatter)
      return "[" + terms[1] + "] += " + terms[0];
    if (info.kind == ReducerKind::Map)
      return (reducer.getKeep() == Keep::Pair ? "[k] = " : " = ") + terms[0];
    if (info.takesK)
      terms.push_back("k=" + std::to_string(reducer.getK()));
    if (reducer.getSkipNan())
      terms.emplace_back("skip_nan");
    StringRef name = info.name;
    if (info.hasParts)
      name =
          getReducerInfo(info.isSoftmax() ? ReducerKind::SoftmaxSum : ReducerKind::LogSumExp).name;
    return formatv(" = {0}_{1}({2})", name, reducer.getKeep() == Keep::I ? jAxis : iAxis,
                   llvm::join(terms, ", "));
  }

  Phrase call(StringRef name, ValueRange operands, bool isElementwise = false) {
    auto texts = llvm::map_to_vector(
        operands, [&](Value value) { return isElementwise ? get(value) : getWhole(value); });
    return {(name + "(" + llvm::join(texts, ", ") + ")").str()};
  }

  Phrase spellContraction(ContractOp op) {
    if (op.getInner() == 1)
      return call("TensorProd", op.getOperands());
    if (op.getColumns() == 1)
      return call("MatVecMult", op.getOperands());
    if (op.getRows() == 1)
      return call("VecMatMult", op.getOperands());
    return {formatv("TensorDot({0}, {1}, [{2}, {3}], [{3}, {4}], [1], [0])", getWhole(op.getLhs()),
                    getWhole(op.getRhs()), op.getRows(), op.getInner(), op.getColumns())};
  }

  static Phrase spellConcat(ArrayRef<std::string> pieces) {
    if (pieces.size() == 1)
      return {pieces[0]};
    size_t half = pieces.size() / 2;
    return {formatv("Concat({0}, {1})", spellConcat(pieces.take_front(half)).text,
                    spellConcat(pieces.drop_front(half)).text)};
  }

  Phrase spell(Operation *op) override {
    if (StringRef name = getFunctionNames(op).first; !name.empty())
      return call(name, op->getOperands(), true);
    auto infix = [&](StringRef symbol, Precedence precedence) {
      return Phrase{get(op->getOperand(0), Precedence::Atom) + symbol.str() +
                        get(op->getOperand(1), Precedence::Atom),
                    precedence};
    };
    // Masks are 0 or 1.
    return TypeSwitch<Operation *, Phrase>(op)
        .Case([&](arith::ConstantOp constant) {
          APInt number = cast<SplatElementsAttr>(constant.getValue()).getSplatValue<APInt>();
          return Phrase{llvm::toString(number, 10, /*Signed=*/number.getBitWidth() > 1),
                        Precedence::Multiplicative};
        })
        .Case([&](arith::CmpFOp comparison) { return spellComparison(comparison, "1 - ", "*"); })
        .Case([&](arith::SelectOp) { return call("Where", op->getOperands(), true); })
        .Case([&](arith::AndIOp) { return infix(" * ", Precedence::Multiplicative); })
        .Case([&](arith::OrIOp) { return call("Maximum", op->getOperands(), true); })
        .Case([&](arith::XOrIOp flip) {
          if (matchPattern(flip.getRhs(), m_One()))
            return Phrase{"1 - " + get(flip.getLhs(), Precedence::Multiplicative),
                          Precedence::Additive};
          return infix(" != ", Precedence::Comparison);
        })
        .Case([&](arith::SIToFPOp cast) { return Phrase{get(cast.getIn(), Precedence::Atom)}; })
        .Case([&](SumOp) { return call("Sum", op->getOperands()); })
        .Case([&](MinOp) { return call("Min", op->getOperands()); })
        .Case([&](MaxOp) { return call("Max", op->getOperands()); })
        .Case([&](DotOp) { return call("Scalprod", op->getOperands()); })
        .Case([&](SqDistOp distance) {
          return call(distance.getLoose() ? "FastSqDist" : "SqDist", op->getOperands());
        })
        .Case([&](ContractOp product) { return spellContraction(product); })
        .Case([&](PermuteOp order) {
          return Phrase{formatv("Permute({0}, {1}, {2})", getWhole(order.getInput()),
                                formatList(order.getShape()), formatList(order.getAxes()))};
        })
        .Case([&](SoftDtwOp) { return call("SoftDTW_SqDist", op->getOperands()); })
        .Case([&](SoftDtwGradientOp) { return call("GradSoftDTW_SqDist", op->getOperands()); })
        .Case([&](IotaOp iota) { return Phrase{formatv("Iota({0})", getWidth(iota))}; })
        .Case([&](ConcatOp) {
          return spellConcat(
              llvm::map_to_vector(op->getOperands(), [&](Value piece) { return getWhole(piece); }));
        })
        .Case([&](ExtractOp part) {
          std::string input = getWhole(part.getInput());
          if (getWidth(part) == 1)
            return Phrase{formatv("Elem({0}, {1})", input, part.getStart())};
          return Phrase{formatv("Extract({0}, {1}, {2})", input, part.getStart(), getWidth(part))};
        })
        .Case([&](IndexOp index) {
          return Phrase{(index.getSide() == Role::I ? iAxis : jAxis).str()};
        })
        .Case([&](GatherOp gather) {
          return Phrase{formatv("{0}[{1}]", get(gather.getSource()), get(gather.getCoordinates()))};
        })
        .DefaultUnreachable("no op of source IR");
  }

  std::string spellNumber(double number) const override {
    if (std::isfinite(number))
      return formatNumber(number);
    return std::isnan(number) ? "(0 / 0)" : "inf";
  }

  std::string repeat(Value value, int64_t width) override {
    return formatv("SumT({0}, {1})", get(value), width);
  }
  void define(StringRef name, StringRef formula) override {
    text += (name + " = " + formula + ";\n").str();
  }

  std::string text;
  /// The letter of each array's rows, and those of the current op's sides.
  DenseMap<Value, StringRef> axes;
  StringRef iAxis, jAxis;
};

} // namespace

std::string kred::printAsFormula(ModuleOp kernel) { return FormulaListing(kernel).print(); }
