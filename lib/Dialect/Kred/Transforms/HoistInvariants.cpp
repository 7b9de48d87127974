#include "kred/Dialect/Kred/Analysis/FormulaFacts.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace kred {
#define GEN_PASS_DEF_HOISTINVARIANTS
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

constexpr int64_t kNarrow = 16;

/// Splits one kred.reduce into an op for each Dependence: three maps, then the reduction itself.
class Hoister {
public:
  explicit Hoister(ReduceOp op) : op(op), facts(op) {
    for (Value argument : op.getBody()->getArguments())
      widest += getWidth(argument);
  }

  void run() {
    findNeeds();
    if (llvm::all_of(exports, [](const auto &values) { return values.empty(); }))
      return;
    for (Dependence level : {Dependence::Neither, Dependence::I, Dependence::J})
      if (!exports[slot(level)].empty())
        buildMap(level);
    pruneReduction();
  }

private:
  static size_t slot(Dependence level) { return static_cast<size_t>(level); }

  static Role roleOf(Dependence level) {
    if (level == Dependence::Neither)
      return Role::Param;
    return level == Dependence::I ? Role::I : Role::J;
  }

  /// Whether a map should compute the value for others to read.
  bool isWorthStoring(Value value) const {
    Operation *producer = value.getDefiningOp();
    if (!producer || !isa<FloatType>(getElementTypeOrSelf(value)) ||
        isa<arith::ConstantOp, BroadcastOp, ExtractOp, ConcatOp, IotaOp>(producer))
      return false;
    // The positions in a narrow vector are constants, so reordering it is free.
    if (isa<PermuteOp>(producer) && getWidth(value) <= kNarrow)
      return false;
    // Past a few dozen, the arrays cost more memory and compile time than the terms would.
    constexpr size_t kMostArrays = 48;
    const SetVector<Value> &peers = exports[slot(facts.getDependence(value))];
    return isa<AssumeNormalOp>(producer) || peers.contains(value) ||
           (getWidth(value) <= widest && peers.size() < kMostArrays);
  }

  /// Whether the op for `level` reads the value from a map.
  bool isImported(Value value, Dependence level) {
    Dependence own = facts.getDependence(value);
    // In a map, a term that varies with the only index is computed once already.
    Dependence full = static_cast<Dependence>((op.getIShape().empty() ? 0U : 1U) |
                                              (op.getJShape().empty() ? 0U : 2U));
    return own != level && own != full && own != Dependence::Pair && isWorthStoring(value);
  }

  void need(Value value, Dependence level) {
    if (isImported(value, level)) {
      imports[slot(level)].insert(value);
      level = facts.getDependence(value);
      exports[slot(level)].insert(value);
    }
    computed[slot(level)].insert(value);
  }

  void findNeeds() {
    for (Value term : op.getBody()->getTerminator()->getOperands())
      need(term, Dependence::Pair);
    for (Operation &inner : llvm::reverse(op.getBody()->without_terminator()))
      for (auto [level, values] : llvm::enumerate(computed))
        if (values.contains(inner.getResult(0)))
          for (Value operand : inner.getOperands())
            need(operand, static_cast<Dependence>(level));
  }

  void buildMap(Dependence level) {
    OpBuilder builder(op);
    ReduceOp map =
        ReduceOp::start(builder, op.getLoc(), op.getShape(roleOf(level)), {}, op.getBatchRank());
    const DenseSet<Value> &values = computed[slot(level)];
    IRMapping mapping;
    for (BlockArgument argument : op.getBody()->getArguments())
      if (values.contains(argument))
        mapping.map(argument,
                    map.addInput(op.getOperand(argument.getArgNumber()),
                                 op.getRole(argument) == Role::Param ? Role::Param : Role::I));
    for (Value value : imports[slot(level)])
      mapping.map(value, map.addInput(stored.lookup(value), Role::Param));

    builder.setInsertionPointToEnd(map.getBody());
    for (Operation &inner : op.getBody()->without_terminator())
      if (values.contains(inner.getResult(0)))
        builder.clone(inner, mapping);
    SmallVector<Value> terms =
        llvm::map_to_vector(exports[slot(level)], [&](Value v) { return mapping.lookup(v); });
    SmallVector<ReducerAttr> reducers(terms.size(),
                                      ReducerAttr::get(op.getContext(), ReducerKind::Map));
    map = map.finish(reducers, terms);
    stored.map(exports[slot(level)], map.getResults());
  }

  void pruneReduction() {
    for (Value value : imports[slot(Dependence::Pair)])
      value.replaceAllUsesWith(
          op.addInput(stored.lookup(value), roleOf(facts.getDependence(value))));
    eraseDeadOps(op);
  }

  ReduceOp op;
  FormulaFacts facts;
  /// The widest term worth storing: about as wide as all the operands together.
  int64_t widest = kNarrow;
  /// For each level: the values that its op computes, hands on, and reads from earlier maps.
  std::array<DenseSet<Value>, 4> computed;
  std::array<SetVector<Value>, 4> exports, imports;
  /// The array that holds each exported value.
  IRMapping stored;
};

struct HoistInvariantsPass : kred::impl::HoistInvariantsBase<HoistInvariantsPass> {
  void runOnOperation() override {
    for (ReduceOp op : llvm::to_vector(getOperation().getOps<ReduceOp>()))
      Hoister(op).run();
  }
};

} // namespace
